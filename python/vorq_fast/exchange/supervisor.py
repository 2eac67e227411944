"""What each open client does in the background: it drives if nobody does, and wakes waiters."""

import asyncio
import json
import math
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from .. import _runtime as runtime
from ..errors import Code, Error
from .driver import Driver
from .lease import LEASE_SECONDS, RENEW_AFTER_SECONDS, Lease, LeaseLost, LeaseWatch
from .open_jobs import StoreFailed
from .records import Record
from .rows import OutOfStep
from .services import Services
from .tasks import Backoff, first_of, halt, until_set
from .wallet import WalletState, forgotten

_MAX_TICK_SECONDS = 0.1
_WAKES_AT_ONCE = 32
# Waiters are told from the list of endings. This often each one's own row is read as well, since a
# store that has gone back gives out the same numbers again.
_RECHECK_SECONDS = 10
# After the store has gone back, orders that it has forgotten get this long to show on the exchange.
_SETTLE_SECONDS = 60
_READING, _DRIVING, _LEASING = "reading the store", "driving jobs", "taking the lease"


def closed() -> Error:
    reason = "the client is not open; its jobs go on when the store is next opened"
    return Error(Code.CLOSED, reason)


class _Turn(NamedTuple):
    """This process's present turn as the driver."""

    lease: Lease
    driver: Driver
    task: "asyncio.Task[None]"


class Supervisor:
    """`setbacks` has the number of endings that the store was left with, each time it went back."""

    def __init__(self, services: Services) -> None:
        self._services, self._wallet, self._health = services, services.wallet, services.health
        self.tick = min(services.poll or _MAX_TICK_SECONDS, _MAX_TICK_SECONDS)
        self.closed = False
        self.setbacks: list[int] = []
        self._waiters: defaultdict[str, set[asyncio.Future[Record]]] = defaultdict(set)
        self._endings = self._version = 0
        self._settled_at = self._report_due = self._recheck_due = -math.inf
        self._changed, self._lease_watch = asyncio.Event(), LeaseWatch()
        self._turn: _Turn | None = None
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        """Takes a vacant lease at once, so that this client's jobs do not count as inherited."""
        await self._step()
        self._tasks.append(asyncio.create_task(self._run()))

    def notice(self) -> None:
        """Says that this process has stored jobs or stops."""
        if self._turn:
            self._turn.driver.notice()

    async def stop(self, keys: Collection[str] | None) -> int:
        """Asks for jobs to be cancelled, or with `None` all. Returns the last `ending`."""
        last_ending = await self._wallet.stop(keys)
        self.notice()
        return last_ending

    async def ending(self, key: str) -> Record:
        """Waits for a job's end, whichever process drives it."""
        future: asyncio.Future[Record] = asyncio.get_running_loop().create_future()
        self._waiters[key].add(future)
        try:
            record = await self._wallet.record(key)
            return record if record.ending else await future
        finally:
            self._waiters[key].discard(future)
            if not self._waiters[key]:
                del self._waiters[key]

    async def _run(self) -> None:
        while True:
            await until_set(self._changed, self.tick)
            self._changed.clear()
            try:
                await self._step()
                self._health.clear(_READING)
            except Exception as fault:
                self._health.note("store", _READING, fault)
                await asyncio.sleep(Backoff.FIRST_SECONDS)

    async def _step(self) -> None:
        state = await self._wallet.state()
        if state.version < self._version or state.endings < self._endings:
            self._note_setback(state)
        self._version = state.version
        if self._turn is None:
            await self._drive_if_vacant(state)
        elif self._turn.task.done() or state.driver != self._turn.lease.name:
            await self._end_turn()
        else:
            self._turn.driver.notice(state)
        await self._tell_waiters(state.endings)

    def _note_setback(self, state: WalletState) -> None:
        self.setbacks.append(state.endings)
        self._endings = min(self._endings, state.endings)
        self._settled_at = runtime.monotonic() + _SETTLE_SECONDS
        self._recheck_due = -math.inf

    async def _tell_waiters(self, endings: int) -> None:
        while self._waiters and self._endings < endings:
            if not (records := await self._wallet.ended(self._endings)):
                break
            await self._tell(records)
            self._endings = records[-1].ending or endings
        self._endings = max(self._endings, endings)
        if runtime.monotonic() > self._recheck_due:
            self._recheck_due = runtime.monotonic() + _RECHECK_SECONDS
            found = await self._wallet.records(keys := list(self._waiters))
            await self._tell([record for record in found.values() if record.ending])
            self._fail([key for key in keys if key not in found], forgotten())

    async def _tell(self, records: list[Record]) -> None:
        for number, record in enumerate(records, 1):
            # Each waiter starts a fetch, and the loop would run them all before anything else.
            if number % _WAKES_AT_ONCE == 0:
                await asyncio.sleep(0)
            for future in self._waiters.get(record.key, ()):
                if not future.done():
                    future.set_result(record)

    def _fail(self, keys: list[str], error: Error) -> None:
        for future in (each for key in keys for each in self._waiters.get(key, ())):
            if not future.done():
                future.set_exception(error.replace())

    async def _drive_if_vacant(self, state: WalletState) -> None:
        is_vacant = self._lease_watch.is_vacant(state)
        if is_vacant or runtime.monotonic() > self._report_due:
            self._report_due = runtime.monotonic() + RENEW_AFTER_SECONDS / 2
            report = json.loads(await self._wallet.report() or "{}")
            self._services.providers.load(report)
            self._health.load({} if is_vacant else report.get("troubles", {}))
        if not is_vacant:
            return self._health.clear(_LEASING, _DRIVING)
        if self._lease_watch.unrenewed_for(state) > 2 * LEASE_SECONDS:
            reason = "no process has renewed the lease, and this one has not been able to take it"
            self._health.note("lease", _LEASING, Error(Code.INTERNAL, reason))
        lease = Lease(self._wallet)
        try:
            taken = await lease.take(state)
        except asyncio.CancelledError:
            # The write goes on, and would keep the next client waiting until the lease ran out.
            with suppress(Error):
                await lease.release(None)
            raise
        if taken:
            self._health.clear(_LEASING)
            driver = Driver(self._services, lease, self._settled_at, self._changed.set)
            self._turn = _Turn(lease, driver, asyncio.create_task(self._drive(driver, taken)))

    async def _drive(self, driver: Driver, state: WalletState) -> None:
        recovered = asyncio.get_running_loop().call_later(
            LEASE_SECONDS, self._health.clear, _DRIVING
        )
        try:
            await driver.run(state)
        except Exception as faults:
            recovered.cancel()
            fault = first_of(faults)
            if isinstance(fault, OutOfStep):
                self._note_setback(await self._wallet.state())
            elif not isinstance(fault, LeaseLost):
                cause = fault.error if isinstance(fault, StoreFailed) else fault
                self._health.note("driver", _DRIVING, cause)
                await asyncio.sleep(Backoff.FIRST_SECONDS)
        finally:
            recovered.cancel()

    async def _end_turn(self) -> None:
        if self._turn:
            lease, driver, task = self._turn
            await halt(task)
            with suppress(Error):
                await lease.release(driver.report())
            self._turn = None

    async def flush(self, seconds: float) -> None:
        """Gives the jobs whose turn has come some time to go out, unless another process drives."""
        deadline = runtime.monotonic() + seconds
        with suppress(Error):
            while runtime.monotonic() < deadline:
                state = await self._wallet.state()
                if not (
                    self._turn.driver.is_sending(state)
                    if self._turn
                    else self._lease_watch.is_vacant(state)
                ):
                    return
                await asyncio.sleep(self.tick / 4)

    async def close(self) -> None:
        self.closed = True
        await halt(*self._tasks)
        await self._end_turn()
        self._fail(list(self._waiters), closed())
