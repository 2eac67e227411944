"""Loads the gateway example, and the same service on the SDK, from a fixed number of connections.

Each connection sends its next request once it has the last answer. Every order is then verified.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain, cycle
from pathlib import Path

import vorq_fast as vf
from gateway_server import ROOT, WORKERS, connect, post, serve
from vorq_fast.bench import workloads
from vorq_fast.bench.command import machine
from vorq_fast.market import Market
from vorq_fast.metering import Ledger

MARKET = ROOT / "examples/market.json"
BASELINE = "SDK with coincurve"
SERVICES = {
    "SDK as installed": "gateway_peers:on_the_sdk('stock')",
    BASELINE: "gateway_peers:on_the_sdk('coincurve')",
    "vorq_fast": "gateway:app",
    "vorq_fast, no ledger": "gateway_peers:without_a_ledger()",
}


def load(port: int, bodies: list[bytes], connections: int, seconds: float) -> tuple[float, ...]:
    """Orders a second, then the median and the 99th percentile of the wait, in milliseconds."""

    def client(number: int) -> list[tuple[float, bytes]]:
        answers, requests = [], cycle(bodies[number::connections])
        with connect(port) as connection:
            while (sent := time.perf_counter()) < start + seconds:
                status, order = post(connection, "key", "chat-small", next(requests))
                assert status == 200, order
                answers.append(((time.perf_counter() - sent) * 1000, order))
        return answers

    start = time.perf_counter()
    with ThreadPoolExecutor(connections) as pool:
        waits, orders = zip(*chain(*pool.map(client, range(connections))), strict=True)
    rate = len(orders) / (time.perf_counter() - start)
    market = Market.load(MARKET)
    verified = vf.verify_orders(orders, market.network, fees=market.fees)
    assert len({order.job_id for order in verified}) == len(orders)
    cuts = statistics.quantiles(waits, n=100, method="inclusive")
    return rate, cuts[49], cuts[98]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connections", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    bodies = [json.dumps(request).encode() for request in workloads.requests("chat", 4096)]
    with ExitStack() as stack:
        ports = []
        for app in SERVICES.values():
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            with Ledger(folder / "ledger.db") as ledger:
                ledger.credit("opening", "tenant", 10**15)
            server = serve(app, folder, MARKET, os.urandom(32).hex(), {"key": "tenant"})
            ports.append(stack.enter_context(server))
        rounds = [
            [load(port, bodies, options.connections, options.seconds) for port in ports]
            for _ in range(options.rounds)
        ]
    best = dict(zip(SERVICES, map(max, zip(*rounds, strict=True)), strict=True))
    print(f"{WORKERS} workers, {options.connections} connections, best of {options.rounds} rounds")
    print(machine())
    print("\n| Service | Orders a second | Ratio | Median wait | 99th percentile |")
    print("|---|--:|--:|--:|--:|")
    for name, (rate, p50, p99) in best.items():
        ratio = rate / best[BASELINE][0]
        print(f"| {name} | {rate:,.0f} | {ratio:.1f}× | {p50:.1f} ms | {p99:.1f} ms |")


if __name__ == "__main__":
    main()
