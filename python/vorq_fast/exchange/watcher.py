"""Follows running jobs by the exchange's lists, bills those that end, and cancels stuck ones."""

import asyncio
from collections import defaultdict
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import Any

from .. import _runtime as runtime
from .._core import parse_usd
from .._protocol import Coordinator, WireError, reading
from .._protocol.wire import name, whole
from ..errors import Code, Error
from .billing import Ending, stopped, unpaid
from .stages import Stages, Watched
from .tasks import Troubles, for_each

# In the order in which jobs pass through them, so that few are missed as they move.
_LISTS = ("Open", "Claimed", "Settled", "Cancelled")
_OPEN, _CLAIMED, _SETTLED = 0, 1, 2
_BY_OWNER, _EXPIRED = 2, 5
_FAILURES = {
    3: "the provider gave the job up; the gas fee is paid",
    4: "the provider missed the job's window; the gas fee is paid",
}

# So few jobs are read one by one. A page of a list costs about as much as `_PAGE_COST` such reads.
_FEW, _PAGE_COST = 4, 25
_READS_AT_ONCE, _READS_A_STEP = 8, 500
_SHORTEST_WAIT, _LONGEST_WAIT, _JOBS_A_SECOND = 0.25, 60, 2000
_LONGEST_WAIT_TO_CANCEL, _FEES_AGE = 2, 30
# How long the exchange may take to show what it has accepted.
_INDEX_LAG = 10
_PART = "running jobs could not be followed"


@dataclass
class _Round:
    """One look at every running job."""

    unseen: dict[str, Watched]
    waiting: list[tuple[Watched, Any]] = field(default_factory=list)
    absent: list[Watched] = field(default_factory=list)
    since: dict[tuple[str, str], float] = field(default_factory=dict)
    fault: Error | None = None
    failures: int = 0

    def take(self, rows: dict[str, Any]) -> list[tuple[Watched, Any]]:
        """The jobs that these rows, by id, are the first to show."""
        return [(self.unseen.pop(id), row) for id, row in rows.items() if id in self.unseen]


class Watcher:
    def __init__(
        self, coordinator: Coordinator, stages: Stages, poll: float | None, troubles: Troubles
    ) -> None:
        self._coordinator, self._stages = coordinator, stages
        self._poll, self._troubles = poll, troubles
        self._due, self._shortest = 0.0, poll or _SHORTEST_WAIT
        self._seen_since: dict[tuple[str, str], float] = {}
        self._cancelled_at: dict[str, float] = {}
        # Rows of jobs that settled while their batch was still being read, for the next round.
        self._early: dict[str, Any] = {}

    def look_now(self) -> None:
        self._due = 0

    def look_soon(self) -> None:
        self._due = min(self._due, runtime.monotonic() + self._shortest)

    async def watch(self, tick: float) -> None:
        while True:
            if runtime.monotonic() >= self._due:
                self._due = float("inf")
                await self._stages.end_unwanted()
                jobs = await self._stages.watched()
                try:
                    await self._look(jobs)
                    self._troubles.clear(_PART)
                except Error as error:
                    self._troubles.note(_PART, error)
                self._due = min(self._due, runtime.monotonic() + self._wait(jobs))
            await asyncio.sleep(tick)

    def _wait(self, jobs: list[Watched]) -> float:
        """By default a fifth of the youngest job's age, but never past a claim's deadline."""
        now = runtime.now()
        wait = self._shortest = self._poll or max(_SHORTEST_WAIT, len(jobs) / _JOBS_A_SECOND)
        if jobs and not self._poll:
            age = now - max(job.created_at for job in jobs)
            longest = min(_LONGEST_WAIT, min(job.sla_secs for job in jobs) / 120)
            wait = max(wait, min(age / 5, longest))
        unclaimed = (job for job in jobs if job.stage != "in_progress")
        deadline = min((0 if job.stop else job.claim_by for job in unclaimed), default=now + wait)
        return min(wait, max(deadline - now, min(self._shortest, _LONGEST_WAIT_TO_CANCEL)))

    async def _look(self, jobs: list[Watched]) -> None:
        round = _Round({job.id: job for job in jobs})
        early, self._early = self._early, {}
        await self._judge(round, round.take(early))
        for state in _LISTS:
            if len(round.unseen) > _FEW:
                try:
                    await self._read_list(round, state)
                except WireError as error:
                    round.fault = error
                    break
        rest = list(round.unseen.values())
        for start in range(0, len(rest), _READS_A_STEP):
            await self._read_each(round, rest[start : start + _READS_A_STEP])
        await self._judge_absent(round)
        await self._cancel_stuck(round)
        self._seen_since = round.since
        if round.fault:
            raise round.fault

    async def _read_list(self, round: _Round, state: str) -> None:
        """Reads on while that is likely to be cheaper than asking for each job that is left."""
        barren = 0
        async with aclosing(self._coordinator.jobs.pages(state)) as pages:
            async for page in pages:
                rows = {str(row.get("job_id")).lower(): row for row in page}
                await self._judge(round, found := round.take(rows))
                for id, row in rows.items():
                    if row.get("state") == _SETTLED and id in self._stages.recent:
                        self._early[id] = row
                barren += len(found) < _PAGE_COST
                if len(round.unseen) <= barren * _PAGE_COST:
                    return

    async def _read_each(self, round: _Round, jobs: list[Watched]) -> None:
        found = []

        async def read(job: Watched) -> None:
            try:
                row = await self._coordinator.jobs.get(job.id)
            except WireError as error:
                # One job's trouble must not hold up the rest, but an outage ends the round.
                round.failures += error.code == Code.EXCHANGE_UNAVAILABLE
                if round.failures > _READS_AT_ONCE:
                    raise
                round.fault = error
                return
            if row:
                found.append((job, row))
            else:
                round.absent.append(job)

        try:
            await for_each(jobs, read, _READS_AT_ONCE)
        except Error:
            await self._judge(round, found)
            raise
        await self._judge(round, found)

    async def _judge(self, round: _Round, found: list[tuple[Watched, Any]]) -> None:
        """Acts on the exchange's rows. A malformed one holds up only its own job."""
        moves, over = defaultdict(list), []
        for job, row in found:
            facts = row.get("vorq", row)
            state = facts.get("state") if isinstance(facts, dict) else None
            if type(state) is int and state in (_OPEN, _CLAIMED):
                stage = "queued" if state == _OPEN else "in_progress"
                if stage != job.stage:
                    moves[stage].append(job.key)
                if state == _OPEN:
                    round.waiting.append((job, facts.get("gas_fee")))
            else:
                over.append((job, row))
        for stage, keys in moves.items():
            await self._stages.change(keys, "stage = ?", stage)
        if not over:
            return
        bills = await self._stages.bills(over)
        endings = []
        for (job, row), paid in zip(over, bills, strict=True):
            try:
                with reading("job"):
                    if ending := self._ending(round, job, row, paid):
                        endings.append(ending)
            except Error as error:
                round.fault = error
        await self._stages.end(endings)

    def _ending(self, round: _Round, job: Watched, row: Any, paid: Any) -> Ending | None:
        if isinstance(paid, Error):
            raise paid
        whole(paid.total, 53)
        facts = row.get("vorq", row)
        if facts["state"] == _SETTLED:
            with suppress(LookupError, TypeError, ValueError):
                return Ending(job.key, "completed", paid, None, name(row["result_cid"]))
            return Ending(job.key, "completed", paid)
        cause = facts["ended_because"]
        if cause == _BY_OWNER:
            return Ending(job.key, "cancelled", paid, stopped(job.stop or Code.CANCELLED))
        if cause != _EXPIRED:
            return Ending(job.key, "failed", paid, Error(Code.JOB_FAILED, _FAILURES[cause]))
        first_seen = self._since(round, "expired", job)
        if not self._coordinator.jobs.ended({**facts, "expires_at": job.expires_at}, first_seen):
            return None
        return Ending(job.key, "cancelled", paid, stopped(job.stop))

    async def _judge_absent(self, round: _Round) -> None:
        """Jobs that the exchange does not have. One that it once showed as claimed stays open."""
        now, endings, dropped = runtime.now(), [], []
        await self._stages.skipped([job.key for job in round.absent if job.stage == "filed"])
        for job in round.absent:
            if job.stage == "doubtful" and now > job.doubt_until:
                record = await self._stages.jobs.record(job.key)
                refusal = record.error_code and Error(record.error_code, record.error_reason or "")
                endings.append(unpaid(job.key, refusal or stopped(job.stop)))
            elif job.stage == "queued" and now > self._since(round, "absent", job) + _INDEX_LAG:
                # Its transaction was reverted or undone after the exchange had said yes.
                dropped.append(job.key)
        await self._stages.put_back(dropped, unsure=True)
        await self._stages.end(endings)

    def _since(self, round: _Round, what: str, job: Watched) -> float:
        """When this was first seen of the job, in the rounds up to this one that all saw it."""
        round.since[what, job.key] = first = self._seen_since.get((what, job.key), runtime.now())
        return first

    async def _cancel_stuck(self, round: _Round) -> None:
        """Cancels the waiting jobs that are asked to stop, are overdue, or cannot be claimed."""
        now, stranded = runtime.now(), await self._stranded(round)
        self._cancelled_at = {
            k: at for k, at in self._cancelled_at.items() if now < at + _INDEX_LAG
        }
        stuck, causes = [], defaultdict(list)
        for job, _ in round.waiting:
            cause = job.stop or (Code.UNCLAIMED if now > job.claim_by else None)
            if not cause and job.key in stranded:
                cause = Code.GAS_CHANGED
            if cause and job.key not in self._cancelled_at:
                stuck.append(job)
            if cause != job.stop:
                causes[str(cause)].append(job.key)
        for why, keys in causes.items():
            await self._stages.change(keys, "stop = COALESCE(stop, ?)", why)

        async def cancel(job: Watched) -> None:
            try:
                if await self._coordinator.jobs.cancel(job.id) == "cancelled":
                    self._cancelled_at[job.key] = runtime.now()
                    self._due = min(self._due, runtime.monotonic() + _SHORTEST_WAIT)
            except Error as error:
                round.fault = error

        # The next round reads how each one ended, since a claim may have come first.
        await for_each(stuck, cancel, _READS_AT_ONCE)

    async def _stranded(self, round: _Round) -> set[str]:
        """The waiting jobs whose gas fee is not the current one."""
        catalog, decimals = self._coordinator.catalog, self._stages.jobs.network.decimals
        if not (round.waiting and await catalog.prepaid()):
            return set()
        try:
            with reading("job"):
                stated = {
                    usd: parse_usd(usd, decimals) for usd in {usd for _, usd in round.waiting}
                }
            # A kept quote may be older than a job, so only a new one is acted on.
            for max_age in (_FEES_AGE if self._poll is None else 5 * self._poll, 0):
                gas_fee = parse_usd((await catalog.fees(max_age)).gas_fee, decimals)
                if {*stated.values()} == {gas_fee}:
                    break
        except Error as error:
            round.fault = error
            return set()
        return {job.key for job, usd in round.waiting if stated[usd] != gas_fee}
