"""A whole answer as the server-sent events that OpenAI's streams are made of."""

from collections.abc import Iterator
from typing import Any

from .replies import Json, encoded

KEEP_ALIVE = b": waiting\n\n"


def _data(event: Json) -> bytes:
    return b"data: " + encoded(event) + b"\n\n"


def failure(error: Json) -> bytes:
    """In both kinds of stream, OpenAI's clients raise on an event that has `error`."""
    return b"event: error\n" + _data({**error, "type": "error", "error": error})


def chat(completion: Json, with_usage: bool, cost: float) -> bytes:
    head = {key: completion[key] for key in ("id", "created", "model")}
    head["object"] = "chat.completion.chunk"
    chunks = []
    for choice in completion["choices"]:
        delta = dict(choice["message"])
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(calls)]
        place = {"index": choice["index"], "logprobs": None, "finish_reason": None}
        said = place | {"delta": delta, "logprobs": choice["logprobs"]}
        ended: Json = place | {"delta": {}, "finish_reason": choice["finish_reason"]}
        chunks += [head | {"choices": [said]}, head | {"choices": [ended]}]
    if with_usage and "usage" in completion:
        chunks.append(head | {"choices": [], "usage": completion["usage"] | {"cost": cost}})
    return b"".join(map(_data, chunks)) + b"data: [DONE]\n\n"


def _numbered(events: Iterator[tuple[str, Json]], first: int) -> bytes:
    return b"".join(
        f"event: response.{name}\n".encode()
        + _data({"type": f"response.{name}", "sequence_number": number, **fields})
        for number, (name, fields) in enumerate(events, first)
    )


def response_start(pending: Json) -> bytes:
    return _numbered(((name, {"response": pending}) for name in ("created", "in_progress")), 0)


def response_end(response: Json, cost: float) -> bytes:
    def events() -> Iterator[tuple[str, Json]]:
        for index, item in enumerate(response["output"]):
            yield from _item_events(item, index)
        usage = {"usage": response["usage"] | {"cost": cost}} if "usage" in response else {}
        yield response["status"], {"response": response | usage}

    return _numbered(events(), 2)


def _item_events(item: Json, index: int) -> Iterator[tuple[str, Json]]:
    place: dict[str, Any] = {"item_id": item["id"], "output_index": index}
    empty: Json = {"message": {"content": []}, "function_call": {"arguments": ""}}
    started = item | empty.get(item["type"], {}) | {"status": "in_progress"}
    yield "output_item.added", {"output_index": index, "item": started}
    if item["type"] == "function_call":
        yield "function_call_arguments.delta", place | {"delta": item["arguments"]}
        whole = {"name": item["name"], "arguments": item["arguments"]}
        yield "function_call_arguments.done", place | whole
    elif item["type"] == "message":
        for number, part in enumerate(item["content"]):
            at, kind = place | {"content_index": number}, part["type"]
            field = "text" if kind == "output_text" else "refusal"
            rest: Json = {"logprobs": []} if kind == "output_text" else {}
            yield "content_part.added", at | {"part": part | {field: ""}}
            yield f"{kind}.delta", at | rest | {"delta": part[field]}
            yield f"{kind}.done", at | rest | {field: part[field]}
            yield "content_part.done", at | {"part": part}
    yield "output_item.done", {"output_index": index, "item": item}
