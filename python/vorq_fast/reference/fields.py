"""Reads one typed field or argument. A refusal names it by its path, and never quotes it."""

import base64
import re
from contextlib import suppress
from typing import Any

from ..errors import Code, Error
from .values import as_bytes, as_count, as_integer, as_text, is_object, members


def under(path: str | None, key: str) -> str:
    """The path of an object's member. A key that could be prose shows as `*`."""
    step = key if re.fullmatch(r"[A-Za-z0-9_$-]{1,48}", key) else "*"
    return f"{path}.{step}" if path else step


def invalid(path: str, what: str) -> Error:
    return Error(Code.INVALID_FIELD, f"must be {what}", path)


def read_root(value: object, what: str) -> dict[str, Any]:
    if not is_object(value):
        raise Error(Code.NOT_AN_OBJECT, f"{what} must be a JSON object")
    return members(value)


def read_object(value: object, path: str) -> dict[str, Any]:
    if not is_object(value):
        raise invalid(path, "an object")
    return members(value)


def read_text(value: object, path: str) -> str:
    text = as_text(value)
    if not text:
        raise invalid(path, "a string that is not empty")
    return text


def read_int(value: object, path: str, least: int, most: int) -> int:
    number = as_integer(value)
    if number is None or not least <= number <= most:
        raise invalid(path, f"an integer from {least} to {most}")
    return number


def read_uint(value: object, path: str, bits: int) -> int:
    return read_int(value, path, 0, (1 << bits) - 1)


def read_count(value: object, path: str) -> int:
    count = as_count(value)
    if count is None:
        raise invalid(path, "a whole number of at least 0")
    return count


def read_bytes(value: object, path: str) -> bytes:
    data = as_bytes(value)
    if data is None:
        raise invalid(path, "bytes")
    return data


def from_hex(value: object, size: int, prefix: str = "(?:0[xX])?") -> bytes | None:
    found = re.fullmatch(f"{prefix}([0-9a-fA-F]{{{2 * size}}})", as_text(value) or "")
    return bytes.fromhex(found[1]) if found else None


def to_hex(data: bytes) -> str:
    return "0x" + data.hex()


def read_hex(value: object, path: str, size: int) -> bytes:
    """A byte value on the wire: `0x` and hex in either case."""
    data = from_hex(value, size, prefix="0x")
    if data is None:
        raise invalid(path, f"0x and {2 * size} hex digits")
    return data


def read_fixed(value: object, path: str, size: int) -> bytes:
    """A byte value as an argument: bytes, or hex with or without `0x`."""
    data = from_hex(value, size) or as_bytes(value)
    if data is None or len(data) != size:
        raise invalid(path, f"{size} bytes, or their hex")
    return data


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def read_base64(value: object, path: str) -> bytes:
    text = as_text(value)
    with suppress(ValueError):
        if text is not None and to_base64(data := base64.b64decode(text)) == text:
            return data
    raise invalid(path, "standard padded base64")


def read_custom_id(value: object) -> str | None:
    text = as_text(value)
    if value is not None and not (text and len(text) <= 64):
        raise invalid("custom_id", "a string of 1 to 64 characters")
    return text
