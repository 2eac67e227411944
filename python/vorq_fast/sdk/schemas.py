"""Holds a request to the schema that its model publishes."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Any

import jsonschema
import vorq

from ._private import check_input
from .refusals import invalid

Schema = dict[str, Any]

# Keywords that can tell apart two values with one outline.
_READS_VALUES = frozenset(["pattern", "multipleOf", "divisibleBy", "uniqueItems"])
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
# The SDK compares these with the output ceiling, beside the schema.
_BUDGETS = frozenset(["min_tokens", "reasoning_max_tokens"])
_MOST_OUTLINES = 512
_MOST_MEMBERS = 256


def check(schema: Schema, request: dict[str, Any]) -> None:
    """The SDK's verdict. Its message quotes the value, even a prompt, so ours gives the rule."""
    try:
        return check_input(schema, request)
    except vorq.ValidationError:
        fault = next(iter(jsonschema.Draft202012Validator(schema).iter_errors(request)), None)
        forbidden = any((schema.get("properties") or {}).get(key) is False for key in request)
        if fault is None or forbidden:
            raise
    path = "".join(map(_step, fault.absolute_path)).removeprefix(".") or "the request"
    rule = f"{fault.validator}: {fault.validator_value}" if fault.validator else "not supported"
    # Raised out here, it does not carry the SDK's message as its context.
    raise invalid(f"{path} does not fit the model's schema ({rule})")


def _step(key: object) -> str:
    """As in the core's paths, a key that is no plain name could be a prompt's text."""
    if isinstance(key, int):
        return f"[{key}]"
    return f".{key}" if re.fullmatch(r"[A-Za-z0-9_$-]{1,48}", str(key)) else ".*"


class BatchChecker:
    """Spares most lines of a batch their `check`, which takes longer than building an order.

    Most schemas see only a request's outline: its keys and types, and how each string, length and
    number compares with the schema's own constants. So one request stands for all with its outline.
    """

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        parts = list(_parts(schema))
        self._texts = {part for part in parts if isinstance(part, str)}
        self._numbers = sorted({n for n in parts if isinstance(n, int | float) and n == n})
        self._by_outline = not any(isinstance(part, dict) and _sees_more(part) for part in parts)
        self._passed: set[object] = set()

    def check(self, request: dict[str, Any]) -> None:
        """`request` is parsed JSON."""
        if not self._by_outline:
            return check(self._schema, request)
        outline = self._outline(request)
        if not _BUDGETS.isdisjoint(request):
            counts = (n for key, n in request.items() if "tokens" in key and isinstance(n, int))
            outline = outline, *counts
        if outline not in self._passed:
            check(self._schema, request)
            if len(self._passed) < _MOST_OUTLINES:
                self._passed.add(outline)

    def _outline(self, value: Any) -> object:
        kind = type(value)
        if kind in (dict, list) and len(value) > _MOST_MEMBERS:
            return object()  # Equal to no other outline, so the request is checked.
        if kind is dict:
            return kind, tuple(value), *map(self._outline, value.values())
        if kind is list:
            return kind, *map(self._outline, value)
        if kind is bool or value is None or (kind is str and value in self._texts):
            return value
        size = len(value) if kind is str else value
        return (
            kind,
            size % 1 == 0,
            bisect_left(self._numbers, size),
            bisect_right(self._numbers, size),
        )


def _parts(value: Any) -> Iterator[Any]:
    yield value
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _parts(member)


def _sees_more(rules: Schema) -> bool:
    elsewhere = any(not str(rules.get(key, "#")).startswith("#") for key in _REFERENCES)
    return elsewhere or not _READS_VALUES.isdisjoint(rules)
