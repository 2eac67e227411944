"""Sends orders as the lines of a batch file, and waits until the exchange has read it."""

import asyncio
from collections import defaultdict
from typing import Any, NamedTuple

from .. import _runtime as runtime
from .._core import Order
from .._protocol import WireError, is_retryable
from .._protocol.funds import shortage
from ..errors import Code, Error
from .events import BatchInDoubt, BatchRead, Deferred, NewOrder, Refused, Repriced, Uploaded
from .machine import reason_to_stop
from .open_jobs import OpenJobs
from .services import Services
from .state import OpenJob, OrderTerms
from .tasks import Backoff

_FIRST_POLL_SECONDS, _MAX_POLL_SECONDS = 0.1, 5.0
_CANCELLED = ("cancelling", "cancelled")
FILING = "sending a batch"


class OutgoingOrder(NamedTuple):
    job: OpenJob
    order: Order


def repriced(job: OpenJob, order: Order) -> Repriced:
    return Repriced(NewOrder(OrderTerms.of(order, job.order.box_key), order.body))


def can_send_again(error: Error) -> bool:
    """Whether the error is no verdict on the order. Funding one uses the store too."""
    return is_retryable(error) or error.code == Code.LEDGER_UNAVAILABLE


async def fund(services: Services, amount: int) -> None:
    """Has this amount available. A top-up also covers the jobs that are still to be sent."""
    ahead = services.wallet.unreserved_amount
    await services.coordinator.funds.ensure(amount, services.top_up, ahead)


class BatchSender:
    """`uploads` counts the files that are on their way, and have no batch yet."""

    def __init__(self, services: Services, jobs: OpenJobs) -> None:
        self._services, self._jobs, self._batches = services, jobs, services.coordinator.batches
        self._backoff, self._one_at_a_time = Backoff(), asyncio.Lock()
        self.uploads = 0

    async def send(self, lines: list[OutgoingOrder]) -> None:
        """The caller has counted the file in `uploads`."""
        keys = [job.key for job, _ in lines]
        async with self._one_at_a_time:
            try:
                file = await self._upload(lines)
                del lines[:]  # Reading the batch may take long, and the orders are not needed.
                if not (jobs := self._jobs.now_in("sent", keys)) or file is None:
                    return
                await self._jobs.record_all(jobs, Uploaded(file))
                batch = None
                try:
                    batch = await self._create(file, jobs)
                except Error as error:
                    await self._wait_out(error)
            finally:
                self.uploads -= 1
            await self._follow(file, jobs, batch)

    async def resume(self, lines: list[OpenJob]) -> None:
        files = defaultdict(list)
        for job in lines:
            files[job.progress.file or ""].append(job)
        async with self._one_at_a_time:
            for file, jobs in files.items():
                await self._follow(file, jobs, None)

    async def _wait_out(self, error: Error) -> None:
        self._services.health.note("exchange", FILING, error)
        await self._backoff.wait()

    async def _upload(self, lines: list[OutgoingOrder]) -> str | None:
        """Prices, funds and uploads the lines. Until a batch names it, a file is no job."""
        keys = [job.key for job, _ in lines]
        try:
            if not (lines := await self._funded(await self._at_current_fees(lines))):
                return None
            content = await runtime.to_thread(_file_of, lines)
            return (await self._batches.upload("batch", content)).id
        except Error as error:
            if can_send_again(error):
                await self._wait_out(error)
            event = Deferred() if can_send_again(error) else Refused(error)
            await self._jobs.record_all(self._jobs.now_in("sent", keys), event)
            return None

    async def _at_current_fees(self, lines: list[OutgoingOrder]) -> list[OutgoingOrder]:
        fees, maker = await self._services.coordinator.catalog.fees(max_age=0), self._services.maker
        if not (stale := [line for line in lines if line.order.fees != fees]):
            return lines
        moved = await runtime.to_thread(lambda: {j.key: maker.reprice(o, fees) for j, o in stale})
        refused = await self._jobs.record([(j, repriced(j, moved[j.key])) for j, _ in stale])
        await self._jobs.record(
            [(j, Refused(refused[j.key])) for j, _ in stale if j.key in refused]
        )
        return [OutgoingOrder(j, moved.get(j.key, o)) for j, o in lines if j.key not in refused]

    async def _funded(self, lines: list[OutgoingOrder]) -> list[OutgoingOrder]:
        """The lines that there is money for. The others are refused."""
        try:
            await fund(self._services, sum(order.amount for _, order in lines))
            return lines
        except Error as error:
            if can_send_again(error):
                raise
            cause = None if self._services.top_up is None else error
        room = (await self._services.coordinator.funds.balance()).available
        network, funded, short = self._services.wallet.network, [], []
        for job, order in lines:
            if order.amount <= room:
                room -= order.amount
                funded.append(OutgoingOrder(job, order))
            else:
                refusal = cause or shortage(order.amount, room, network)
                short.append((job, Refused(refusal)))
        await self._jobs.record(list(short))
        return funded

    async def _create(self, file: str, jobs: list[OpenJob]) -> dict[str, Any] | None:
        """Makes the file's batch. Returns it, if it is certain to be the only one."""
        resent, terms = False, jobs[0].terms

        async def doubt() -> None:
            nonlocal resent
            resent = True
            await self._jobs.record_all(jobs, BatchInDoubt())

        guard = self._jobs.require_lease
        batch = await self._batches.create(file, terms.endpoint, terms.sla_secs, None, doubt, guard)
        return None if resent else batch

    async def _follow(self, file: str, jobs: list[OpenJob], batch: dict[str, Any] | None) -> None:
        """Waits until the exchange has held or skipped each line. `batch` is the file's, if known.

        A file that turns out to have no batch counts as read, with every line skipped.
        """
        while True:
            try:
                batches = await self._when_read(file, jobs, batch)
                break
            except Error as error:
                batch = None
                await self._wait_out(error)
        self._services.health.clear(FILING)
        self._backoff.reset()
        # A request that made no batch may yet arrive, and a relayed line may yet be mined.
        unsure = not batches or (self._services.era.relayed and not all(map(_all_failed, batches)))
        await self._jobs.record_all(jobs, BatchRead(unsure))

    async def _when_read(
        self, file: str, jobs: list[OpenJob], batch: dict[str, Any] | None
    ) -> list[dict[str, Any]]:
        keys, since = [job.key for job in jobs], min(job.terms.created_at for job in jobs)
        pause = _FIRST_POLL_SECONDS
        while True:
            # The list of batches is costly for the exchange, but a request that was repeated on
            # its way can leave a file with two batches, and either may hold a line.
            batch = batch and await self._batches.get(batch["id"])
            if batch and _none_failed(batch) and batch["status"] not in _CANCELLED:
                found = [batch]
            else:
                found = await self._batches.find(file, since)
            if not (unread := [each for each in found if each["status"] == "validating"]):
                return found
            now = runtime.now()
            if all(reason_to_stop(job, now) for job in self._jobs.now_in("sent", keys)):
                for each in unread:
                    await self._cancel(each["id"])
            await asyncio.sleep(min(self._services.poll or pause, _MAX_POLL_SECONDS))
            pause *= 1.5

    async def _cancel(self, batch_id: str) -> None:
        try:
            await self._batches.cancel(batch_id)
        except WireError as error:
            if error.code != Code.EXCHANGE_REFUSED:
                raise


def _counts(batch: dict[str, Any]) -> dict[str, Any]:
    counts = batch.get("request_counts")
    return counts if isinstance(counts, dict) else {}


def _none_failed(batch: dict[str, Any]) -> bool:
    return _counts(batch).get("failed") == 0


def _all_failed(batch: dict[str, Any]) -> bool:
    return bool(_counts(batch).get("failed", -1) == _counts(batch).get("total"))


def _file_of(lines: list[OutgoingOrder]) -> bytes:
    endpoint = lines[0].job.terms.endpoint
    return b"\n".join([*(order.batch_line(endpoint) for _, order in lines), b""])
