"""The ledger's format, and the SQL that reads and writes it in either database."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from time import time
from typing import Any, NamedTuple, Protocol

from ..errors import Code, Error
from ._book import Book, Hold

FORMAT = 1

_SCHEMA = (
    "CREATE TABLE vorq_ledger (format INTEGER NOT NULL)",
    f"INSERT INTO vorq_ledger VALUES ({FORMAT})",
    """CREATE TABLE vorq_accounts (
    account TEXT PRIMARY KEY,
    available BIGINT NOT NULL CHECK (available >= 0),
    held BIGINT NOT NULL CHECK (held >= 0))""",
    """CREATE TABLE vorq_credits (
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    amount BIGINT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL)""",
    """CREATE TABLE vorq_holds (
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    reserved BIGINT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    amount BIGINT NOT NULL,
    state TEXT NOT NULL,
    charged BIGINT CHECK (charged <= amount),
    payee TEXT)""",
    "CREATE INDEX vorq_open_holds ON vorq_holds (created_at) WHERE state = 'open'",
)

_BALANCES = "SELECT account, available, held FROM vorq_accounts WHERE account"
_CREDITS = "SELECT id, account, amount FROM vorq_credits WHERE id"
_HOLDS = f"SELECT {', '.join(Hold._fields)} FROM vorq_holds WHERE"


class Table(NamedTuple):
    """How rows are saved: the columns' types, and what a row does to an older one with its key."""

    name: str
    types: list[str]
    on_conflict: str = ""


_ACCOUNTS_TABLE = Table(
    "vorq_accounts",
    ["text", "int8", "int8"],
    "ON CONFLICT (account) DO UPDATE SET available = excluded.available, held = excluded.held",
)
_CREDITS_TABLE = Table("vorq_credits", ["text", "text", "int8", "float8"])
_HOLDS_TABLE = Table(
    "vorq_holds",
    ["text", "text", "int8", "float8", "int8", "text", "int8", "text"],
    """ON CONFLICT (id) DO UPDATE SET amount = excluded.amount, state = excluded.state,
    charged = excluded.charged, payee = excluded.payee""",
)

# One statement sees one moment. SQLite's sums have 64 bits, so the halves are summed apart.
_SUMS = """SELECT account, kind, SUM(amount >> 32), SUM(amount & 4294967295) FROM (
    SELECT account, 'credited' AS kind, amount FROM vorq_credits
    UNION ALL SELECT account, 'available', available FROM vorq_accounts
    UNION ALL SELECT account, 'held', held FROM vorq_accounts
    UNION ALL SELECT account, 'open', amount FROM vorq_holds WHERE state = 'open'
    UNION ALL SELECT account, 'paid', charged FROM vorq_holds WHERE state = 'settled'
    UNION ALL SELECT payee, 'received', charged FROM vorq_holds WHERE state = 'settled'
    ) AS entries GROUP BY account, kind"""

Row = tuple[Any, ...]


class Connection(Protocol):
    """What differs between the databases. SQL marks its parameters with `?`."""

    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Row]: ...

    def rows_in(self, sql: str, keys: list[str]) -> list[Row]:
        """The rows of `sql`, which ends in a column's name, where that column is among `keys`."""

    def save(self, table: Table, rows: Sequence[Row]) -> None: ...

    def begin(self) -> list[Row]:
        """Starts a transaction that keeps other writers out, and returns `vorq_ledger`'s rows."""

    def close(self) -> None: ...


def create(connection: Connection) -> None:
    for statement in _SCHEMA:
        connection.rows(statement)


def require_format(rows: list[Row]) -> None:
    """Judges the rows of `vorq_ledger`."""
    match rows:
        case [(int(found), *_)] if found == FORMAT:
            return
        case [(int(found), *_)] if found > FORMAT:
            reason = f"the ledger has format {found}, and this vorq_fast reads only {FORMAT}"
            raise Error(Code.NEWER_FORMAT, f"{reason}: upgrade it")
    raise Error(Code.NOT_A_LEDGER, "the table vorq_ledger holds no format version")


@contextmanager
def book(
    connection: Connection, accounts: set[str], credit_ids: set[str], hold_ids: set[str]
) -> Iterator[Book]:
    """One transaction: reads these rows into a `Book`, then saves what was changed in it."""
    try:
        # A newer release may have upgraded the ledger since it was opened.
        require_format(connection.begin())
        held = holds(connection, hold_ids)
        credits = {row[0]: row[1:] for row in connection.rows_in(_CREDITS, list(credit_ids))}
        funds = balances(connection, accounts | {hold.account for hold in held.values()})
        after = Book(dict(funds), dict(credits), dict(held), time())
        yield after
    except Error:
        connection.rows("ROLLBACK")
        raise
    new_credits = [(id, *row, after.now) for id, row in after.credits.items() if id not in credits]
    new_funds = [(name, *row) for name, row in after.balances.items() if row != funds.get(name)]
    # In the order of the index, neighbours share its pages.
    new_holds = sorted(hold for id, hold in after.holds.items() if hold is not held.get(id))
    connection.save(_CREDITS_TABLE, new_credits)
    connection.save(_ACCOUNTS_TABLE, new_funds)
    connection.save(_HOLDS_TABLE, new_holds)
    connection.rows("COMMIT")


def balances(connection: Connection, accounts: Collection[str]) -> dict[str, tuple[int, int]]:
    return {row[0]: row[1:] for row in connection.rows_in(_BALANCES, list(accounts))}


def holds(connection: Connection, ids: Collection[str]) -> dict[str, Hold]:
    return {row[0]: Hold._make(row) for row in connection.rows_in(f"{_HOLDS} id", sorted(ids))}


def open_holds(connection: Connection, before: float, account: str | None) -> list[Hold]:
    sql = f"{_HOLDS} state = 'open' AND created_at <= ? AND account = COALESCE(?, account)"
    found = map(Hold._make, connection.rows(sql, (before, account)))
    return sorted(found, key=lambda hold: (hold.created_at, hold.id))


def sums(connection: Connection) -> Iterator[tuple[str, str, int]]:
    """Each account's total of each kind of entry."""
    for account, kind, high, low in connection.rows(_SUMS):
        yield account, kind, (int(high or 0) << 32) + int(low or 0)
