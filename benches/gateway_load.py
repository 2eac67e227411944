"""Background requests a second through `vorq-fast serve`, beside a service on the SDK.

Each connection sends its next request once it has the last answer. The sandbox runs in a process
of its own, where it verifies and accepts orders while the load runs, and claims none. Once it
accepts them as fast as they come. Once it takes 50 ms over each, as a distant exchange would, so
that most orders wait in the store. A gateway is suspended outside its turn, since it would go on
sending and following its jobs.
"""

import argparse
import asyncio
import itertools
import json
import os
import re
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import uvloop

from vorq_fast.bench import workloads
from vorq_fast.bench.machine import machine
from vorq_fast.exchange import Journal
from vorq_fast.gateway import Tenants
from vorq_fast.metering import Ledger
from vorq_fast.sandbox import read_report

PEER_WORKERS = 2
DISTANT_SECONDS = 0.05
FUNDS = 10**15


class Round(NamedTuple):
    rate: float
    median: float
    slowest_percent: float
    count: int


@contextmanager
def running(*words: object, **options: Any) -> Iterator[subprocess.Popen[str]]:
    command = [sys.executable, "-m", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def url_of(process: subprocess.Popen[str]) -> str:
    return process.stdout.readline().split()[-1]


class Gateway:
    def __init__(self, stack: ExitStack, store: Path, sandbox: str) -> None:
        with Ledger(store) as ledger:
            self._key = Tenants(ledger).add("tenant", FUNDS)
        where = ("--store", store, "--exchange", sandbox, "--storage", sandbox)
        env = os.environ | {"VORQ_WALLET_KEY": os.urandom(32).hex()}
        # Nothing is claimed during the load, so the usual limits on open jobs would end it.
        room = ("--window", "24h", "--max-waiting-each", 10**6, "--top-up", 10_000)
        serving = running("vorq_fast", "serve", *where, *room, "--port", 0, env=env)
        self._process = stack.enter_context(serving)
        self._port = int(re.findall(r":(\d+)", url_of(self._process))[0])
        stack.callback(self.resume)

    def resume(self) -> None:
        self._process.send_signal(signal.SIGCONT)

    @contextmanager
    def turn(self, connections: int, seconds: float) -> Iterator[Round]:
        self.resume()
        yield uvloop.run(load(self._port, self._key, connections, seconds))
        self._process.send_signal(signal.SIGSTOP)


def start_peer(stack: ExitStack, store: Path) -> int:
    with Ledger(store) as ledger:
        ledger.credit("opening", "tenant", FUNDS)
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    serving = running(
        *("gunicorn", "--preload", "--no-control-socket", "--log-level", "warning"),
        *("--workers", PEER_WORKERS, "--worker-class", "asgi", "--graceful-timeout", 2),
        *("--pythonpath", Path(__file__).parent, "--bind", f"fd://{listener.fileno()}"),
        "gateway_peer:app",
        env=os.environ | {"PEER_LEDGER": str(store)},
        pass_fds=[listener.fileno()],
    )
    stack.enter_context(serving)
    return listener.getsockname()[1]


async def load(port: int, key: str, connections: int, seconds: float) -> Round:
    head = f"POST /v1/responses HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {key}\r\n"
    chats = workloads.requests("chat", 4096)
    bodies = [json.dumps(chat | {"model": "chat-small", "background": True}) for chat in chats]
    requests = itertools.cycle(
        f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode() for body in bodies
    )
    waits: list[float] = []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (sent := time.perf_counter()) < start + seconds:
            writer.write(next(requests))
            answer = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.findall(rb"(?i)length: (\d+)", answer)[0]))
            if not answer.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(body)
            waits.append((time.perf_counter() - sent) * 1000)
        writer.close()

    start = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(connections)))
    cuts = statistics.quantiles(waits, n=100, method="inclusive")
    return Round(len(waits) / (time.perf_counter() - start), cuts[49], cuts[98], len(waits))


def drain(sandbox: str, count: int) -> float:
    """The seconds until the sandbox has this many orders, to the nearest look."""
    start = time.perf_counter()
    while (waited := time.perf_counter() - start) < 60:
        if len(read_report(sandbox).jobs) == count:
            return waited
        time.sleep(0.5)
    raise RuntimeError("the sandbox did not get one order for each request")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connections", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    ours, distant, theirs, lags = [], [], [], []
    with ExitStack() as stack:
        # The usual temporary folder may be in memory, where a sync costs nothing.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="."))).resolve()
        box = "vorq_fast", "sandbox", "--port", 0, "--paused", "--capacity", 10**6
        sandbox = url_of(stack.enter_context(running(*box)))
        slow = url_of(stack.enter_context(running(*box, "--write-time", DISTANT_SECONDS)))
        near = Gateway(stack, folder / "gateway.db", sandbox)
        far = Gateway(stack, folder / "distant.db", slow)
        peer = start_peer(stack, folder / "peer.db")
        for seconds in (0.2, *[args.seconds] * args.rounds):
            theirs.append(uvloop.run(load(peer, "", args.connections, seconds)))
            with near.turn(args.connections, seconds) as round:
                ours.append(round)
                lags.append(drain(sandbox, sum(each.count for each in ours)))
            with far.turn(args.connections, seconds) as round:
                distant.append(round)
        far.resume()
        with Journal(folder / "distant.db") as journal:
            assert sum(journal.counts().values()) == sum(each.count for each in distant)
    best, baseline = max(ours[1:]), max(theirs[1:])
    print(f"{args.connections} connections, best of {args.rounds} rounds of {args.seconds:g} s")
    print(machine())
    print("\n| Service | Requests a second | Ratio | Median wait | 99th percentile |")
    print("|---|--:|--:|--:|--:|")
    rows = {
        f"SDK with coincurve, {PEER_WORKERS} workers": baseline,
        "`serve`, sending each order at once": best,
        "`serve`, with a distant exchange": max(distant[1:]),
    }
    for name, (rate, p50, p99, _) in rows.items():
        ratio = rate / baseline.rate
        print(f"| {name} | {rate:,.0f} | {ratio:.1f}× | {p50:.1f} ms | {p99:.1f} ms |")
    lag = lags[ours.index(best)]
    print(f"\nThe near sandbox had the last order within {lag:.1f} s of the last answer.")


if __name__ == "__main__":
    main()
