"""Any text result as a chat completion."""

import json
from typing import Any

Json = dict[str, Any]

_FINISHES = ("stop", "length", "tool_calls", "content_filter", "function_call")
_CUT_SHORT = {"max_output_tokens": "length", "content_filter": "content_filter"}


def chat_of(result: Json, model: str, name: str, created: int) -> Json:
    """From a chat completion, a Responses object or `{"text": ...}`."""
    if "choices" in result:
        choices = result["choices"]
    elif "output" in result:
        choices = [_choice_of_response(result)]
    else:
        choices = [{"message": {"content": text(result["text"])}}]
    if not choices:
        raise ValueError
    stated = count(result.get("created", result.get("created_at")))
    chat = {
        "id": "chatcmpl-" + name,
        "object": "chat.completion",
        "created": created if stated is None else stated,
        "model": model,
        "choices": [_choice(index, choice, name) for index, choice in enumerate(choices)],
    }
    if usage := _usage(result.get("usage")):
        chat["usage"] = usage
    if isinstance(fingerprint := result.get("system_fingerprint"), str):
        chat["system_fingerprint"] = fingerprint
    return chat


def text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def count(value: object) -> int | None:
    """A whole number, as some backends also write it: in digits, or as a float."""
    if type(value) is int or type(value) is float:
        return int(value) if 0 <= value < 2**63 else None
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 20:
        return int(value)
    return None


def _choice(index: int, choice: Json, name: str) -> Json:
    given: Json = choice["message"] if "message" in choice else {"content": choice["text"]}
    content, refusal = given.get("content"), given.get("refusal")
    if isinstance(content, list):
        refusal = refusal or _joined(content, "refusal")
        content = _joined(content, "text")
    message: Json = given | {
        "role": "assistant",
        "content": None if content is None else text(content),
        "refusal": text(refusal) if refusal else None,
    }
    if calls := message.pop("tool_calls", None):
        message["tool_calls"] = [
            _tool_call(call, f"call_{name[:24]}_{number}") for number, call in enumerate(calls)
        ]
    finish = choice.get("finish_reason")
    if finish not in _FINISHES:
        finish = "tool_calls" if calls else "stop"
    logprobs = choice.get("logprobs") or None
    return {"index": index, "message": message, "logprobs": logprobs, "finish_reason": finish}


def _joined(parts: list[Json], key: str) -> str | None:
    texts = [text(part[key]) for part in parts if part.get(key) is not None]
    return "".join(texts) if texts else None


def _tool_call(call: Json, spare_id: str) -> Json:
    function = call["function"]
    arguments = function.get("arguments", {})
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, separators=(",", ":"), ensure_ascii=False)
    function = {"name": text(function["name"]), "arguments": arguments}
    return {"id": str(call.get("id") or spare_id), "type": "function", "function": function}


def _choice_of_response(response: Json) -> Json:
    parts: list[Json] = []
    thoughts: list[Json] = []
    calls = []
    for item in response["output"]:
        if item.get("type") == "function_call":
            calls.append({"id": item.get("call_id"), "function": item})
        elif item.get("type") == "reasoning":
            thoughts += item.get("content") or item.get("summary") or []
        else:
            parts += item.get("content") or []
    message: Json = {"content": parts, "tool_calls": calls}
    if reasoning := _joined(thoughts, "text"):
        message["reasoning"] = reasoning
    reason = (response.get("incomplete_details") or {}).get("reason", "")
    return {"message": message, "finish_reason": _CUT_SHORT.get(reason)}


def _usage(usage: object) -> Json | None:
    """None unless both counts are stated, since a made-up 0 would be taken for a count."""
    if not isinstance(usage, dict):
        return None
    sides = ("prompt", "completion") if "prompt_tokens" in usage else ("input", "output")
    prompt, completion = (
        count(usage.get(f"{sides[0]}_tokens")),
        count(usage.get(f"{sides[1]}_tokens")),
    )
    if prompt is None or completion is None:
        return None
    read: Json = {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
    }
    for side, ours, part in (
        (sides[0], "prompt_tokens_details", "cached_tokens"),
        (sides[1], "completion_tokens_details", "reasoning_tokens"),
    ):
        details = usage.get(f"{side}_tokens_details")
        if isinstance(details, dict) and (tokens := count(details.get(part))) is not None:
            read[ours] = {part: tokens}
    return read
