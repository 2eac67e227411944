"""The SQL that reads and writes the ledger's rows, and the order in which it locks them.

An account's row guards its balance and its holds. A writer first locks all its accounts, in
order, and then inserts, in order, so writers never wait for each other in a ring. It does not
wait for a payee: if another writer has that row, it leaves a receipt, which the next writer to
lock the row adds in.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import time

from .._store import Connection, NotAlone, Raced, Row, Table
from ._book import Book, Hold

Balances = dict[str, tuple[int, int]]

# No writer sees the receipts of transactions still under way. PostgreSQL has fewer than 2^18 of
# those, so below these bounds they cannot overflow an account. Above them, a writer works alone.
_SAFE_BALANCE = 2**60
_SAFE_RECEIPT = 2**44

_ACCOUNT_ROWS = """SELECT account, available, held, EXISTS (SELECT 1 FROM vorq_receipts
    WHERE account = a.account) FROM vorq_accounts AS a WHERE account"""
_BALANCES = """SELECT account, available + (SELECT COALESCE(SUM(amount), 0) FROM vorq_receipts
    WHERE account = a.account), held FROM vorq_accounts AS a WHERE account"""
_CREDITS = "SELECT id, account, amount FROM vorq_credits WHERE id"
_HOLDS = f"SELECT {', '.join(Hold._fields)} FROM vorq_holds WHERE"

# A new row is a plain insert, so that a rival's row under the same key starts the work over.
_NEW_ACCOUNTS = Table("vorq_accounts", {"account": "text", "available": "int8", "held": "int8"})
_OLD_ACCOUNTS = _NEW_ACCOUNTS._replace(
    on_conflict="""ON CONFLICT (account) DO UPDATE
    SET available = excluded.available, held = excluded.held"""
)
_NEW_RECEIPTS = Table("vorq_receipts", {"account": "text", "amount": "int8"})
_NEW_CREDITS = Table(
    "vorq_credits", {"id": "text", "account": "text", "amount": "int8", "created_at": "float8"}
)
_HOLD_TYPES = ("text", "text", "int8", "float8", "int8", "text", "int8", "text", "float8")
_NEW_HOLDS = Table("vorq_holds", dict(zip((*Hold._fields, "closed_at"), _HOLD_TYPES, strict=True)))
_OLD_HOLDS = _NEW_HOLDS._replace(
    on_conflict="""ON CONFLICT (id) DO UPDATE SET amount = excluded.amount, state = excluded.state,
    charged = excluded.charged, payee = excluded.payee, closed_at = excluded.closed_at"""
)

# One statement sees one moment. SQLite's sums have 64 bits, so the halves are summed apart.
_SUMS = """SELECT account, kind, SUM(amount >> 32), SUM(amount & 4294967295) FROM (
    SELECT account, 'credited' AS kind, amount FROM vorq_credits
    UNION ALL SELECT account, 'available', available FROM vorq_accounts
    UNION ALL SELECT account, 'available', amount FROM vorq_receipts
    UNION ALL SELECT account, 'held', held FROM vorq_accounts
    UNION ALL SELECT account, 'open', amount FROM vorq_holds WHERE state = 'open'
    UNION ALL SELECT account, 'paid', charged FROM vorq_holds WHERE state = 'settled'
    UNION ALL SELECT payee, 'received', charged FROM vorq_holds WHERE state = 'settled'
    ) AS entries GROUP BY account, kind"""


@dataclass
class Needs:
    """The rows that some calls name."""

    accounts: set[str] = field(default_factory=set)
    payees: set[str] = field(default_factory=set)
    credits: set[str] = field(default_factory=set)
    new_holds: set[str] = field(default_factory=set)
    old_holds: set[str] = field(default_factory=set)


@contextmanager
def book(connection: Connection, needs: Needs) -> Iterator[Book]:
    """Reads these rows into a `Book`, then saves what was changed in it."""
    hold_ids = needs.new_holds | needs.old_holds
    if connection.alone:
        held = holds(connection, hold_ids)
        owners = {hold.account for hold in held.values()}
        locked = _lock(connection, needs.accounts | needs.payees | owners)
    else:
        locked, held = _lock_beside_others(connection, needs, hold_ids)
    stored: Balances = {account: row[:2] for account, row in locked.items()}
    funds = _with_receipts(connection, stored, [name for name, row in locked.items() if row[2]])
    unlocked = {} if connection.alone else balances(connection, needs.payees - stored.keys())
    credits = {row[0]: row[1:] for row in connection.rows_in(_CREDITS, needs.credits)}
    if not connection.alone and unlocked.keys() & needs.accounts:
        raise Raced("an account was opened meanwhile")

    after = Book(funds | unlocked, dict(credits), dict(held), time())
    yield after

    receipts = [(name, after.balances[name][0] - was[0]) for name, was in unlocked.items()]
    if not connection.alone and (
        any(sum(balance) > _SAFE_BALANCE for balance in after.balances.values())
        or any(amount > _SAFE_RECEIPT for _, amount in receipts)
    ):
        raise NotAlone
    accounts = sorted(
        (name, *balance)
        for name, balance in after.balances.items()
        if name not in unlocked and balance != stored.get(name)
    )
    changed = sorted(
        (*hold, None if hold.state == "open" else after.now)
        for id, hold in after.holds.items()
        if hold is not held.get(id)
    )
    new_credits = [(id, *row, after.now) for id, row in after.credits.items() if id not in credits]
    connection.save(_NEW_ACCOUNTS, [row for row in accounts if row[0] not in stored])
    connection.save(_NEW_CREDITS, sorted(new_credits))
    connection.save(_NEW_HOLDS, [row for row in changed if row[0] not in held])
    connection.save(_OLD_ACCOUNTS, [row for row in accounts if row[0] in stored])
    connection.save(_OLD_HOLDS, [row for row in changed if row[0] in held])
    connection.save(_NEW_RECEIPTS, [receipt for receipt in receipts if receipt[1]])


def _lock(connection: Connection, accounts: set[str], *, wait: bool = True) -> dict[str, Row]:
    """Each account's available and held money, and whether it has receipts."""
    rows = connection.rows_in(_ACCOUNT_ROWS, accounts, lock="wait" if wait else "skip")
    return {row[0]: row[1:] for row in rows}


def _lock_beside_others(
    connection: Connection, needs: Needs, hold_ids: set[str]
) -> tuple[dict[str, Row], dict[str, Hold]]:
    sql = "SELECT DISTINCT account FROM vorq_holds WHERE id"
    owners = {account for (account,) in connection.rows_in(sql, needs.old_holds)}
    stored = _lock(connection, needs.accounts | owners)
    held = holds(connection, hold_ids)
    for id, hold in held.items():
        if hold.account not in stored and (id in needs.old_holds or hold.account in needs.accounts):
            raise Raced("a hold was made meanwhile")
    return stored | _lock(connection, needs.payees - stored.keys(), wait=False), held


def _with_receipts(connection: Connection, locked: Balances, owed: list[str]) -> Balances:
    """Moves the receipts of the `owed` accounts into their balances. SQLite never has any."""
    funds = dict(locked)
    if owed:
        sql = "DELETE FROM vorq_receipts WHERE account = ANY(?) RETURNING account, amount"
        for account, amount in connection.rows(sql, [owed]):
            funds[account] = (funds[account][0] + amount, funds[account][1])
    return funds


def balances(connection: Connection, accounts: Collection[str]) -> Balances:
    rows = connection.rows_in(_BALANCES, accounts)
    return {account: (int(available), held) for account, available, held in rows}


def holds(connection: Connection, ids: Collection[str]) -> dict[str, Hold]:
    return {row[0]: Hold._make(row) for row in connection.rows_in(f"{_HOLDS} id", ids)}


def open_holds(connection: Connection, before: float, account: str | None) -> list[Hold]:
    sql = f"{_HOLDS} state = 'open' AND created_at <= ? AND account = COALESCE(?, account)"
    found = map(Hold._make, connection.rows(sql, (before, account)))
    return sorted(found, key=lambda hold: (hold.created_at, hold.id))


def sums(connection: Connection) -> Iterator[tuple[str, str, int]]:
    """Each account's total of each kind of entry."""
    for account, kind, high, low in connection.rows(_SUMS):
        yield account, kind, (int(high or 0) << 32) + int(low or 0)
