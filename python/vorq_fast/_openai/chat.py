"""Any text result as a chat completion. Members that OpenAI does not define are kept."""

import json

from .finishes import FAILURES, finish_reason
from .values import Json, count, extras, text, without

# These are ours to state, or describe the provider's own dealings with its backend.
_NOT_HANDED_ON = ("id", "object", "created", "created_at", "model", "usage", "service_tier", "vorq")
_PROVIDERS_COSTS = ("cost", "cost_details", "estimated_cost")
# What a Responses object says of its state, and repeats of its request.
_OF_A_RESPONSE = (
    *("status", "incomplete_details", "output", "output_text", "background", "store", "metadata"),
    *("instructions", "tools", "tool_choice", "parallel_tool_calls", "text", "reasoning"),
    *("temperature", "top_p", "top_logprobs", "max_output_tokens", "truncation"),
)
_OF_A_CALL_ITEM = ("type", "id", "call_id", "status", "name", "arguments", "input")


def chat_of(result: Json, model: str, name: str, created: int) -> Json:
    """From a chat completion, a Responses object or `{"text": ...}`."""
    if "choices" in result:
        given = result
    elif "output" in result:
        given = _chat_of_response(result)
    else:
        choice = {"text": text(result["text"]), "finish_reason": result.get("finish_reason")}
        given = without(result, choice) | {"choices": [choice]}
    if not given["choices"]:
        raise ValueError
    stated = count(result.get("created", result.get("created_at")))
    failed = bool(result.get("error"))
    chat = {
        "id": "chatcmpl-" + name,
        "object": "chat.completion",
        "created": created if stated is None else stated,
        "model": model,
        **without(given, _NOT_HANDED_ON),
        "choices": [_choice(at, each, name, failed) for at, each in enumerate(given["choices"])],
    }
    if not isinstance(chat.get("system_fingerprint", ""), str):
        del chat["system_fingerprint"]
    if usage := _usage(result.get("usage")):
        chat["usage"] = usage
    return chat


def with_legacy_calls(chat: Json) -> Json:
    """For a request with `functions`. That form holds one call, so several stay as `tool_calls`."""
    choices = []
    for choice in chat["choices"]:
        message, calls = choice["message"], choice["message"].get("tool_calls", ())
        if calls and "function" in calls[0]:
            message = without(message, ["tool_calls"] if len(calls) == 1 else [])
            choice = choice | {"message": message | {"function_call": calls[0]["function"]}}
            if choice["finish_reason"] == "tool_calls":
                choice["finish_reason"] = "function_call"
        choices.append(choice)
    return chat | {"choices": choices}


def _choice(index: int, choice: Json, name: str, failed: bool) -> Json:
    given: Json = choice["message"] if "message" in choice else {"content": choice["text"]}
    message = _message(given, name)
    finish = finish_reason(choice.get("finish_reason"), "tool_calls" in message)
    if (failed or choice.get("error")) and finish not in FAILURES:
        finish = "error"
    logprobs = choice.get("logprobs") or None
    ours = {"index": index, "message": message, "logprobs": logprobs, "finish_reason": finish}
    return ours | without(choice, (*ours, "text"))


def _message(given: Json, name: str) -> Json:
    message = without(given, ("tool_calls", "function_call"))
    content, refusal = given.get("content"), given.get("refusal")
    if isinstance(content, list):
        if others := [part for part in content if not part.keys() & {"text", "refusal"}]:
            message["content_parts"] = others
        refusal = refusal or _joined(content, "refusal")
        content = _joined(content, "text")
    message["role"] = "assistant"
    message["content"] = None if content is None else text(content)
    message["refusal"] = text(refusal) if refusal else None
    legacy = given.get("function_call")
    if calls := given.get("tool_calls") or (legacy and [{"function": legacy}]):
        message["tool_calls"] = [
            _tool_call(call, f"call_{name[:24]}_{number}") for number, call in enumerate(calls)
        ]
    return message


def _joined(parts: list[Json], key: str) -> str | None:
    texts = [text(part[key]) for part in parts if part.get(key) is not None]
    return "".join(texts) if texts else None


def _tool_call(call: Json, spare_id: str) -> Json:
    kind, key = ("custom", "input") if call.get("custom") else ("function", "arguments")
    given = call[kind].get(key)
    if not isinstance(given, str):
        given = json.dumps(
            {} if given is None else given, separators=(",", ":"), ensure_ascii=False
        )
    inner = call[kind] | {"name": text(call[kind]["name"]), key: given}
    ours = {"id": str(call.get("id") or spare_id), "type": kind, kind: inner}
    return ours | without(call, (*ours, "function", "custom", "index"))


def _chat_of_response(response: Json) -> Json:
    """Items that a chat has no place for stay under `output`."""
    parts: list[Json] = []
    thoughts: list[Json] = []
    calls, others = [], []
    for item in response["output"]:
        match item.get("type"):
            case "function_call" | "custom_tool_call" as kind:
                calls.append(_call_of_item(item, kind))
            case "reasoning":
                thoughts += item.get("content") or item.get("summary") or []
            case "message" | None:
                parts += item.get("content") or []
            case _:
                others.append(item)
    message: Json = {"content": parts, "tool_calls": calls}
    if reasoning := _joined(thoughts, "text"):
        message["reasoning"] = reasoning
    if notes := [note for part in parts for note in part.get("annotations") or ()]:
        message["annotations"] = [
            {"type": note["type"], note["type"]: without(note, ["type"])} for note in notes
        ]
    choice: Json = {"message": message, "finish_reason": _finish_of_response(response)}
    if tokens := [token for part in parts for token in part.get("logprobs") or ()]:
        choice["logprobs"] = {"content": tokens}
    return extras(without(response, _OF_A_RESPONSE) | {"output": others}, ()) | {
        "choices": [choice]
    }


def _call_of_item(item: Json, kind: str) -> Json:
    inner = {key: item[key] for key in ("name", "arguments", "input") if key in item}
    under = "function" if kind == "function_call" else "custom"
    return {"id": item.get("call_id"), under: inner, **extras(item, _OF_A_CALL_ITEM)}


def _finish_of_response(response: Json) -> object:
    status = response.get("status")
    if status in ("queued", "in_progress"):
        return "aborted"
    if status in FAILURES:
        return status
    return (response.get("incomplete_details") or {}).get("reason") or status


def _usage(usage: object) -> Json | None:
    """None unless both counts are stated, since a made-up 0 would be taken for a count."""
    if not isinstance(usage, dict):
        return None
    sides = ("prompt", "completion") if "prompt_tokens" in usage else ("input", "output")
    prompt, completion = (count(usage.get(f"{side}_tokens")) for side in sides)
    if prompt is None or completion is None:
        return None
    read: Json = {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
    }
    for side, ours in zip(sides, ("prompt", "completion"), strict=True):
        if isinstance(details := usage.get(f"{side}_tokens_details"), dict):
            counts = {key: count(value) for key, value in details.items()}
            if counts := {key: value for key, value in counts.items() if value is not None}:
                read[f"{ours}_tokens_details"] = counts
    known = [f"{side}_tokens{end}" for side in sides for end in ("", "_details")]
    return read | without(usage, (*read, *known, *_PROVIDERS_COSTS))
