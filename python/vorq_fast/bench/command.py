"""Measures what `vorq-fast bench` was asked for, and lays it out as a table or as JSON."""

import json
import os
import platform
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import vorq_fast as vf

from .orders import NEEDS, SCHEMES, installed_peers, order_trial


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


def _rows(
    workload: str, scheme: str, threads: list[int], seconds: float
) -> Iterator[dict[str, Any]]:
    trial = order_trial(workload, scheme, threads)
    rates = trial.rates(seconds)
    peers = {peer: rates[peer] for peer in NEEDS if peer in rates}
    for contender in trial.contenders:
        rate, is_peer = rates[contender.label], contender.name in peers
        yield {
            "workload": workload,
            "scheme": scheme,
            "builder": contender.name,
            "threads": contender.threads or 1,
            "orders_per_second": round(rate, 1),
            "times": {} if is_peer else {peer: round(rate / its, 2) for peer, its in peers.items()},
        }


def _table(rows: list[dict[str, Any]]) -> Iterator[str]:
    peers = installed_peers()
    lines = [["workload", "scheme", "builder", "threads", "orders/s", *(f"vs {p}" for p in peers)]]
    for row in rows:
        figures = [str(row["threads"]), f"{row['orders_per_second']:,.0f}"]
        ratios = [f"{row['times'][peer]:,.1f}x" if row["times"] else "" for peer in peers]
        lines.append([row["workload"], row["scheme"], row["builder"], *figures, *ratios])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (f"{cell:{'<' if i < 3 else '>'}{widths[i]}}" for i, cell in enumerate(line))
        yield "  ".join(cells).rstrip()


def report(
    workloads: Sequence[str], threads: Sequence[int] | None, seconds: float, *, as_json: bool
) -> str:
    about = machine()
    counts = sorted(set(threads or (1, about["cores"])))
    rows = [
        row
        for workload in dict.fromkeys(workloads)
        for scheme in SCHEMES
        for row in _rows(workload, scheme, counts, seconds)
    ]
    missing = [peer for peer in NEEDS if peer not in installed_peers()]
    if as_json:
        return json.dumps({**about, "results": rows, "missing_peers": missing}, indent=2)
    heading = "Backend {backend} on {cpu} (cores: {cores}), Python {python}".format(**about)
    hints = [f"To compare with {peer}: pip install {NEEDS[peer]}" for peer in missing]
    return "\n\n".join(filter(None, [heading, "\n".join(_table(rows)), "\n".join(hints)]))
