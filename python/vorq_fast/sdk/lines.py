"""Reads and counts a batch's requests, from a list or a file."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import vorq

from .. import Error, canonical_json, canonicalize, count_units
from .._files.jsonl import on_line, read_lines
from ..errors import Code
from ._private import provider_id, usd_arg
from .refusals import invalid
from .schemas import BatchChecker, Schema

Source = Iterable[dict[str, Any]] | str | os.PathLike[str]

# What the coordinator takes in one file.
MAX_LINES = 50_000
MAX_BYTES = 200 << 20

_RESPONSES, _CHAT, _EMBEDDINGS = "/v1/responses", "/v1/chat/completions", "/v1/embeddings"
_STEERING = frozenset(["model", "max_rate_in", "max_rate_out", "provider", "units_out"])


def too_large() -> Error:
    return Error(
        Code.TOO_LARGE,
        f"a batch holds at most {MAX_LINES:,} lines and {MAX_BYTES >> 20} MiB once sealed: "
        "submit it in parts",
    )


class Demand(NamedTuple):
    """What a line asks of the market. Lines with the same demand are planned together."""

    model: str
    max_rate_in: Decimal | None
    max_rate_out: Decimal | None
    providers: tuple[int, ...] | None


@dataclass(slots=True)
class Group:
    places: list[int] = field(default_factory=list)
    units_in: int = 0
    units_out: int = 0


class Lines:
    """A batch in columns, with each request as JSON bytes.

    An object for each line would set off the garbage collector, which stops every thread.
    """

    def __init__(self, providers: tuple[int, ...] | None) -> None:
        self.url: str = ""
        self.groups: dict[Demand, Group] = {}
        self.numbers: list[int] = []
        self._providers = providers
        self._requests: list[bytes] = []
        self._units_out: list[int | None] = []
        self._expect: list[str | None] = []
        self._custom_ids: list[str | None] = []
        self._first_use: dict[str, int] = {}
        self._bytes = 0

    def __len__(self) -> int:
        return len(self.numbers)

    def models(self) -> list[str]:
        return list(dict.fromkeys(demand.model for demand in self.groups))

    def read(self, source: Source) -> Iterator[None]:
        """Takes in one line at each step."""
        in_file = isinstance(source, str | os.PathLike)
        for number, line in _numbered(source):
            try:
                # The core bounds the depth, where `json.loads` alone can overflow the stack.
                self._add(number, json.loads(canonicalize(line)) if in_file else line)
            except Error as error:
                raise on_line(error, number) from None
            except vorq.ValidationError as error:
                raise invalid(f"line {number}: {error}") from None
            yield
        if not self:
            raise invalid("the batch has no requests")

    def check(self, schemas: dict[str, Schema | None]) -> Iterator[None]:
        """Holds one request to its model's published schema at each step."""
        checkers = {model: BatchChecker(schema) for model, schema in schemas.items() if schema}
        for demand, group in self.groups.items():
            for place in group.places if demand.model in checkers else ():
                try:
                    checkers[demand.model].check(json.loads(self._requests[place]))
                except vorq.ValidationError as error:
                    raise invalid(f"line {self.numbers[place]}: {error}") from None
                yield

    def take(self, start: int, most: int, most_bytes: int) -> tuple[list[bytes], dict[str, Any]]:
        """Gives up the requests from `start` on, at least one, with their `build_many` keywords."""
        requests, size = [], 0
        for place in range(start, min(start + most, len(self))):
            requests.append(self._requests[place])
            self._requests[place] = b""
            size += len(requests[-1])
            if size >= most_bytes:
                break
        taken = slice(start, start + len(requests))
        return requests, {
            "units_out": self._units_out[taken],
            "custom_id": self._custom_ids[taken],
            "expect": self._expect[taken],
        }

    def _add(self, number: int, line: object) -> None:
        if not isinstance(line, dict):
            raise Error(Code.NOT_AN_OBJECT, "a batch line must be a JSON object")
        body = line.get("body")
        if not isinstance(body, dict) or not isinstance(body.get("model"), str):
            raise Error(Code.INVALID_FIELD, "is required, as the name of a model", "body.model")
        for name in ("max_rate_in", "max_rate_out", "provider", "units_out"):
            if line.get(name) is not None:  # Ignoring it would sign terms that were not meant.
                raise Error(Code.INVALID_FIELD, "belongs inside body", name)
        custom_id, url = line.get("custom_id"), line.get("url", _RESPONSES)
        self._note_id(custom_id, number)
        self._note_url(url)

        request = canonical_json({key: body[key] for key in body if key not in _STEERING})
        units_out = body.get("units_out")
        if units_out is None and url == _EMBEDDINGS:
            units_out = 0
        expect: Literal["text"] | None = None if url == _RESPONSES else "text"
        units = count_units(request, units_out, expect=expect)
        self._bytes += len(request)
        if len(self) == MAX_LINES or self._bytes > MAX_BYTES * 3 // 4:
            raise too_large()

        demand = self._demand(body)
        group = self.groups.get(demand) or self.groups.setdefault(demand, Group())
        group.places.append(len(self))
        group.units_in += units.units_in
        group.units_out += units.units_out
        self.numbers.append(number)
        self._requests.append(request)
        self._units_out.append(units_out)
        self._custom_ids.append(custom_id)
        self._expect.append(expect)

    def _note_id(self, custom_id: object, number: int) -> None:
        if custom_id is None:
            return
        if not isinstance(custom_id, str) or not 1 <= len(custom_id) <= 64:
            raise Error(Code.INVALID_FIELD, "must be a string of 1 to 64 characters", "custom_id")
        first = self._first_use.setdefault(custom_id, number)
        if first != number:
            raise Error(Code.DUPLICATE_CUSTOM_ID, f"is a duplicate of line {first}'s", "custom_id")

    def _note_url(self, url: object) -> None:
        if url not in (_RESPONSES, _CHAT, _EMBEDDINGS):
            raise Error(
                Code.INVALID_FIELD, f"must be {_RESPONSES}, {_CHAT} or {_EMBEDDINGS}", "url"
            )
        endpoint = _EMBEDDINGS if url == _EMBEDDINGS else _RESPONSES
        if self.url not in ("", endpoint):
            raise Error(Code.MIXED_URLS, f"a batch has one endpoint, here {self.url}", "url")
        self.url = endpoint

    def _demand(self, body: dict[str, Any]) -> Demand:
        pin = body.get("provider")
        providers = self._providers if pin is None else (provider_id(pin, "provider"),)
        ceilings = _ceiling(body, "max_rate_in"), _ceiling(body, "max_rate_out")
        return Demand(body["model"], *ceilings, providers)


def _ceiling(body: dict[str, Any], name: str) -> Decimal | None:
    text = usd_arg(body.get(name), name)
    return None if text is None else Decimal(text)


def _numbered(source: Source) -> Iterator[tuple[int, Any]]:
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            yield from read_lines(file)
    else:
        yield from enumerate(source, 1)
