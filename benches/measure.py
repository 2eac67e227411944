"""Runs every trial on one code path and prints the figures as JSON, for `ratios.py`."""

import json
import sys
import time
from typing import Any

from peers import SDK_STOCK, TUNED
from trials import THREADS, TRIALS
from vorq_fast.bench.machine import machine

FULL_FILE = 50_000
LATENCY_TRIALS = (
    "wallet_orders-chat",
    "ed25519_orders-chat",
    "verify_order-chat",
    "open_order-chat",
)


def full_file() -> dict[str, float]:
    """Seconds for a full batch file's worth of chat requests, in one run each."""
    seconds = {}
    for contender in TRIALS["wallet_orders-chat"](count=FULL_FILE).contenders:
        if contender.threads in THREADS or contender.name == TUNED:
            start = time.perf_counter()
            contender.step(1 if contender.threads else FULL_FILE)
            seconds[contender.label] = time.perf_counter() - start
    return seconds


def measure(seconds: float) -> dict[str, Any]:
    trials, latencies = {}, {}
    for name, make in TRIALS.items():
        trial = make()
        title = f"{trial.job}, {trial.workload}"
        print(f"{machine()['backend']}: {title}", file=sys.stderr)
        trials[name] = {"title": title, "rates": trial.rates(seconds, cpu_time=True)}
        if name in LATENCY_TRIALS:
            singles = [one for one in trial.contenders if not one.threads and one.name != SDK_STOCK]
            latencies[title] = {one.label: one.latencies(2 * seconds) for one in singles}
    return {**machine(), "trials": trials, "latencies": latencies, "full_file": full_file()}


if __name__ == "__main__":
    json.dump(measure(float(sys.argv[1])), sys.stdout)
