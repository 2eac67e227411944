"""Reads a run's outputs as flat rows, for pandas, polars and the like."""

import base64
import heapq
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..._files.jsonl import read_lines
from ...errors import Code, Error
from ..chunks import StrPath
from .folder import output_paths

_LONGEST_ROW = 2**31
_COLUMNS = (
    *("custom_id", "line", "model", "text", "refusal", "tool_calls", "embedding", "index"),
    *("finish_reason", "error", "error_message", "provider"),
    *("prompt_tokens", "completion_tokens", "total_tokens", "paid", "paid_usd"),
)


def read_answers(output: StrPath) -> Iterator[dict[str, Any]]:
    """A dict for each row of a run's or an export's two files, in the order of the input.

    All have the same keys, and `None` where a key does not apply. A line with several texts to
    embed gives a dict for each, and the first has the line's tokens and cost. It needs no key.
    """
    answers, errors = output_paths(output)
    files = [answers, errors] if errors.exists() else [answers]
    return heapq.merge(*map(_flat_rows, files), key=lambda row: row["line"])


def _flat_rows(path: Path) -> Iterator[dict[str, Any]]:
    with path.open("rb") as file:
        for number, text in read_lines(file, _LONGEST_ROW):
            try:
                rows = _flattened(json.loads(text))
            except (ValueError, LookupError, TypeError, AttributeError):
                rows = []
            if not rows:
                raise Error(Code.INVALID_FILE, f"is no row of a run (in {path})", line=number)
            yield from rows


def _flattened(row: dict[str, Any]) -> list[dict[str, Any]]:
    ours, error = row["vorq"], row["error"] or {}
    body = row["response"]["body"] if row["response"] else {}
    usage = body.get("usage") or {}
    flat = dict.fromkeys(_COLUMNS) | {
        "custom_id": row["custom_id"],
        "line": ours["line"],
        "model": body.get("model"),
        "error": error.get("code"),
        "error_message": error.get("message"),
        "provider": ours.get("provider"),
        "prompt_tokens": usage.get("prompt_tokens", usage.get("input_tokens")),
        "completion_tokens": usage.get("completion_tokens", usage.get("output_tokens")),
        "total_tokens": usage.get("total_tokens"),
        "paid": ours["paid"],
        "paid_usd": ours["paid_usd"],
    }
    if body.get("object") == "list":
        counted_once = {"prompt_tokens": 0, "total_tokens": 0, "paid": 0, "paid_usd": "0"}
        return [
            flat
            | {"embedding": _floats(entry["embedding"]), "index": index}
            | (counted_once if index else {})
            for index, entry in enumerate(body["data"])
        ]
    if body.get("object") == "response":
        return [flat | _of_response(body)]
    return [flat | _of_chat(body["choices"][0]) if body else flat]


def _of_chat(choice: dict[str, Any]) -> dict[str, Any]:
    message = choice["message"]
    legacy = message.get("function_call")
    calls = message.get("tool_calls") or (legacy and [legacy])
    return {
        "text": message.get("content"),
        "refusal": message.get("refusal"),
        "tool_calls": json.dumps(calls) if calls else None,
        "finish_reason": choice["finish_reason"],
    }


def _of_response(body: dict[str, Any]) -> dict[str, Any]:
    """With the finish reason that a chat would have."""
    items = body["output"]
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    calls = [item for item in items if item["type"] in ("function_call", "custom_tool_call")]
    reason = (body.get("incomplete_details") or {}).get("reason") or (
        "tool_calls" if calls else "stop"
    )
    texts, refusals = ([part[key] for part in parts if key in part] for key in ("text", "refusal"))
    return {
        "text": "".join(texts) if texts else None,
        "refusal": "".join(refusals) or None,
        "tool_calls": json.dumps(calls) if calls else None,
        "finish_reason": "length" if reason == "max_output_tokens" else reason,
    }


def _floats(vector: str | list[float]) -> list[float]:
    if isinstance(vector, str):
        packed = base64.b64decode(vector)
        return list(struct.unpack(f"<{len(packed) // 4}f", packed))
    return list(map(float, vector))
