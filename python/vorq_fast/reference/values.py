"""Views a Python value as JSON would: a subclass is its base value, and a tuple is an array."""

import re
from typing import Any, TypeAlias

Bytes: TypeAlias = bytes | bytearray | memoryview
Json: TypeAlias = dict[Any, Any] | str | Bytes

MAX_DIGITS = 4300
TOO_LONG: int = 10**MAX_DIGITS

_SURROGATE = re.compile("[\ud800-\udfff]")
_DIGITS = re.compile("[0-9]+")


def members(value: object) -> dict[str, Any]:
    """An object's members by name. Anything else has none."""
    pairs = dict.items(value) if isinstance(value, dict) else ()
    return {str.__str__(key): held for key, held in pairs if isinstance(key, str)}


def is_array(value: object) -> bool:
    return isinstance(value, list | tuple)


def items(value: object) -> list[Any]:
    """An array's items. Anything else has none."""
    if isinstance(value, list):
        return list.copy(value)
    return list(tuple.__iter__(value)) if isinstance(value, tuple) else []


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
