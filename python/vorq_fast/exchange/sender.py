"""Sends the journal's new jobs to the exchange, alone or in batch files."""

import asyncio
import time
from collections.abc import Callable

from .._core import Fees, Order, OrderBuilder
from ..errors import Code, Error
from .protocol import Coordinator, WireError
from .protocol.funds import shortage
from .stages import Parcel, Stages
from .tasks import Troubles, halt
from .wallet_jobs import MOST_BYTES_AT_ONCE

# Jobs that are marked as sent at one time. The session lets eight of them out at once.
_MOST_TAKEN = 64
_REST = 1.0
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

    def wake(self, singles: bool, lines: bool) -> None:
        if singles:
            self._singles_due.set()
        if lines:
            self._lines_due.set()

    @property
    def busy(self) -> bool:
        """Whether some job has left the stage `new` and has yet to reach the exchange."""
        return self._taking or self._uploading or bool(self._sending)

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
        finally:
            await halt(*sending)

    async def _send(self, parcel: Parcel) -> None:
        async def reprice(order: Order, fees: Fees) -> Order:
            if order.fees != fees:
                order = await asyncio.to_thread(self._builder(fees).reprice, order)
                for error in (await self._stages.reprice({parcel.key: order})).values():
                    raise error
            return order

        try:
            await self._coordinator.jobs.place(parcel.order, reprice, self._fund, parcel.unsure)
        except Error as error:
            unsure = isinstance(error, WireError) and error.unsure
            if _passing(error):
                self._troubles.note(_SINGLES, error)
                await asyncio.sleep(_REST)
                await self._stages.put_back([parcel.key], unsure)
            else:
                await self._stages.refused([(parcel._replace(unsure=unsure), error)])
        else:
            self._troubles.clear(_SINGLES)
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
                    await self._follow(*upload, time.time(), poll, resumed=False)
                self._troubles.clear(_BATCHES)
            except Error as error:
                if error.code == Code.LEDGER_UNAVAILABLE:
                    raise
                self._troubles.note(_BATCHES, error)
                await asyncio.sleep(_REST)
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
            try:
                lines = await self._at_current_fees(lines)
                if not (lines := await self._funded(lines)):
                    continue
                content = await asyncio.to_thread(_file_of, lines, endpoint)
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
        moved = await asyncio.to_thread(
            lambda: {key: builder.reprice(order) for key, order, _ in lines if order.fees != fees}
        )
        if not moved:
            return lines
        refused = await self._stages.reprice(moved)
        await self._stages.refused([(p, refused[p.key]) for p in lines if p.key in refused])
        return [Parcel(k, moved.get(k, o), unsure) for k, o, unsure in lines if k not in refused]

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
        batches, pause = self._coordinator.batches, 0.1
        try:
            if not (resumed and await batches.find(file, since)):
                await batches.create(file, endpoint, window)
        except WireError as error:
            # Most likely the upload has been deleted. Its lines are then found to be skipped.
            if error.code != Code.EXCHANGE_REFUSED:
                raise
        self._uploading = False
        # A lost answer can leave the file with two batches, and either may hold a line.
        while unread := [b for b in await batches.find(file, since) if b["status"] == "validating"]:
            if not await self._stages.file_wanted(file):
                for batch in unread:
                    await self._cancel(batch["id"])
            await asyncio.sleep(min(poll or pause, _LONGEST_BATCH_POLL))
            pause *= 1.5
        await self._stages.file_read(file)
        self._on_sent()

    async def _cancel(self, batch_id: str) -> None:
        try:
            await self._coordinator.batches.cancel(batch_id)
        except WireError as error:
            if error.code != Code.EXCHANGE_REFUSED:
                raise


def _file_of(lines: list[Parcel], endpoint: str) -> bytes:
    return b"\n".join([line.order.batch_line(endpoint).rstrip() for line in lines]) + b"\n"
