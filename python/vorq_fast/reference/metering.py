"""Charging and auditing chat replies, in plain Python."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from .batch import read_instance
from .fields import invalid
from .money import Rates, price
from .replies import Reply
from .twin import Twin
from .values import as_count, as_integer, as_text

_MAX_COUNT = 2**32 - 1
_DEFAULT_CEILING = 4096


def _number(value: Any) -> Any:
    """NumPy's numbers, a `Decimal` and a `Fraction` read as an `int` or a `float`."""
    with suppress(TypeError, ValueError, OverflowError):
        if isinstance(value, int | float):
            return value
        if hasattr(value, "__index__"):
            return value.__index__()
        if hasattr(value, "as_integer_ratio"):
            return float(value)
    return value


def _is_int(value: Any) -> bool:
    return as_integer(value) is not None


def _count(name: str, value: Any, default: int | None = None, least: int = 0) -> int:
    value = default if value is None else _number(value)
    if not (_is_int(value) and least <= value <= _MAX_COUNT):
        raise invalid(name, f"an integer from {least} to {_MAX_COUNT}")
    return int(value)


def _positive(name: str, value: Any, default: float) -> float:
    value = default if value is None else _number(value)
    if not ((_is_int(value) or isinstance(value, float)) and 0 < value <= 1e6):
        raise invalid(name, "a number above 0, and at most 1000000")
    return float(value)


def _name(field: str, value: Any) -> str:
    if not (name := as_text(value)):
        raise invalid(field, "a string that is not empty")
    return name


def _raw(report: Any) -> Any:
    report = _number(report)
    finite = isinstance(report, float) and math.isfinite(report)
    return report if finite or isinstance(report, bool) or _is_int(report) else None


def _usable(report: Any) -> int | None:
    report = _raw(report)
    if report is None or isinstance(report, bool) or report < 0 or report % 1:
        return None
    return min(int(report), _MAX_COUNT)


def kudos(tokens: int, size: float = 13, context_tokens: int = 1024) -> float:
    tokens = _count("tokens", tokens)
    size = _positive("size", size, 13)
    context = _count("context_tokens", context_tokens, 1024)
    growth = math.pow(2.2, math.log2(context / 1024)) if context else 0
    multiplier = min(30, max(0.1, 1.2 + growth))
    return round(tokens * math.pow(max(size, 13) / 13, 0.2) * size / 125 * multiplier, 2)


@dataclass(frozen=True, eq=False)
class Charge(Twin):
    tokens: int
    basis: str
    estimate: int
    reported: float | None

    def price(self, rates: Rates, units_in: int) -> int:
        read_instance(rates, "rates", Rates)
        return price(rates.rate_in * _count("units_in", units_in) + rates.rate_out * self.tokens)

    def kudos(self, size: float = 13, context_tokens: int = 1024) -> float:
        return kudos(self.tokens, size, context_tokens)


def charge(
    reply: Any,
    requested: int | str | None = None,
    reported: Any = None,
    basis: str = "estimate",
    floor: int = 20,
) -> Charge:
    ceiling = _DEFAULT_CEILING if requested is None else as_count(_number(requested))
    if ceiling is None or ceiling > _MAX_COUNT:
        raise invalid("requested", f"a whole number from 0 to {_MAX_COUNT}")
    floor = _count("floor", floor, 20)
    if basis not in ("estimate", "reported", None):
        raise invalid("basis", '"estimate" or "reported"')

    def bound(tokens: int) -> int:
        if requested is None and tokens > ceiling:
            raise invalid("requested", f"given for a reply of more than {ceiling} tokens")
        return min(ceiling, max(floor, tokens))

    estimate, count = bound((Reply(reply).characters + 3) // 4), _usable(reported)
    if basis == "reported" and count is not None:
        return Charge(bound(count), "reported", estimate, _raw(reported))
    return Charge(estimate, "estimate", estimate, _raw(reported))


def _eighths(char: str, before: str, letters: int) -> int:
    """One character's allowance, after the character `before` and this many ASCII letters."""
    if not char.isascii():
        if "\u0430" <= char <= "\u044f":
            return 8
        if "\u3041" <= char <= "\u30ff":
            return 10
        return 6 * len(char.encode(errors="surrogatepass"))
    if char == " ":
        return 6 if before == " " else 0
    if char.isdigit():
        return 12 if before == " " else 8
    if not char.isalpha() or letters == 0:
        return 8
    if char.isupper():
        return 4 if before.isupper() else 8
    return 1 if letters < 8 else 4


def _text_allowance(text: str) -> int:
    total, before, letters = 0, "", 0
    for char in text:
        total += _eighths(char, before, letters)
        before, letters = char, letters + 1 if char.isascii() and char.isalpha() else 0
    return (total + 7) // 8


def allowance(reply: Any) -> int:
    read = Reply(reply)
    return 8 + 16 * read.calls + sum(map(_text_allowance, read.answer + read.reasoning))


@dataclass(frozen=True)
class Tally:
    worker: str | int
    replies: int = 0
    unreported: int = 0
    reported: int = 0
    allowance: int = 0
    hidden: int = 0
    excused: int = 0
    worst: tuple[int, int] | None = None

    @property
    def ratio(self) -> float:
        claimed, allowed = self.worst or (0, 0)
        rest = self.allowance - allowed
        return (self.reported - self.excused - claimed) / rest if rest else 0.0


class Auditor:
    def __init__(
        self, threshold: float = 1.5, min_replies: int = 10, hides_reasoning: Iterable[str] = ()
    ) -> None:
        self.threshold = _positive("threshold", threshold, 1.5)
        self.min_replies = _count("min_replies", min_replies, 10, least=2)
        models = () if hides_reasoning is None else hides_reasoning
        if isinstance(models, str) or not isinstance(models, Iterable):
            raise invalid("hides_reasoning", "a list of models' names")
        self.hides_reasoning = sorted({_name("hides_reasoning", model) for model in models})
        self._tallies: dict[str | int, Tally] = {}

    def record(
        self,
        worker: str | int,
        reply: Any,
        reported: Any,
        reasoning_tokens: Any = None,
        model: str | None = None,
    ) -> None:
        worker = _number(worker)
        if not (_is_int(worker) and -(2**63) <= int(worker) < 2**63):
            _name("worker", worker)
        hides = model is not None and _name("model", model) in self.hides_reasoning
        allowed, count = allowance(reply), _usable(reported)
        if count is None:
            self._add(Tally(worker, unreported=1))
            return
        reasoning = _usable(reasoning_tokens)
        if reasoning is not None:
            returned = sum(map(_text_allowance, Reply(reply).reasoning))
            hidden = max(0, min(reasoning, count) - returned)
        else:
            hidden = max(0, count - allowed) if hides else 0
        excused = hidden if hides else 0
        self._add(Tally(worker, 1, 0, count, allowed, hidden, excused, (count - excused, allowed)))

    def _add(self, new: Tally) -> None:
        old = self._tallies.get(new.worker, Tally(new.worker))
        counts = ("replies", "unreported", "reported", "allowance", "hidden", "excused")
        sums = {name: getattr(old, name) + getattr(new, name) for name in counts}
        worst = max(
            filter(None, (old.worst, new.worst)),
            key=lambda reply: (reply[0] - self.threshold * reply[1], reply),
            default=None,
        )
        self._tallies[new.worker] = replace(old, worst=worst, **sums)

    def merge(self, other: "Auditor") -> Self:
        read_instance(other, "other", Auditor)
        settings = ("threshold", "min_replies", "hides_reasoning")
        if other is self or any(getattr(self, name) != getattr(other, name) for name in settings):
            raise invalid("other", "another auditor with the same settings")
        for tally in other.tallies():
            self._add(tally)
        return self

    def tallies(self) -> list[Tally]:
        return sorted(self._tallies.values(), key=lambda t: (isinstance(t.worker, str), t.worker))

    def flagged(self) -> list[Tally]:
        judged = [tally for tally in self.tallies() if tally.replies >= self.min_replies]
        return sorted((t for t in judged if t.ratio > self.threshold), key=lambda t: -t.ratio)
