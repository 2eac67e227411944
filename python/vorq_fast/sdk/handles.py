"""A handle on one job: its status, its result, its true charge and its cancelling."""

import asyncio
import time
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import vorq

from .. import Error, Order, Settlement
from .._protocol import Coordinator, reading
from ..errors import Code
from .refusals import carrying, invalid, sdk_errors
from .results import Result, sdk_result

if TYPE_CHECKING:
    from .client import Client

Row = dict[str, Any]

_CAUSES = {2: "cancelled", 3: "provider_fail", 4: "reclaim", 5: "expired"}
_FIRST_POLL = 1.0
_DAY = 86_400
# A provider's lease blocks a cancel for 20 s, by default.
_LEASE_PATIENCE = 45


class PollBackoff:
    """Paces the polls of one wait. `timeout` is the window, unless given."""

    def __init__(self, timeout: float | None, window: int) -> None:
        self._timeout = window if timeout is None else timeout
        self._longest, self._start = 600 if window >= _DAY else 60, time.monotonic()

    async def rest(self) -> bool:
        """Sleeps for longer each time. False, at once, when the time is up."""
        waited = time.monotonic() - self._start
        if (left := self._timeout - waited) > 0:
            await asyncio.sleep(min(max(waited / 2, _FIRST_POLL), self._longest, left))
        return left > 0


def passing(error: Error) -> bool:
    """Whether a poll that met this error may succeed next time."""
    return error.code in (Code.EXCHANGE_UNAVAILABLE, Code.BAD_ANSWER)


def cause_of(job: Row) -> str:
    """Why a job has no result, in the SDK's words."""
    with reading("job"):
        return _CAUSES.get(job["vorq"].get("ended_because")) or str(job["status"])


async def fetch_result(
    coordinator: Coordinator, cipher: vorq.Cipher | None, job_id: str, cid: object, row: Row
) -> Result:
    if not cid or not isinstance(cid, str):
        raise vorq.ResultIntegrityError(f"job {job_id} is completed, but names no result")
    with sdk_errors():
        return sdk_result(await coordinator.jobs.fetch(cid), cipher, job_id, row)


class JobHandle(vorq.JobHandle):
    """A job. `order` is its `vorq_fast.Order`, or `None` if the handle was made from an id."""

    def __init__(self, client: "Client", id: str | Order, *, task_cid: str | None = None) -> None:
        self.order = id if isinstance(id, Order) else None
        self.id = id.job_id if isinstance(id, Order) else id
        self.task_cid = task_cid
        self._buyer, self._coordinator = client, client.coordinator

    async def status(self) -> str:
        """One of `queued`, `in_progress`, `completed`, `failed` and `cancelled`."""
        with sdk_errors(), reading("job"):
            return str((await self.row())["status"])

    async def row(self) -> Row:
        """The job as the coordinator states it now."""
        with sdk_errors():
            job = await self._coordinator.jobs.get(self.id)
        if job is None:
            raise self._unknown()
        return job

    async def wait(self, timeout: float | None = None) -> Row:
        """The job's row once it has ended. `timeout` is its window, unless given.

        A poll that gets no answer is made again later.
        """
        with self._naming_the_job(), sdk_errors():
            job = await self._look(None)
            with reading("job"):
                stated = job["vorq"]["sla_secs"] if job else _DAY
                window = self.order.terms.sla_secs if self.order else int(stated)
            patience = PollBackoff(timeout, window)
            while not (job and self._coordinator.jobs.ended(job["vorq"])):
                if not await patience.rest():
                    message = f"job {self.id} has not ended in time, and is not cancelled"
                    raise vorq.WaitTimeout(message, job_id=self.id)
                job = await self._look(job)
            return job

    async def result(self, timeout: float | None = None) -> Result:
        """Waits for the answer. A job that ended without one raises `JobFailed`."""
        return await self.read(await self.wait(timeout))

    async def read(self, job: Row) -> Result:
        """The answer of a row that has ended."""
        with self._naming_the_job(), sdk_errors():
            if job.get("status") == "completed":
                about = self.id, job.get("result_cid"), job["vorq"]
                return await fetch_result(self._coordinator, self._buyer.cipher, *about)
            cause = cause_of(job)
            message = f"job {self.id} has no result: {cause}"
            raise vorq.JobFailed(message, error_type=cause, job_id=self.id)

    async def paid(self, timeout: float | None = None) -> Settlement:
        """Waits for the job's end, and gives what the wallet paid for it, in atomic units."""
        if self.order is None:
            raise invalid("a bill needs the job's order: make the handle with client.job(order)")
        job = await self.wait(timeout)
        with sdk_errors():
            return self.order.settle(job)

    async def cancel(self) -> None:
        """Ends a job that nobody has claimed. Any other raises `StateConflictError`."""
        with sdk_errors():
            patience = PollBackoff(_LEASE_PATIENCE, 0)
            while (outcome := await self._coordinator.jobs.cancel(self.id)) == "leased":
                if not await patience.rest():
                    break
        # Rules 0.2.0 accept the cancel of any job that has ended, and show a cancel a moment late.
        status = await self.status()
        if status != "cancelled" and (outcome, status) != ("cancelled", "queued"):
            why = {"unknown": "another wallet's", "leased": "being claimed"}.get(outcome, status)
            message = f"job {self.id} cannot be cancelled: it is {why}"
            raise vorq.StateConflictError(message, type="invalid_request_error", status_code=409)

    async def _look(self, last: Row | None) -> Row | None:
        try:
            job = await self._coordinator.jobs.get(self.id)
        except Error as error:
            if not passing(error):
                raise
            return last
        # An order that was accepted can take a moment to reach the coordinator's index.
        if job is None and self.order is None:
            raise self._unknown()
        return job

    def _naming_the_job(self) -> AbstractContextManager[None]:
        return carrying(f"Job {self.id} can be read again with client.job().", job_id=self.id)

    def _unknown(self) -> vorq.NotFoundError:
        message = f"the exchange has no job {self.id}"
        return vorq.NotFoundError(message, type="not_found", status_code=404)
