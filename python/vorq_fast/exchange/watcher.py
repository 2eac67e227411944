"""Reads what has become of the orders that the exchange has, and turns that into events."""

import asyncio
import math
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from .. import _runtime as runtime
from .._core import settle_row
from .._protocol import WireError, reading
from .._protocol.job_rows import JobRow, read_job_row
from .._protocol.wire import whole
from ..errors import Code, Error
from . import events as on
from .canceller import Canceller
from .events import Event
from .machine import WATCHED
from .open_jobs import OpenJobs
from .rows import fees_of
from .services import Services
from .state import OpenJob
from .tasks import for_each, until_set

_FAILURES = {
    "gave_up": "the provider gave the job up; the gas fee is paid",
    "missed": "the provider missed the job's window; the gas fee is paid",
}
_PLAIN: dict[str, Event] = {
    "open": on.Open(),
    "claimed": on.Claimed(),
    "cancelled": on.Cancelled(),
    "expired": on.Expired(),
}

# A page of open or claimed jobs costs the coordinator as much as reading about this many singly.
_FEW_JOBS, _PAGE_COST = 4, 25
# A page of ended jobs costs it 200 times that. It is read only if jobs end by the hundred.
_ENDED_PAGE_COST = 200
_READS_AT_ONCE, _READS_A_STEP = 8, 500
_MIN_WAIT_SECONDS, _MAX_WAIT_SECONDS, _JOBS_A_SECOND = 0.25, 60, 2000
# While providers are being supplied, they are looked at this often in the time that their orders
# last, and at least every few seconds.
_LOOKS_A_QUEUE, _MAX_SUPPLY_WAIT_SECONDS = 8, 3
WATCHING = "following jobs"


@dataclass
class _Look:
    """One look at every watched job. `unseen` is by order id."""

    unseen: dict[str, OpenJob]
    open_rows: dict[str, JobRow]
    fault: Error | None = None
    failures: int = 0


class Watcher:
    def __init__(self, services: Services, jobs: OpenJobs) -> None:
        self._services, self._jobs, self._exchange = services, jobs, services.coordinator.jobs
        self._canceller = Canceller(services, jobs)
        self._news, self._news_at = asyncio.Event(), runtime.monotonic()
        self._next_read: dict[str, float] = {}

    def wake(self) -> None:
        """Says that an order has gone out or changed, so that more news may soon follow."""
        self._news_at = runtime.monotonic()
        self._news.set()

    def quiet_for(self) -> float:
        return runtime.monotonic() - self._news_at

    async def run(self) -> None:
        while True:
            if not self._jobs.count(*WATCHED):
                self._services.health.clear(WATCHING)
                self._news.clear()
                await self._news.wait()
                continue
            await self._wait()
            fault = await self._look()
            self._services.health.set("exchange", WATCHING, fault)

    async def _wait(self) -> None:
        """Waits for a fifth of the time since the last news, but never past a job's deadline."""
        started, jobs, poll = (
            runtime.monotonic(),
            self._jobs.in_stage(*WATCHED),
            self._services.poll,
        )
        await asyncio.sleep(min(poll or self._shortest_wait(len(jobs)), _MAX_SUPPLY_WAIT_SECONDS))
        longest = min(_MAX_WAIT_SECONDS, *(job.terms.sla_secs / 120 for job in jobs))
        if self._jobs.count("new"):
            longest = _MAX_SUPPLY_WAIT_SECONDS
        wait = poll or min((started - self._news_at) / 5, longest)
        now, due = runtime.now(), started + wait - runtime.monotonic()
        deadlines = (_deadline(job) - now for job in jobs)
        due = min(due, self._canceller.seconds_to_go(), *(at for at in deadlines if at > 0))
        if due > 0 and self._news_at <= started:
            self._news.clear()
            await until_set(self._news, due)

    def _shortest_wait(self, jobs: int) -> float:
        supplied = (each for each in self._services.providers if each.unclaimed)
        queues = [each.unclaimed / each.claim_rate if each.claims else 0 for each in supplied]
        return max(
            _MIN_WAIT_SECONDS, jobs / _JOBS_A_SECOND, min(queues, default=0) / _LOOKS_A_QUEUE
        )

    async def _look(self) -> Error | None:
        now, jobs = runtime.now(), self._jobs.in_stage(*WATCHED)
        self._next_read = {job.key: self._read_due(job, now) for job in jobs if job.anomaly}
        due = [job for job in jobs if self._next_read.get(job.key, now) <= now]
        look = _Look({job.order.id: job for job in due}, {})
        try:
            await self._read_lists(look)
        except WireError as error:
            look.fault = error
        try:
            rest = list(look.unseen.values())
            for start in range(0, len(rest), _READS_A_STEP):
                await self._read_each(look, rest[start : start + _READS_A_STEP])
            for provider in self._services.providers:
                provider.end_look(runtime.now())
            await self._canceller.cancel_stuck(look.open_rows)
        except Error as error:
            return error
        finally:
            for job in due:
                self._next_read.pop(job.key, None)
        return look.fault

    def _read_due(self, job: OpenJob, now: float) -> float:
        """A job of which the exchange keeps saying the same odd thing is read ever less often."""
        if job.key in self._next_read or job.anomaly is None:
            return self._next_read.get(job.key, now)
        due = now + min((now - job.anomaly[1]) / 5, _MAX_WAIT_SECONDS)
        return min(due, job.progress.doubt_until or math.inf)

    async def _read_lists(self, look: _Look) -> None:
        """In the order in which jobs pass through the lists, so that few are missed."""
        for state in ("Open", "Claimed"):
            usual = [job for job in look.unseen.values() if not job.anomaly]
            is_empty = state == "Open" and all(job.stage == "in_progress" for job in usual)
            if len(usual) > _FEW_JOBS and not is_empty:
                await self._read_list(look, state, _PAGE_COST)
        for state in ("Settled", "Cancelled"):
            if sum(not job.anomaly for job in look.unseen.values()) > _ENDED_PAGE_COST:
                await self._read_list(look, state, _ENDED_PAGE_COST)

    async def _read_list(self, look: _Look, state: str, page_cost: int) -> None:
        """Reads on while that is likely to be cheaper than asking for each job that is left."""
        poor_pages = 0  # Those that had too few of our jobs to be worth their cost.
        async with aclosing(self._exchange.pages(state)) as pages:
            async for page in pages:
                rows = (
                    (look.unseen.pop(str(row.get("job_id")).lower(), None), row) for row in page
                )
                found = [(job, self._event(look, job, row)) for job, row in rows if job]
                await self._jobs.record(found)
                poor_pages += len(found) < page_cost
                if len(look.unseen) <= poor_pages * page_cost:
                    return

    async def _read_each(self, look: _Look, jobs: list[OpenJob]) -> None:
        found: list[tuple[OpenJob, Event]] = []

        async def read(job: OpenJob) -> None:
            asked_at = runtime.now()
            try:
                row = await self._exchange.get(job.order.id)
            except WireError as error:
                # One job's trouble must not hold up the rest, but an outage ends the look.
                look.failures += error.code == Code.EXCHANGE_UNAVAILABLE
                if look.failures > _READS_AT_ONCE:
                    raise
                look.fault = error
                return
            found.append((job, self._event(look, job, row) if row else on.Absent(asked_at)))

        try:
            await for_each(jobs, read, _READS_AT_ONCE)
        except Error:
            await self._jobs.record(found)
            raise
        await self._jobs.record(found)

    def _event(self, look: _Look, job: OpenJob, raw: dict[str, Any]) -> Event:
        try:
            row = read_job_row(raw)
            if row.state == "open":
                look.open_rows[job.key] = row
            if row.state in ("open", "claimed"):
                return _PLAIN[row.state]
            if row.state == "settled" and row.result_cid is None:
                return on.Settling()
            order, network = job.order, self._services.wallet.network
            terms, fees = order.signed(job.terms.sla_secs), fees_of(order.fee_bps, order.gas_fee)
            with reading("job"):
                paid = settle_row(terms, order.id, network, fees, raw)
                whole(paid.total, 53)
        except Error as error:
            return on.Unreadable(error)
        if row.result_cid:
            return on.Settled(paid, row.result_cid)
        return _PLAIN.get(row.state) or on.Failed(paid, _FAILURES[row.state])


def _deadline(job: OpenJob) -> float:
    """When a job changes by the passing of time alone."""
    if job.stage == "doubtful":
        return job.progress.doubt_until
    return job.progress.claim_by if job.stage == "queued" else math.inf
