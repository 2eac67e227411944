"""A handle on one stored job."""

import asyncio
import json
from typing import Any, NamedTuple

from .. import _runtime as runtime
from .._core import Order
from ..errors import Code, Error
from .admission import Admitted
from .background import Background, closed
from .drafts import Draft, Route
from .journal import Record, Status
from .results import Outcome, Results
from .wallet_jobs import WalletJobs

_JOBS_A_STEP = 2000
_FRESH = 1


class Parts(NamedTuple):
    """What a job needs of its client."""

    jobs: WalletJobs
    background: Background
    results: Results


def still_cancelling(seconds: float) -> Error:
    reason = f"the exchange confirmed no cancellation in {seconds:g} s; it stays asked for"
    return Error(Code.EXCHANGE_UNAVAILABLE, reason)


class Job:
    """A stored order. It runs and is billed whether or not anyone waits for it.

    `key` is the id if none was given. `new` is false if an earlier call stored the job.
    """

    __slots__ = ("_note", "_parts", "account", "created_at", "key", "model", "new", "order")

    def __init__(
        self,
        parts: Parts,
        order: Order,
        key: str,
        account: str | None,
        model: str,
        note: str | None,
        created_at: float,
        new: bool,
    ) -> None:
        self._parts, self.order, self.key, self.account = parts, order, key, account
        self.model, self._note, self.created_at, self.new = model, note, created_at, new

    @property
    def id(self) -> str:
        return self.order.job_id

    @property
    def note(self) -> Any:
        return None if self._note is None else json.loads(self._note)

    async def status(self) -> Status:
        """The status as last seen. It asks only the store."""
        return (await self._open().jobs.record(self.key)).status

    async def wait(self, timeout: float | None = None) -> Outcome:
        """Waits until the job can no longer be charged, and fetches its result.

        A job that fails is an `Outcome` too. Giving up, as with `TimeoutError`, leaves it running.
        """
        async with asyncio.timeout(timeout):
            return await self._outcome(await self._open().background.ending(self.key))

    async def cancel(self, timeout: float = 60) -> Outcome:
        """Stops the job at no cost. Raises `not_cancellable` once a provider has claimed it."""
        deadline = runtime.monotonic() + timeout
        await self._open().jobs.stop([self.key])
        while (record := await self._open().jobs.record(self.key)).status == "queued":
            if runtime.monotonic() > deadline:
                raise still_cancelling(timeout)
            await asyncio.sleep(self._parts.background.tick)
        if record.status != "cancelled":
            reason = f"a provider has claimed job {self.id}, and its status is {record.status}"
            raise Error(Code.NOT_CANCELLABLE, reason)
        return await self._outcome(record)

    async def _outcome(self, record: Record) -> Outcome:
        jobs, _, results = self._open()
        if record.amount != self.order.amount:
            for _, order in (await jobs.load([self.key])).values():
                self.order = order
        fresh = runtime.now() - (record.ended_at or 0) < _FRESH
        return (await results.outcomes([record], keep=False, fresh=fresh))[0]

    def _open(self) -> Parts:
        if self._parts.background.closed:
            raise closed()
        return self._parts

    def __repr__(self) -> str:
        return f"Job({self.id!r})"


async def stored_jobs(parts: Parts, keys: list[str]) -> dict[str, Job]:
    return {
        key: Job(parts, order, key, row.account, row.model, row.note, row.created_at, False)
        for key, (row, order) in (await parts.jobs.load(keys)).items()
    }


async def jobs_of(
    parts: Parts, route: Route, lines: list[Draft], verdicts: list[Admitted | Error]
) -> list[Job | Error]:
    old = [each.key for each in verdicts if isinstance(each, Admitted) and not each.new]
    stored = await stored_jobs(parts, old) if old else {}
    jobs: list[Job | Error] = []
    for index, (line, each) in enumerate(zip(lines, verdicts, strict=True)):
        if isinstance(each, Error):
            jobs.append(each.replace(index=index))
        elif each.new and line.order:
            about = line.account, route.model, line.note
            jobs.append(Job(parts, line.order, each.key, *about, each.created_at, True))
        else:
            jobs.append(stored[each.key])
        if index and index % _JOBS_A_STEP == 0:
            await asyncio.sleep(0)
    return jobs
