"""A ledger's one connection, shared by threads and never carried across a fork."""

import os
import re
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from ..errors import Code, Error
from ._tables import Connection

_T = TypeVar("_T")
_MAX_TIMEOUT = 86_400


class Database(Protocol):
    name: str

    @property
    def failures(self) -> tuple[type[Exception], ...]: ...

    def prepare(self) -> None: ...

    def connect(self) -> Connection: ...

    def explain(self, failure: Exception) -> Error:
        """One of `failures` as a refusal, with no password in it."""


def _database(path: Any, timeout: Any) -> Database:
    if not isinstance(timeout, int | float) or not 0 < timeout <= _MAX_TIMEOUT:
        raise Error(
            Code.INVALID_FIELD, f"must be seconds, above 0 and to {_MAX_TIMEOUT}", "timeout"
        )
    text = os.fsdecode(path) if isinstance(path, str | bytes | os.PathLike) else ""
    if text.startswith(("postgresql://", "postgres://")) and "\0" not in text:
        try:
            from . import _postgres
        except ImportError:
            reason = "a PostgreSQL ledger needs psycopg: pip install 'vorq_fast[postgres]'"
            raise Error(Code.LEDGER_UNAVAILABLE, reason) from None
        return _postgres.Database(text, timeout)
    # Another kind of connection string would become a file, with any password in its name.
    if text in ("", ":memory:") or re.search(r"\0|\w\w:/|\b(dbname|password)=", text):
        raise Error(Code.INVALID_FIELD, "must be a file's path or a postgresql:// URL", "path")
    from . import _sqlite

    return _sqlite.Database(text, timeout)


class Link:
    def __init__(self, path: Any, timeout: Any) -> None:
        self.database = _database(path, timeout)
        self.lock = threading.Lock()
        self._timeout: float = timeout
        self._connection: Connection | None = None
        self._hang_up: Callable[[], object] = lambda: None
        self._pid = os.getpid()
        with _registry_lock:
            _links.add(self)
        self._guarded(self.database.prepare)

    def run(self, work: Callable[[Connection], _T]) -> _T:
        return self._guarded(lambda: work(self._connect()))

    def _guarded(self, work: Callable[[], _T]) -> _T:
        deadline = time.monotonic() + self._timeout
        with self.lock:
            # Else each thread in the queue for a locked database would add a timeout of its own.
            if time.monotonic() > deadline:
                raise Error(
                    Code.LEDGER_UNAVAILABLE, "other threads kept the ledger past its timeout"
                )
            try:
                return work()
            except Error:
                raise
            except BaseException as failure:
                # Hanging up rolls back whatever was under way, after Ctrl-C too.
                self.disconnect()
                if not isinstance(failure, self.database.failures):
                    raise
                error = self.database.explain(failure)
        # Raised out here, it has no context, which could hold a password.
        raise error

    def _connect(self) -> Connection:
        if self._connection is None or self._pid != os.getpid():
            self._connection, self._pid = self.database.connect(), os.getpid()
            self._hang_up = weakref.finalize(self, _close, self._connection, self._pid)
        return self._connection

    def disconnect(self) -> None:
        """The caller holds the lock."""
        self._connection = None
        self._hang_up()


def _close(connection: Connection, pid: int) -> None:
    # A server that forks in C skips the hooks below. Its children leave the parent's connection be.
    if pid == os.getpid():
        connection.close()


_links: weakref.WeakSet[Link] = weakref.WeakSet()
_registry_lock = threading.Lock()
_paused: list[Link] = []


def _before_fork() -> None:
    """A child would share PostgreSQL's socket, and believe that it held SQLite's file locks."""
    _registry_lock.acquire()
    for link in list(_links):
        link.lock.acquire()
        _paused.append(link)
        link.disconnect()


def _after_fork() -> None:
    while _paused:
        _paused.pop().lock.release()
    _registry_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
