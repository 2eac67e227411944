"""Keeps each item's answer or error and its cost, and joins them into the rows of the outputs."""

import json
from array import array
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

from ..._core import canonical_json, format_usd
from ..._openai import GenerationFailed, Json
from ...errors import Error
from .lines import Lines
from .spool import Spool

_ANSWER = (
    b'"error":null,"id":"batch_req_%d","response":{"body":%b,"request_id":%b,"status_code":200}'
)
_FAILURE = b'"error":%b,"id":"batch_req_%d","response":null'
_ROW = (
    b'{"custom_id":%b,%b,"vorq":{"charge":%d,"fee":%d,"gas_fee":%d,"job_id":%b,"line":%d,'
    b'"paid":%d,"paid_usd":"%b","provider":%b%b}}\n'
)


def _encode(value: object) -> bytes:
    """In ASCII, since some readers end a line at U+2028. The core is quicker, but has limits."""
    try:
        if (text := canonical_json(value)).isascii():
            return text
    except Error:
        pass
    return json.dumps(value, separators=(",", ":"), sort_keys=True).encode()


def shares(total: int, weights: Sequence[int]) -> list[int]:
    """Whole parts that add up to `total`, each within one of its exact share."""
    whole = sum(weights)
    edges = [total * upto // whole for upto in accumulate(weights, initial=0)]
    return [end - start for start, end in pairwise(edges)]


def _usage(tokens: int) -> Json:
    return {"prompt_tokens": tokens, "total_tokens": tokens}


def one_for_each_text(body: Json, weights: Sequence[int]) -> Iterator[Json]:
    """Splits the answer to a pack. The texts share its tokens by their length."""
    tokens = shares(body["usage"]["prompt_tokens"], weights)
    for entry, share in zip(body["data"], tokens, strict=True):
        yield body | {"data": [entry | {"index": 0}], "usage": _usage(share)}


def _joined(bodies: list[Json]) -> Json:
    data = [body["data"][0] | {"index": index} for index, body in enumerate(bodies)]
    tokens = sum(body["usage"]["prompt_tokens"] for body in bodies)
    return bodies[0] | {"data": data, "usage": _usage(tokens)}


class Rows:
    def __init__(self, folder: Path | None, lines: Lines) -> None:
        self._lines, self._spool = lines, Spool(folder, lines.wanted_items)
        self._costs = array("Q", [0]) * (3 * lines.wanted_items)  # Charge, fee and gas.

    def close(self) -> None:
        self._spool.close()

    def add_cost(self, item: int, paid: Sequence[int]) -> None:
        for at, amount in enumerate(paid, 3 * item):
            self._costs[at] += amount

    def put(
        self, item: int, content: Json | Error, job_id: str | None, provider: int | None
    ) -> None:
        if isinstance(content, Error):
            error = content
            content = {"code": error.code, "message": str(error.replace(index=None))}
            if isinstance(error, GenerationFailed):
                content["answer"] = error.answer
        parts = _encode(job_id), _encode(provider), _encode(content)
        self._spool.put(item, b" ".join(parts))

    def row(self, index: int, failed_item: int | None, decimals: int, sandbox: bool) -> bytes:
        """A text that several lines share is billed to the first of them."""
        lines = self._lines
        items = lines.items_of(index)
        shown = items[0] if failed_item is None else failed_item
        job_id, provider, content = self._spool.get(shown).split(b" ", 2)
        if failed_item is not None:
            outcome = _FAILURE % (content, index + 1)
        else:
            if len(items) > 1:
                parts = (self._spool.get(item).split(b" ", 2)[2] for item in items)
                content = _encode(_joined(list(map(json.loads, parts))))
            outcome = _ANSWER % (index + 1, content, job_id)
        charge = fee = gas_fee = 0
        for item in set(items):
            if lines.first_line[item] == index:
                charge += self._costs[3 * item]
                fee += self._costs[3 * item + 1]
                gas_fee += self._costs[3 * item + 2]
        paid = charge + fee + gas_fee
        return _ROW % (
            *(lines.name(index), outcome, charge, fee, gas_fee),
            *(job_id, lines.numbers[index], paid, format_usd(paid, decimals).encode()),
            *(provider, b',"sandbox":true' if sandbox else b""),
        )
