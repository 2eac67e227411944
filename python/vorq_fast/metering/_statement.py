"""An account's statement for a period, as rows and as CSV."""

import csv
import io
import math
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, date, datetime
from functools import partial
from typing import Any, Literal, NamedTuple

from .._store import Connection, Row
from ..errors import Code, Error

Moment = datetime | date | float | None
Read = Callable[[Callable[[Connection], Any]], Any]

# How many of a table's rows one query looks at, so that none comes near the ledger's timeout.
PAGE_ROWS = 20_000

# Both give a time, an id, who paid, who was paid, and how much. Format 1 did not record when a
# hold was settled, so those count from when they were made.
_SETTLED = """SELECT COALESCE(closed_at, created_at), id, account, payee, charged FROM vorq_holds
    WHERE state = 'settled' AND ? IN (account, payee)"""
_CREDITED = "SELECT created_at, id, NULL, account, amount FROM vorq_credits WHERE account = ?"
_CREDIT, _CHARGE, _INCOME = range(3)
_KINDS: tuple[Literal["credit", "charge", "income"], ...] = ("credit", "charge", "income")
_DISK_FAILURES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)

# What a spreadsheet would take for a formula, a number or a truth value.
_NOT_TEXT = re.compile(r"\W|(?!0x)\d|(?i:true|false)$")


class Entry(NamedTuple):
    """A movement of money. `amount` is negative for a charge, and `balance` is what it left.

    `other` is the payee of a charge, or the account that an income came from.
    """

    time: datetime
    kind: Literal["credit", "charge", "income"]
    id: str
    other: str | None
    amount: int
    balance: int


class Statement(NamedTuple):
    """What an account owned, available or held, before and after a period, and why it changed."""

    account: str
    opening: int
    closing: int
    entries: list[Entry]

    def to_csv(self) -> str:
        """The entries under a header, with times in UTC and amounts in atomic units.

        A name that a spreadsheet would not leave as text gets a `'` in front.
        """
        return "".join(csv_lines(self.entries))


class StatementStream(NamedTuple):
    """A `Statement` whose entries can be read once, inside the `with` block that gave it."""

    account: str
    opening: int
    closing: int
    entries: Iterator[Entry]

    def csv_lines(self) -> Iterator[str]:
        """The lines of `Statement.to_csv`."""
        return csv_lines(self.entries)


def csv_lines(entries: Iterable[Entry]) -> Iterator[str]:
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)

    def line(cells: Iterable[object]) -> str:
        out.truncate(out.seek(0))
        writer.writerow(cells)
        return out.getvalue()

    yield line(Entry._fields)
    for time, kind, id, other, amount, balance in entries:
        when = time.isoformat(timespec="microseconds")
        yield line((when, kind, _as_text(id), _as_text(other or ""), amount, balance))


def _as_text(name: str) -> str:
    return f"'{name}" if _NOT_TEXT.match(name) else name


def read_period(start: Moment, end: Moment) -> tuple[float, float]:
    period = _seconds("start", start, -math.inf), _seconds("end", end, math.inf)
    if period[0] > period[1]:
        raise Error(Code.INVALID_FIELD, "must not be before the start", "end")
    return period


def _seconds(field: str, moment: Moment, default: float) -> float:
    if moment is None:
        return default
    if isinstance(moment, datetime):
        if moment.utcoffset() is None:
            raise Error(Code.INVALID_FIELD, "needs a time zone, such as tzinfo=UTC", field)
        return moment.timestamp()
    if isinstance(moment, date):
        return datetime(moment.year, moment.month, moment.day, tzinfo=UTC).timestamp()
    if isinstance(moment, int | float) and not isinstance(moment, bool) and abs(moment) < 2**63:
        return float(moment)
    raise Error(Code.INVALID_FIELD, "must be a datetime, a date or Unix seconds", field)


@contextmanager
def stream(read: Read, account: str, start: float, end: float) -> Iterator[StatementStream]:
    """Reads the ledger a page at a time, and sorts the period's entries in a temporary file.

    An index by account and time would spare that, but every settlement would pay for it.
    """
    opening = change = 0
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as sorter:
            sorter.execute("CREATE TABLE entries (at, kind, id, other, amount)")
            for page in _movements(read, account):
                inside = [row for row in page if start <= row[0] < end]
                opening += sum(row[4] for row in page if row[0] < start)
                change += sum(row[4] for row in inside)
                sorter.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", inside)
            rows = sorter.execute("SELECT * FROM entries ORDER BY at, kind, id")
            yield StatementStream(account, opening, opening + change, _entries(rows, opening))
    except sqlite3.OperationalError as failure:
        if failure.sqlite_errorcode & 0xFF not in _DISK_FAILURES:
            raise
        reason = f"the statement could not be sorted in the temporary folder: {failure}"
        raise Error(Code.SYSTEM_ERROR, reason) from None


def _movements(read: Read, account: str) -> Iterator[list[Row]]:
    """Credits come last, so a charge that is made meanwhile never shows without its credit."""
    for table, query in (("vorq_holds", _SETTLED), ("vorq_credits", _CREDITED)):
        after: str | None = ""
        while after is not None:
            rows, after = read(partial(_page, table, query, account, after))
            charges = [(at, _CHARGE, id, to, -n) for at, id, by, to, n in rows if by == account]
            yield charges + [
                (at, _CREDIT if by is None else _INCOME, id, by, n)
                for at, id, by, to, n in rows
                if to == account
            ]


def _page(
    table: str, query: str, account: str, after: str, connection: Connection
) -> tuple[list[Row], str | None]:
    """The account's rows among the next ids, and the last of those ids if more may follow."""
    sql = f"SELECT id FROM {table} WHERE id > ? ORDER BY id LIMIT 1 OFFSET {PAGE_ROWS - 1}"
    for (last,) in connection.rows(sql, [after]):
        return connection.rows(f"{query} AND id > ? AND id <= ?", [account, after, last]), last
    return connection.rows(f"{query} AND id > ?", [account, after]), None


def _entries(rows: Iterable[Row], balance: int) -> Iterator[Entry]:
    for at, kind, id, other, amount in rows:
        balance += amount
        yield Entry(datetime.fromtimestamp(at, UTC), _KINDS[kind], id, other, amount, balance)
