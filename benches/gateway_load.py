"""Background requests a second through `vorq-fast serve`, beside a service on the SDK.

Each connection sends its next request once it has the last answer. The sandbox runs in a process
of its own and claims nothing, so most jobs wait in the store, as they would on a slow exchange.
The gateway is suspended outside its turn, since it would go on following its jobs.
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

PEER_WORKERS = 2
# The gateway takes only as many jobs as the providers could claim within their window.
PROVIDERS = 4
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

    def turn(self, connections: int, seconds: float) -> Round:
        self.resume()
        round = uvloop.run(load(self._port, self._key, connections, seconds))
        self._process.send_signal(signal.SIGSTOP)
        return round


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connections", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    ours, theirs = [], []
    with ExitStack() as stack:
        # The usual temporary folder may be in memory, where a sync costs nothing.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="."))).resolve()
        providers = [f"--provider={id}:price=1" for id in range(1, PROVIDERS + 1)]
        box = running("vorq_fast", "sandbox", "--port", 0, "--paused", *providers)
        gateway = Gateway(stack, folder / "gateway.db", url_of(stack.enter_context(box)))
        peer = start_peer(stack, folder / "peer.db")
        for seconds in (0.2, *[args.seconds] * args.rounds):
            theirs.append(uvloop.run(load(peer, "", args.connections, seconds)))
            ours.append(gateway.turn(args.connections, seconds))
        gateway.resume()
        with Journal(folder / "gateway.db") as journal:
            assert journal.counts() == {"queued": sum(each.count for each in ours)}
    best, baseline = max(ours[1:]), max(theirs[1:])
    print(f"{args.connections} connections, best of {args.rounds} rounds of {args.seconds:g} s")
    print(machine())
    print("\n| Service | Requests a second | Ratio | Median wait | 99th percentile |")
    print("|---|--:|--:|--:|--:|")
    rows = {f"SDK with coincurve, {PEER_WORKERS} workers": baseline, "`serve`, one process": best}
    for name, (rate, p50, p99, _) in rows.items():
        ratio = rate / baseline.rate
        print(f"| {name} | {rate:,.0f} | {ratio:.1f}× | {p50:.1f} ms | {p99:.1f} ms |")


if __name__ == "__main__":
    main()
