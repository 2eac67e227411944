"""The rows of a run's two outputs, each with what its line cost."""

import json
from array import array
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from ..._core import BatchLine, canonical_json, format_usd
from ..._openai import GenerationFailed, openai_form, settings_of
from ...errors import Error
from .lines import Lines, texts_of
from .spool import Spool

_OPEN, _ANSWERED, _FAILED = range(3)


def _encode(row: object) -> bytes:
    """In ASCII, since some readers end a line at U+2028. The core is quicker, but has limits."""
    try:
        if (text := canonical_json(row)).isascii():
            return text
    except Error:
        pass
    return json.dumps(row, separators=(",", ":"), sort_keys=True).encode()


def shares(total: int, weights: Sequence[int]) -> list[int]:
    """Whole parts that add up to `total`, each within one of its exact share."""
    whole = sum(weights)
    edges = [total * upto // whole for upto in accumulate(weights, initial=0)]
    return [end - start for start, end in pairwise(edges)]


def _weights(texts: list[list[str]]) -> list[int]:
    return [1 + sum(len(text.encode()) for text in each) for each in texts]


class Rows:
    """A line's row is written when its last job has ended, so that it counts all of them."""

    def __init__(self, folder: Path, lines: Lines, decimals: int, sandbox: bool) -> None:
        self.completed = self.failed = 0
        self.paid = [0, 0, 0]  # Charge, fee and gas.
        self._lines, self._decimals = lines, decimals
        self._notice = {"sandbox": True} if sandbox else {}
        self._spool = Spool(folder, len(lines))
        self._states = bytearray(len(lines))
        self._costs = array("Q", [0]) * (3 * len(lines))

    def close(self) -> None:
        self._spool.close()

    def bill(self, members: list[int], lines: list[BatchLine], paid: Sequence[int]) -> None:
        """A pack's lines share its gas equally, and the rest by their length."""
        for part, amount in enumerate(paid):
            self.paid[part] += amount
        costs = self._costs
        if len(members) == 1:
            for at, amount in enumerate(paid, 3 * members[0]):
                costs[at] += amount
            return
        by_length = _weights([texts_of(json.loads(line.request)) for line in lines])
        for part, weights in enumerate((by_length, by_length, [1] * len(members))):
            for index, amount in zip(members, shares(paid[part], weights), strict=True):
                costs[3 * index + part] += amount

    def answer(
        self, members: list[int], lines: list[BatchLine], result: Any, job_id: str, created: int
    ) -> None:
        """Raises `bad_answer`, with nothing written, if the result does not answer the lines."""
        first = lines[0]
        request = settings_of(first)
        if len(members) > 1:
            request["input"] = [text for line in lines for text in texts_of(settings_of(line))]
        body = openai_form(
            result, first.route, first.model, job_id=job_id, request=request, created=created
        )
        bodies = [body] if len(members) == 1 else _unpacked(body, lines)
        for index, line, each in zip(members, lines, bodies, strict=True):
            response = {"status_code": 200, "request_id": job_id, "body": each}
            self._put(index, line, job_id, response, None)
        self.completed += len(members)

    def fail(self, members: list[int], error: Error, job_id: str | None) -> None:
        shown: dict[str, Any] = {"code": error.code, "message": str(error.replace(index=None))}
        if isinstance(error, GenerationFailed):
            shown["answer"] = error.answer
        for index, line in zip(members, self._lines.parsed(members), strict=True):
            self._put(index, line, job_id, None, shown)
        self.failed += len(members)

    def _put(
        self, index: int, line: BatchLine, job_id: str | None, response: object, error: object
    ) -> None:
        charge, fee, gas_fee = self._costs[3 * index : 3 * index + 3]
        paid = charge + fee + gas_fee
        row = {
            "id": f"batch_req_{index + 1}",
            "custom_id": line.custom_id,
            "response": response,
            "error": error,
            "vorq": {
                "line": self._lines.numbers[index],
                "job_id": job_id,
                "charge": charge,
                "fee": fee,
                "gas_fee": gas_fee,
                "paid": paid,
                "paid_usd": format_usd(paid, self._decimals),
                **self._notice,
            },
        }
        self._spool.put(index, _encode(row) + b"\n")
        self._states[index] = _FAILED if error else _ANSWERED

    def in_order(self, failed: bool) -> Iterator[bytes]:
        wanted = _FAILED if failed else _ANSWERED
        return (self._spool.get(at) for at, state in enumerate(self._states) if state == wanted)


def _unpacked(body: dict[str, Any], lines: list[BatchLine]) -> list[dict[str, Any]]:
    texts = [texts_of(json.loads(line.request)) for line in lines]
    entries = iter(body["data"])
    return [
        body
        | {
            "data": [next(entries) | {"index": index} for index in range(len(each))],
            "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
        }
        for each, tokens in zip(
            texts, shares(body["usage"]["prompt_tokens"], _weights(texts)), strict=True
        )
    ]
