"""A handle on a batch, which delivers every result that can be read."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import vorq

from .. import Error, Order, Settlement
from .._protocol import WireError, reading
from ..errors import Code
from . import _private
from .batch_rows import AT_ONCE, LineEnd, endings, job_ids_of
from .handles import JobHandle, PollBackoff, Row, cause_of, fetch_result, passing
from .refusals import invalid, sdk_errors
from .results import Result, UnreadableResult

if TYPE_CHECKING:
    from .client import Client


class BatchHandle(_private.BatchHandle):
    """A batch. `orders` and `job_ids` follow its lines, and are `None` on a handle from `get`."""

    def __init__(self, client: "Client", id: str, orders: list[Order] | None = None) -> None:
        self.id, self.orders = id, orders
        self.job_ids = None if orders is None else [order.job_id for order in orders]
        self.output_file_id = self.error_file_id = self.request_counts = None
        self._buyer, self._coordinator = client, client.coordinator

    async def status(self) -> str:
        """How far the batch is. `completed` does not mean that any line succeeded."""
        with sdk_errors():
            return str((await self._read())["status"])

    async def results(self, timeout: float | None = None) -> list[Result | vorq.JobError]:
        """Waits for the batch, and gives one item for each line: first results, then errors."""
        return [outcome async for outcome in self._outcomes(timeout)]

    async def consume(
        self,
        on_result: Callable[[Result], Any],
        on_error: Callable[[vorq.JobError], Any] | None = None,
        timeout: float | None = None,
    ) -> None:
        """As the SDK's. Without `on_error`, an unreadable result raises once the rest is out."""
        errors: list[vorq.JobError] = []
        tasks = []
        on_failure = errors.append if on_error is None else on_error
        async for outcome in self._outcomes(timeout):
            work = on_failure(outcome) if isinstance(outcome, vorq.JobError) else on_result(outcome)
            if inspect.isawaitable(work):
                tasks.append(asyncio.ensure_future(work))
        await asyncio.gather(*tasks)
        for error in errors:
            if isinstance(error, UnreadableResult):
                raise error.error

    async def paid(self, timeout: float | None = None) -> dict[str, Settlement]:
        """Waits for every line's end, and gives what the wallet paid for each job, by its id."""
        if self.orders is None:
            raise invalid("a bill needs the batch's orders: use the handle that submit returned")
        bills, ended = {}, await self._endings(timeout)
        for order, (job_id, row, job) in zip(self.orders, ended, strict=True):
            if job and not self._coordinator.jobs.ended(job["vorq"]):
                job = await JobHandle(self._buyer, order).wait(timeout)
            with sdk_errors():
                bills[job_id] = order.settle(job or row)
        return bills

    async def cancel(self) -> None:
        """Stops the lines that nobody has claimed. The others run on, and are paid for.

        The coordinator stops only lines that it has not read yet, so this waits for the end of
        `validating`, and then cancels the open jobs one by one.
        """
        with sdk_errors():
            batch = await self._coordinator.batches.cancel(self.id)
            if self._buyer.signer is None:
                return
            batch = await self._until(lambda batch: batch["status"] != "validating", None)
            untried = set(self.job_ids or await job_ids_of(self._coordinator, batch))
            # A list misses rows that move while it is read, so it is read until it has no more.
            while waiting := untried & await self._open_jobs():
                untried -= waiting
                for job_id in waiting:
                    with suppress(vorq.StateConflictError):
                        await JobHandle(self._buyer, job_id).cancel()

    async def _open_jobs(self) -> set[str]:
        pages = self._coordinator.jobs.pages("Open")
        return {str(row.get("job_id")).lower() async for page in pages for row in page}

    async def _read(self) -> Row:
        batch = await self._coordinator.batches.get(self.id)
        self.output_file_id = batch.get("output_file_id")
        self.error_file_id = batch.get("error_file_id")
        self.request_counts = batch.get("request_counts")
        return batch

    async def _until(self, reached: Callable[[Row], bool], timeout: float | None) -> Row:
        patience = None
        while True:
            batch: Row = {}
            try:
                if reached(batch := await self._read()):
                    return batch
            except Error as error:
                if not passing(error):
                    raise
            window = 3600 if batch.get("completion_window") == "1h" else 86_400
            patience = patience or PollBackoff(timeout, window)
            if not await patience.rest():
                message = f"batch {self.id} has not ended in time, and is not cancelled"
                raise vorq.WaitTimeout(message, job_id=self.id)

    async def _endings(self, timeout: float | None) -> list[LineEnd]:
        with sdk_errors():
            batch = await self._until(self._coordinator.batches.frozen, timeout)
            if batch["status"] == "failed":
                raise vorq.BatchFailed(f"batch {self.id} failed", batch_id=self.id)
            return await endings(self._coordinator, batch, self.job_ids)

    async def _outcomes(self, timeout: float | None) -> AsyncIterator[Result | vorq.JobError]:
        ended = await self._endings(timeout)
        completed = [ending for ending in ended if _is_completed(ending)]
        for start in range(0, len(completed), AT_ONCE):
            outcomes = await asyncio.gather(*map(self._result, completed[start : start + AT_ONCE]))
            outages = [o for o in outcomes if isinstance(o, UnreadableResult) and _is_outage(o)]
            if len(outages) == AT_ONCE:
                # The result storage serves nobody. Retrying it for every row would take hours.
                raise outages[0].error
            for outcome in outcomes:
                yield outcome
        for ending in ended:
            if not _is_completed(ending):
                yield _failure(ending)

    async def _result(self, ending: LineEnd) -> Result | vorq.JobError:
        job_id, row, job = ending
        about = (job or row)["vorq"]
        cid = (job or about).get("result_cid")
        try:
            return await fetch_result(self._coordinator, self._buyer.cipher, job_id, cid, about)
        except vorq.VorqError as error:
            kind = error.type or "api_error"
            return UnreadableResult(str(error), kind, job_id, None, job or row, error=error)


def _is_completed(ending: LineEnd) -> bool:
    return ending.job.get("status") == "completed" if ending.job else not ending.row.get("error")


def _failure(ending: LineEnd) -> vorq.JobError:
    job_id, row, job = ending
    with sdk_errors(), reading("batch row"):
        stated = row["error"]
        cause = cause_of(job) if job else str(stated["code"])
    if cause != stated.get("code"):
        stated = {"code": cause, "message": f"job {job_id} has no result: {cause}"}
    return vorq.JobError(str(stated.get("message", "")), cause, job_id, None, stated)


def _is_outage(failure: UnreadableResult) -> bool:
    cause = failure.error.__cause__
    if not (isinstance(cause, WireError) and cause.code == Code.RESULT_UNAVAILABLE):
        return False
    return cause.status is None or cause.status == 429 or cause.status >= 500
