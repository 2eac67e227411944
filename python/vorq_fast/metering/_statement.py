"""An account's statement for a period, as rows and as CSV."""

import csv
import io
import math
import re
from datetime import UTC, date, datetime
from typing import Literal, NamedTuple

from .._store import Connection
from ..errors import Code, Error

Moment = datetime | date | float | None

# Format 1 did not record when a hold was settled, so those count from when they were made.
_ENTRIES = """WITH entries AS (
    SELECT created_at AS at, 0 AS rank, id, NULL AS other, amount FROM vorq_credits
        WHERE account = ?
    UNION ALL SELECT COALESCE(closed_at, created_at), 1, id, payee, -charged FROM vorq_holds
        WHERE account = ? AND state = 'settled'
    UNION ALL SELECT COALESCE(closed_at, created_at), 2, id, account, charged FROM vorq_holds
        WHERE payee = ? AND state = 'settled')
    SELECT at, rank, id, other, amount, 0 FROM entries WHERE at >= ? AND at < ?
    UNION ALL SELECT NULL, NULL, NULL, NULL, SUM(amount & 4294967295), SUM(amount >> 32)
        FROM entries WHERE at < ?"""
_KINDS: tuple[Literal["credit", "charge", "income"], ...] = ("credit", "charge", "income")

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
        out = io.StringIO()
        writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(Entry._fields)
        for time, kind, id, other, amount, balance in self.entries:
            when = time.isoformat(timespec="microseconds")
            writer.writerow((when, kind, _as_text(id), _as_text(other or ""), amount, balance))
        return out.getvalue()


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


def read(connection: Connection, account: str, start: float, end: float) -> Statement:
    rows = connection.rows(_ENTRIES, (account, account, account, start, end, start))
    low, high = next(row[4:] for row in rows if row[0] is None)
    balance = opening = (int(high or 0) << 32) + int(low or 0)
    entries = []
    for at, rank, id, other, amount, _ in sorted(row for row in rows if row[0] is not None):
        balance += int(amount)
        when = datetime.fromtimestamp(at, UTC)
        entries.append(Entry(when, _KINDS[rank], id, other, int(amount), balance))
    return Statement(account, opening, balance, entries)
