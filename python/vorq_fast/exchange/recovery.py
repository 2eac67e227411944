"""Looks for an inherited job on the exchange, before it is sent or ended unpaid.

A store can lose commits, when a backup is restored or a database fails over. A job that it shows
as waiting may then have run already, under its stored order or under one that was built later.
The id of a later order follows from the job and the provider's key, so each can be asked for.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, islice

from .. import _runtime as runtime
from .._core import Ask, Order, Rates
from .._protocol import reading
from .._protocol.job_rows import read_job_row
from ..errors import Code, Error
from .events import Absent, Event, Found, NewOrder, Unreadable
from .open_jobs import OpenJobs
from .ordering import Rebuild
from .rows import fees_of
from .services import Services
from .state import OpenJob, OrderTerms
from .tasks import Backoff, by_size, for_each

_JOBS_A_STEP, _READS_AT_ONCE = 256, 8
RECOVERING = "looking up stored jobs"


class Recovery:
    """No job is declared absent before the time `not_before`, by the monotonic clock."""

    def __init__(self, services: Services, jobs: OpenJobs, not_before: float) -> None:
        self._services, self._jobs, self._not_before = services, jobs, not_before
        self._due = asyncio.Event()

    def wake(self) -> None:
        self._due.set()

    async def run(self) -> None:
        backoff = Backoff()
        while True:
            self._due.clear()
            self._services.health.set("exchange", RECOVERING, await self._search_all())
            if self._jobs.count("recovering") and not self._due.is_set():
                await backoff.wait()
            else:
                backoff.reset()
                await self._due.wait()

    async def _search_all(self) -> Error | None:
        """Gives a fault that has left some job to be looked for again."""
        faults: list[Error] = []
        jobs = _accounts_in_turn(self._jobs.in_stage("recovering"))
        try:
            while some := list(islice(jobs, _JOBS_A_STEP)):
                for part in by_size(some, lambda job: job.order.size * _READS_AT_ONCE):
                    await self._search(part, faults)
        except Error as error:
            return error
        return faults[0] if faults else None

    async def _search(self, jobs: list[OpenJob], faults: list[Error]) -> None:
        asked_at, is_final = runtime.now(), runtime.monotonic() >= self._not_before
        later = await self._later_orders([job for job in jobs if not job.is_bound])
        events: list[tuple[OpenJob, Event]] = []

        async def search(job: OpenJob) -> None:
            try:
                found = await self._find(job, later.get(job.key, {}))
            except Error as error:
                if error.code == Code.BAD_ANSWER:
                    events.append((job, Unreadable(error)))
                    return
                # One job's trouble must not hold up the rest, but an outage ends the search.
                faults.append(error)
                if len(faults) > _READS_AT_ONCE:
                    raise
                return
            if found or is_final:
                events.append((job, found or Absent(asked_at)))

        try:
            await for_each(jobs, search, _READS_AT_ONCE)
        except Error:
            await self._jobs.record(events)
            raise
        await self._jobs.record(events)

    async def _find(self, job: OpenJob, later: dict[str, str]) -> Found | None:
        get = self._services.coordinator.jobs.get
        if not job.order_has_ended and await get(job.order.id):
            return Found(None)
        for id, box_key in later.items():
            if raw := await get(id):
                provider, rates, expires_at = read_job_row(raw).bid()
                fees = fees_of(job.order.fee_bps, job.order.gas_fee)
                with reading("job"):
                    ask = Ask(job.order.model_id, provider, box_key, rates, job.terms.sla_secs)
                    (order,) = await self._services.maker.again(
                        [Rebuild(job, ask, expires_at)], fees
                    )
                    if isinstance(order, Error):
                        raise order
                return Found(NewOrder(OrderTerms.of(order, box_key), order.body))
        return None

    async def _later_orders(self, jobs: list[OpenJob]) -> dict[str, dict[str, str]]:
        """For each job, the id that its next order has under each key that providers have had."""
        services, rebuilds = self._services, []
        keys: dict[tuple[str, int], set[str]] = {}
        for job in (job for job in jobs if job.terms.policy):
            model, window, order = job.terms.model, job.terms.sla_secs, job.order
            if (model, window) not in keys:
                await services.surveyor.for_jobs([job])
                known = services.providers.of(model)
                keys[model, window] = {key for each in known for key in each.box_keys}
            # Neither the rates nor the provider's number go into the id.
            rates = Rates.from_atomic(order.rate_in, order.rate_out)
            for key in sorted(keys[model, window] | {order.box_key or ""} - {""}):
                rebuilds.append(
                    Rebuild(job, Ask(order.model_id, order.provider, key, rates, window))
                )
        later: dict[str, dict[str, str]] = {}
        built = await services.maker.again(rebuilds, fees_of(0, 0)) if rebuilds else []
        for (job, ask, _), each in zip(rebuilds, built, strict=True):
            if isinstance(each, Order):
                later.setdefault(job.key, {})[each.job_id] = ask.box_key
        return later


def _accounts_in_turn(jobs: list[OpenJob]) -> Iterator[OpenJob]:
    """Each account's first job, then each one's second, and so on."""
    places: defaultdict[str | None, Iterator[int]] = defaultdict(count)
    return iter(sorted(jobs, key=lambda job: next(places[job.terms.account])))
