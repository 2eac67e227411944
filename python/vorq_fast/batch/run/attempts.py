"""One job of a run: its key in the journal, whether another follows it, and a queue of them."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple, Self

from ...errors import Code

# A job that ends in another way, as by a change of fees, costs nothing and is no fault of its line.
# It uses up no retry, and each try allows this many of them.
_FREE_ATTEMPTS = 20
_COUNTED = (Code.JOB_FAILED, Code.UNCLAIMED)
# These hold up every line alike, so they stop the run and fail no line.
WALLET_IS_SHORT = (Code.INSUFFICIENT_BALANCE, Code.DEPOSIT_LIMIT)


class Attempt(NamedTuple):
    """`size` lines of a pack from the line `first`, which counts from 0 and skips blank lines.

    The same file gives the same keys in every process. That is all that resuming needs, since the
    journal never makes a second job for a key.
    """

    first: int
    size: int = 1
    failures: int = 0
    free: int = 0

    @property
    def key(self) -> str:
        return f"{self.first}.{self.size}.{self.failures}.{self.free}"

    @classmethod
    def from_key(cls, key: str) -> Self:
        return cls(*map(int, key.split(".")))

    def is_split_by(self, code: Code) -> bool:
        """Whether this is a pack that one bad line may have spoilt."""
        return self.size > 1 and code in (Code.JOB_FAILED, Code.BAD_ANSWER)

    def after(self, code: Code) -> Self:
        """The same lines again, after a job that ended with this error."""
        if code in _COUNTED:
            return self._replace(failures=self.failures + 1)
        return self._replace(free=self.free + 1)

    def may_follow(self, code: Code, retries: int) -> bool:
        """Whether this attempt may be made, after a job that ended with this error."""
        if code in _COUNTED:
            return self.failures <= retries
        return code in WALLET_IS_SHORT or self.free <= _FREE_ATTEMPTS * (retries + 1)


class Queue:
    """Attempts that wait to be sent, in 16 bytes each."""

    def __init__(self, attempts: Iterable[Attempt] = ()) -> None:
        self._fields, self._head = array("I", chain.from_iterable(attempts)), 0

    def __len__(self) -> int:
        return (len(self._fields) - self._head) // _FIELDS

    def __iter__(self) -> Iterator[Attempt]:
        return map(self._at, range(self._head, len(self._fields), _FIELDS))

    def append(self, attempt: Attempt) -> None:
        self._fields.extend(attempt)

    def take(self) -> Attempt:
        self._head += _FIELDS
        return self._at(self._head - _FIELDS)

    def put_back(self, taken: list[Attempt]) -> None:
        end, self._head = self._head, self._head - _FIELDS * len(taken)
        self._fields[self._head : end] = array("I", chain.from_iterable(taken))

    def _at(self, start: int) -> Attempt:
        return Attempt._make(self._fields[start : start + _FIELDS])


_FIELDS = len(Attempt._fields)
