"""Time and peak memory of the command line on a file and on ten times its lines. Linux only."""

import argparse
import json
import os
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from vorq_fast.bench.machine import machine
from vorq_fast.bench.workloads import requests
from vorq_fast.cli.terminal import print_table

MARKET = Path(__file__).resolve().parent.parent / "examples/market.json"
TIME_IMPORT = (
    "from time import perf_counter as now; t = now(); import vorq_fast; print(1e3 * (now() - t))"
)


def write_lines(path: Path, count: int) -> None:
    bodies = [json.dumps({"model": "chat-small", **chat}) for chat in requests("chat", 1000)]
    with path.open("w") as file:
        for _, body in zip(range(count), cycle(bodies)):
            # The longest ids, in no order, are the hardest to check for repeats.
            custom_id = secrets.token_hex(32)
            file.write(f'{{"custom_id":"{custom_id}","url":"/v1/responses","body":{body}}}\n')


def run(lines: int, *words: str | Path) -> tuple[float, ...]:
    """The seconds, seconds of CPU and peak megabytes of a command, which must count every line."""
    command = [sys.executable, "-m", "vorq_fast", *words, "--market", MARKET, "--json"]
    env = os.environ | {"VORQ_WALLET_KEY": secrets.token_hex(32)}
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as process:
        assert process.stdout and json.load(process.stdout)["orders"] == lines
        usage = os.wait4(process.pid, 0)[2]
    return (
        time.perf_counter() - start,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss * 1024 / 1e6,
    )


def measure(lines: int, commands: list[str]) -> dict[str, tuple[float, ...]]:
    with tempfile.TemporaryDirectory() as name:
        source, orders = Path(name, "requests.jsonl"), Path(name, "orders.jsonl")
        write_lines(source, lines)
        figures = {"sign": run(lines, "sign", source, "-o", orders)}
        if "quote" in commands:
            figures["quote"] = run(lines, "quote", source)
        if "verify" in commands:
            parts = [orders] if orders.exists() else sorted(Path(name).glob("orders.part-*"))
            figures["verify"] = run(lines, "verify", *parts)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=500_000, help="of the larger file")
    parser.add_argument("--also", nargs="+", default=[], choices=("quote", "verify"))
    args = parser.parse_args()

    print(machine())
    imports = [
        float(subprocess.check_output([sys.executable, "-c", TIME_IMPORT])) for _ in range(21)
    ]
    print(f"import vorq_fast: {statistics.median(imports):.1f} ms, the median of 21 processes")
    sizes = args.lines // 10, args.lines
    small, large = (measure(lines, args.also) for lines in sizes)
    rows = []
    for name, (base, base_cpu, _) in small.items():
        for lines, (seconds, cpu, peak) in zip(sizes, (small[name], large[name]), strict=True):
            times = (f"{each:.1f}" for each in (seconds, seconds / base, cpu, cpu / base_cpu))
            rows.append((name, lines, *times, round(peak)))
    print_table(["command", "lines", "seconds", "ratio", "CPU seconds", "ratio", "peak MB"], rows)


if __name__ == "__main__":
    main()
