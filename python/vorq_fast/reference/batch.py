"""A batch is its single call, once for each item in order, on one thread."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

from ..errors import Code, Error, WrongType
from .fields import invalid, read_int
from .values import Bytes, as_bytes, snapshot

_T = TypeVar("_T")
Each: TypeAlias = _T | list[_T] | tuple[_T, ...]
EachOptional: TypeAlias = Each[_T] | Each[_T | None]


class Batch:
    def __init__(self, name: str, items: Iterable[Any], threads: int | None) -> None:
        if isinstance(items, Mapping | str | Bytes) or not _is_iterable(items):
            raise WrongType(Code.INVALID_FIELD, "must be a list of items, not one item", name)
        # A generator may change an item and yield it again.
        listed = type(items) in (list, tuple)
        self._items = list(items) if listed else [as_bytes(one) or snapshot(one) for one in items]
        if threads is not None:
            read_int(threads, "threads", 1, 1024)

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


def _is_iterable(value: object) -> bool:
    return hasattr(value, "__iter__") or hasattr(value, "__getitem__")


def read_instance(value: object, path: str, kind: type[_T]) -> _T:
    if not isinstance(value, kind):
        reason = f"must be a vorq_fast.reference.{kind.__name__}, not {type(value).__qualname__}"
        raise WrongType(Code.INVALID_FIELD, reason, path)
    return value
