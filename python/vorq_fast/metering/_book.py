"""The ledger's rules, applied in memory to the rows that a transaction has read."""

import operator
from typing import Any, Literal, NamedTuple

from ..errors import Code, Error

MAX_AMOUNT = 2**63 - 1
MAX_NAME_BYTES = 1024


class Hold(NamedTuple):
    """Money set aside. `amount` starts as `reserved`, and differs from it after a resize."""

    id: str
    account: str
    reserved: int
    created_at: float
    amount: int
    state: Literal["open", "settled", "released"] = "open"
    charged: int | None = None
    payee: str | None = None


def read_name(field: str, value: Any) -> str:
    """An id or an account, as text that both databases keep exactly."""
    try:
        encoded = str.encode(value)
    except (TypeError, UnicodeEncodeError):
        encoded = b""
    if not 0 < len(encoded) <= MAX_NAME_BYTES or 0 in encoded:
        reason = f"must be a string of 1 to {MAX_NAME_BYTES} bytes, with no NUL or lone surrogate"
        raise Error(Code.INVALID_FIELD, reason, field)
    return encoded.decode()


def read_amount(field: str, value: Any) -> int:
    try:
        amount = -1 if isinstance(value, bool) else operator.index(value)
    except TypeError:
        amount = -1
    if amount < 0:
        raise Error(Code.INVALID_FIELD, "must be an integer of at least 0, in atomic units", field)
    if amount > MAX_AMOUNT:
        raise Error(Code.AMOUNT_OVERFLOW, "a ledger's amounts are at most 2^63 - 1", field)
    return amount


class Book:
    """Each rule returns whether it changed anything, and changes nothing when it refuses."""

    def __init__(
        self,
        balances: dict[str, tuple[int, int]],
        credits: dict[str, tuple[str, int]],
        holds: dict[str, Hold],
        now: float,
    ) -> None:
        self.balances = balances  # available, held
        self.credits = credits  # account, amount
        self.holds = holds
        self.now = now

    def part(self, accounts: set[str], ids: set[str]) -> "Book":
        """A copy of these rows, which `merge` brings back unless a refusal discards it."""
        holds = {id: self.holds[id] for id in ids if id in self.holds}
        names = accounts | {hold.account for hold in holds.values()}
        balances = {name: self.balances[name] for name in names if name in self.balances}
        credits = {id: self.credits[id] for id in ids if id in self.credits}
        return Book(balances, credits, holds, self.now)

    def merge(self, part: "Book") -> None:
        self.balances |= part.balances
        self.credits |= part.credits
        self.holds |= part.holds

    def credit(self, id: str, account: str, amount: int) -> bool:
        if id in self.credits:
            return _repeat(self.credits[id] == (account, amount))
        self._require_room(account, amount)
        self._add(account, amount, 0)
        self.credits[id] = (account, amount)
        return True

    def reserve(self, id: str, account: str, amount: int) -> bool:
        if hold := self.holds.get(id):
            return _repeat((hold.account, hold.reserved) == (account, amount))
        self._set_aside(account, amount)
        self.holds[id] = Hold(id, account, amount, self.now, amount)
        return True

    def resize(self, id: str, amount: int) -> bool:
        hold = self._find(id, "open")
        if amount == hold.amount:
            return False
        self._set_aside(hold.account, amount - hold.amount)
        self.holds[id] = hold._replace(amount=amount)
        return True

    def settle(self, id: str, amount: int, payee: str) -> bool:
        hold = self._find(id, "settled")
        if hold.state == "settled":
            return _repeat((hold.charged, hold.payee) == (amount, payee))
        if amount > hold.amount:
            raise Error(
                Code.EXCEEDS_HOLD, f"{amount} is more than the {hold.amount} held", "amount"
            )
        if payee != hold.account:
            self._require_room(payee, amount)
        self._add(hold.account, hold.amount - amount, -hold.amount)
        self._add(payee, amount, 0)
        self.holds[id] = Hold(*hold[:5], "settled", amount, payee)
        return True

    def release(self, id: str) -> bool:
        hold = self._find(id, "released")
        if hold.state == "released":
            return False
        self._set_aside(hold.account, -hold.amount)
        self.holds[id] = hold._replace(state="released")
        return True

    def _find(self, id: str, goal: str) -> Hold:
        """The hold, if it is open or already in the state that the call would leave it in."""
        hold = self.holds.get(id)
        if hold is None:
            raise Error(Code.UNKNOWN_HOLD, "nothing was reserved under this id", "id")
        if hold.state not in ("open", goal):
            raise Error(Code.HOLD_CLOSED, f"this hold is already {hold.state}", "id")
        return hold

    def _set_aside(self, account: str, amount: int) -> None:
        available, _ = self.balances.get(account, (0, 0))
        if amount > available:
            reason = f"{amount} is needed, and {available} is available"
            raise Error(Code.INSUFFICIENT_FUNDS, reason, "amount")
        self._add(account, -amount, amount)

    def _require_room(self, account: str, amount: int) -> None:
        # What is held counts too, so that giving it back can never overflow.
        if sum(self.balances.get(account, ())) + amount > MAX_AMOUNT:
            raise Error(Code.AMOUNT_OVERFLOW, "an account can hold at most 2^63 - 1", "amount")

    def _add(self, account: str, to_available: int, to_held: int) -> None:
        available, held = self.balances.get(account, (0, 0))
        self.balances[account] = (available + to_available, held + to_held)


def _repeat(same: bool) -> bool:
    if not same:
        raise Error(Code.ID_CONFLICT, "this id was already used with other values", "id")
    return False
