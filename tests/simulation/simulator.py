"""One seed's simulation: it draws a market, callers and faults, lets them run, and checks."""

import asyncio
import hashlib
import logging
import random
from collections import Counter
from contextlib import contextmanager
from typing import NamedTuple
from unittest.mock import patch

from vorq_fast.exchange import Journal, sender, supervisor

from . import checks
from .callers import ACCOUNTS, Callers
from .hosts import Host, on_any
from .storm import FAULTS, Storm
from .world import OWNER, simulate

_DAY = 86_400
# After the storm the client has this long to show progress, before the clock is moved on for it.
_PATIENCE = 30


class Summary(NamedTuple):
    """`counts` has the jobs by how they ended, and the faults. Equal runs have equal `trace`s."""

    jobs: int
    seconds: float
    counts: Counter
    trace: str


def draw_faults(seed):
    """Some of the faults. With all at once, the rarer ones would seldom meet a job."""
    draw = random.Random(f"faults {seed}")
    share = draw.choice([0.2, 0.4, 0.7])
    return [fault for fault in FAULTS if draw.random() < share]


def run_seed(seed, faults=None, inspect=None):
    """Raises `Violation`. `inspect(world)` is called at the end, before the checks."""
    faults = draw_faults(seed) if faults is None else faults
    draw = random.Random(f"market {seed}")
    providers = {
        7 + number: {
            "price": draw.choice([1, 1, 1.1, 1.5]) if number else 1,
            "speed": draw.choice([0.5, 1, 2]),
            "capacity": draw.choice([4, 32, 1000]),
        }
        for number in range(draw.randint(1, 4))
    }
    market = {
        "rules": draw.choice(["0.2.0", "0.3.1", "0.3.1"]),
        "pace": draw.choice(["instant", "live"]),
        "providers": providers,
        "index_lag": draw.choice([2, 20]) if "index lag" in faults else 0,
        "work_time": draw.choice([0, 0, 3, 20]),
        "claim_after": draw.choice([0, 0, 5, 30]),
        "page_rows": draw.choice([7, 1000, 1000]),
        "storage_limit": draw.choice([30, 200]) if "storage" in faults else 0,
    }
    with (
        _logged_bugs() as bugs,
        # A few lines are enough for a batch file, which would otherwise seldom be used.
        patch.object(sender, "_MIN_LINES_A_FILE", draw.choice([2, 2, 100])),
        # An idle client's looks at its store would take most of the simulation's time.
        patch.object(supervisor, "_MAX_TICK_SECONDS", draw.choice([0.1, *[2] * 19])),
    ):
        summary = simulate(lambda world: _scenario(world, faults, inspect), seed=seed, **market)
    for bug in bugs:
        raise checks.Violation(f"the client logged an exception: {bug!r}") from bug
    return summary


@contextmanager
def _logged_bugs():
    """The client survives an exception of its own by logging it, which must not hide it here."""
    bugs, logger = [], logging.getLogger("vorq_fast.exchange")

    def note(record):
        bugs.extend([record.exc_info[1]] if record.exc_info else [])
        return False

    logger.addFilter(note)
    try:
        yield bugs
    finally:
        logger.removeFilter(note)


async def _scenario(world, faults, inspect):
    world.one_store = True
    draw, journal = world.random, Journal(":memory:")
    for account, credit in ACCOUNTS.items():
        journal.ledger.credit(account, account, credit)
    if draw.random() < 0.5:
        world.sandbox.fund(OWNER, "100")
    count = 2 if "second process" in faults else 1
    hosts = [Host(world, "clocks" in faults, {}) for _ in range(count)]
    keepers = [world.spawn(host.keep_up()) for host in hosts]
    callers, seconds = Callers(world, hosts, faults), draw.choice([20, 60, 200])
    callers.start(draw.choice([10, 60, 200]), draw.choice([2, seconds * 0.8]))
    storm = Storm(world, hosts, callers.requests, faults)
    await storm.rage(seconds)
    await _calm(world, hosts, callers, storm)
    for task in (*keepers, *callers.tasks):
        if task.done():
            task.result()
    if inspect:
        inspect(world)
    return await _judge(world, hosts, callers.requests, storm, journal)


async def _calm(world, hosts, callers, storm):
    """Waits until nothing is left to happen, or for three days.

    Some jobs end only with their window. Every process sleeps through most of that time.
    """

    def state():
        jobs = world.store.rows("SELECT key, stage, trouble FROM vorq_jobs WHERE ending IS NULL")
        excused = {key for key, _, trouble in jobs if trouble and key in storm.vanished}
        stages = {key: stage for key, stage, _ in jobs if key not in excused}
        excused |= {key for key, each in callers.requests.items() if each.lost}
        return stages, callers.waiting - excused, len(book.open), len(book.claimed)

    book, ends_at, nap = world.sandbox.book, world.elapsed + 3 * _DAY, 60
    before = None
    while any(now := state()) and world.elapsed < ends_at:
        if now == before and all(host.is_up for host in hosts):
            for host in hosts:
                host.process.pause()
            await asyncio.sleep(nap := min(nap * 3, _DAY / 2))
            for host in hosts:
                host.process.resume()
        before = now
        for _ in range(_PATIENCE // 5):
            await asyncio.sleep(5)
            if not any(state()):
                break
    await world.until(lambda: not any(each.validating for each in world.sandbox._batches.live))
    await asyncio.sleep(1)


async def _judge(world, hosts, requests, storm, journal):
    orders, records = checks.orders_by_prompt(world), journal.find(requests)
    told = [each.outcome for each in requests.values() if each.outcome and each.outcome.result]
    outcomes = {outcome.key: outcome for outcome in told}
    ended = [each for each in records.values() if each.ending and each.key not in outcomes]
    world.sandbox.set(storage_limit=0)
    fetched = await on_any(hosts, lambda exchange: exchange.outcomes(ended, keep=False))
    outcomes |= {outcome.key: outcome for outcome in fetched}
    counts = +storm.happened
    for prompt, request in requests.items():
        record = records.get(prompt)
        if request.lost:
            counts["job: lost with its row"] += 1
            continue
        checks.check_orders(request, orders[prompt])
        checks.check_job(request, orders[prompt], record, outcomes.get(prompt), storm)
        counts[f"job: {(record.error_code or record.status) if record else 'refused'}"] += 1
    checks.check_ledger(journal.ledger, list(records.values()), storm)
    sent = [(each.name, each.at, each.request.body) for each in world.sent()]
    trace = hashlib.sha256(repr(sent).encode()).hexdigest()[:16]
    stored = sum(not requests[key].lost for key in records)
    return Summary(stored, world.elapsed, counts, trace)
