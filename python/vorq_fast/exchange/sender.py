"""Sends orders to the exchange one by one, and decides which of them share a batch file."""

import asyncio
import math
from collections.abc import Callable, Coroutine
from dataclasses import dataclass

from .. import _runtime as runtime
from .._core import Fees, Order
from .._protocol import WireError
from ..errors import Code, Error
from .batch_sender import BatchSender, OutgoingOrder, can_send_again, fund, repriced
from .events import Accepted, Deferred, Event, Refused
from .health import LASTING_REFUSALS
from .open_jobs import OpenJobs
from .services import Services
from .state import OpenJob
from .tasks import MAX_BYTES_AT_ONCE, Backoff

__all__ = ["MAX_LINES_A_FILE", "OutgoingOrder", "Sender"]

# Orders that are marked as sent at one time. The session lets eight of them out at once, so large
# ones can take only half of those places.
_MAX_SMALL_ORDERS, _MAX_LARGE_ORDERS = 128, 4
# Lines that are due together go in a file if they are this many. Fewer are quicker sent alone,
# since the exchange reads files only every 15 s.
_MIN_LINES_A_FILE = 100
# Memory holds a file several times over, and the exchange takes in about 100 lines a second.
MAX_LINES_A_FILE = 5000
# A line that batches keep skipping goes alone, which tells the reason.
_MAX_SKIPS = 3
# How long lines keep to files once the day's single jobs are used up.
_FILES_ONLY_SECONDS = 600
SENDING, PAYING = "sending a job", "paying for jobs"


@dataclass
class Room:
    """How much more the sender can take now."""

    small: int
    large: int
    large_bytes: int
    line_bytes: int
    files_only: bool

    def is_line(self, job: OpenJob) -> bool:
        """Whether the job may travel in a batch file."""
        may_share = self.files_only or not job.is_large
        return bool(job.terms.endpoint) and may_share and job.progress.skips < _MAX_SKIPS

    def fits(self, job: OpenJob) -> bool:
        if self.is_line(job):
            return self.line_bytes > 0
        return self.large > 0 and self.large_bytes > 0 if job.is_large else self.small > 0

    def take(self, job: OpenJob) -> None:
        if self.is_line(job):
            self.line_bytes -= job.order.size
        else:
            self.take_alone(job)

    def take_alone(self, job: OpenJob) -> None:
        if job.is_large:
            self.large, self.large_bytes = self.large - 1, self.large_bytes - job.order.size
        else:
            self.small -= 1


class Sender:
    def __init__(
        self,
        services: Services,
        jobs: OpenJobs,
        tasks: asyncio.TaskGroup,
        on_room: Callable[[], None],
    ) -> None:
        self._services, self._jobs, self._tasks, self._on_room = services, jobs, tasks, on_room
        self._batches = BatchSender(services, jobs)
        self._alone: dict[asyncio.Task[None], OpenJob] = {}
        self._filing = 0
        self._backoff, self._files_only_until = Backoff(), -math.inf

    @property
    def is_busy(self) -> bool:
        """Whether some order that is marked as sent has yet to reach the exchange."""
        return bool(self._alone or self._batches.uploads)

    def room(self) -> Room:
        files_only = runtime.monotonic() < self._files_only_until
        room = Room(_MAX_SMALL_ORDERS, _MAX_LARGE_ORDERS, MAX_BYTES_AT_ONCE, 0, files_only)
        for job in self._alone.values():
            room.take_alone(job)
        # One file at a time, since money is reserved for its lines only once it has been read.
        if not self._filing and room.small > 0:
            room.line_bytes = MAX_BYTES_AT_ONCE
        # Orders are taken many to a commit, so wait until half of the places are free.
        if room.small < _MAX_SMALL_ORDERS // 2:
            room.small = 0
        return room

    def send(self, orders: list[OutgoingOrder]) -> None:
        """Starts to send orders whose jobs are marked as sent."""
        room = self.room()
        files: dict[tuple[str, int], list[OutgoingOrder]] = {}
        alone = []
        for each in orders:
            if room.is_line(job := each.job):
                files.setdefault((job.terms.endpoint, job.terms.sla_secs), []).append(each)
            else:
                alone.append(each)
        for lines in files.values():
            if room.files_only or len(lines) >= _MIN_LINES_A_FILE:
                self._batches.uploads += 1
                self._start_file(self._send_file(lines))
            else:
                alone += lines
        for each in alone:
            task = self._tasks.create_task(self._send_alone(each))
            self._alone[task] = each.job
            task.add_done_callback(self._sent_alone)

    def resume_files(self) -> None:
        """Follows the files that an earlier driver had uploaded."""
        if lines := [job for job in self._jobs.in_stage("sent") if job.progress.file]:
            self._start_file(self._batches.resume(lines))

    def _start_file(self, work: Coroutine[None, None, None]) -> None:
        self._filing += 1
        self._tasks.create_task(work).add_done_callback(self._sent_file)

    def _sent_file(self, task: "asyncio.Task[None]") -> None:
        self._filing -= 1
        self._on_room()

    def _sent_alone(self, task: "asyncio.Task[None]") -> None:
        del self._alone[task]
        self._on_room()

    async def _send_file(self, lines: list[OutgoingOrder]) -> None:
        fee_probe = next((each for each in lines if each.job.progress.skips), None)
        if fee_probe and len(lines) > 1:
            # Quotes can be a minute old, but a submission makes the exchange read its fees.
            lines.remove(fee_probe)
            await self._send_alone(fee_probe)
        await self._batches.send(lines)

    async def _send_alone(self, outgoing: OutgoingOrder) -> None:
        services, jobs, (job, order) = self._services, self._jobs, outgoing

        async def reprice(order: Order, fees: Fees) -> Order:
            if order.fees != fees:
                order = await runtime.to_thread(services.maker.reprice, order, fees)
                for error in (await jobs.record([(job, repriced(job, order))])).values():
                    raise error
            return order

        async def pay(amount: int) -> None:
            await fund(services, amount)

        in_doubt = job.progress.doubt_until > 0
        try:
            await services.coordinator.jobs.place(order, reprice, pay, in_doubt, jobs.require_lease)
        except Error as error:
            event = await self._verdict(job, error)
        else:
            event = Accepted()
            services.health.clear(SENDING, PAYING)
            self._backoff.reset()
        await jobs.record([(job, event)])

    async def _verdict(self, job: OpenJob, error: Error) -> Event:
        unsure = isinstance(error, WireError) and error.unsure
        if can_send_again(error):
            self._services.health.note("exchange", SENDING, error)
            await self._backoff.wait()
            return Deferred(unsure)
        may_be_line = job.terms.endpoint and job.progress.skips < _MAX_SKIPS
        if error.code == Code.RATE_LIMITED and may_be_line:
            self._files_only_until = runtime.monotonic() + _FILES_ONLY_SECONDS
            return Deferred(unsure)
        if error.code in LASTING_REFUSALS:
            self._services.health.note("wallet", PAYING, error)
        return Refused(error, unsure)
