"""Describes the machine that a figure was measured on."""

import os
import platform
import re
from pathlib import Path
from typing import Any

import vorq_fast as vf


def machine() -> dict[str, Any]:
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"^model name\s*: (.+)", listing.read_text(), re.M)
    return {
        "backend": vf.backend(),
        "cpu": named[1] if named else platform.processor() or platform.machine(),
        "cores": len(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else os.cpu_count() or 1,
        "python": platform.python_version(),
    }
