"""A ledger in a PostgreSQL database, through psycopg."""

import math
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ..errors import Code, Error
from . import _tables
from ._tables import Row, Table

_CREATION_LOCK = int.from_bytes(b"vorqfast")

_TABLES = """SELECT tablename FROM pg_tables WHERE schemaname = ANY(current_schemas(false))
    AND tablename IN ('vorq_ledger', 'vorq_accounts', 'vorq_credits', 'vorq_holds')"""


class Connection:
    def __init__(self, settings: dict[str, Any], timeout: float) -> None:
        self._settings = settings
        # The server's defaults must not weaken a transaction, and a host that stops in the middle
        # of one must not lock the others out for good.
        self._begin = f"""BEGIN ISOLATION LEVEL READ COMMITTED;
            SET LOCAL lock_timeout = {math.ceil(timeout * 1000)};
            SET LOCAL idle_in_transaction_session_timeout = '60s';
            SELECT set_config('synchronous_commit', 'on', true)
                WHERE current_setting('synchronous_commit') = 'off'"""
        self._connect()

    def _connect(self) -> None:
        # A prepared plan that was made while a table was small would scan it once it is large.
        self._db = psycopg.connect(autocommit=True, prepare_threshold=None, **self._settings)

    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        sql = sql.replace("?", "%s")
        idle = self._db.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
        try:
            cursor = self._db.execute(sql, values)
        except psycopg.Error:
            if not (idle and self._db.broken):
                raise
            # The server restarted or hung up between calls, so no work was lost.
            self._connect()
            cursor = self._db.execute(sql, values)
        return cursor.fetchall() if cursor.description else []

    def rows_in(self, sql: str, keys: list[str]) -> list[Row]:
        return self.rows(f"{sql} = ANY(%b)", (keys,)) if keys else []

    def save(self, table: Table, rows: Sequence[Row]) -> None:
        """As one statement with an array for each column, however many rows there are."""
        if rows:
            arrays = ", ".join(f"%b::{kind}[]" for kind in table.types)
            sql = f"INSERT INTO {table.name} SELECT * FROM unnest({arrays}) {table.on_conflict}"
            self._db.execute(sql, [list(column) for column in zip(*rows, strict=True)])

    def begin(self) -> list[Row]:
        self.rows(self._begin)
        return self.rows("SELECT * FROM vorq_ledger FOR UPDATE")

    def begin_creation(self) -> None:
        self.rows(f"{self._begin}; SELECT pg_advisory_xact_lock({_CREATION_LOCK})")

    def close(self) -> None:
        self._db.close()


class Database:
    failures = (psycopg.Error, UnicodeError)

    def __init__(self, url: str, timeout: float) -> None:
        given = _parse(url)
        defaults = {"connect_timeout": math.ceil(timeout), "tcp_user_timeout": 60_000}
        self._settings: dict[str, Any] = defaults | given | {"client_encoding": "utf8"}
        self._timeout = timeout
        port = f":{given['port']}" if "port" in given else ""
        self.name = f"postgresql://{given.get('host', '')}{port}/{given.get('dbname', '')}"

    def connect(self) -> Connection:
        return Connection(self._settings, self._timeout)

    def prepare(self) -> None:
        """Creates the tables if they are missing. Others in the database are left alone."""
        with closing(self.connect()) as connection:
            connection.begin_creation()
            names = connection.rows(_TABLES)
            if ("vorq_ledger",) in names:
                _tables.require_format(connection.rows("SELECT * FROM vorq_ledger"))
            elif names:
                raise Error(Code.NOT_A_LEDGER, f"{self.name!r} has a foreign table {names[0][0]}")
            else:
                _tables.create(connection)
            connection.rows("COMMIT")

    def explain(self, failure: Exception) -> Error:
        cause = str(failure).partition("\n")[0]
        if password := self._settings.get("password"):
            cause = cause.replace(password, "***")
        return Error(Code.LEDGER_UNAVAILABLE, f"the ledger {self.name!r} failed: {cause}")


def _parse(url: str) -> dict[str, Any]:
    # The parser's own messages quote the URL.
    with suppress(psycopg.Error, UnicodeError):
        given = conninfo_to_dict(url)
        # A bare `@` or `/` in a password spills its rest into the parts that messages show.
        if not any("@" in str(given.get(part)) for part in ("host", "port", "dbname")):
            return given
    reason = "is not a valid PostgreSQL URL: percent-encode any @, / or % in its password"
    raise Error(Code.INVALID_FIELD, reason, "path")
