"""A run's own copy of its input, and the items that its lines ask for.

An item is what gets ordered once: a whole line, or one text to embed. Lines with equal texts share
an item, and a line with several texts has several.
"""

import asyncio
import json
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

from ..._core import BatchLine, canonical_json, parse_lines
from ..._openai import EMBEDDINGS
from ...errors import Error
from .identity import DIGEST_SIZE, Hasher, plain, plain_request, steering
from .source import NumberedLines, parse
from .spool import Spool

# A long pass over lines or jobs lets the event loop run this often.
STEP = 256


class Lane(NamedTuple):
    """What items must share to be ordered together. Only texts to embed have `options`."""

    model: str
    endpoint: str
    provider: int | None
    max_rate_in: str | None
    max_rate_out: str | None
    options: bytes | None

    @classmethod
    def of(cls, line: BatchLine, options: bytes | None) -> Self:
        limits = line.provider, line.max_rate_in, line.max_rate_out
        return cls(line.model, line.endpoint, *limits, options)


def split_texts(line: BatchLine) -> tuple[list[str], dict[str, Any]]:
    """The texts of an embeddings line, and its options. Any other line has no texts."""
    if line.route != EMBEDDINGS or line.units_out:
        return [], {}
    try:
        options = json.loads(line.request)
    except RecursionError:
        return [], {}
    given = options.pop("input", None)
    options.pop("user", None)  # It reaches no model, so it keeps no texts apart.
    texts: list[Any] = given if isinstance(given, list) else [given]
    return (texts, options) if all(isinstance(text, str) for text in texts) else ([], {})


class Lines:
    """The run reads its copy, so an input that is a pipe, or is edited meanwhile, does no harm.

    Lines and items are numbered from 0 as they first appear. The run answers the first `wanted`
    lines, which have the first `wanted_items` items. A line that cannot be parsed has no item.
    """

    def __init__(self, folder: Path | None, hasher: Hasher) -> None:
        self.numbers = array("I")  # Of each line, as an editor counts.
        self.wanted = self.wanted_items = 0
        self.digest = ""
        self.item_with: dict[bytes, int] = {}  # By its digest.
        self.first_line = array("I")  # Of each item.
        self._hasher, self._lines, self._texts = hasher, Spool(folder), Spool(folder)
        self._items, self._starts = array("I"), array("I", [0])
        self._digests = bytearray()
        self._lanes: list[Lane] = []
        self._distinct_lanes: dict[Lane, Lane] = {}
        self._repeats: Counter[bytes] = Counter()

    def __len__(self) -> int:
        return len(self.numbers)

    def close(self) -> None:
        self._lines.close()
        self._texts.close()

    async def read(self, source: NumberedLines, limit: int | None) -> None:
        whole = self._hasher.start()
        for number, text in source:
            whole.update(b"%d %d %b" % (number, len(text), text))
            self._lines.append(text)
            custom_id, line = parse(text)
            if not isinstance(line, Error):
                self._add_items(custom_id, line)
            self.numbers.append(number)
            self._starts.append(len(self._items))
            if limit is None or len(self) <= limit:
                self.wanted, self.wanted_items = len(self), len(self._lanes)
            if len(self) % STEP == 0:
                await asyncio.sleep(0)
        self.digest = whole.hexdigest()
        self._repeats.clear()

    def _add_items(self, custom_id: str | None, line: BatchLine) -> None:
        texts, options = split_texts(line)
        lane = Lane.of(line, canonical_json(plain(options)) if texts else None)
        lane = self._distinct_lanes.setdefault(lane, lane)
        how = steering(line)
        for text in map(str.encode, texts):
            self._add_item(self._hasher.digest(b"text", how, lane.options or b"", text), lane, text)
        if texts:
            return
        name = json.dumps(custom_id).encode()
        digest = self._hasher.digest(b"line", how, name, plain_request(line))
        if custom_id is None and digest in self.item_with:
            self._repeats[digest] += 1
            digest = self._hasher.digest(b"repeat", b"%d" % self._repeats[digest], digest)
        self._add_item(digest, lane, b"")

    def _add_item(self, digest: bytes, lane: Lane, text: bytes) -> None:
        item = self.item_with.setdefault(digest, len(self._lanes))
        if item == len(self._lanes):
            self._lanes.append(lane)
            self._digests += digest
            self._texts.append(text)
            self.first_line.append(len(self))
        self._items.append(item)

    def text(self, index: int) -> bytes:
        """A line as it was written."""
        return self._lines.get(index)

    def items_of(self, index: int) -> Sequence[int]:
        return self._items[self._starts[index] : self._starts[index + 1]]

    def least_of_each(self, values: bytearray) -> bytes | bytearray:
        """For each wanted line, the least of its items' values."""
        if self._starts[self.wanted] != self.wanted:
            each = map(self.items_of, range(self.wanted))
            return bytes(min(map(values.__getitem__, items), default=0) for items in each)
        if self.wanted_items != self.wanted:
            return bytes(map(values.__getitem__, self._items[: self.wanted]))
        return values

    def lane(self, item: int) -> Lane:
        return self._lanes[item]

    def digest_of(self, item: int) -> bytes:
        return bytes(self._digests[item * DIGEST_SIZE : (item + 1) * DIGEST_SIZE])

    def size(self, item: int) -> int:
        """About how many bytes an item adds to a request."""
        if self._lanes[item].options is None:
            return self._lines.size(self.first_line[item])
        return self._texts.size(item) + len('"",')

    def line(self, item: int) -> BatchLine:
        """The line of an item that is a whole line."""
        return cast(BatchLine, parse(self.text(self.first_line[item]))[1])

    def request(self, items: Sequence[int]) -> BatchLine | Error:
        """What to order for one whole line, or for a pack of texts."""
        lane = self._lanes[items[0]]
        if lane.options is None:
            return self.line(items[0])
        body = json.loads(lane.options) | {"model": lane.model, "input": list(self._decoded(items))}
        for name in ("provider", "max_rate_in", "max_rate_out"):
            if (limit := getattr(lane, name)) is not None:
                body[name] = limit
        return parse_lines([{"url": EMBEDDINGS, "body": body}], 1)[0]

    def _decoded(self, items: Sequence[int]) -> Iterable[str]:
        return (self._texts.get(item).decode() for item in items)
