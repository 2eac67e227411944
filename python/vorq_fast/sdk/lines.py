"""A batch's lines from a list or a file, read by the core and grouped by what they ask for."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import vorq

from .. import Error, Network, format_usd
from .._core import BatchLine, measure, parse_lines, respell
from .._files.jsonl import open_lines, read_lines
from .._protocol import MAX_FILE, MAX_LINES, Limits
from ..errors import Code
from .refusals import invalid
from .schemas import BatchChecker, Schema
from .spending import Usd, read_usd

Source = Iterable[dict[str, Any]] | str | os.PathLike[str]


def too_large() -> Error:
    return Error(
        Code.TOO_LARGE,
        f"a batch holds at most {MAX_LINES:,} lines and {MAX_FILE >> 20} MiB once sealed: "
        "submit it in parts",
    )


def parse_line(line: Any) -> BatchLine:
    """The SDK also takes a `Decimal` as a ceiling."""
    if isinstance(line, dict) and isinstance(body := line.get("body"), dict):
        ceilings = (name for name in ("max_rate_in", "max_rate_out") if name in body)
        if exact := {name: f"{body[name]:f}" for name in ceilings if type(body[name]) is Decimal}:
            line = {**line, "body": {**body, **exact}}
    [parsed] = parse_lines([line], 1)
    if isinstance(parsed, Error):
        raise parsed.replace(index=None)
    return parsed


def limits_of(
    max_rate_in: Usd | None,
    max_rate_out: Usd | None,
    providers: tuple[int, ...] | None,
    network: Network,
) -> Limits:
    """The ceilings in the coordinator's spelling."""

    def spelt(usd: Usd | None, name: str) -> str | None:
        decimals = network.decimals
        return None if usd is None else format_usd(read_usd(usd, name, decimals), decimals)

    return Limits(spelt(max_rate_in, "max_rate_in"), spelt(max_rate_out, "max_rate_out"), providers)


@dataclass(slots=True)
class Group:
    places: list[int] = field(default_factory=list)
    units_in: int = 0
    units_out: int = 0


class Lines:
    """Its generators do a line's work at each step, so that a thread can leave off."""

    def __init__(self, respelling: bool) -> None:
        self.respelling = respelling
        self.parsed: list[BatchLine] = []
        self.numbers: list[int] = []
        self.models: set[str] = set()
        self.groups: dict[tuple[str, Limits], Group] = {}

    def read(self, source: Source) -> Iterator[None]:
        first_use: dict[str, int] = {}
        size = 0
        for number, raw in _numbered(source):
            self.numbers.append(number)
            with self.naming(len(self.parsed)):
                self.parsed.append(line := parse_line(raw))
                self.models.add(line.model)
                if (
                    line.custom_id
                    and (first := first_use.setdefault(line.custom_id, number)) < number
                ):
                    reason = f"is a duplicate of line {first}'s"
                    raise Error(Code.DUPLICATE_CUSTOM_ID, reason, "custom_id")
                if line.endpoint != (endpoint := self.parsed[0].endpoint):
                    raise Error(
                        Code.MIXED_URLS, f"a batch has one endpoint, here {endpoint}", "url"
                    )
                size += len(line.request)
                if len(self.parsed) > MAX_LINES or size > MAX_FILE * 3 // 4:
                    raise too_large()
            yield
        if not self.parsed:
            raise Error(Code.EMPTY_FILE, "the batch has no requests")

    def group(
        self, network: Network, providers: tuple[int, ...] | None, schemas: dict[str, Schema | None]
    ) -> Iterator[None]:
        """Counts each line, and holds what would be sealed to its model's schema."""
        checkers = {model: BatchChecker(schema) for model, schema in schemas.items() if schema}
        for place, line in enumerate(self.parsed):
            with self.naming(place):
                units = measure(line, network, respell=self.respelling)
                if checker := checkers.get(line.model):
                    sealed = respell(line, network) if self.respelling else line.request
                    checker.check(json.loads(sealed))
                allowed = providers if line.provider is None else (line.provider,)
                key = line.model, limits_of(line.max_rate_in, line.max_rate_out, allowed, network)
            group = self.groups.get(key) or self.groups.setdefault(key, Group())
            group.places.append(place)
            group.units_in += units.units_in
            group.units_out += units.units_out
            yield

    @contextmanager
    def naming(self, place: int) -> Iterator[None]:
        """Puts a refusal on its line. One with an index is that many lines after `place`."""
        try:
            yield
        except Error as error:
            raise error.at_line(self.numbers[place + (error.index or 0)]) from None
        except vorq.ValidationError as error:
            raise invalid(f"line {self.numbers[place]}: {error}") from None


def _numbered(source: Source) -> Iterator[tuple[int, Any]]:
    if isinstance(source, str | os.PathLike):
        with open_lines(source) as file:
            yield from read_lines(file)
    elif isinstance(source, Iterable) and not isinstance(source, dict | bytes):
        yield from enumerate(source, 1)
    else:
        raise Error(Code.INVALID_FIELD, "must be a list of lines, or a file's path", "requests")
