"""A run's own copy of its input, and which of the lines travel together."""

import asyncio
import hashlib
import json
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

from ..._core import BatchLine, canonical_json, parse_lines
from ..._files.jsonl import read_lines
from ...errors import Error
from .attempts import Attempt, Queue
from .spool import Spool

EMBEDDINGS = "/v1/embeddings"

_CHUNK_LINES, _CHUNK_BYTES = 2048, 16 << 20
# Changing either would change the packs of a run that is resumed.
_PACK_BYTES, _OPEN_PACKS = 256 << 10, 1024


class Lane(NamedTuple):
    """What the lines of one batch must have in common."""

    model: str
    endpoint: str
    provider: int | None
    max_rate_in: str | None
    max_rate_out: str | None

    @staticmethod
    def of(line: BatchLine) -> "Lane":
        return Lane(line.model, line.endpoint, line.provider, line.max_rate_in, line.max_rate_out)


@dataclass
class _Pack:
    members: list[int] = field(default_factory=list)
    inputs: int = 0
    size: int = 0


def texts_of(request: dict[str, Any]) -> list[str]:
    """The texts of an embeddings request. One of tokens has none, and is never packed."""
    given = request.get("input")
    texts: list[Any] = given if isinstance(given, list) else [given]
    return texts if all(isinstance(text, str) for text in texts) else []


class Lines:
    """The run reads its copy, so an input that is a pipe, or is edited meanwhile, does no harm."""

    def __init__(self, folder: Path, pack: int) -> None:
        self.numbers = array("I")  # As an editor counts.
        self.queues: dict[Lane, Queue] = defaultdict(Queue)
        self._spool, self._pack = Spool(folder), pack
        self._next_in_pack = array("I")
        # Lines that were sent lately, so that their rows need not parse them again.
        self._kept: dict[int, BatchLine] = {}
        self._kept_bytes = 0
        self._open: dict[tuple[Lane, bytes], _Pack] = {}

    def __len__(self) -> int:
        return len(self.numbers)

    def close(self) -> None:
        self._spool.close()

    async def copy(self, file: BinaryIO) -> str:
        """Gives a digest that line endings and blank lines do not change."""
        digest = hashlib.sha256()
        for number, line in read_lines(file):
            digest.update(line)
            digest.update(b"\n")
            self._spool.append(line)
            self.numbers.append(number)
            if len(self.numbers) % _CHUNK_LINES == 0:
                await asyncio.sleep(0)
        self._next_in_pack = array("I", [0]) * len(self)
        return digest.hexdigest()

    def chunks(self) -> Iterator[list[tuple[int, BatchLine | Error]]]:
        start = size = 0
        for end in range(1, len(self) + 1):
            size += self._spool.size(end - 1)
            if end - start == _CHUNK_LINES or size >= _CHUNK_BYTES or end == len(self):
                yield list(enumerate(self._parse(range(start, end)), start))
                start, size = end, 0

    def parsed(self, indexes: Iterable[int]) -> list[BatchLine]:
        """For lines that are known to be good."""
        kept = [(index, self._kept.pop(index, None)) for index in indexes]
        self._kept_bytes -= sum(self._spool.size(index) for index, line in kept if line)
        rest = iter(self._parse(index for index, line in kept if not line))
        return [line or cast(BatchLine, next(rest)) for _, line in kept]

    def _parse(self, indexes: Iterable[int]) -> list[BatchLine | Error]:
        return parse_lines(list(map(self._spool.get, indexes)), threads=1)

    def queue(self, index: int, line: BatchLine, lane: Lane) -> None:
        """Queues a line as a job of its own, or adds it to a pack."""
        queue = self.queues[lane]
        request = json.loads(line.request) if line.route == EMBEDDINGS else {}
        inputs, size = len(texts_of(request)) if request else 0, self._spool.size(index)
        if not 0 < inputs < self._pack or line.units_out:
            queue.append(Attempt(index))
            return
        group = lane, canonical_json(_options(request))
        pack = self._open.get(group)
        if pack and (pack.inputs + inputs > self._pack or pack.size + size > _PACK_BYTES):
            self._close(group)
        elif not pack and len(self._open) == _OPEN_PACKS:
            self._close(next(iter(self._open)))
        pack = self._open.setdefault(group, _Pack())
        if pack.members:
            self._next_in_pack[pack.members[-1]] = index
        pack.members.append(index)
        pack.inputs += inputs
        pack.size += size

    def close_packs(self) -> None:
        for group in list(self._open):
            self._close(group)

    def _close(self, group: tuple[Lane, bytes]) -> None:
        members = self._open.pop(group).members
        self.queues[group[0]].append(Attempt(members[0], len(members)))

    def members(self, attempt: Attempt) -> list[int]:
        members = [attempt.first]
        while len(members) < attempt.size:
            members.append(self._next_in_pack[members[-1]])
        return members

    def halves(self, pack: Attempt) -> list[Attempt]:
        half = pack.size // 2
        return [Attempt(pack.first, half), Attempt(self.members(pack)[half], pack.size - half)]

    def size(self, attempt: Attempt) -> int:
        """About how many bytes its request has."""
        return self._spool.size(attempt.first) * attempt.size

    def requests(self, attempts: list[Attempt]) -> list[BatchLine]:
        """A pack is one line with all of its members' texts."""
        lines = self.parsed(attempt.first for attempt in attempts)
        for at, attempt in enumerate(attempts):
            if attempt.size > 1:
                requests = [json.loads(each.request) for each in self.parsed(self.members(attempt))]
                texts = [text for request in requests for text in texts_of(request)]
                body = _options(requests[0]) | {"model": lines[at].model, "input": texts}
                lines[at] = cast(BatchLine, parse_lines([{"url": EMBEDDINGS, "body": body}])[0])
            elif self._kept_bytes + (size := self._spool.size(attempt.first)) <= _CHUNK_BYTES:
                self._kept[attempt.first] = lines[at]
                self._kept_bytes += size
        return lines


def _options(request: dict[str, Any]) -> dict[str, Any]:
    """`user` reaches no model, so it keeps no lines apart."""
    return {key: value for key, value in request.items() if key not in ("input", "user")}
