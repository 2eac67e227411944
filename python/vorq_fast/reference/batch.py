"""A batch is its single call, once for each item in order, on one thread."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

from ..errors import Error
from .fields import invalid, read_int

_T = TypeVar("_T")
Each: TypeAlias = _T | list[_T] | tuple[_T, ...]
EachOptional: TypeAlias = Each[_T] | Each[_T | None]


class Batch:
    def __init__(self, name: str, items: Iterable[Any], threads: int | None) -> None:
        if isinstance(items, dict | str | bytes | bytearray):
            raise invalid(name, "a list of items, not one item")
        if threads is not None:
            read_int(threads, "threads", 1, 1024)
        self._items = list(items)

    def run(self, call: Callable[..., Any], return_exceptions: bool, **keywords: Any) -> list[Any]:
        """Each keyword is one value for all items, or a list with one for each."""
        columns = {name: self._each(name, value) for name, value in keywords.items()}
        results = []
        for index, item in enumerate(self._items):
            try:
                results.append(call(item, **{name: own[index] for name, own in columns.items()}))
            except Error as error:
                placed = error.replace(index=index)
                if not return_exceptions:
                    raise placed from None
                results.append(placed)
        return results

    def _each(self, name: str, value: object) -> list[Any]:
        if not isinstance(value, list | tuple):
            return [value] * len(self._items)
        if len(value) != len(self._items):
            raise invalid(name, f"one value or {len(self._items)}, not {len(value)}")
        return list(value)


def read_instance(value: object, path: str, kind: type[_T]) -> _T:
    if not isinstance(value, kind):
        raise invalid(path, f"a vorq_fast.reference.{kind.__name__}")
    return value
