"""Sends the journal's new jobs to the exchange, alone or in batch files."""

import asyncio
import math
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import _runtime as runtime
from .._core import Fees, Order, OrderBuilder
from .._protocol import Coordinator, WireError
from .._protocol.funds import shortage
from ..errors import Code, Error
from .stages import Parcel, Stages
from .tasks import Troubles, halt
from .wallet_jobs import MOST_BYTES_AT_ONCE

# Jobs that are marked as sent at one time. The session lets eight of them out at once.
_MOST_TAKEN = 64
_REST, _LONGEST_REST = 1.0, 30.0
_LONGEST_BATCH_POLL = 5.0
_SINGLES, _BATCHES = "a job could not be sent", "a batch could not be sent"


def _passing(error: Error) -> bool:
    """Whether the error is no verdict on the order, which is then sent again."""
    codes = (Code.EXCHANGE_UNAVAILABLE, Code.BAD_ANSWER, Code.LOGIN_FAILED, Code.LEDGER_UNAVAILABLE)
    return error.code in codes


class Sender:
    def __init__(
        self,
        coordinator: Coordinator,
        stages: Stages,
        builder: Callable[[Fees], OrderBuilder],
        top_up: int | None,
        troubles: Troubles,
        on_sent: Callable[[], None],
    ) -> None:
        self._coordinator, self._stages, self._builder = coordinator, stages, builder
        self._top_up, self._troubles, self._on_sent = top_up, troubles, on_sent
        self._singles_due, self._lines_due = asyncio.Event(), asyncio.Event()
        self.wake(singles=True, lines=True)
        self._sending: dict[asyncio.Task[None], int] = {}
        self._taking = self._uploading = False
        self._failing_since = math.inf

    def wake(self, singles: bool, lines: bool) -> None:
        if singles:
            self._singles_due.set()
        if lines:
            self._lines_due.set()

    @property
    def busy(self) -> bool:
        """Whether some job has left the stage `new` and has yet to reach the exchange."""
        return self._taking or self._uploading or bool(self._sending)

    async def _rest(self) -> None:
        """Waits after a failure, for a tenth of the time since the failures began."""
        now = runtime.monotonic()
        self._failing_since = min(self._failing_since, now)
        await asyncio.sleep(min(_REST + (now - self._failing_since) / 10, _LONGEST_REST))

    def _succeeded(self, part: str) -> None:
        self._troubles.clear(part)
        self._failing_since = math.inf

    async def _fund(self, amount: int) -> None:
        await self._coordinator.funds.ensure(amount, self._top_up, self._stages.jobs.unsent)

    async def send_singles(self) -> None:
        sending = self._sending
        try:
            while True:
                await self._singles_due.wait()
                self._singles_due.clear()
                for task in [task for task in sending if task.done()]:
                    del sending[task]
                    task.result()
                room = MOST_BYTES_AT_ONCE - sum(sending.values())
                if len(sending) > _MOST_TAKEN // 2 or room <= 0:
                    continue
                self._taking = True
                parcels = await self._stages.take_singles(_MOST_TAKEN - len(sending), room)
                self._taking = False
                for parcel in parcels:
                    task = asyncio.create_task(self._send(parcel))
                    task.add_done_callback(lambda _: self._singles_due.set())
                    sending[task] = len(parcel.order.body)
                if not sending:
                    self._troubles.clear(_SINGLES)
        finally:
            await halt(*sending)

    async def _send(self, parcel: Parcel) -> None:
        async def reprice(order: Order, fees: Fees) -> Order:
            if order.fees != fees:
                order = await runtime.to_thread(self._builder(fees).reprice, order)
                for error in (await self._stages.reprice({parcel.key: order})).values():
                    raise error
            return order

        try:
            await self._coordinator.jobs.place(parcel.order, reprice, self._fund, parcel.unsure)
        except Error as error:
            unsure = isinstance(error, WireError) and error.unsure
            if _passing(error):
                self._troubles.note(_SINGLES, error)
                await self._rest()
                await self._stages.put_back([parcel.key], unsure)
            else:
                await self._stages.refused([(parcel._replace(unsure=unsure), error)])
        else:
            self._succeeded(_SINGLES)
            await self._stages.accepted(parcel.key)
        self._on_sent()

    async def send_batches(self, poll: float | None) -> None:
        """One batch at a time, since money is reserved for its lines only once it has been read."""
        while True:
            await self._lines_due.wait()
            self._lines_due.clear()
            try:
                for file, endpoint, window, since in await self._stages.open_files():
                    await self._follow(file, endpoint, window, since, poll, resumed=True)
                while upload := await self._upload_some():
                    await self._follow(*upload, runtime.now(), poll, resumed=False)
                self._succeeded(_BATCHES)
            except Error as error:
                if error.code == Code.LEDGER_UNAVAILABLE:
                    raise
                self._troubles.note(_BATCHES, error)
                await self._rest()
                self._lines_due.set()
            finally:
                self._uploading = False

    async def _upload_some(self) -> tuple[str, str, int] | None:
        """Prices, funds and uploads the oldest lines. Until a batch names it, a file is no job."""
        self._uploading = True
        while True:
            lines, endpoint, window = await self._stages.take_lines()
            if not lines:
                return None
            if scout := next((line for line in lines if line.skips), None):
                # Quotes can be a minute old, but a submission makes the exchange read its fees.
                lines.remove(scout)
                await self._stages.change([scout.key], "endpoint = ''")
                await self._send(scout)
            try:
                lines = await self._at_current_fees(lines)
                if not (lines := await self._funded(lines)):
                    continue
                content = await runtime.to_thread(_file_of, lines, endpoint)
                file = (await self._coordinator.batches.upload("batch", content)).id
            except Error as error:
                if error.code == Code.LEDGER_UNAVAILABLE:
                    raise
                if _passing(error):
                    await self._stages.put_back([line.key for line in lines])
                    raise
                await self._stages.refused([(line, error) for line in lines])
                continue
            await self._stages.change([line.key for line in lines], "file = ?", file)
            return file, endpoint, window

    async def _at_current_fees(self, lines: list[Parcel]) -> list[Parcel]:
        fees = await self._coordinator.catalog.fees(max_age=0)
        builder = self._builder(fees)
        moved = await runtime.to_thread(
            lambda: {p.key: builder.reprice(p.order) for p in lines if p.order.fees != fees}
        )
        if not moved:
            return lines
        refused = await self._stages.reprice(moved)
        await self._stages.refused([(p, refused[p.key]) for p in lines if p.key in refused])
        return [p._replace(order=moved.get(p.key, p.order)) for p in lines if p.key not in refused]

    async def _funded(self, lines: list[Parcel]) -> list[Parcel]:
        """The lines that there is money for. The others are refused."""
        try:
            await self._fund(sum(line.order.amount for line in lines))
            return lines
        except Error as error:
            if _passing(error):
                raise
            cause = None if self._top_up is None else error
        room = (await self._coordinator.funds.balance()).available
        network, funded, short = self._stages.jobs.network, [], []
        for line in lines:
            if line.order.amount <= room:
                room -= line.order.amount
                funded.append(line)
            else:
                short.append((line, cause or shortage(line.order.amount, room, network)))
        await self._stages.refused(short)
        return funded

    async def _follow(
        self, file: str, endpoint: str, window: int, since: float, poll: float | None, resumed: bool
    ) -> None:
        """Makes the file's batch, and waits until the exchange has held or skipped each line."""
        batches, pause, made = self._coordinator.batches, 0.1, None
        doubt = partial(self._stages.doubt_file, file)
        if missing := resumed and not await batches.find(file, since):
            await doubt()
        if not resumed or (missing and await self._stages.file_wanted(file)):
            try:
                made = await batches.create(file, endpoint, window, before_resending=doubt)
            except WireError as error:
                # Most likely the upload has been deleted. Its lines are then found to be skipped.
                if error.code != Code.EXCHANGE_REFUSED:
                    raise
        self._uploading = False
        while True:
            # A lost answer can leave the file with two batches, and either may hold a line.
            found = await batches.find(file, since)
            if not (unread := [batch for batch in found if batch["status"] == "validating"]):
                break
            if not await self._stages.file_wanted(file):
                for batch in unread:
                    await self._cancel(batch["id"])
            await asyncio.sleep(min(poll or pause, _LONGEST_BATCH_POLL))
            pause *= 1.5
        # Under rules 0.2.0 lines are transactions, which may be mined after the batch is read.
        prepaid = await self._coordinator.catalog.prepaid()
        if (made and not found) or not (prepaid or all(map(_all_failed, found))):
            await doubt()
        await self._stages.file_read(file)
        self._on_sent()

    async def _cancel(self, batch_id: str) -> None:
        try:
            await self._coordinator.batches.cancel(batch_id)
        except WireError as error:
            if error.code != Code.EXCHANGE_REFUSED:
                raise


def _all_failed(batch: dict[str, Any]) -> bool:
    counts = batch.get("request_counts")
    return isinstance(counts, dict) and counts.get("failed", -1) == counts.get("total")


def _file_of(lines: list[Parcel], endpoint: str) -> bytes:
    return b"\n".join([*(line.order.batch_line(endpoint) for line in lines), b""])
