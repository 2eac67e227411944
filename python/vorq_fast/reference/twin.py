"""Lets an answer of the reference equal the core's under a plain `==`."""

from typing import Any


class Twin:
    """A dataclass that equals any value with its class's name and the same fields."""

    def _fields_of(self, value: object) -> tuple[Any, ...]:
        return tuple(getattr(value, name) for name in vars(type(self))["__match_args__"])

    def __eq__(self, other: object) -> bool:
        kind = type(other)
        if kind.__name__ != type(self).__name__ or not kind.__module__.startswith("vorq_fast"):
            return NotImplemented
        return self._fields_of(self) == self._fields_of(other)

    def __hash__(self) -> int:
        return hash(self._fields_of(self))
