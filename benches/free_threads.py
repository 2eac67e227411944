"""Prints how many times as fast single `build`s are on two threads as on one, sharing a builder.

It needs two idle cores, and no package but ours. With the GIL there is nothing to gain.

python3.14t benches/free_threads.py
"""

import sys
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import vorq_fast as vf
from vorq_fast.bench import workloads
from vorq_fast.bench.market import Keys

ROUNDS, ORDERS = 20, 1000


def rates(workload: str, orders: int) -> list[float]:
    """Orders a second on one thread and on two: the best of rounds in which they take turns."""
    keys, requests = Keys(), workloads.requests(workload, 2 * orders)
    builder, ask = vf.OrderBuilder(keys.wallet, keys.chain, keys.fees), keys.ask

    def work(share: int, together: threading.Barrier) -> tuple[float, float]:
        together.wait()
        start = time.perf_counter()
        deque((builder.build(one, ask).body for one in requests[share::2]), maxlen=0)
        return start, time.perf_counter()

    def rate(threads: int) -> float:
        spans = pool.map(work, range(threads), [threading.Barrier(threads)] * threads)
        starts, ends = zip(*spans, strict=True)
        return threads * orders / (max(ends) - min(starts))

    with ThreadPoolExecutor(2) as pool:
        rounds = [(rate(1), rate(2)) for _ in range(ROUNDS)]
    return [max(each) for each in zip(*rounds, strict=True)]


def main() -> None:
    gil = "on" if getattr(sys, "_is_gil_enabled", lambda: True)() else "off"
    print(f"Python {sys.version.split()[0]} with the GIL {gil}, on the {vf.backend()} path")
    for workload, orders in [("chat", ORDERS), ("agent", ORDERS // 4)]:
        one, two = rates(workload, orders)
        print(f"{workload}: {two / one:.2f} times as fast ({one:,.0f} and {two:,.0f} a second)")


if __name__ == "__main__":
    main()
