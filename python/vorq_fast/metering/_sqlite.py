"""A ledger in a SQLite file."""

import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ..errors import Code, Error
from . import _tables
from ._tables import Row, Table

_SMALLEST_DATABASE = 512
_KEYS_A_QUERY = 500
_SETTINGS = ("synchronous = FULL", "fullfsync = ON", "cache_size = -32768")


class Connection:
    def __init__(self, path: Path, options: str, timeout: float) -> None:
        uri = f"{path.as_uri()}?{options}"
        self._db = sqlite3.connect(
            uri, timeout=timeout, isolation_level=None, check_same_thread=False, uri=True
        )

    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        return self._db.execute(sql, values).fetchall()

    def rows_in(self, sql: str, keys: list[str]) -> list[Row]:
        found = []
        for start in range(0, len(keys), _KEYS_A_QUERY):
            some = keys[start : start + _KEYS_A_QUERY]
            found += self.rows(f"{sql} IN ({','.join('?' * len(some))})", some)
        return found

    def save(self, table: Table, rows: Sequence[Row]) -> None:
        if rows:
            marks = ",".join("?" * len(table.types))
            sql = f"INSERT INTO {table.name} VALUES ({marks}) {table.on_conflict}"
            self._db.executemany(sql, rows)

    def begin(self) -> list[Row]:
        self.rows("BEGIN IMMEDIATE")
        return self.rows("SELECT * FROM vorq_ledger")

    def close(self) -> None:
        self._db.close()


class Database:
    failures = (sqlite3.Error, OSError)

    def __init__(self, path: str, timeout: float) -> None:
        self._path = Path(os.path.realpath(path))
        self._timeout = timeout
        self.name = str(self._path)

    def connect(self, mode: str = "rw") -> Connection:
        connection = Connection(self._path, f"mode={mode}", self._timeout)
        try:
            for setting in _SETTINGS:
                connection.rows(f"PRAGMA {setting}")
        except BaseException:
            connection.close()
            raise
        return connection

    def prepare(self) -> None:
        """Makes a ledger of a missing or empty file, and writes nothing to a foreign one."""
        self._look_without_recovery()
        with closing(self.connect("rwc")) as connection:
            connection.rows("BEGIN")
            blank = self._is_blank(connection)
            connection.rows("COMMIT")
            if blank:
                connection.rows("BEGIN IMMEDIATE")
                if self._is_blank(connection):
                    _tables.create(connection)
                connection.rows("COMMIT")
            self._use_write_ahead_log(connection)

    def explain(self, failure: Exception) -> Error:
        code = _primary_code(failure)
        if code == sqlite3.SQLITE_NOTADB:
            return self._foreign()
        if code == sqlite3.SQLITE_CORRUPT:
            return Error(Code.LEDGER_CORRUPT, f"{self.name!r} is damaged: {failure}")
        return Error(Code.LEDGER_UNAVAILABLE, f"the ledger {self.name!r} failed: {failure}")

    def _foreign(self) -> Error:
        return Error(Code.NOT_A_LEDGER, f"{self.name!r} is not a ledger, and was left as it is")

    def _is_blank(self, connection: Connection) -> bool:
        """False for a ledger that we can read. Any other content is refused."""
        names = connection.rows("SELECT name FROM sqlite_master")
        if ("vorq_ledger",) in names:
            _tables.require_format(connection.rows("SELECT * FROM vorq_ledger"))
            return False
        marks = connection.rows("PRAGMA application_id") + connection.rows("PRAGMA user_version")
        if names or marks != [(0,), (0,)]:
            raise self._foreign()
        return True

    def _look_without_recovery(self) -> None:
        """Refuses the foreign files that SQLite would change just by opening them to write."""
        # It takes a file of one byte for an empty one.
        if self._path.is_file() and 0 < self._path.stat().st_size < _SMALLEST_DATABASE:
            raise self._foreign()
        # It replays whatever log a crashed program left.
        for log, options in (("wal", "mode=ro"), ("journal", "immutable=1")):
            if os.path.exists(f"{self._path}-{log}"):
                with (
                    suppress(sqlite3.Error),
                    closing(Connection(self._path, options, self._timeout)) as connection,
                ):
                    self._is_blank(connection)

    def _use_write_ahead_log(self, connection: Connection) -> None:
        # SQLite does not wait for the lock that this change needs.
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                connection.rows("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as failure:
                if _primary_code(failure) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)


def _primary_code(failure: Exception) -> int:
    return getattr(failure, "sqlite_errorcode", 0) & 0xFF
