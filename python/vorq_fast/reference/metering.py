"""Charging and auditing chat replies, in plain Python."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from ..errors import Code, Error
from .twin import Twin
from .values import as_integer, as_text, is_array, items, members

_MAX_COUNT = 2**32 - 1
_MAX_CHARACTERS = 140 << 20
_MESSAGE_KEYS = ("content", "reasoning_content", "tool_calls", "role")


def _invalid(path: str, what: str) -> Error:
    return Error(Code.INVALID_FIELD, f"must be {what}", path)


def _is_int(value: Any) -> bool:
    return as_integer(value) is not None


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
    if not (name := as_text(value)):
        raise _invalid(field, "a string that is not empty")
    return name


def _raw(report: Any) -> Any:
    finite = isinstance(report, float) and math.isfinite(report)
    return report if finite or isinstance(report, bool) or _is_int(report) else None


def _usable(report: Any) -> int | None:
    if _raw(report) is None or isinstance(report, bool) or report < 0 or report % 1:
        return None
    return min(int(report), _MAX_COUNT)


class _Reply:
    """A reply's answer, its reasoning, and how many tool calls it makes."""

    def __init__(self, reply: Any) -> None:
        self.answer: list[str] = []
        self.reasoning = ""
        self.calls = self.characters = 0
        message = members(reply)
        if isinstance(reply, str):
            self.answer.append(self._text(reply, "reply"))
        elif isinstance(reply, dict) and (not reply or message.keys() & _MESSAGE_KEYS):
            self._content(message.get("content"))
            self.reasoning = self._text(message.get("reasoning_content"), "reply.reasoning_content")
            self._calls(message.get("tool_calls"))
        else:
            raise _invalid("reply", "a string or an assistant message")

    def _content(self, content: Any) -> None:
        texts = [content]
        if is_array(content):
            parts = map(members, items(content))
            texts = [p.get("text") for p in parts if p.get("type") in ("text", "output_text")]
            texts = [text for text in texts if isinstance(text, str)]
        self.answer += [self._text(text, "reply.content") for text in texts]

    def _calls(self, calls: Any) -> None:
        if calls is not None and not is_array(calls):
            raise _invalid("reply.tool_calls", "a list")
        for index, call in enumerate(items(calls)):
            path = f"reply.tool_calls[{index}]"
            if not isinstance(call, dict):
                raise _invalid(path, "an object")
            function = members(call).get("function")
            if function is not None and not isinstance(function, dict):
                raise _invalid(f"{path}.function", "an object")
            self.calls += 1
            for key in ("name", "arguments"):
                self.answer.append(self._text(members(function).get(key), f"{path}.function.{key}"))

    def _text(self, text: Any, path: str) -> str:
        if text is None:
            return ""
        if not isinstance(text, str):
            raise _invalid(path, "a string")
        self.characters += str.__len__(text)
        if self.characters > _MAX_CHARACTERS:
            raise Error(Code.TOO_LARGE, f"a reply has at most {_MAX_CHARACTERS} characters", path)
        return str.__str__(text)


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
    estimate = min(requested, max(floor, (_Reply(reply).characters + 3) // 4))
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
    read = _Reply(reply)
    return 8 + 16 * read.calls + sum(map(_text_allowance, [*read.answer, read.reasoning]))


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
            hidden = max(0, min(reasoning, count) - _text_allowance(_Reply(reply).reasoning))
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
