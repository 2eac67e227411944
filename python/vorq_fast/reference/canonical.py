"""Canonical JSON: `json.dumps` with sorted keys and no spaces, after a walk that refuses."""

import json
import math
from collections.abc import Callable, Container
from typing import Any, TypeAlias

from ..errors import Code, Error
from .fields import invalid, under
from .parsing import MAX_BYTES, load, long_integer, require_whole, too_deep, too_large
from .values import MAX_DEPTH, Bytes, as_integer, as_text, contents

Watch: TypeAlias = Callable[[str, str], None]

# A model writes a schema's properties in the order in which it reads them, so these are not sorted.
SCHEMA_KEYS = ("response_format", "tools", "text", "functions", "guided_json", "structured_outputs")

_IN_ORDER = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False)


def canonical_json(value: object) -> bytes:
    """The canonical JSON of a Python value: sorted keys, no spaces, UTF-8."""
    return write(value)


def canonicalize(text: Bytes | str) -> bytes:
    """The canonical form of JSON text."""
    if not isinstance(text, str | Bytes):
        raise invalid("text", "JSON text in UTF-8")
    return write(load(text))


def ordered_json(value: object) -> bytes:
    """As `canonical_json`, with all keys in the order in which they were given."""
    return _IN_ORDER.encode(_Walk(None, ()).copy(value, None, False)).encode()


def write(value: object, watch: Watch | None = None, unsorted: Container[str] = ()) -> bytes:
    """Sorts all keys but those inside the top-level members `unsorted`.

    Shows `watch` each string under a key named `type`, and its path, in the order written.
    """
    return _IN_ORDER.encode(_Walk(watch, unsorted).copy(value, None, True)).encode()


def write_in_order(own: dict[str, Any]) -> bytes:
    """An object of our own, whose members keep their order."""
    return _IN_ORDER.encode(own).encode()


def _scalar(value: object, path: str | None) -> object:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return require_whole(value, path)
    if isinstance(value, int):
        if (number := as_integer(value)) is None:
            raise long_integer(path)
        return number
    if isinstance(value, float):
        if not math.isfinite(value):
            raise Error(Code.NOT_FINITE, "JSON has no NaN or infinity", path)
        return float.__float__(value)
    reason = f"this value has no JSON form (its type is {type(value).__qualname__})"
    raise Error(Code.INVALID_TYPE, reason, path)


def _members(value: dict[Any, Any], path: str | None, sort: bool) -> list[tuple[Any, Any]]:
    for base in (as_text, as_integer):
        keys: list[Any] = [base(key) for key in value]
        if None not in keys:
            pairs = list(zip(keys, value.values(), strict=True))
            return sorted(pairs, key=lambda pair: pair[0]) if sort else pairs
    reason = "an object's keys must be all integers, or all strings without lone surrogates"
    raise Error(Code.INVALID_OBJECT_KEY, reason, path)


class _Walk:
    """Copies a value into base types in the order of writing, and adds up its size."""

    def __init__(self, watch: Watch | None, unsorted: Container[str]) -> None:
        self.watch, self.unsorted = watch, unsorted
        self.watched = 0
        self.size = 0
        self.open: set[int] = set()
        # A small value can repeat one list past the size limit. Each is walked once at a depth.
        self.known: dict[tuple[int, int, bool], tuple[object, int, object]] = {}

    def grow(self, size: int) -> None:
        self.size += size
        if self.size > MAX_BYTES:
            raise too_large()

    def copy(self, value: object, path: str | None, sort: bool) -> object:
        if (held := contents(value)) is None:
            scalar = _scalar(value, path)
            written = _IN_ORDER.encode(scalar) if isinstance(scalar, str) else repr(scalar)
            # `None`, `True` and `False` are as long as JSON's words for them.
            self.grow(len(written.encode()))
            return scalar
        if id(value) in self.open:
            raise Error(Code.CYCLE, "the value holds itself", path)
        if len(self.open) == MAX_DEPTH:
            raise too_deep(path)
        place = (id(value), len(self.open), sort)
        if place in self.known:
            copied, size, _ = self.known[place]
            self.grow(size)
            return copied
        size, watched = self.size, self.watched
        self.open.add(id(value))
        if isinstance(held, dict):
            copied = self.mapping(held, path, sort)
        else:
            copied = self.array(held, path, sort)
        self.open.remove(id(value))
        if self.watched == watched:
            # The value is kept, so that no other gets its id.
            self.known[place] = (copied, self.size - size, value)
        return copied

    def array(self, value: list[Any], path: str | None, sort: bool) -> list[object]:
        copied = []
        for index, item in enumerate(value):
            self.grow(1)
            copied.append(self.copy(item, f"{path or ''}[{index}]", sort))
        self.grow(1 if copied else 2)
        return copied

    def mapping(self, value: dict[Any, Any], path: str | None, sort: bool) -> dict[object, object]:
        copied: dict[object, object] = {}
        for key, held in _members(value, path, sort):
            self.grow(len(_IN_ORDER.encode(str(key)).encode()) + 2)
            if self.watch and key == "type" and (kind := as_text(held)) is not None:
                self.watched += 1
                self.watch(kind, under(path, key))
            as_given = len(self.open) == 1 and key in self.unsorted
            copied[key] = self.copy(held, under(path, str(key)), sort and not as_given)
        self.grow(1 if copied else 2)
        return copied
