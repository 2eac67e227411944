"""The ledger's calls, which are the same for a whole ledger and inside a caller's transaction."""

import time
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from datetime import timedelta
from typing import NamedTuple, TypeVar

from .._store import Connection
from ..errors import Code, Error
from . import _statement, _tables
from ._book import Book, Hold, read_name
from ._changes import MEMBER, Change, Outcomes, Rule, read_batch, read_member
from ._statement import Moment, Statement, StatementStream

_T = TypeVar("_T")


class Totals(NamedTuple):
    """A whole ledger's sums: `credited == available + held`."""

    credited: int
    available: int
    held: int


class Entries(ABC):
    @abstractmethod
    def _read(self, work: Callable[[Connection], _T]) -> _T: ...

    @abstractmethod
    def _apply(self, change: Change) -> Outcomes | Error: ...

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
        calls = ((*p, payee) if isinstance(p, MEMBER) and len(p) == 2 else p for p in payments)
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
        return self._read(lambda connection: _tables.holds(connection, [id])).get(id)

    def open_holds(
        self, older_than: float | timedelta | None = None, account: str | None = None
    ) -> list[Hold]:
        """The open holds, oldest first. `older_than` is in seconds. Holds never lapse."""
        age = older_than.total_seconds() if isinstance(older_than, timedelta) else older_than
        if age is not None and not (isinstance(age, int | float) and 0 <= age < 2**63):
            raise Error(Code.INVALID_FIELD, "must be seconds or a timedelta, from 0", "older_than")
        before = float("inf") if age is None else time.time() - age
        name = None if account is None else read_name("account", account)
        return self._read(lambda connection: _tables.open_holds(connection, before, name))

    def check(self) -> Totals:
        """Works out every balance again from all the entries, and refuses if one differs."""
        accounts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for account, kind, amount in self._read(lambda c: list(_tables.sums(c))):
            accounts[account][kind] = amount
        for account, of in accounts.items():
            owned = of["credited"] + of["received"] - of["paid"]
            if (of["available"], of["held"]) != (owned - of["open"], of["open"]):
                raise Error(
                    Code.LEDGER_CORRUPT, f"the account {account!r} differs from its entries"
                )
        return Totals(*(sum(of[kind] for of in accounts.values()) for kind in Totals._fields))

    def statement(self, account: str, start: Moment = None, end: Moment = None) -> Statement:
        """The account's credits, charges and income from `start` up to, but not at, `end`.

        Each is a `datetime` with a time zone, a `date` for its midnight in UTC, or Unix seconds.
        """
        with self.stream_statement(account, start, end) as stream:
            return Statement(stream.account, stream.opening, stream.closing, list(stream.entries))

    def stream_statement(
        self, account: str, start: Moment = None, end: Moment = None
    ) -> AbstractContextManager[StatementStream]:
        """As `statement`, for a `with` block, in memory that does not grow with the entries."""
        name, period = read_name("account", account), _statement.read_period(start, end)
        return _statement.stream(self._read, name, *period)

    def _balance(self, account: str) -> tuple[int, int]:
        name = read_name("account", account)
        found = self._read(lambda connection: _tables.balances(connection, [name]))
        return found.get(name, (0, 0))

    def _one(self, rule: Rule, *values: object) -> bool:
        outcomes = self._apply(Change(rule, [read_member(rule, values)], go_on=False))
        if isinstance(outcomes, Error):
            raise outcomes.replace(index=None)
        return outcomes[0] is True

    def _many(self, rule: Rule, members: Iterable[object], go_on: bool) -> Outcomes:
        outcomes = self._apply(read_batch(rule, members, go_on))
        if isinstance(outcomes, Error):
            raise outcomes
        return outcomes
