"""Charging and auditing chat replies, in plain Python."""

import math
from collections.abc import Callable, Iterable, Mapping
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

Count = Callable[[str], Any]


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
    *,
    count: Count | None = None,
) -> Charge:
    ceiling = _DEFAULT_CEILING if requested is None else as_count(_number(requested))
    if ceiling is None or ceiling > _MAX_COUNT:
        raise invalid("requested", f"a whole number from 0 to {_MAX_COUNT}")
    floor = _count("floor", floor, 20)
    if basis not in ("estimate", "reported", "recount", None):
        raise invalid("basis", '"estimate", "reported" or "recount"')
    if (basis == "recount" or count is not None) and not callable(count):
        raise invalid("count", "a function from text to a number of tokens")

    def bound(tokens: int) -> int:
        if requested is None and tokens > ceiling:
            raise invalid("requested", f"given for a reply of more than {ceiling} tokens")
        return min(ceiling, max(floor, tokens))

    read, tokens = Reply(reply), _usable(reported)
    if basis == "recount" and count is not None:
        tokens = _recount(read, count, "count")[0]
    estimate = bound((read.characters + 3) // 4)
    if basis in ("reported", "recount") and tokens is not None:
        return Charge(bound(tokens), basis, estimate, _raw(reported))
    return Charge(estimate, "estimate", estimate, _raw(reported))


def _recount(read: Reply, count: Count, name: str) -> tuple[int, int]:
    """The tokens of all that was generated, and those of the reasoning."""
    counts = []
    for text in ("".join(read.reasoning), "".join(read.answer), *read.called):
        if (tokens := _usable(count(text)) if text else 0) is None:
            raise invalid(name, "a function that returns a whole number of at least 0")
        counts.append(tokens)
    return sum(counts), counts[0]


def _margin(read: Reply) -> int:
    """What a server may count beyond the text: marks, tags, and arguments as first written."""
    arguments = sum(8 * it.count('":') + it.count(",") - it.count(", ") for it in read.called)
    return 7 + 12 * any(read.reasoning) + 24 * read.calls + arguments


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
    return (
        8 + 16 * read.calls + sum(map(_text_allowance, read.answer + read.reasoning + read.called))
    )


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
    yardstick: str = "allowance"

    @property
    def ratio(self) -> float:
        claimed, allowed = self.worst or (0, 0)
        rest = self.allowance - allowed
        return (self.reported - self.excused - claimed) / rest if rest else 0.0


class Auditor:
    def __init__(
        self,
        threshold: float = 1.5,
        min_replies: int = 10,
        hides_reasoning: Iterable[str] = (),
        counts: Mapping[str, Count] | None = None,
        recount_threshold: float = 1.02,
    ) -> None:
        self.threshold = _positive("threshold", threshold, 1.5)
        self.min_replies = _count("min_replies", min_replies, 10, least=2)
        self.recount_threshold = _positive("recount_threshold", recount_threshold, 1.02)
        models = () if hides_reasoning is None else hides_reasoning
        if isinstance(models, str) or not isinstance(models, Iterable):
            raise invalid("hides_reasoning", "a list of models' names")
        self.hides_reasoning = sorted({_name("hides_reasoning", model) for model in models})
        if not isinstance(counts, Mapping | None):
            raise invalid("counts", "a function for each model's name")
        self._counts = {_name("counts", model): count for model, count in (counts or {}).items()}
        if not all(count is None or callable(count) for count in self._counts.values()):
            raise invalid("counts", "a function for each model's name")
        self.recounted = sorted(self._counts)
        self._tallies: dict[tuple[str | int, str], Tally] = {}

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
        read, count, reasoning = Reply(reply), _usable(reported), _usable(reasoning_tokens)
        if model is not None and model in self._counts:
            if self._counts[model] is None:
                raise invalid("counts", "a function for each model's name")
            yardstick, margin = "recount", _margin(read)
            allowed, returned = _recount(read, self._counts[model], "counts")
        else:
            yardstick, margin = "allowance", 0
            allowed, returned = allowance(reply), sum(map(_text_allowance, read.reasoning))
        if count is None:
            self._add(Tally(worker, unreported=1, yardstick=yardstick))
            return
        if reasoning is not None:
            hidden = max(0, min(reasoning, count) - returned)
        else:
            hidden = max(0, count - allowed - margin) if hides else 0
        excused = hidden if hides else 0
        allowed += min(margin, max(0, count - excused - allowed))
        worst = count - excused, allowed
        self._add(Tally(worker, 1, 0, count, allowed, hidden, excused, worst, yardstick))

    def _threshold_of(self, tally: Tally) -> float:
        return self.recount_threshold if tally.yardstick == "recount" else self.threshold

    def _add(self, new: Tally) -> None:
        subject = new.worker, new.yardstick
        old = self._tallies.get(subject, Tally(new.worker, yardstick=new.yardstick))
        counts = ("replies", "unreported", "reported", "allowance", "hidden", "excused")
        sums = {name: getattr(old, name) + getattr(new, name) for name in counts}
        worst = max(
            filter(None, (old.worst, new.worst)),
            key=lambda reply: (reply[0] - self._threshold_of(new) * reply[1], reply),
            default=None,
        )
        self._tallies[subject] = replace(old, worst=worst, **sums)

    def merge(self, other: "Auditor") -> Self:
        read_instance(other, "other", Auditor)
        settings = ("threshold", "min_replies", "hides_reasoning", "recounted", "recount_threshold")
        if other is self or any(getattr(self, name) != getattr(other, name) for name in settings):
            raise invalid("other", "another auditor with the same settings")
        for tally in other.tallies():
            self._add(tally)
        return self

    def tallies(self) -> list[Tally]:
        order = sorted(self._tallies, key=lambda subject: (isinstance(subject[0], str), subject))
        return [self._tallies[subject] for subject in order]

    def flagged(self) -> list[Tally]:
        flags: dict[str | int, Tally] = {}
        for tally in sorted(self.tallies(), key=lambda tally: -tally.ratio):
            if tally.replies >= self.min_replies and tally.ratio > self._threshold_of(tally):
                flags.setdefault(tally.worker, tally)
        return list(flags.values())
