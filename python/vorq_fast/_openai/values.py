"""OpenAI's routes, and readers for the values in a provider's result."""

from collections.abc import Container
from typing import Any

Json = dict[str, Any]

CHAT, RESPONSES, EMBEDDINGS = "/v1/chat/completions", "/v1/responses", "/v1/embeddings"


def text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def count(value: object) -> int | None:
    """A whole number, as some backends also write it: in digits, or as a float."""
    if type(value) is int or type(value) is float:
        return int(value) if 0 <= value < 2**63 else None
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 20:
        return int(value)
    return None


def without(members: Json, names: Container[str]) -> Json:
    return {name: value for name, value in members.items() if name not in names}


def extras(members: Json, known: Container[str]) -> Json:
    """The other members that say something, for a form that has no place of its own for them."""
    return {name: value for name, value in without(members, known).items() if value not in _EMPTY}


_EMPTY: tuple[object, ...] = (None, [], {})
