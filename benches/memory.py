"""Reads this process's resident memory, on Linux."""

import re
from pathlib import Path


def resident_mb(peak: bool = False) -> float:
    """In millions of bytes. A fork starts its peak anew."""
    name = "VmHWM" if peak else "VmRSS"
    (kib,) = re.findall(rf"{name}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(kib) * 1024 / 1e6
