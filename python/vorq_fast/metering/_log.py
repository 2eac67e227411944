"""Reads a log of replies, and adds up what each basis would have charged each worker."""

import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any, Literal

from .._core import Auditor, Charge, charge, require_loadable
from ..errors import Code, Error

# What a line's charge comes to in some unit. It is given the line too.
Price = Callable[[Charge, dict[str, Any]], int]
Count = Callable[[str], int]

# Our name for a count, then those of the chat, Responses, Anthropic and Ollama APIs. A reply that
# is a Responses object or one of Anthropic's messages states its own.
_PLACES = {
    "requested": (
        *("requested", "max_completion_tokens", "max_tokens", "max_output_tokens"),
        "reply.max_output_tokens",
    ),
    "reported": (
        *("reported", "completion_tokens", "output_tokens", "eval_count"),
        *("usage.completion_tokens", "usage.output_tokens", "reply.usage.output_tokens"),
    ),
    "reasoning_tokens": (
        "reasoning_tokens",
        "usage.completion_tokens_details.reasoning_tokens",
        "usage.output_tokens_details.reasoning_tokens",
        "reply.usage.output_tokens_details.reasoning_tokens",
    ),
}
_MOST_HINTS = 5


class Log:
    """Memory grows with the workers, not with the lines."""

    def __init__(
        self, auditor: Auditor, floor: int, prices: dict[str, Price], counts: Mapping[str, Count]
    ) -> None:
        self.auditor = auditor
        self.bases = ["requested", "estimate", "reported", *["recount"] * bool(counts)]
        self._counts = counts
        self._floor = floor
        self._prices = prices
        # By worker, then by unit and basis.
        self.sums: defaultdict[str | int, Counter[tuple[str, str]]] = defaultdict(Counter)
        # By the field that was missing or unusable: how many lines, and the first of them.
        self.gaps: dict[str, tuple[int, int]] = {}
        # The models named in options that no line has yet, each with names like it.
        named = [*auditor.hides_reasoning, *counts]
        self.unseen: dict[str, list[str]] = {model: [] for model in named}

    def add(self, number: int, text: bytes) -> None:
        """A line that is refused leaves no trace in the sums."""
        line = _parse(text)
        for field in ("worker", "reply"):
            if field not in line:
                raise Error(Code.INVALID_FIELD, "is missing", field)
        # A reply that failed before its first word is often logged as null.
        worker, reply = line["worker"], "" if line["reply"] is None else line["reply"]
        place, requested = find(line, "requested")
        reported = find(line, "reported")[1]
        model = line.get("model")
        if model is None and isinstance(reply, dict):
            model = reply.get("model")
        counter = self._counts.get(model) if isinstance(model, str) else None
        try:
            billed = charge(reply, requested, reported, "reported", self._floor)
            basis: Literal["recount", "estimate"] = "recount" if counter else "estimate"
            recount = charge(reply, requested, None, basis, self._floor, count=counter).tokens
        except Error as error:
            path = place if error.path == "requested" else error.path
            raise error.replace(path=path) from None
        # With no text and the highest floor, the charge is the ceiling itself.
        ceiling = charge("", requested, floor=2**32 - 1).tokens
        counts = (ceiling, billed.estimate, billed.tokens, recount)
        sums = {
            (unit, basis): price(Charge(count, billed.basis, billed.estimate), line)
            for unit, price in self._prices.items()
            for basis, count in zip(self.bases, counts, strict=False)
        }
        reasoning = find(line, "reasoning_tokens")[1]
        self.auditor.record(worker, reply, reported, reasoning, model)
        if model is not None:
            self._see(model)
        self.sums[worker].update(sums)
        if requested is None:
            self._note("requested", number)
        if billed.basis != "reported":
            self._note("reported", number)
        if self._counts and not counter:
            self._note("tokenizer", number)

    def lookalikes(self) -> list[list[str | int]]:
        """Workers whose names may be spellings of one. They are not merged: an id is exact."""
        groups = defaultdict(list)
        for worker in self.sums:
            groups[unicodedata.normalize("NFKC", str(worker)).casefold().strip(" .")].append(worker)
        return [group for group in groups.values() if len(group) > 1]

    def _see(self, model: str) -> None:
        self.unseen.pop(model, None)
        for name, hints in self.unseen.items():
            alike = name.casefold() in model.casefold() or model.casefold() in name.casefold()
            if alike and model not in hints and len(hints) < _MOST_HINTS:
                hints.append(model)

    def _note(self, field: str, number: int) -> None:
        lines, first = self.gaps.get(field, (0, number))
        self.gaps[field] = (lines + 1, first)


def find(line: dict[str, Any], count: str) -> tuple[str, Any]:
    """The first of the count's places that holds something, and what it holds."""
    for place in _PLACES.get(count, (count,)):
        value: Any = line
        for key in place.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            return place, int(value) if _is_whole(value) else value
    return count, None


def _is_whole(value: Any) -> bool:
    """A data frame writes counts as floats, and some loggers write them as text."""
    if isinstance(value, str):
        return value.isascii() and value.isdigit() and len(value) < 20
    return isinstance(value, float) and value.is_integer()


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise Error(Code.DUPLICATE_KEY, "an object has the same key twice")
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_unique)


def _parse(text: bytes) -> dict[str, Any]:
    require_loadable(text)
    line = _DECODER.decode(text.decode("utf-8-sig"))
    if not isinstance(line, dict):
        raise Error(Code.NOT_AN_OBJECT, "must be one JSON object on one line")
    return line
