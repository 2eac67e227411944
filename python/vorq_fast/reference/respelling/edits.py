"""What the steps of respelling share: changed copies, and their refusals."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ...errors import Code, Error
from ..canonical import canonical_json
from ..values import as_text, contents, items, members


@dataclass
class Changes:
    """What is to change at the top level of a request."""

    removed: list[str] = field(default_factory=list)
    added: dict[str, object] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.removed or self.added)

    def value(self, words: dict[str, Any], name: str) -> object:
        """A top-level member, as it stands after the changes so far."""
        return self.added.get(name, words.get(name))


def get(value: object, name: str) -> Any:
    return members(value).get(name)


def kind_of(value: object) -> str | None:
    return as_text(get(value, "type"))


def given(words: dict[str, Any], names: Iterable[str]) -> list[str]:
    """Those of `names` that have a value, in that order."""
    return [name for name in names if words.get(name) is not None]


def changed(value: object, /, *removed: str, **added: object) -> dict[Any, Any]:
    """A copy of an object without the keys `removed`, and with the members `added`."""
    held = contents(value)
    pairs = held.items() if isinstance(held, dict) else ()
    return {key: old for key, old in pairs if as_text(key) not in (*removed, *added)} | added


def tagged(kind: str, inner: object) -> dict[str, object]:
    """The chat form of a tagged value."""
    return {"type": kind, kind: inner}


def joined(texts: list[object], separator: str) -> str:
    return separator.join(filter(None, map(as_text, texts)))


def each(values: object, respell: Callable[[object], object | None]) -> list[object] | None:
    """A list with its items respelled, or `None` if none of them changes."""
    olds, news = items(values), []
    for index, item in enumerate(olds):
        with inside(f"[{index}]"):
            news.append(respell(item))
    if all(new is None for new in news):
        return None
    return [old if new is None else new for old, new in zip(olds, news, strict=True)]


def same(one: object, other: object) -> bool:
    return canonical_json(one) == canonical_json(other)


@contextmanager
def inside(step: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise error.under(step) from None


def unsupported(reason: str, path: str | None = None) -> Error:
    return Error(Code.UNSUPPORTED_REQUEST, reason, path)


def empty(path: str | None = None) -> Error:
    return Error(Code.INVALID_FIELD, "is empty, so the job would be paid for in vain", path)


def is_dropped(path: str) -> Error:
    return unsupported("would be paid for, and dropped by the provider", path)


def needs_state(path: str | None = None) -> Error:
    return unsupported("needs state or a service that no provider has", path)


def disagrees(name: str, other: str) -> Error:
    return Error(Code.AMBIGUOUS_REQUEST, f"disagrees with {other}: give one of the two", name)
