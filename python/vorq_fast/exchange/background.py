"""What each open client does in the background: it drives if nobody does, and wakes waiters."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from .. import _runtime as runtime
from .._core import Fees, Order, OrderBuilder
from .._protocol import Coordinator
from ..errors import Code, Error
from .journal import Record
from .lease import Lease, LeaseLost, vacant
from .sender import Sender
from .stages import Stages
from .tasks import Troubles, halt, together, until_set
from .wallet_jobs import WalletJobs, WalletState
from .watcher import Watcher

_LONGEST_TICK, _REST = 0.1, 1.0
_WAKES_AT_ONCE = 32
_STORE, _DRIVER = "the store could not be read", "work on the jobs stopped"


def closed() -> Error:
    return Error(
        Code.CLOSED, "the client is not open; its jobs go on when the store is next opened"
    )


class _Turn(NamedTuple):
    lease: Lease
    stages: Stages
    sender: Sender
    watcher: Watcher
    task: "asyncio.Task[None]"


class Background:
    def __init__(
        self,
        coordinator: Coordinator,
        jobs: WalletJobs,
        builder: Callable[[Fees], OrderBuilder],
        top_up: int | None,
        poll: float | None,
    ) -> None:
        self._coordinator, self._jobs, self._builder = coordinator, jobs, builder
        self._top_up, self._poll = top_up, poll
        self.tick = min(poll or _LONGEST_TICK, _LONGEST_TICK)
        self.troubles, self.closed = Troubles(), False
        self._waiters: defaultdict[str, set[asyncio.Future[Record]]] = defaultdict(set)
        self._endings = self._stops = 0
        self._changed = asyncio.Event()
        self._turn: _Turn | None = None
        self._task = asyncio.create_task(self._run())

    def expect(self, orders: list[Order]) -> None:
        """Gives the driver, if this process is it, orders that are about to be stored."""
        if self._turn:
            self._turn.stages.recent.add(orders)

    def wake_sender(self, singles: bool, lines: bool) -> None:
        if self._turn:
            self._turn.sender.wake(singles, lines)

    async def ending(self, key: str) -> Record:
        """Waits for a job's end, whichever process drives it."""
        future: asyncio.Future[Record] = asyncio.get_running_loop().create_future()
        self._waiters[key].add(future)
        try:
            record = await self._jobs.record(key)
            return record if record.ending else await future
        finally:
            self._waiters[key].discard(future)
            if not self._waiters[key]:
                del self._waiters[key]

    async def _run(self) -> None:
        while True:
            self._changed.clear()
            try:
                state = await self._jobs.state()
                await self._drive(state)
                await self._tell(state.endings)
                self.troubles.clear(_STORE)
            except Exception as fault:
                self.troubles.note(_STORE, fault)
                await asyncio.sleep(_REST)
            await until_set(self._changed, self.tick)

    async def _tell(self, endings: int) -> None:
        while self._waiters and self._endings < endings:
            if not (records := await self._jobs.ended(self._endings)):
                break
            for number, record in enumerate(records, 1):
                # Each waiter starts a fetch, and the loop would run them all before anything else.
                if number % _WAKES_AT_ONCE == 0:
                    await asyncio.sleep(0)
                for future in self._waiters.get(record.key, ()):
                    if not future.done():
                        future.set_result(record)
            self._endings = records[-1].ending or endings
        self._endings = max(self._endings, endings)

    async def _drive(self, state: WalletState) -> None:
        if self._turn:
            lease, _, sender, watcher, task = self._turn
            if task.done() or not await lease.keep(state):
                return await self._give_up()
            sender.wake(state.new_singles, state.new_lines)
            if state.stops != self._stops:
                self._stops = state.stops
                watcher.look_now()
        elif vacant(state.driver, state.lease_until) and (won := await self._take_lease()):
            stages, troubles = Stages(won, self._changed.set), self.troubles
            watcher = Watcher(self._coordinator, stages, self._poll, troubles)
            sender = Sender(
                self._coordinator, stages, self._builder, self._top_up, troubles, watcher.look_soon
            )
            task = asyncio.create_task(self._work(stages, sender, watcher))
            self._turn = _Turn(won, stages, sender, watcher, task)

    async def _take_lease(self) -> Lease | None:
        lease = Lease(self._jobs)
        try:
            return lease if await lease.take() else None
        except asyncio.CancelledError:
            # The write goes on, and would keep the next client waiting until the lease ran out.
            with suppress(Error):
                await lease.release()
            raise

    async def _work(self, stages: Stages, sender: Sender, watcher: Watcher) -> None:
        """Any fault ends the turn. The next one starts from the journal, as after a crash."""
        try:
            await stages.recover()
            self.troubles.clear(_DRIVER)
            batches = sender.send_batches(self._poll)
            await together(sender.send_singles(), batches, watcher.watch(self.tick))
        except LeaseLost:
            pass
        except Exception as fault:
            self.troubles.note(_DRIVER, fault)
            await asyncio.sleep(_REST)

    async def _give_up(self) -> None:
        if self._turn:
            lease, *_, task = self._turn
            await halt(task)
            with suppress(Error):
                await lease.release()
            self._turn = None
            self.troubles.clear_all_but(_DRIVER)

    async def flush(self, seconds: float) -> None:
        """Gives the stored jobs some time to reach the exchange, unless another process drives."""
        deadline = runtime.monotonic() + seconds
        with suppress(Error):
            while runtime.monotonic() < deadline:
                state = await self._jobs.state()
                if not (self._turn or vacant(state.driver, state.lease_until)):
                    return
                if not (
                    state.new_singles or state.new_lines or (self._turn and self._turn.sender.busy)
                ):
                    return
                await asyncio.sleep(self.tick / 4)

    async def close(self) -> None:
        self.closed = True
        await halt(self._task)
        await self._give_up()
        for future in (each for futures in self._waiters.values() for each in futures):
            if not future.done():
                future.set_exception(closed())
