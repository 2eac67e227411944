"""How much of a slow market the client gets, against the sandbox at the live pace.

    .venv/bin/python benches/slow_market.py           # in simulated time
    .venv/bin/python benches/slow_market.py --real    # `run` and `serve`, at twenty times the pace

It exits 1 if a target is missed. In real time, a run's clock starts with its first request.
"""

import argparse
import asyncio
import json
import logging
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import httpx

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

import command
from simulation import markets, simulate
from simulation.markets import four_providers
from vorq_fast.sandbox import Sandbox

SPEED = 20
LINES, TEXTS, FIXED_PACK = 2000, 50_000, 32


class RealSite:
    """The sandbox on loopback, and the commands in processes of their own."""

    def __init__(self, sandbox, folder):
        self.sandbox, self.book, self.report = sandbox, sandbox._node.book, sandbox.report
        self._folder, self._started = folder, time.monotonic()
        self._where = f"--exchange {sandbox.url} --storage {sandbox.storage}"

    @property
    def elapsed(self):
        return (time.monotonic() - self._started) * SPEED

    async def sleep(self, seconds):
        await asyncio.sleep(seconds / SPEED)

    async def run(self, bodies, url="/v1/responses"):
        markets.write_lines(self._folder, bodies, url)
        words = f"run in.jsonl -o out.jsonl {self._where} --budget {markets.BUDGET} --top-up 1"
        with command.start(f"{words} --json", cwd=self._folder) as process:
            while not self.report(jobs=False).requests and process.poll() is None:
                await asyncio.sleep(0.02)
            self._started = time.monotonic()
            out, _ = await asyncio.to_thread(process.communicate)
        report = json.loads(out or "{}")
        return report["completed"] if report.get("state") == "finished" else None

    @asynccontextmanager
    async def gateway(self):
        keys = markets.add_tenants(self._folder / "gateway.db")
        words = f"serve --store gateway.db {self._where} --top-up 20 --port 0"
        with command.start(words, cwd=self._folder, stderr=subprocess.DEVNULL) as process:
            url = process.stdout.readline().decode().split()[-1].removesuffix("/v1")
            limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
            options = {"base_url": url, "timeout": 600, "limits": limits, "trust_env": False}
            async with httpx.AsyncClient(**options) as http:
                yield http, keys
            process.kill()


def in_real_time(measurement, size, **switches):
    with tempfile.TemporaryDirectory() as folder, Sandbox(speed=SPEED, **switches) as sandbox:
        return asyncio.run(measurement(RealSite(sandbox, Path(folder)), size))


def in_simulated_time(measurement, size, **switches):
    with tempfile.TemporaryDirectory() as folder:
        site = partial(markets.SimulatedSite, folder=Path(folder))
        return simulate(lambda world: measurement(site(world), size), **switches)


def healthy(measure, capacity):
    market = four_providers(capacity)
    share = measure(markets.share_of_market, LINES, **market)
    sdk = simulate(partial(markets.share_by_one_plan, lines=LINES), **market)
    beside = "refuses the file" if sdk is None else f"gets {sdk:.1%}"
    return f"{share:.1%} of their claim rate (90%); the SDK's way {beside}", share >= 0.9


def troubled(measure):
    share, failed = measure(markets.share_of_troubled_market, LINES, **four_providers())
    return f"{share:.1%} (80%); {failed} failed jobs (under 30)", share >= 0.8 and failed < 30


def failing(measure):
    jobs = measure(markets.jobs_until_a_failing_run_stops, LINES, **four_providers())
    return f"the run stops after {jobs} jobs (50)", jobs <= 50


def bursts(measure):
    refused = measure(markets.refusals_in_bursts, 600, **four_providers())
    return f"{refused} of 600 are refused (none)", not refused


def newcomer(measure):
    claims = measure(markets.claims_before_a_newcomer, 1000, **four_providers())
    return f"claimed within {claims} claims of its provider (20)", claims <= 20


def storage(measure):
    answered, refused = measure(markets.fetches_at_the_storages_limit, LINES, storage_limit=200)
    figures = f"{answered} delivered (all); {refused:.1%} of fetches refused (under 10%)"
    return figures, answered == LINES and refused < 0.1


def embeddings(measure, max_pack):
    jobs = measure(markets.jobs_for_embeddings, TEXTS, **four_providers(max_pack=max_pack))
    most = int(1.02 * -(-TEXTS // FIXED_PACK)) if max_pack else 200
    return f"{jobs:,} jobs ({most:,})", jobs <= most


ROWS = [
    ("2,000 lines; four providers with room for 32", partial(healthy, capacity=32)),
    ("2,000 lines; four providers with room for 1,000", partial(healthy, capacity=1000)),
    ("one is slow, one leaves and one fails", troubled),
    ("every provider fails everything", failing),
    ("gateway at 70% of the market, in bursts of 30", bursts),
    ("one request behind another tenant's 1,000", newcomer),
    ("2,000 results at 200 a minute", storage),
    ("50,000 short embeddings", partial(embeddings, max_pack=0)),
    ("the same, where the backend takes 32", partial(embeddings, max_pack=FIXED_PACK)),
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--real", action="store_true", help="in real time, through the commands")
    parser.add_argument("rows", nargs="*", type=int, help="only these, counted from 1")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    print("Targets are in brackets.")
    missed = 0
    for number, (title, row) in enumerate(ROWS, 1):
        if number in args.rows or not args.rows:
            figures, met = row(in_real_time if args.real else in_simulated_time)
            missed += not met
            print(f"{number}. {title:<50}{figures}{'' if met else '  MISSED'}", flush=True)
    return missed > 0


if __name__ == "__main__":
    sys.exit(main())
