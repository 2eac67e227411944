"""A store in a SQLite file, or in memory."""

import os
import random
import sqlite3
import tempfile
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ..errors import Code, Error
from . import schema
from .connection import Busy, Locking, Row, Table
from .location import MEMORY

_SMALLEST_DATABASE = 512
_KEYS_A_QUERY, _BYTES_A_STATEMENT = 500, 1 << 20
# A long log spares the file many rewrites of the same index pages, but every writer waits while it
# is copied. Large pages hold orders with less waste, but a small commit then writes more bytes.
LOG_BYTES, _BULK_LOG_BYTES = 16 << 20, 32 << 20
_PAGE_BYTES, _BULK_PAGE_BYTES = 4 << 10, 16 << 10
_SETTINGS = (
    "synchronous = FULL",
    "fullfsync = ON",
    "cache_size = -32768",
    "wal_autocheckpoint = 0",
)

# SQLite has no queue for its lock, and its own waits grow to 100 ms, so a busy process could keep
# the lock for good. Here waiters try every millisecond, and a writer rests after each long turn.
_RETRY = 0.001
_REST = 0.002
_TURN = 0.1


class Link:
    alone = True

    def __init__(self, database: "Database", options: str, deadline: float) -> None:
        self.deadline = deadline
        self._database = database
        self._rested = time.monotonic()
        self._last_used = 0.0
        self._has_written = False
        uri = f"{database.path.as_uri()}?{options}" if database.path else MEMORY
        self._db = sqlite3.connect(
            uri, timeout=0, isolation_level=None, check_same_thread=False, uri=True
        )

    def _execute(self, sql: str, values: Sequence[Any]) -> sqlite3.Cursor:
        while True:
            try:
                cursor = self._db.execute(sql, values)
            except sqlite3.OperationalError as failure:
                if _primary_code(failure) != sqlite3.SQLITE_BUSY:
                    raise
                if time.monotonic() >= self.deadline:
                    raise Busy from None
                time.sleep(_RETRY * random.SystemRandom().uniform(0.5, 1.5))
                self._rested = time.monotonic()
            else:
                self._last_used = time.monotonic()
                return cursor

    def rows(self, sql: str, values: Sequence[Any] = (), lock: Locking = None) -> list[Row]:
        return self._execute(sql, values).fetchall()

    def rows_in(
        self, sql: str, keys: Collection[Any], values: Sequence[Any] = (), lock: Locking = None
    ) -> list[Row]:
        found, ordered = [], sorted(set(keys))
        for start in range(0, len(ordered), _KEYS_A_QUERY):
            some = ordered[start : start + _KEYS_A_QUERY]
            found += self.rows(f"{sql} IN ({','.join('?' * len(some))})", [*values, *some])
        return found

    def change(self, sql: str, values: Sequence[Any] = ()) -> int:
        return self._execute(sql, values).rowcount

    def change_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._db.executemany(sql, rows)

    def save(self, table: Table, rows: Sequence[Row]) -> None:
        # Each statement lets go of the GIL, which is slow to get back: so many rows to each.
        into = f"INSERT INTO {table.name} ({','.join(table.columns)})"
        marks = f"({','.join('?' * len(table.columns))})"
        step = max(1, _KEYS_A_QUERY // len(table.columns))
        blobs = [at for at, kind in enumerate(table.columns.values()) if kind == "bytea"]
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            # Each cached statement keeps a copy of its last values, so large rows share one.
            if sum(len(row[at] or b"") for row in some for at in blobs) > _BYTES_A_STATEMENT:
                self.change_many(f"{into} VALUES {marks} {table.on_conflict}", some)
                continue
            sql = f"{into} VALUES {','.join([marks] * len(some))} {table.on_conflict}"
            self._execute(sql, [value for row in some for value in row])

    def begin(self, alone: bool) -> list[Row]:
        if path := self._database.path:
            self._let_others_in()
            with suppress(FileNotFoundError):
                if os.stat(f"{path}-wal").st_size > self._database.log_bytes:
                    self._checkpoint()
        if not self._has_written:
            # Else a statement of many rows is journalled to a file. A reader's sorts need one.
            self.rows("PRAGMA temp_store = MEMORY")
            self._has_written = True
        self.rows("BEGIN IMMEDIATE")
        return self.rows(schema.READ_FORMAT)

    def _let_others_in(self) -> None:
        now = time.monotonic()
        if now - self._last_used > _REST:
            self._rested = now
        elif now - self._rested > _TURN:
            time.sleep(_REST)
            self._rested = time.monotonic()

    def _checkpoint(self) -> None:
        """Copies the log into the file while holding the write lock.

        Before 3.51.3, SQLite can lose commits if one connection restarts the log while another
        starts a checkpoint (sqlite.org/wal.html, "The WAL-Reset Bug"). So automatic checkpoints
        are off, and none runs while anyone can write. A connection cannot checkpoint inside its
        own transaction, so a second one does.
        """
        self.rows("BEGIN IMMEDIATE")
        with closing(self._database.connect(self.deadline)) as second:
            second.rows("PRAGMA wal_checkpoint(PASSIVE)")
        self.rows("ROLLBACK")

    def prepare(self) -> None:
        self.rows("BEGIN")
        found = self.stored_format()
        self.rows("COMMIT")
        if found < schema.FORMAT:
            self.rows("BEGIN IMMEDIATE")
            schema.migrate(self, self.stored_format())
            self.rows("COMMIT")
        self.rows("PRAGMA journal_mode = WAL")

    def stored_format(self) -> int:
        """0 for an empty database. Any content but a ledger that we can read is refused."""
        names = self.rows("SELECT name FROM sqlite_master")
        if ("vorq_ledger",) in names:
            return schema.read_format(self.rows(schema.READ_FORMAT))
        marks = self.rows("PRAGMA application_id") + self.rows("PRAGMA user_version")
        if names or marks != [(0,), (0,)]:
            raise self._database.foreign()
        return 0

    def roll_back(self) -> None:
        self._db.rollback()

    def interrupt(self) -> None:
        self._db.interrupt()

    def close(self) -> None:
        self._db.close()


class Database:
    failures = (sqlite3.Error, OSError)
    locks_rows = False

    def __init__(self, path: str | None, bulk: bool = False) -> None:
        self.path = Path(os.path.realpath(path)) if path else None
        self.name = str(self.path or MEMORY)
        self.log_bytes = _BULK_LOG_BYTES if bulk else LOG_BYTES
        self._page_bytes = _BULK_PAGE_BYTES if bulk else _PAGE_BYTES
        self._opened = False

    def connect(self, deadline: float) -> Link:
        """Only the first connection may create the file."""
        if self.path and not self._opened:
            self._look_without_recovery(self.path, deadline)
            _create_private(self.path)
        link = Link(self, "mode=rw" if self._opened else "mode=rwc", deadline)
        try:
            sizes = f"page_size = {self._page_bytes}", f"journal_size_limit = {self.log_bytes}"
            for setting in (*sizes, *_SETTINGS):
                link.rows(f"PRAGMA {setting}")
        except BaseException:
            link.close()
            raise
        self._opened = True
        return link

    def explain(self, failure: BaseException) -> Error:
        code = _primary_code(failure)
        if code == sqlite3.SQLITE_NOTADB:
            return self.foreign()
        if code == sqlite3.SQLITE_CORRUPT:
            return Error(Code.LEDGER_CORRUPT, f"{self.name!r} is damaged: {failure}")
        return Error(Code.LEDGER_UNAVAILABLE, f"the ledger {self.name!r} failed: {failure}")

    def foreign(self) -> Error:
        return Error(Code.NOT_A_LEDGER, f"{self.name!r} is not a ledger, and was left as it is")

    def _look_without_recovery(self, path: Path, deadline: float) -> None:
        """Refuses the foreign files that SQLite would change just by opening them to write."""
        # It takes a file of one byte for an empty one.
        if path.is_file() and 0 < path.stat().st_size < _SMALLEST_DATABASE:
            raise self.foreign()
        # It replays whatever log a crashed program left.
        for log, options in (("wal", "mode=ro"), ("journal", "immutable=1")):
            if os.path.exists(f"{path}-{log}"):
                with suppress(sqlite3.Error), closing(Link(self, options, deadline)) as link:
                    link.stored_format()


def _create_private(path: Path) -> None:
    """SQLite gives its log the same mode. If this fails, SQLite fails too, and says why."""
    # Closing a descriptor drops the process's locks on its file, so no other thread may connect
    # to the new file until then. Linking it into place afterwards needs no lock for that.
    with suppress(OSError):
        if not path.exists():
            descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".vorq-")
            os.close(descriptor)
            try:
                os.link(draft, path)
            finally:
                os.unlink(draft)


def _primary_code(failure: BaseException) -> int:
    return getattr(failure, "sqlite_errorcode", 0) & 0xFF
