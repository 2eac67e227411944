"""A run's own copy of its input, and the items that its lines ask for.

An item is what gets ordered once: a whole line, or one text to embed. Lines with equal texts share
an item, and a line with several texts has several.
"""

import asyncio
import json
from array import array
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

from ..._core import BatchLine, canonical_json, parse_lines
from ..._openai import CHAT, EMBEDDINGS, Json, settings_of
from ...errors import Error
from .identity import DIGEST_SIZE, Hasher, plain_json, steering
from .source import NumberedLines, in_chunks, parse_all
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
        self._names = Spool(folder)
        self._is_bare_chat = bytearray()  # Such a line need not be parsed again for its answer.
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
        self._names.close()

    async def read(self, source: NumberedLines, limit: int | None) -> None:
        whole = self._hasher.start()
        for numbers, texts in in_chunks(source):
            for number, text, (custom_id, line) in zip(
                numbers, texts, parse_all(texts), strict=True
            ):
                whole.update(b"%d %d %b" % (number, len(text), text))
                name = json.dumps(custom_id).encode()
                self._lines.append(text)
                self._names.append(name)
                if not isinstance(line, Error):
                    self._add_items(name, line)
                self.numbers.append(number)
                self._starts.append(len(self._items))
                if limit is None or len(self.numbers) <= limit:
                    self.wanted, self.wanted_items = len(self.numbers), len(self._lanes)
            await asyncio.sleep(0)
        self.digest = whole.hexdigest()
        self._repeats.clear()

    def _add_items(self, name: bytes, line: BatchLine) -> None:
        texts, options = split_texts(line)
        given = {key: value for key, value in options.items() if value is not None}
        lane = Lane.of(line, canonical_json(given) if texts else None)
        lane, how = self._distinct_lanes.setdefault(lane, lane), steering(line)
        if lane.options is not None:
            plain = plain_json(lane.options, lane.options)
            for text in map(str.encode, texts):
                self._add_item(self._hasher.digest(b"text", how, plain, text), lane, text)
            return
        digest = self._hasher.digest(b"line", how, name, plain_json(line.request, line.ordered))
        if name == b"null" and digest in self.item_with:
            self._repeats[digest] += 1
            digest = self._hasher.digest(b"repeat", b"%d" % self._repeats[digest], digest)
        self._add_item(digest, lane, b"", line.route == CHAT and not settings_of(line))

    def _add_item(self, digest: bytes, lane: Lane, text: bytes, is_bare_chat: bool = False) -> None:
        item = self.item_with.setdefault(digest, len(self._lanes))
        if item == len(self._lanes):
            self._lanes.append(lane)
            self._digests += digest
            self._texts.append(text)
            self._is_bare_chat.append(is_bare_chat)
            self.first_line.append(len(self.numbers))
        self._items.append(item)

    def name(self, index: int) -> bytes:
        """A line's `custom_id`, as JSON."""
        return self._names.get(index)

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

    def form_of(self, item: int, texts: int) -> tuple[str, Json]:
        """The route and the settings that shape the answer to a line, or to a pack of texts."""
        if self._is_bare_chat[item]:
            return CHAT, {}
        if (options := self._lanes[item].options) is not None:
            return EMBEDDINGS, json.loads(options) | {"input": [""] * texts}
        line = cast(BatchLine, self.requests([[item]])[0])
        return line.route, settings_of(line)

    def requests(self, jobs: Sequence[Sequence[int]]) -> list[BatchLine | Error]:
        """What to order for each of some jobs of one lane: a whole line, or a pack of texts."""
        lane = self._lanes[jobs[0][0]]
        if lane.options is None:
            return [line for _, line in parse_all([self.text(self.first_line[i]) for (i,) in jobs])]
        body = json.loads(lane.options) | {"model": lane.model}
        for name in ("provider", "max_rate_in", "max_rate_out"):
            if (limit := getattr(lane, name)) is not None:
                body[name] = limit
        inputs = ([self._texts.get(item).decode() for item in items] for items in jobs)
        return parse_lines([{"url": EMBEDDINGS, "body": body | {"input": i}} for i in inputs], 1)
