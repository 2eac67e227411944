"""A thread that owns one connection and serves a queue of calls, oldest first."""

import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

from ..errors import Code, Error
from . import schema
from .calls import Call, Raised, perform
from .connection import Busy, Database, Link, NotAlone, Raced
from .location import MEMORY

_CALLS_A_COMMIT = 256
_MOST_TRIES = 20
_IDLE_SECONDS = 1.0
# How long a call may hold up the queue while it waits for a row: at first, and when tried again.
_FIRST_WAIT = 0.1
_NEXT_WAIT = 0.01


class _Abandoned(Exception):
    """A caller gave up, so its change must not be committed."""


class Worker:
    """Callers only wait, so a stalled server or disk cannot keep them past their timeout.

    The writes that are waiting share one transaction. A call that finds its rows locked moves to
    the `patient` worker, so that other accounts' calls go on.
    """

    def __init__(self, database: Database, patient: "Worker | None" = None) -> None:
        self._database = database
        self._patient = patient
        self._link: Link | None = None
        self._hang_up: Callable[[], object] = lambda: None
        self.start_afresh()

    def start_afresh(self) -> None:
        """Forgets the threads and calls of the process that this one was forked from."""
        self._changed = threading.Condition(threading.Lock())
        self._queue: deque[Call] = deque()
        self._running: list[Call] = []
        self._thread: threading.Thread | None = None
        self._pauses = 0
        self._pid = os.getpid()
        if self._database.name != MEMORY:
            self._link = None

    def add(self, call: Call) -> None:
        # A server that forks in C skips Python's hooks.
        if self._pid != os.getpid():
            self.start_afresh()
        with self._changed:
            self._queue.append(call)
            self._wake()

    def interrupt(self, call: Call) -> None:
        with self._changed:
            if self._link and call in self._running:
                self._link.interrupt()

    def pause(self, deadline: float) -> None:
        """Ends the thread after its transaction and hangs up. Calls queue until `resume`."""
        if self._pid != os.getpid():
            self.start_afresh()
        with self._changed:
            self._pauses += 1
            self._changed.notify()
            thread = self._thread
        if thread:
            thread.join(deadline - time.monotonic())
        if not (thread and thread.is_alive()):
            self._disconnect()

    def resume(self) -> None:
        with self._changed:
            self._pauses -= 1
            if self._queue:
                self._wake()

    def _wake(self) -> None:
        if self._thread:
            self._changed.notify()
        elif not self._pauses:
            thread = threading.Thread(target=self._run, name="vorq_fast store", daemon=True)
            thread.start()
            self._thread = thread

    def _run(self) -> None:
        while self._take():
            self._serve(self._running)

    def _take(self) -> bool:
        with self._changed:
            queue = self._queue
            calls: list[Call] = []
            self._running = calls
            while not calls:
                self._changed.wait_for(lambda: queue or self._pauses, _IDLE_SECONDS)
                if self._pauses or not queue:
                    self._thread = None
                    return False
                while queue and len(calls) < _CALLS_A_COMMIT:
                    if calls and not (calls[0].shares and queue[0].shares):
                        break
                    if not (call := queue.popleft()).abandoned:
                        calls.append(call)
            return True

    def _serve(self, calls: list[Call]) -> None:
        deadline = calls[0].deadline
        if self._patient:
            wait = _NEXT_WAIT if calls[0].tries else _FIRST_WAIT
            deadline = min(deadline, time.monotonic() + wait)
        # An old connection may have been cut while idle, and one of several calls may be at fault.
        worth_repeating = self._link is not None
        try:
            link = self._connect(deadline)
            worth_repeating |= len(calls) > 1
            if calls[0].writes:
                # A newer release may have migrated the store since it was opened.
                schema.read_format(link.begin(calls[0].alone))
            outcomes = perform(link, calls, self._database.failures)
            if calls[0].writes:
                if any(call.abandoned for call in calls):
                    raise _Abandoned
                worth_repeating = False
                link.change("COMMIT")
        except BaseException as failure:
            self._recover(failure)
            for call in calls:
                self._after(failure, call, len(calls) > 1, worth_repeating)
        else:
            for call in calls:
                call.finish(outcomes[call])

    def _after(self, failure: BaseException, call: Call, shared: bool, repeat: bool) -> None:
        """Queues the call again, or tells its caller why it failed."""
        worker: Worker = self
        outcome: Any = failure
        if isinstance(failure, Busy):
            repeat = time.monotonic() < call.deadline
            reason = f"another writer kept {self._database.name!r} locked past the timeout"
            outcome = Error(Code.LEDGER_UNAVAILABLE, reason)
            if self._patient and not shared:
                worker = self._patient
        elif isinstance(failure, Raced | NotAlone | _Abandoned):
            repeat = True
            call.alone |= isinstance(failure, NotAlone) and not shared
            outcome = Error(Code.LEDGER_UNAVAILABLE, f"other writers kept interfering: {failure}")
        elif isinstance(failure, self._database.failures):
            # A new error has no context or frames, which could hold a password.
            outcome = self._database.explain(failure)
            repeat &= call.tries < 2
        else:
            repeat = shared
        call.tries += 1
        if repeat and call.tries < _MOST_TRIES:
            worker.add(call)
        else:
            call.finish(Raised(outcome))

    def _recover(self, failure: BaseException) -> None:
        """Undoes the transaction. Hanging up does that too."""
        broken = isinstance(failure, self._database.failures)
        try:
            if self._link:
                self._link.roll_back()
        except self._database.failures:
            broken = True
        if broken:
            self._disconnect()

    def _connect(self, deadline: float) -> Link:
        if self._link is None:
            self._link = self._database.connect(deadline)
            self._hang_up = weakref.finalize(self, _close, self._link, self._pid)
            # At exit the thread may still be using it.
            self._hang_up.atexit = False
        self._link.deadline = deadline
        return self._link

    def _disconnect(self) -> None:
        if self._database.name != MEMORY:
            with self._changed:
                self._link = None
            self._hang_up()


def _close(link: Link, pid: int) -> None:
    if pid == os.getpid():
        link.close()
