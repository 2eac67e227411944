"""Slow markets, and how much of each the client gets. The tests and the benchmark share these.

A measurement takes a site, which is `SimulatedSite` here or a real one in the benchmark. Times are
the market's own seconds, at whatever speed it runs.
"""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx

import vorq_fast as vf
from common import WALLET
from vorq_fast.batch import run_file
from vorq_fast.exchange import Journal
from vorq_fast.gateway import Gateway
from vorq_fast.gateway.tenants import Tenants
from vorq_fast.sandbox.catalogue import MODELS
from vorq_fast.sandbox.pace import LIVE

from .bare import BareClient
from .world import URL

BUDGET = "1000"
# With gas, a short job costs within 1% of the same at each.
_PRICES = {7: 1, 8: 1.05, 11: 1.1, 12: 1.2}
_SLOW, _LEAVING, _FAILING = 8, 11, 7


def four_providers(capacity=32, **switches):
    providers = {id: {"price": price} for id, price in _PRICES.items()}
    return {"pace": "live", "providers": providers, "capacity": capacity, **switches}


def claim_rate(book, provider):
    """Jobs a second, if every sweep of that provider were full."""
    room, speed = book.capacity(provider), book.providers[provider].switches.speed
    return speed * room / (room * LIVE.claim + LIVE.rest)


def joint_claim_rate(book):
    return sum(claim_rate(book, provider) for provider in book.providers)


def count(book, status):
    return sum(job.status == status for job in list(book.jobs.values()))


def chat(number):
    return {"model": "chat-small", "input": f"Question {number}", "max_output_tokens": 64}


def write_lines(folder, bodies, url):
    lines = ({"custom_id": f"{n}", "url": url, "body": body} for n, body in enumerate(bodies))
    (source := folder / "in.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return source


def add_tenants(store):
    with Journal(store) as journal:
        return [Tenants(journal.ledger).add(name, 10**9) for name in ("ada", "bob")]


class SimulatedSite:
    def __init__(self, world, folder):
        self.world, self._folder = world, folder
        self.sandbox, self.book = world.sandbox, world.sandbox.book
        self.sleep, self.report = asyncio.sleep, world.report

    @property
    def elapsed(self):
        return self.world.elapsed

    async def run(self, bodies, url="/v1/responses"):
        """How many lines were answered, or `None` if the run stopped early."""
        source, output = write_lines(self._folder, bodies, url), self._folder / "out.jsonl"
        options = {"storage": URL, "budget": BUDGET, "top_up": "1"}
        try:
            report = await run_file(source, output, WALLET, URL, **options)
        except vf.Error as error:
            if error.kind != "peer":
                raise
            return None
        return report.completed if report.state == "finished" else None

    @asynccontextmanager
    async def gateway(self):
        """An HTTP client of the gateway, and two tenants' keys."""
        keys = add_tenants(":memory:")
        async with Gateway(self.world.exchange(top_up="20")) as gateway:
            transport = httpx.ASGITransport(gateway)
            async with httpx.AsyncClient(transport=transport, base_url=URL) as http:
                yield http, keys


async def share_of_market(site, lines):
    """A run's answers a second, as a share of what the providers could claim together."""
    answered = await site.run(map(chat, range(lines)))
    return answered / site.elapsed / joint_claim_rate(site.book)


async def share_by_one_plan(world, lines):
    """The same for the SDK's way: one plan and one batch, or `None` if the plan lacks room."""
    client, book = BareClient(world), world.sandbox.book
    await client.log_in()
    if sum((plan := await client.plan(lines=lines)).values()) < lines:
        return None
    usual, orders = MODELS[3].rates, []
    for provider, share in plan.items():
        rates = (round(rate * _PRICES[provider]) for rate in (usual.rate_in, usual.rate_out))
        rates = vf.Rates.from_atomic(*rates)
        orders += [client.order(provider, rates=rates) for _ in range(share)]
    await client.batch(orders)
    await world.until(lambda: count(book, "completed") == lines, within=86_400, step=5)
    return lines / world.elapsed / joint_claim_rate(book)


async def share_of_troubled_market(site, lines):
    """One provider is half as fast, one leaves midway, and the cheapest fails everything.

    Gives the share of what the working ones could claim, and the number of failed jobs.
    """
    book = site.book
    site.sandbox.provider(_SLOW, speed=0.5)
    site.sandbox.provider(_FAILING, fail=1)
    run = asyncio.ensure_future(site.run(map(chat, range(lines))))
    while count(book, "completed") < lines / 2 and not run.done():
        await site.sleep(5)
    site.sandbox.provider(_LEAVING, gone=True)
    left_at, answered = site.elapsed, await run
    seconds = dict.fromkeys(_PRICES, site.elapsed) | {_LEAVING: left_at, _FAILING: 0}
    possible = sum(claim_rate(book, id) * each for id, each in seconds.items())
    return (answered or 0) / possible, count(book, "failed")


async def jobs_until_a_failing_run_stops(site, lines):
    site.sandbox.set(fail=1)
    await site.run(map(chat, range(lines)))
    await site.sleep(120)  # What it has left on the exchange is claimed too.
    return count(site.book, "failed") + count(site.book, "in_progress")


async def _post(http, key, number, **options):
    headers = {"authorization": f"Bearer {key}"}
    body = chat(number) | options
    return (await http.post("/v1/responses", json=body, headers=headers)).status_code


async def refusals_in_bursts(site, requests, burst=30, load=0.7):
    """How many requests the gateway does not answer, when they come at `load` of the market."""
    gap, posts = burst / (load * joint_claim_rate(site.book)), []
    async with site.gateway() as (http, keys):
        for number in range(requests):
            posts.append(asyncio.ensure_future(_post(http, keys[number % 2], number)))
            if number % burst == burst - 1:
                await site.sleep(gap)
        return sum(status != 200 for status in await asyncio.gather(*posts))


async def claims_before_a_newcomer(site, backlog, samples=5):
    """The most claims that its provider makes between a request's arrival and its own claim."""
    book, ahead = site.book, []
    async with site.gateway() as (http, (ada, bob)):
        for number in range(backlog):
            assert await _post(http, ada, number, background=True) == 200
        for number in range(backlog, backlog + samples):
            await site.sleep(37)
            earlier = {job.job_id for job in list(book.jobs.values()) if job.provider}
            assert await _post(http, bob, number) == 200
            jobs = [job for job in list(book.jobs.values()) if job.job_id not in earlier]
            (its,) = (job for job in jobs if job.marks == (f"Question {number}",) and job.provider)
            ahead.append(sum(j.provider == its.provider and j.since <= its.since for j in jobs))
    return max(ahead)


async def fetches_at_the_storages_limit(site, lines):
    """How many lines are answered, and the share of the fetches that are refused."""
    answered = await site.run(map(chat, range(lines)))
    report = site.report()
    return answered, report.faults["storage_limit"] / report.requests["GET /ipfs/{cid}"]


async def jobs_for_embeddings(site, texts):
    """How many jobs are claimed, so that their gas is paid."""
    bodies = ({"model": "embed", "input": f"Short text {number}"} for number in range(texts))
    assert await site.run(bodies, "/v1/embeddings") == texts
    return count(site.book, "completed") + count(site.book, "failed")
