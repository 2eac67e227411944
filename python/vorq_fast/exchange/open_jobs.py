"""The driver's copy of the open jobs, and the one way in which it changes them."""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from .. import _runtime as runtime
from .._protocol import Era
from .._store import Connection
from ..errors import Error
from . import machine, rows
from .backlog import Backlog
from .events import Event, Inherited, Reviewed
from .lease import LEASE_SECONDS, Lease, LeaseLost
from .machine import Change
from .providers import Providers
from .state import OpenJob, Stage
from .wallet import WalletState

_T = TypeVar("_T")

_CHANGES_A_COMMIT = 5000


class StoreFailed(Exception):
    """A write may or may not have been made, so the driver must start again from the store."""

    def __init__(self, error: Error) -> None:
        self.error = error


class _StopsUnread(Exception):
    """An order is about to go out, and a caller may have just cancelled its job."""


@dataclass(eq=False)
class _Call:
    events: list[tuple[OpenJob, Event]]
    unaffordable: dict[str, Error] = field(default_factory=dict)
    done: bool = False


class OpenJobs:
    """Valid only while this process holds the lease.

    Other processes only add jobs and ask for stops, and `catch_up` reads those.
    """

    def __init__(
        self, lease: Lease, era: Era, providers: Providers, on_change: Callable[[set[Stage]], None]
    ) -> None:
        self._lease, self._wallet, self._era = lease, lease.wallet, era
        self._providers, self._on_change = providers, on_change
        self._jobs: dict[str, OpenJob] = {}
        self._by_stage: dict[Stage, dict[str, OpenJob]] = {stage: {} for stage in machine.OPEN}
        self.backlog = Backlog()
        self._next_deadline = math.inf
        self._arrivals = self._stops = -1
        self._calls: deque[_Call] = deque()
        self._writing = asyncio.Lock()
        self._failure: Exception | None = None

    def now_in(self, stage: Stage, keys: Iterable[str]) -> list[OpenJob]:
        """Those of these jobs that are in this stage, as they are now."""
        return [job for key in keys if (job := self._by_stage[stage].get(key))]

    def in_stage(self, *stages: Stage) -> list[OpenJob]:
        return [job for stage in stages for job in self._by_stage[stage].values()]

    def count(self, *stages: Stage) -> int:
        return sum(len(self._by_stage[stage]) for stage in stages)

    def is_behind(self, state: WalletState) -> bool:
        return state.arrivals > self._arrivals or state.stops != self._stops

    async def inherit(self, state: WalletState) -> None:
        """Reads the jobs that were in the store when the lease was taken."""
        self._providers.forget_orders()
        jobs = await self._wallet.open_jobs(-1, state.arrivals)
        self._arrivals, self._stops = state.arrivals, state.stops
        self._add(jobs)
        await self.record_all(jobs, Inherited())

    async def catch_up(self) -> None:
        async with self._writing:
            await self._catch_up()

    async def _catch_up(self) -> None:
        state = await self._wallet.state()
        if state.arrivals > self._arrivals:
            self._add(await self._wallet.open_jobs(self._arrivals, state.arrivals))
            self._arrivals = state.arrivals
        if state.stops != self._stops:
            for key, stop in (await self._wallet.stopped()).items():
                if (job := self._jobs.get(key)) and job.stop != stop:
                    self._put(job, job._replace(stop=stop))
            self._stops = state.stops
            self._on_change({"new", "queued"})

    async def review(self) -> None:
        """Ends the waiting jobs that have been stopped, or have run out of time."""
        if (now := runtime.now()) > self._next_deadline:
            waiting = self.in_stage("new")
            deadlines = (job.progress.claim_by for job in waiting)
            self._next_deadline = min((at for at in deadlines if at >= now), default=math.inf)
            await self.record_all(
                [j for j in waiting if machine.reason_to_stop(j, now)], Reviewed()
            )

    async def renew(self, report: str | None = None) -> None:
        """Renews the lease, and checks that the store still has the jobs that are in memory."""

        def write(connection: Connection, state: WalletState) -> None:
            count = self._wallet.count_open(connection, self._arrivals)
            if state.arrivals < self._arrivals or count != len(self._jobs):
                raise rows.OutOfStep
            if report is not None:
                self._lease.share(connection, report)

        async with self._writing:
            await self._write(write)

    async def require_lease(self) -> None:
        """Before an order goes out. A driver that was paused may have been replaced meanwhile."""
        while self._lease.age() > LEASE_SECONDS - 1:
            await self.renew()

    async def record_all(self, jobs: Iterable[OpenJob], event: Event) -> None:
        await self.record([(job, event) for job in jobs])

    async def record(self, events: list[tuple[OpenJob, Event]]) -> dict[str, Error]:
        """Applies each event to its job, and returns once that is in the store.

        An event is dropped if its job has left the stage or the order that the caller saw. The
        result has the error of each job that could not pay for a new order. Calls that arrive
        together share a commit.
        """
        unaffordable: dict[str, Error] = {}
        for start in range(0, len(events), _CHANGES_A_COMMIT):
            self._calls.append(call := _Call(events[start : start + _CHANGES_A_COMMIT]))
            async with self._writing:
                while not call.done:
                    await self._commit_calls()
            unaffordable |= call.unaffordable
        return unaffordable

    async def _commit_calls(self) -> None:
        calls: list[_Call] = []
        keys: set[str] = set()
        for call in self._calls:
            own = {job.key for job, _ in call.events}
            if calls and (len(keys) > _CHANGES_A_COMMIT or not keys.isdisjoint(own)):
                break
            calls.append(call)
            keys |= own
        now = runtime.now()
        changes = self._step([each for call in calls for each in call.events], now)
        try:
            unaffordable = await self._store(changes, now)
        except _StopsUnread:
            try:
                return await self._catch_up()
            except Error as error:
                # A later commit would mark these jobs as sent, with nobody left to send them.
                self._failure = StoreFailed(error)
                raise self._failure from None
        stages = set()
        for before, change in changes:
            if before.key not in unaffordable:
                self._put(before, change.job)
                if before.stage != change.job.stage:
                    self._providers.observe(before, change.job, now)
                    stages.add(change.job.stage)
        for call in calls:
            self._calls.popleft()
            call.done = True
            if unaffordable:
                own = {job.key for job, _ in call.events}
                call.unaffordable = {key: unaffordable[key] for key in own & unaffordable.keys()}
        self._on_change(stages)

    def _step(
        self, events: list[tuple[OpenJob, Event]], now: float
    ) -> list[tuple[OpenJob, Change]]:
        changes = []
        for seen, event in events:
            job = self._jobs.get(seen.key)
            if job and (job is seen or (job.stage, job.order.id) == (seen.stage, seen.order.id)):
                change = machine.step(job, event, now, self._era)
                if change.job is not job:
                    changes.append((job, change))
        return changes

    async def _store(self, changes: list[tuple[OpenJob, Change]], now: float) -> dict[str, Error]:
        stored = [(job, c) for job, c in changes if c.body or c.job.progress != job.progress]
        if not stored:
            return {}
        sends = any(job.stage == "new" and c.job.stage == "sent" for job, c in stored)

        def write(connection: Connection, state: WalletState) -> dict[str, Error]:
            if sends and state.stops != self._stops:
                raise _StopsUnread
            return rows.apply(connection, self._wallet.id, stored, now)

        return await self._write(write)

    async def _write(self, work: Callable[[Connection, WalletState], _T]) -> _T:
        """After one failure nothing more is written, since memory and the store may differ."""
        if self._failure is None:
            try:
                return await self._lease.write(work)
            except (LeaseLost, rows.OutOfStep) as failure:
                self._failure = failure
            except Error as error:
                self._failure = StoreFailed(error)
        raise self._failure

    def _add(self, jobs: list[OpenJob]) -> None:
        now = runtime.now()
        for job in jobs:
            self._put(None, job)
            self._providers.observe(None, job, now)
        self._on_change({job.stage for job in jobs})

    def _put(self, before: OpenJob | None, job: OpenJob) -> None:
        key, stage = job.key, job.stage
        if before and before.stage == "new":
            self.backlog.remove(before)
        if before and before.stage != stage:
            del self._by_stage[before.stage][key]
        if stage not in self._by_stage:
            del self._jobs[key]
            return
        self._jobs[key] = self._by_stage[stage][key] = job
        if stage == "new":
            self.backlog.add(job)
            self._next_deadline = min(self._next_deadline, 0 if job.stop else job.progress.claim_by)
