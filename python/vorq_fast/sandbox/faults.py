"""Chooses what goes wrong with a request: by a script, or else by chance."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from .._core import parse_usd
from ..errors import Code, Error
from .book import Book

_DRAWN = ("drop_before", "drop_after", "bad_gateway", "timeout", "cut_body", "unavailable")
_SCRIPTED = (
    *_DRAWN,
    "bad_gateway_before",
    "expire_session",
    "fee_change",
    "stall",
    "not_found",
    "error_page",
)
_PRICED = ("POST /v1/jobs", "POST /v1/batches")


@dataclass
class _Line:
    pattern: str
    fault: str
    times: int
    skip: int


class Faults:
    def __init__(self, book: Book) -> None:
        self._book = book
        self._script: list[_Line] = []

    def script(self, pattern: str, fault: str, times: int = 1, skip: int = 0) -> None:
        if not isinstance(pattern, str):
            raise Error(Code.INVALID_FIELD, 'must be text, such as "POST /v1/jobs"', "pattern")
        if fault not in _SCRIPTED:
            raise Error(Code.INVALID_FIELD, f"must be one of {', '.join(_SCRIPTED)}", "fault")
        for name, count in ("times", times), ("skip", skip):
            if type(count) is not int or count < 0:
                raise Error(Code.INVALID_FIELD, "must be a whole number of at least 0", name)
        self._script.append(_Line(pattern, fault, times, skip))

    def choose(self, request: str) -> str | None:
        """`request` is a method and a path. A change of fees is made here."""
        fault = self._scripted(request) or self._drawn(request)
        if fault == "fee_change":
            self._move_a_fee()
        return fault

    def _scripted(self, request: str) -> str | None:
        for line in self._script:
            if line.times and fnmatchcase(request, line.pattern):
                if not line.skip:
                    line.times -= 1
                    self._book.faults[line.fault] += 1
                    return line.fault
                line.skip -= 1
        return None

    def _drawn(self, request: str) -> str | None:
        book = self._book
        if request in _PRICED and book.happens("fee_change"):
            return "fee_change"
        fault = next(filter(book.happens, (*_DRAWN, "expire_session")), None)
        early = fault == "bad_gateway" and book.random.random() < 0.5
        return "bad_gateway_before" if early else fault

    def _move_a_fee(self) -> None:
        """One of the two goes to another value, up to a fifth from its switch."""
        book = self._book
        fees = [book.fee_bps, book.gas_fee]
        which = int(book.random.random() < 0.75)
        usual = (book.switches.fee_bps, parse_usd(book.switches.gas_fee))[which]
        choices = {max(0, usual + step * max(1, usual // 10)) for step in range(-2, 3)}
        fees[which] = book.random.choice(sorted(choices - {fees[which]}))
        book.set_fees(min(fees[0], 1000), fees[1])
