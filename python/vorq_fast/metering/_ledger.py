"""The ledger's public calls: each checks its arguments and is one durable transaction."""

import operator
import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any, NamedTuple, Self

from ..errors import Code, Error
from . import _tables
from ._book import Book, Hold, read_amount, read_name
from ._link import Link
from ._tables import Connection, Row

_Rule = Callable[..., bool]

_MEMBER = (tuple, list)
_ENTRY = ("id", "account", "amount")
_FIELDS: dict[_Rule, tuple[str, ...]] = {
    Book.credit: _ENTRY,
    Book.reserve: _ENTRY,
    Book.resize: ("id", "amount"),
    Book.settle: ("id", "amount", "payee"),
    Book.release: ("id",),
}
_READERS = {
    rule: [read_amount if field == "amount" else read_name for field in fields]
    for rule, fields in _FIELDS.items()
}


class Totals(NamedTuple):
    """A whole ledger's sums: `credited == available + held`."""

    credited: int
    available: int
    held: int


class Ledger:
    """Accounts and holds in whole atomic units, in a SQLite file or at a `postgresql://` URL.

    A call returns `True` once its change is on disk, and `False` if it repeats an earlier call.
    A refused call changes nothing. Threads may share a ledger, and it may be made before a fork.
    `timeout` is how many seconds a call waits for other processes.

    A batch is one transaction, applied in order. A refused member undoes it all, and the error's
    `index` names it. With `return_exceptions`, the error takes its place and the rest goes through.
    """

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 30.0) -> None:
        self._link = Link(path, timeout)

    def credit(self, id: str, account: str, amount: int) -> bool:
        """Adds money to an account. Credits and holds have separate ids."""
        return self._one(Book.credit, id, account, amount)

    def reserve(self, id: str, account: str, amount: int) -> bool:
        """Holds some of an account's available money until it is settled or released."""
        return self._one(Book.reserve, id, account, amount)

    def resize(self, id: str, amount: int) -> bool:
        """Sets the amount of an open hold."""
        return self._one(Book.resize, id, amount)

    def settle(self, id: str, amount: int, payee: str = "gateway") -> bool:
        """Pays `amount` of a hold to `payee`, and gives back the rest."""
        return self._one(Book.settle, id, amount, payee)

    def release(self, id: str) -> bool:
        """Gives back all of a hold."""
        return self._one(Book.release, id)

    def credit_many(
        self, credits: Iterable[tuple[str, str, int]], *, return_exceptions: bool = False
    ) -> list[bool | Error]:
        """`credit` for each `(id, account, amount)`."""
        return self._many(Book.credit, credits, return_exceptions)

    def reserve_many(
        self, holds: Iterable[tuple[str, str, int]], *, return_exceptions: bool = False
    ) -> list[bool | Error]:
        """`reserve` for each `(id, account, amount)`."""
        return self._many(Book.reserve, holds, return_exceptions)

    def settle_many(
        self,
        payments: Iterable[tuple[str, int] | tuple[str, int, str]],
        payee: str = "gateway",
        *,
        return_exceptions: bool = False,
    ) -> list[bool | Error]:
        """`settle` for each `(id, amount)` or `(id, amount, payee)`."""
        calls = ((*p, payee) if isinstance(p, _MEMBER) and len(p) == 2 else p for p in payments)
        return self._many(Book.settle, calls, return_exceptions)

    def release_many(
        self, ids: Iterable[str], *, return_exceptions: bool = False
    ) -> list[bool | Error]:
        """`release` for each id."""
        if isinstance(ids, str):
            raise Error(Code.INVALID_FIELD, "must be a list of ids, not one id", "ids")
        return self._many(Book.release, ((id,) for id in ids), return_exceptions)

    def available(self, account: str) -> int:
        """What the account can still reserve. An unknown account has 0."""
        return self._balance(account)[0]

    def held(self, account: str) -> int:
        """The sum of the account's open holds."""
        return self._balance(account)[1]

    def hold(self, id: str) -> Hold | None:
        """The hold with this id, open or not."""
        id = read_name("id", id)
        return self._link.run(lambda connection: _tables.holds(connection, [id])).get(id)

    def open_holds(
        self, older_than: float | timedelta | None = None, account: str | None = None
    ) -> list[Hold]:
        """The open holds, oldest first. `older_than` is in seconds. Holds never lapse."""
        age = older_than.total_seconds() if isinstance(older_than, timedelta) else older_than
        if age is not None and not (isinstance(age, int | float) and 0 <= age < 2**63):
            raise Error(Code.INVALID_FIELD, "must be seconds or a timedelta, from 0", "older_than")
        before = float("inf") if age is None else time.time() - age
        name = None if account is None else read_name("account", account)
        return self._link.run(lambda connection: _tables.open_holds(connection, before, name))

    def check(self) -> Totals:
        """Works out every balance again from all the entries, and refuses if one differs."""
        accounts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for account, kind, amount in self._link.run(lambda c: list(_tables.sums(c))):
            accounts[account][kind] = amount
        for account, of in accounts.items():
            owned = of["credited"] + of["received"] - of["paid"]
            if (of["available"], of["held"]) != (owned - of["open"], of["open"]):
                raise Error(
                    Code.LEDGER_CORRUPT, f"the account {account!r} differs from its entries"
                )
        return Totals(*(sum(of[kind] for of in accounts.values()) for kind in Totals._fields))

    def close(self) -> None:
        """Lets go of the connection. A later call opens another."""
        with self._link.lock:
            self._link.disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Ledger({self._link.database.name!r})"

    def _balance(self, account: str) -> tuple[int, int]:
        name = read_name("account", account)
        found = self._link.run(lambda connection: _tables.balances(connection, [name]))
        return found.get(name, (0, 0))

    def _one(self, rule: _Rule, *values: object) -> bool:
        call = _read(rule, values)

        def work(connection: Connection) -> bool:
            with _tables.book(connection, *_needs(rule, [call])) as book:
                return rule(book, *call)

        return self._link.run(work)

    def _many(self, rule: _Rule, members: Iterable[object], go_on: bool) -> list[bool | Error]:
        outcomes: dict[int, bool | Error] = {}
        calls: dict[int, Row] = {}

        def refuse(index: int, error: Error) -> None:
            outcomes[index] = placed = error.replace(index=index)
            if not go_on:
                raise placed from None

        for index, member in enumerate(members):
            try:
                calls[index] = _read(rule, member)
            except Error as error:
                refuse(index, error)

        def work(connection: Connection) -> None:
            with _tables.book(connection, *_needs(rule, list(calls.values()))) as book:
                for index, call in calls.items():
                    try:
                        outcomes[index] = rule(book, *call)
                    except Error as error:
                        refuse(index, error)

        self._link.run(work)
        return [outcomes[index] for index in range(len(outcomes))]


def _read(rule: _Rule, values: Any) -> Row:
    fields = _FIELDS[rule]
    if not isinstance(values, _MEMBER) or len(values) != len(fields):
        raise Error(Code.INVALID_FIELD, f"each member must be a tuple of {', '.join(fields)}")
    return tuple(map(operator.call, _READERS[rule], fields, values))


def _needs(rule: _Rule, calls: list[Row]) -> tuple[set[str], set[str], set[str]]:
    """The accounts, credits and holds that these calls name."""
    places = [at for at, field in enumerate(_FIELDS[rule]) if field in ("account", "payee")]
    accounts = {call[at] for at in places for call in calls}
    ids = {call[0] for call in calls}
    return (accounts, ids, set()) if rule is Book.credit else (accounts, set(), ids)
