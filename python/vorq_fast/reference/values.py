"""Views a Python value as `json.dumps` does.

A tuple is an array. A subclass of a scalar is its base value, and one of a container holds what
its methods say.
"""

import re
from contextlib import suppress
from typing import Any, TypeAlias

Bytes: TypeAlias = bytes | bytearray | memoryview
Json: TypeAlias = dict[Any, Any] | str | Bytes

MAX_DEPTH = 256
MAX_DIGITS = 4300
TOO_LONG: int = 10**MAX_DIGITS

# Nothing deeper is read, even in a request that stands in a batch line.
_LEVELS = MAX_DEPTH + 2

_SURROGATE = re.compile("[\ud800-\udfff]")
_DIGITS = re.compile("[0-9]+")


def contents(value: object) -> dict[Any, Any] | list[Any] | None:
    """What a container holds. `None` also for one whose methods fail or leave that in doubt."""
    with suppress(Exception):
        if isinstance(value, dict):
            stores_nothing, pairs = not dict.__len__(value), list(value.items())
            copy = dict(pairs)
            # `json.dumps` would write a repeated key twice, and `{}` if nothing is stored.
            return copy if len(copy) == len(pairs) and not (copy and stores_nothing) else None
        if isinstance(value, list | tuple):
            return list(value)
    return None


def is_object(value: object) -> bool:
    return type(value) is dict or isinstance(contents(value), dict)


def members(value: object) -> dict[str, Any]:
    """An object's members by name. Anything else has none."""
    pairs = copy.items() if isinstance(copy := contents(value), dict) else ()
    return {str.__str__(key): held for key, held in pairs if isinstance(key, str)}


def is_array(value: object) -> bool:
    return type(value) is list or isinstance(contents(value), list)


def items(value: object) -> list[Any]:
    """An array's items. Anything else has none."""
    return copy if isinstance(copy := contents(value), list) else []


def snapshot(value: object) -> Any:
    """A copy that shares no container with `value`. Repeated parts and cycles keep their shape."""
    root = [value]
    made: dict[int, tuple[object, object]] = {}
    unfinished: list[tuple[Any, int]] = [(root, 0)]
    for copy, level in unfinished:
        for place, held in list(copy.items() if isinstance(copy, dict) else enumerate(copy)):
            if id(held) not in made and level < _LEVELS and (own := contents(held)) is not None:
                made[id(held)] = held, own
                unfinished.append((own, level + 1))
            copy[place] = made.get(id(held), (held, held))[1]
    return root[0]


def as_text(value: object) -> str | None:
    """A string without lone surrogates."""
    if isinstance(value, str) and not _SURROGATE.search(value):
        return str.__str__(value)
    return None


def as_bytes(value: object) -> bytes | None:
    return bytes(value) if isinstance(value, Bytes) else None


def as_integer(value: object) -> int | None:
    """An integer that JSON can carry. `True` is none."""
    if not isinstance(value, int) or isinstance(value, bool):
        return None
    number = int.__int__(value)
    return number if abs(number) < TOO_LONG else None


def as_count(value: object) -> int | None:
    """A whole number of at least 0, given as an int, a whole float or a string of ASCII digits."""
    if isinstance(value, str) and _DIGITS.fullmatch(value):
        # Fifty digits are past every limit, so the rest need not be read.
        return int(str.lstrip(value, "0")[:50] or "0")
    if isinstance(value, float) and float.is_integer(value):
        value = float.__int__(value)
    number = as_integer(value)
    return number if number is not None and number >= 0 else None
