"""Charging and auditing chat replies, in plain Python."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from ..errors import Error

_MAX_COUNT = 2**32 - 1
_LONG_INTEGER = 10**4300
_MESSAGE_KEYS = ("content", "reasoning_content", "tool_calls", "role")


def _invalid(path: str, what: str) -> Error:
    return Error("invalid_field", f"must be {what}", path)


def _is_int(value: Any) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def _count(name: str, value: Any, default: int | None = None, least: int = 0) -> int:
    value = default if value is None else value
    if not (_is_int(value) and least <= value <= _MAX_COUNT):
        raise _invalid(name, f"an integer from {least} to {_MAX_COUNT}")
    return int(value)


def _positive(name: str, value: Any, default: float) -> float:
    value = default if value is None else value
    if not ((_is_int(value) or isinstance(value, float)) and 0 < value <= 1e6):
        raise _invalid(name, "a number above 0, and at most 1000000")
    return float(value)


def _name(field: str, value: Any) -> str:
    if not (isinstance(value, str) and value) or any("\ud800" <= c <= "\udfff" for c in value):
        raise _invalid(field, "a string that is not empty")
    return value


def _raw(report: Any) -> Any:
    finite = isinstance(report, float) and math.isfinite(report)
    return report if finite or (isinstance(report, int) and abs(report) < _LONG_INTEGER) else None


def _usable(report: Any) -> int | None:
    if _raw(report) is None or isinstance(report, bool) or report < 0 or report % 1:
        return None
    return min(int(report), _MAX_COUNT)


def _member(holder: dict[Any, Any], key: str, kinds: Any, path: str) -> Any:
    value = holder.get(key)
    if value is not None and not isinstance(value, kinds):
        raise _invalid(f"{path}.{key}", "of the type that an assistant message has there")
    return value


def _texts(reply: Any) -> tuple[list[str], str, int]:
    """A reply's answer, its reasoning, and how many tool calls it makes."""
    if isinstance(reply, str):
        return [reply], "", 0
    if not isinstance(reply, dict) or (reply and not any(key in reply for key in _MESSAGE_KEYS)):
        raise _invalid("reply", "a string or an assistant message")
    content = _member(reply, "content", str | list | tuple, "reply") or ""
    if isinstance(content, str):
        answer = [content]
    else:
        parts = [part for part in content if isinstance(part, dict)]
        texts = [part.get("text") for part in parts if part.get("type") in ("text", "output_text")]
        answer = [text for text in texts if isinstance(text, str)]
    reasoning = _member(reply, "reasoning_content", str, "reply") or ""
    calls = _member(reply, "tool_calls", list | tuple, "reply") or []
    for index, call in enumerate(calls):
        path = f"reply.tool_calls[{index}]"
        if not isinstance(call, dict):
            raise _invalid(path, "an object")
        function = _member(call, "function", dict, path) or {}
        for key in ("name", "arguments"):
            answer.append(_member(function, key, str, f"{path}.function") or "")
    return answer, reasoning, len(calls)


def kudos(tokens: int, size: float = 13, context_tokens: int = 1024) -> float:
    tokens = _count("tokens", tokens)
    size = _positive("size", size, 13)
    context = _count("context_tokens", context_tokens, 1024)
    growth = math.pow(2.2, math.log2(context / 1024)) if context else 0
    multiplier = min(30, max(0.1, 1.2 + growth))
    return round(tokens * math.pow(max(size, 13) / 13, 0.2) * size / 125 * multiplier, 2)


@dataclass(frozen=True)
class Charge:
    tokens: int
    basis: str
    estimate: int
    reported: float | None

    def price(self, rates: Any, units_in: int) -> int:
        raw: int = rates.rate_in * _count("units_in", units_in) + rates.rate_out * self.tokens
        return max(1, -(-raw // 1_000_000))

    def kudos(self, size: float = 13, context_tokens: int = 1024) -> float:
        return kudos(self.tokens, size, context_tokens)


def charge(
    reply: Any,
    requested: int = 4096,
    reported: Any = None,
    basis: str = "estimate",
    floor: int = 20,
) -> Charge:
    requested = _count("requested", requested, 4096)
    if basis not in ("estimate", "reported", None):
        raise _invalid("basis", '"estimate" or "reported"')
    floor = _count("floor", floor, 20)
    answer, reasoning, _ = _texts(reply)
    estimate = min(requested, max(floor, (sum(map(len, answer)) + len(reasoning) + 3) // 4))
    count = _usable(reported)
    if basis == "reported" and count is not None:
        return Charge(min(requested, max(floor, count)), "reported", estimate, reported)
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
    answer, reasoning, calls = _texts(reply)
    return 8 + 16 * calls + sum(map(_text_allowance, [*answer, reasoning]))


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
            raise _invalid("hides_reasoning", "a list of models' names")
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
        if not (_is_int(worker) and -(2**63) <= int(worker) < 2**63):
            _name("worker", worker)
        hides = model is not None and _name("model", model) in self.hides_reasoning
        allowed, count = allowance(reply), _usable(reported)
        if count is None:
            self._add(Tally(worker, unreported=1))
            return
        reasoning = _usable(reasoning_tokens)
        if reasoning is not None:
            hidden = max(0, min(reasoning, count) - _text_allowance(_texts(reply)[1]))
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
        settings = ("threshold", "min_replies", "hides_reasoning")
        if other is self or any(getattr(self, name) != getattr(other, name) for name in settings):
            raise _invalid("other", "another auditor with the same settings")
        for tally in other.tallies():
            self._add(tally)
        return self

    def tallies(self) -> list[Tally]:
        return sorted(self._tallies.values(), key=lambda t: (isinstance(t.worker, str), t.worker))

    def flagged(self) -> list[Tally]:
        judged = [tally for tally in self.tallies() if tally.replies >= self.min_replies]
        return sorted((t for t in judged if t.ratio > self.threshold), key=lambda t: -t.ratio)
