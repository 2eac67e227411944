"""The coordinator's common rules: answers, refusals, typed fields and pages."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar

from .._core import parse_usd
from ..errors import Error

T = TypeVar("T")
Json = dict[str, Any]

MAX_TIME = 2**53 - 1
_TYPES = {
    401: "authentication_error",
    404: "not_found",
    429: "rate_limit_exceeded",
    503: "chain_unreachable",
    504: "receipt_timeout",
}
_HEX = re.compile("0x[0-9a-fA-F]*")

compact = json.JSONEncoder(separators=(",", ":")).encode


@dataclass(slots=True)
class Answer:
    """A body that is not bytes is sent as JSON."""

    body: Json | bytes
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)

    def encoded(self) -> bytes:
        return self.body if isinstance(self.body, bytes) else compact(self.body).encode()


class Refusal(Exception):
    """An error in the coordinator's form."""

    def __init__(
        self,
        status: int,
        message: str,
        param: str | None = None,
        code: str | None = None,
        kind: str | None = None,
    ) -> None:
        kind = kind or _TYPES.get(status, "invalid_request_error")
        error = {"message": message, "type": kind, "param": param, "code": code}
        retryable = "true" if status == 503 or kind == "busy" else "false"
        self.code = code
        self.answer = Answer({"error": error}, status, {"x-vorq-retryable": retryable})


class Fields:
    """Reads the members of a JSON object, and refuses one of the wrong type by name."""

    def __init__(self, members: object) -> None:
        if not isinstance(members, Mapping):
            raise Refusal(400, "the body must be a JSON object")
        self.members: Mapping[str, Any] = members

    def __contains__(self, name: str) -> bool:
        return name in self.members

    def whole(self, name: str, least: int = 0, most: int = 2**32 - 1) -> int:
        value = self.members.get(name)
        if type(value) is not int or not least <= value <= most:
            raise Refusal(400, f"{name} must be an integer from {least} to {most}", name)
        return value

    def text(self, name: str) -> str:
        value = self.members.get(name)
        if not isinstance(value, str):
            raise Refusal(400, f"{name} must be a string", name)
        return value

    def one_of(self, name: str, choices: Iterable[str], code: str | None = None) -> str:
        value = self.members.get(name)
        if not isinstance(value, str) or value not in choices:
            raise Refusal(400, f"{name} must be one of {', '.join(choices)}", name, code)
        return value

    def hex(self, name: str, size: int) -> str:
        """In lower case."""
        value = self.text(name)
        if len(value) != 2 + 2 * size or not _HEX.fullmatch(value):
            raise Refusal(400, f"{name} must be {size} bytes of 0x hex", name)
        return value.lower()

    def usd(self, name: str) -> int:
        try:
            return parse_usd(self.text(name))
        except Error:
            raise Refusal(400, f"{name} must be a USD string", name) from None

    def ceilings(self) -> tuple[int | None, ...]:
        names = "max_rate_in", "max_rate_out"
        return tuple(self.usd(name) if name in self else None for name in names)


class Query(Fields):
    """The fields of a URL, where a number is text."""

    def whole(self, name: str, least: int = 0, most: int = 2**32 - 1) -> int:
        text = self.members.get(name, "")
        number = int(text) if re.fullmatch("[0-9]{1,16}", text) else None
        return Fields({name: number}).whole(name, least, most)


@dataclass(slots=True)
class Call:
    """A request, read whole. `session` is the caller's address on a route that needs one."""

    path: Fields
    query: Query
    body: Fields
    session: str


def page(name: str, rows: Iterable[T], show: Callable[[T], Json], call: Call, cut: int) -> Answer:
    """A page of a list, marked as truncated if it has to stop after `cut` rows."""
    limit = call.query.whole("limit", 1, 1000) if "limit" in call.query else 100
    offset = call.query.whole("offset", 0, 1_000_000) if "offset" in call.query else 0
    asked = list(islice(rows, offset, offset + limit))
    given = asked[: max(cut, 1)]
    headers = {"x-vorq-page-truncated": "false"}
    if len(given) < len(asked):
        headers = {"x-vorq-page-truncated": "true", "x-vorq-next-offset": str(offset + len(given))}
    kind = {"object": "list"} if name == "data" else {}
    return Answer({**kind, name: [show(row) for row in given]}, headers=headers)
