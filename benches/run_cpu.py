"""CPU time and peak memory of `vorq-fast run`, beside the SDK with coincurve.

Each client is a process of its own, and so is the sandbox, whose work is not counted.

    python benches/run_cpu.py                                   # 10,000 lines
    python benches/run_cpu.py --lines 50000 --sdk-lines 50000 --rounds 3
    python benches/run_cpu.py --lines 50000 500000 --sdk-lines 0
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vorq_fast.bench.workloads import requests

OURS = [sys.executable, "-m", "vorq_fast"]


def write_lines(path: Path, count: int, url: str = "/v1/chat/completions") -> None:
    # A child's peak of memory starts from its parent's, so the file is never held here.
    pool = requests("chat", 5000)
    with path.open("w") as file:
        for number in range(count):
            request = pool[number % len(pool)]
            body = request | {"model": "chat-small", "seed": number}
            line = {"custom_id": f"line-{number}", "url": url, "body": body}
            print(json.dumps(line), file=file)


@contextmanager
def sandbox(rules: str) -> Iterator[str]:
    # The SDK places a file whole or not at all.
    words = [*OURS, "sandbox", "--port", "0", "--rules", rules, "--capacity", "50000"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def measure(words: list[str], output: Path, lines: int) -> tuple[float, float]:
    """Microseconds of CPU for a line, and the peak of memory in MB."""
    environment = os.environ | {
        "VORQ_WALLET_KEY": os.urandom(32).hex(),
        "ECC_BACKEND_CLASS": "eth_keys.backends.CoinCurveECCBackend",
    }
    process = subprocess.Popen(words, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    with output.open("rb") as rows:
        assert (process.returncode, sum(1 for _ in rows)) == (0, lines)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return (usage.ru_utime + usage.ru_stime) / lines * 1e6, peak / 1e6


def trial(client: str, rules: str, lines: int, poll: str) -> float:
    with tempfile.TemporaryDirectory() as folder, sandbox(rules) as url:
        source, output = Path(folder, "in.jsonl"), Path(folder, "out.jsonl")
        if client == "sdk":
            write_lines(source, lines, "/v1/responses")  # It takes no chat URL.
            words = [sys.executable, __file__, "--as-sdk", url, str(source), str(output)]
        else:
            write_lines(source, lines)
            words = [*OURS, "run", str(source), "-o", str(output), "--budget", "100000"]
            words += ["--top-up", "10", "--poll", poll, "--exchange", url, "--storage", url]
        cpu, peak = measure(words, output, lines)
    print(
        f"{client:9} rules {rules} {lines:9,} lines {cpu:8.0f} µs a line {peak:6.0f} MB", flush=True
    )
    return cpu


async def as_sdk(url: str, source: str, output: str) -> None:
    """The same work as the SDK's manual has it, with no journal."""
    import vorq

    async with vorq.Client(base_url=url, gateway=url) as client:
        batch = await client.batches.submit(source)
        with open(output, "w") as file:
            await batch.consume(
                lambda each: print(json.dumps([each.custom_id, each.raw]), file=file)
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--lines", type=int, nargs="+", default=[10_000])
    parser.add_argument("--sdk-lines", type=int, default=5000, help="0 leaves the SDK out")
    parser.add_argument("--rounds", type=int, default=1, help="each client keeps its best")
    parser.add_argument("--rules", default="0.2.0", help="ours; the SDK knows only 0.2.0")
    parser.add_argument("--poll", default="2")
    parser.add_argument("--as-sdk", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.as_sdk:
        asyncio.run(as_sdk(*args.as_sdk))
        return
    plans = [("vorq-fast", args.rules, lines) for lines in args.lines]
    plans += [("sdk", "0.2.0", args.sdk_lines)] if args.sdk_lines else []
    rounds = [[trial(*plan, args.poll) for plan in plans] for _ in range(args.rounds)]
    best = [min(each) for each in zip(*rounds, strict=True)]
    ours = best[: len(args.lines)]
    if len(ours) > 1:
        growth = ours[-1] * args.lines[-1] / (ours[0] * args.lines[0])
        print(f"{args.lines[-1] / args.lines[0]:g} times the lines take {growth:.1f} times the CPU")
    if args.sdk_lines:
        print(f"the SDK takes {best[-1] / ours[0]:.1f} times our CPU for a line")


if __name__ == "__main__":
    main()
