"""A store in a PostgreSQL database, through psycopg."""

import math
import os
import re
import socket
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ..errors import Code, Error
from . import schema
from .connection import Busy, Locking, Raced, Row, Table

_CREATION_LOCK = int.from_bytes(b"vorqfast")
_LOCKING = {None: "", "wait": " FOR UPDATE", "skip": " FOR UPDATE SKIP LOCKED"}
_TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = ANY(current_schemas(false))"

# The server's defaults must not weaken a transaction, and a host that stops in the middle of one
# must not lock the others out for good. Nothing is set for the session, which a pooler may share.
_BEGIN = """BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL lock_timeout = {}; SET LOCAL idle_in_transaction_session_timeout = '60s';
    SELECT set_config('synchronous_commit', 'on', true)
        WHERE current_setting('synchronous_commit') = 'off'"""

_GRANTS = (
    ". Only the tables' owner can create or upgrade a store, and an upgrade adds tables. Open it "
    "once as the owner, and then run: GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA "
    "<schema> TO <this role>"
)


@contextmanager
def _conflicts() -> Iterator[None]:
    try:
        yield
    except psycopg.errors.LockNotAvailable:
        raise Busy from None
    except (psycopg.errors.UniqueViolation, psycopg.errors.DeadlockDetected) as failure:
        raise Raced(failure.diag.message_primary) from None


class Link:
    def __init__(self, db: psycopg.Connection[Row], name: str, deadline: float) -> None:
        self.alone = False
        self.deadline = deadline
        self._db = db
        self._name = name
        self._cursor = db.cursor()

    def _execute(self, sql: str, values: Sequence[Any]) -> psycopg.Cursor[Row]:
        with _conflicts():
            return self._cursor.execute(_marked(sql), values)

    def rows(self, sql: str, values: Sequence[Any] = (), lock: Locking = None) -> list[Row]:
        cursor = self._execute(sql + _LOCKING[lock], values)
        while cursor.nextset():
            pass
        return [] if cursor.rownumber is None else cursor.fetchall()

    def rows_in(
        self, sql: str, keys: Collection[Any], values: Sequence[Any] = (), lock: Locking = None
    ) -> list[Row]:
        if len(keys) <= 1:
            return self.rows(f"{sql} = ?", [*values, *keys], lock) if keys else []
        order = f" ORDER BY {sql.split()[-1]}" if lock else ""
        return self.rows(f"{sql} = ANY(?){order}", [*values, list(keys)], lock)

    def change(self, sql: str, values: Sequence[Any] = ()) -> int:
        return self._execute(sql, values).rowcount

    def change_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with _conflicts():
            self._cursor.executemany(_marked(sql), rows)

    def save(self, table: Table, rows: Sequence[Row]) -> None:
        """As one statement with an array for each column, however many rows there are."""
        into = f"INSERT INTO {table.name} ({','.join(table.columns)})"
        if len(rows) == 1:
            marks = ",".join("?" * len(table.columns))
            self._execute(f"{into} VALUES ({marks}) {table.on_conflict}", rows[0])
        elif rows:
            arrays = ", ".join(f"%b::{kind}[]" for kind in table.columns.values())
            sql = f"{into} SELECT * FROM unnest({arrays}) {table.on_conflict}"
            with _conflicts():
                self._cursor.execute(sql, [list(column) for column in zip(*rows, strict=True)])

    def begin(self, alone: bool) -> list[Row]:
        # Writers share this lock. A migration, which changes the table, waits for all of them.
        self.alone = alone
        lock = f"LOCK vorq_ledger IN {'EXCLUSIVE' if alone else 'SHARE'} MODE"
        return self.rows(f"{self._begin()}; {lock}; {schema.READ_FORMAT}")

    def _begin(self) -> str:
        return _BEGIN.format(max(1, math.ceil((self.deadline - time.monotonic()) * 1000)))

    def prepare(self) -> None:
        """Other tables in the database are left alone."""
        self.rows(f"{self._begin()}; SELECT pg_advisory_xact_lock({_CREATION_LOCK})")
        names = {name for (name,) in self.rows(_TABLES)}
        found = 0
        if "vorq_ledger" in names:
            found = schema.read_format(self.rows(schema.READ_FORMAT))
        if taken := names & schema.tables_after(found):
            raise Error(Code.NOT_A_LEDGER, f"{self._name!r} has a foreign table {min(taken)}")
        if 0 < found < schema.FORMAT:
            self.rows("LOCK vorq_ledger IN EXCLUSIVE MODE")
        schema.migrate(self, found)
        self.rows("COMMIT")

    def roll_back(self) -> None:
        self._db.rollback()

    def interrupt(self) -> None:
        # A stalled server would not hear a request to cancel, so hang up on it.
        with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(self._db.fileno())) as s:
            s.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._db.close()


def _marked(sql: str) -> str:
    """In psycopg's marks. A list is much cheaper to send in binary."""
    return sql.replace("%", "%%").replace("ANY(?)", "ANY(%b)").replace("?", "%s")


class Database:
    failures = (psycopg.Error, UnicodeError)
    locks_rows = True

    def __init__(self, url: str, timeout: float) -> None:
        """`url` has passed `fault_in`."""
        given = conninfo_to_dict(url)
        defaults = {"connect_timeout": math.ceil(timeout), "tcp_user_timeout": 60_000}
        self._settings: dict[str, Any] = defaults | given | {"client_encoding": "utf8"}
        port = f":{given['port']}" if "port" in given else ""
        self.name = f"postgresql://{given.get('host', '')}{port}/{given.get('dbname', '')}"

    def connect(self, deadline: float) -> Link:
        # A prepared plan that was made while a table was small would scan it once it is large.
        db = psycopg.connect(autocommit=True, prepare_threshold=None, **self._settings)
        return Link(db, self.name, deadline)

    def explain(self, failure: BaseException) -> Error:
        cause = str(failure).partition("\n")[0]
        if password := self._settings.get("password"):
            cause = cause.replace(password, "***")
        if isinstance(failure, psycopg.errors.InsufficientPrivilege):
            cause += _GRANTS
        return Error(Code.LEDGER_UNAVAILABLE, f"the ledger {self.name!r} failed: {cause}")


def fault_in(url: str) -> str | None:
    """Why the URL cannot be used, in words that quote no part of a password."""
    given = _parsed(url)
    # A bare `@` or `/` in a password spills its rest into the parts that messages show.
    if given is not None and "@" not in str([given.get(p) for p in ("host", "port", "dbname")]):
        return None
    # What follows `password=` may be the password's own rest.
    query = url.rpartition("@")[2].partition("?")[2].partition("password=")[0]
    for name in re.findall(r"(?:^|&)([\w.-]{1,64})(?==)", query):
        if _parsed(f"postgresql://?{name}=true") is None:
            return f"has the parameter {name!r}, which PostgreSQL does not know: take it out"
    return "is not a valid PostgreSQL URL: percent-encode any @, /, & or % in its password"


def _parsed(url: str) -> dict[str, Any] | None:
    # The parser's own messages quote the URL.
    with suppress(psycopg.Error, UnicodeError):
        return conninfo_to_dict(url)
    return None
