"""The store's calls, for threads and for event loops, and its conduct around a fork."""

import atexit
import os
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from ..errors import Code, Error
from .calls import PENDING, Call, Merge, Raised
from .connection import Connection, Link
from .location import StoreLocation
from .worker import Worker

_T = TypeVar("_T")
_MAX_TIMEOUT = 86_400
# A shorter timeout limits only waits for locks, since connecting and syncing take time too.
_LEAST_LIMIT = 1.0


class Store:
    """A database that holds our tables, in their newest format.

    Work is a function of a `Connection`. It runs on the store's own thread, and may run more than
    once, so it must change nothing but the database, and must not call the store.
    """

    def __init__(self, location: StoreLocation, timeout: float = 30.0) -> None:
        if not isinstance(timeout, int | float) or not 0 < timeout <= _MAX_TIMEOUT:
            reason = f"must be seconds, above 0 and to {_MAX_TIMEOUT}"
            raise Error(Code.INVALID_FIELD, reason, "timeout")
        database = location.database(timeout)
        self.name = database.name
        self._timeout = timeout
        self._limit = max(timeout, _LEAST_LIMIT)
        patient = Worker(database) if database.locks_rows else None
        self._writer = Worker(database, patient=patient)
        # A database in memory is its one connection.
        self._reader = self._writer if location.in_memory else Worker(database)
        self._workers = {self._reader, self._writer, patient or self._writer}
        with _registry_lock:
            _stores.add(self)
        # It keeps no thread or connection yet, for a server that is about to fork in C.
        deadline = time.monotonic() + self._limit
        try:
            self.read(lambda link: cast(Link, link).prepare())
        except Error:
            self.close(deadline)
            raise
        self.close(deadline)

    def read(self, work: Callable[[Connection], _T]) -> _T:
        """Runs `work` outside any transaction: each statement sees one committed moment."""
        return cast(_T, self._wait(work, writes=False))

    def write(self, work: Callable[[Connection], _T]) -> _T:
        """Runs `work` in a transaction, and returns once that is on disk.

        If `work` raises, its changes are undone. Writes that arrive together share one commit.
        """
        return cast(_T, self._wait(work))

    def write_merged(self, merge: Merge, item: object) -> Any:
        """As `write`, where `merge` serves all the waiting items at once, with an outcome each."""
        return self._wait(item, merge)

    async def aread(self, work: Callable[[Connection], _T]) -> _T:
        """`read`, for an event loop."""
        return cast(_T, await self._await(work, writes=False))

    async def awrite(self, work: Callable[[Connection], _T]) -> _T:
        """`write`, for an event loop. Cancelling the caller does not stop the write."""
        return cast(_T, await self._await(work))

    async def awrite_merged(self, merge: Merge, item: object) -> Any:
        """`write_merged`, for an event loop."""
        return await self._await(item, merge)

    def close(self, deadline: float | None = None) -> None:
        """Lets go of the threads and connections. A later call makes new ones."""
        self._pause(deadline)
        self._resume()

    def _wait(self, item: object, merge: Merge | None = None, writes: bool = True) -> Any:
        done = threading.Lock()
        done.acquire()
        call = Call(item, merge, writes, time.monotonic() + self._timeout, done.release)
        finished = False
        try:
            (self._writer if writes else self._reader).add(call)
            finished = done.acquire(timeout=self._limit)
        finally:
            if not finished:
                self._abandon(call)
        return self._outcome(call)

    async def _await(self, item: object, merge: Merge | None = None, writes: bool = True) -> Any:
        import asyncio

        loop = asyncio.get_running_loop()
        done = loop.create_future()

        def end(timed_out: bool) -> None:
            timer.cancel()
            if timed_out and call.outcome is PENDING:
                self._abandon(call)
            if not done.done():
                done.set_result(None)

        def wake() -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(end, False)

        call = Call(item, merge, writes, time.monotonic() + self._timeout, wake)
        timer = loop.call_later(self._limit, end, True)
        (self._writer if writes else self._reader).add(call)
        await done
        return self._outcome(call)

    def _abandon(self, call: Call) -> None:
        call.abandoned = True
        for worker in self._workers:
            worker.interrupt(call)

    def _outcome(self, call: Call) -> Any:
        if call.abandoned:
            reason = f"the ledger {self.name!r} did not answer in {self._limit:g} s"
            raise Error(Code.LEDGER_UNAVAILABLE, reason)
        if isinstance(call.outcome, Raised):
            raise call.outcome.exception
        return call.outcome

    def _pause(self, deadline: float | None = None) -> None:
        deadline = deadline or time.monotonic() + self._limit
        for worker in self._workers:
            worker.pause(deadline)

    def _resume(self) -> None:
        for worker in self._workers:
            worker.resume()


_stores: weakref.WeakSet[Store] = weakref.WeakSet()
_registry_lock = threading.Lock()
_paused: list[Store] = []


def _pause_all() -> None:
    """A child would share PostgreSQL's socket, and believe that it held SQLite's file locks."""
    _registry_lock.acquire()
    for store in list(_stores):
        _paused.append(store)
        store._pause()


def _resume_all() -> None:
    while _paused:
        _paused.pop()._resume()
    _registry_lock.release()


def _start_child() -> None:
    while _paused:
        for worker in _paused.pop()._workers:
            worker.start_afresh()
    _registry_lock.release()


@atexit.register
def _close_all() -> None:
    """The last connection to close folds SQLite's log into the file."""
    _pause_all()
    _resume_all()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pause_all, after_in_parent=_resume_all, after_in_child=_start_child)
