"""A whole answer as the server-sent events that OpenAI's streams are made of."""

import json
from collections.abc import Iterable, Iterator

from .answers import empty_response, failed_response
from .requests import Request
from .values import CHAT, Json, without

_Event = tuple[str, Json]

_encode = json.JSONEncoder(separators=(",", ":")).encode
# For each kind of item: the member that is streamed, and the name of its events.
_CALLS = {
    "function_call": ("arguments", "function_call_arguments"),
    "custom_tool_call": ("input", "custom_tool_call_input"),
}
_TEXT_OF_PART = {"output_text": "text", "reasoning_text": "text", "refusal": "refusal"}


class EventStream:
    """The events of one streamed call. Each method gives the next bytes to send.

    Call `alive` any number of times, and then `answer` or `failure` once.
    """

    def __init__(self, request: Request, job_id: str, created: int) -> None:
        self._is_chat, self._with_usage = request.route == CHAT, request.with_usage
        model = request.line.model
        self._head = {
            "id": "chatcmpl-" + job_id.removeprefix("0x"),
            "object": "chat.completion.chunk",
            "created": created,
            "model": model,
        }
        self._pending = empty_response(
            model, job_id, created, request.settings, "in_progress", request.background
        )
        self._sent = 0

    def alive(self) -> bytes:
        """An event that adds nothing. Clients that time a stream do not count comments."""
        if self._is_chat:
            return self._chunk({"index": 0, "delta": {}})
        return self._opening() or self._events([("in_progress", {"response": self._pending})])

    def answer(self, body: Json, cost: float | None = None) -> bytes:
        """The rest of the stream, for a `body` from `openai_form`. `cost` joins its usage."""
        if "usage" in body and cost is not None:
            body = body | {"usage": body["usage"] | {"cost": cost}}
        if not self._is_chat:
            ending = {"response": body | {"background": self._pending["background"]}}
            return self._opening() + self._events([*_output_events(body), (body["status"], ending)])
        chunks = [self._message(body, choice) + self._finish(choice) for choice in body["choices"]]
        if self._with_usage and "usage" in body:
            chunks.append(_data(self._head | {"choices": [], "usage": body["usage"]}))
        return b"".join(chunks) + b"data: [DONE]\n\n"

    def failure(self, error: Json, partial: Json | None = None) -> bytes:
        """The rest of a stream that fails. OpenAI's clients raise on an event that has `error`.

        `error` is OpenAI's error object. `partial` is the `answer` of a `GenerationFailed`.
        """
        event = {**without(error, ["answer"]), "type": "error", "error": error}
        if self._is_chat:
            said = [self._message(partial, each) for each in partial["choices"]] if partial else []
            return b"".join(said) + b"event: error\n" + _data(event)
        failed = failed_response(
            self._pending | (partial or {}), f"{error['code']}: {error['message']}"
        )
        return b"".join(
            [
                self._opening(),
                self._events(_output_events(failed)),
                self._numbered("error", event),
                self._events([("failed", {"response": failed})]),
            ]
        )

    def _chunk(self, choice: Json, rest: Json | None = None) -> bytes:
        choice = {"logprobs": None, "finish_reason": None} | choice
        return _data((rest or {}) | self._head | {"choices": [choice]})

    def _message(self, completion: Json, choice: Json) -> bytes:
        delta = dict(choice["message"])
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(calls)]
        said = without(choice, ("message", "finish_reason")) | {"delta": delta}
        return self._chunk(said, without(completion, ("usage", "error")))

    def _finish(self, choice: Json) -> bytes:
        reason = choice["finish_reason"]
        return self._chunk({"index": choice["index"], "delta": {}, "finish_reason": reason})

    def _opening(self) -> bytes:
        names = () if self._sent else ("created", "in_progress")
        return self._events((name, {"response": self._pending}) for name in names)

    def _events(self, events: Iterable[_Event]) -> bytes:
        return b"".join(self._numbered(f"response.{name}", fields) for name, fields in events)

    def _numbered(self, kind: str, fields: Json) -> bytes:
        event = {"type": kind, "sequence_number": self._sent, **fields}
        self._sent += 1
        return f"event: {kind}\n".encode() + _data(event)


def _data(event: Json) -> bytes:
    return b"data: " + _encode(event).encode() + b"\n\n"


def _output_events(response: Json) -> Iterator[_Event]:
    for index, item in enumerate(response["output"]):
        place, kind = {"item_id": item.get("id"), "output_index": index}, str(item.get("type"))
        started = item | {"status": "in_progress"}
        inside: list[_Event] = []
        if kind in _CALLS:
            key, name = _CALLS[kind]
            started[key] = ""
            inside.append((f"{name}.delta", place | {"delta": item[key]}))
            inside.append((f"{name}.done", place | {"name": item["name"], key: item[key]}))
        elif kind in ("message", "reasoning"):
            started["content"] = []
            for number, part in enumerate(item["content"]):
                inside += _part_events(part, place | {"content_index": number})
        yield "output_item.added", {"output_index": index, "item": started}
        yield from inside
        yield "output_item.done", {"output_index": index, "item": item}


def _part_events(part: Json, place: Json) -> Iterator[_Event]:
    kind, key = part["type"], _TEXT_OF_PART[part["type"]]
    rest = {"logprobs": part.get("logprobs", [])} if kind == "output_text" else {}
    yield "content_part.added", place | {"part": without(part, ["logprobs"]) | {key: ""}}
    yield f"{kind}.delta", place | rest | {"delta": part[key]}
    yield f"{kind}.done", place | rest | {key: part[key]}
    yield "content_part.done", place | {"part": part}
