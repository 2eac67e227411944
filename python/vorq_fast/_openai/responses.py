"""A chat completion or a media result as a Responses object."""

from .values import Json, count, extras, text, without

_IMAGE_FORMATS = {"image/png": "png", "image/jpeg": "jpeg", "image/webp": "webp"}
_REPEATED: dict[str, tuple[type, ...]] = {
    "instructions": (str,),
    "max_output_tokens": (int,),
    "temperature": (int, float),
    "top_p": (int, float),
    "top_logprobs": (int,),
    "metadata": (dict,),
}
_OF_A_CHAT = ("created", "choices", "usage", "system_fingerprint")
_OF_A_CHOICE = ("index", "message", "logprobs", "finish_reason")
_REASONING = ("reasoning", "reasoning_content")
_OF_A_MESSAGE = ("role", "content", "refusal", "annotations", "tool_calls", *_REASONING)


def response_of(chat: Json, name: str, request: Json, others: list[Json]) -> Json:
    """`chat` is as `chat_of` gives it. `others` are items that only a Responses object can hold."""
    choice = chat["choices"][0]
    message, finish = choice["message"], choice["finish_reason"]
    status = "completed" if finish in ("stop", "tool_calls") else "incomplete"
    output: list[Json] = []
    if isinstance(thought := message.get("reasoning") or message.get("reasoning_content"), str):
        content = [{"type": "reasoning_text", "text": thought}]
        output.append({"type": "reasoning", "id": "rs_" + name, "summary": [], "content": content})
    unknown = extras(chat, _OF_A_CHAT) | extras(choice, _OF_A_CHOICE)
    if parts := _parts(message, choice["logprobs"]):
        said = {"role": "assistant", "status": status, "content": parts}
        output.append(
            extras(message, _OF_A_MESSAGE) | {"type": "message", "id": "msg_" + name} | said
        )
    else:
        unknown |= extras(message, _OF_A_MESSAGE)
    for number, call in enumerate(message.get("tool_calls", ())):
        output.append(_call_item(call, f"{name}_{number}") | {"status": status})
    output += others
    response = response_with(output, chat["model"], name, chat["created"], request)
    if status == "incomplete":
        reason = "max_output_tokens" if finish == "length" else finish
        response |= {"status": status, "incomplete_details": {"reason": reason}}
    if usage := chat.get("usage"):
        response["usage"] = _usage(usage)
    if cause := unknown.get("error"):
        response["provider_error"] = cause
    return response | without(unknown, response)


def _parts(message: Json, logprobs: Json | None) -> list[Json]:
    parts: list[Json] = []
    if message["content"] or not (message["refusal"] or message.get("tool_calls")):
        notes = [_flat(note) for note in message.get("annotations") or ()]
        parts.append(
            {"type": "output_text", "text": message["content"] or "", "annotations": notes}
        )
        if logprobs and logprobs.get("content"):
            parts[0]["logprobs"] = [
                _token(each) | {"top_logprobs": [*map(_token, each.get("top_logprobs") or ())]}
                for each in logprobs["content"]
            ]
    if message["refusal"]:
        parts.append({"type": "refusal", "refusal": message["refusal"]})
    return parts


def _token(logprob: Json) -> Json:
    """A chat may leave out a token's bytes, and a Responses object may not."""
    if logprob.get("bytes") is not None:
        return logprob
    return logprob | {"bytes": list(logprob["token"].encode(errors="replace"))}


def _call_item(call: Json, name: str) -> Json:
    kind, prefix = ("function_call", "fc") if "function" in call else ("custom_tool_call", "ctc")
    return _flat(call) | {"type": kind, "id": f"{prefix}_{name}", "call_id": call["id"]}


def _usage(usage: Json) -> Json:
    given_in, given_out = "prompt_tokens_details", "completion_tokens_details"
    ours = {
        "input_tokens": usage["prompt_tokens"],
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0}
        | usage.get(given_in, {}),
        "output_tokens": usage["completion_tokens"],
        "output_tokens_details": {"reasoning_tokens": 0} | usage.get(given_out, {}),
    }
    return extras(usage, ("prompt_tokens", "completion_tokens", given_in, given_out)) | ours


def media_response(result: Json, model: str, name: str, created: int, request: Json) -> Json:
    """Images are output items. OpenAI has no item for a clip, so that stands in `video`."""
    output = []
    for number, frame in enumerate(result.get("images") or ()):
        item = {"type": "image_generation_call", "id": f"ig_{name}_{number}", "status": "completed"}
        if kind := _IMAGE_FORMATS.get(frame.get("content_type")):
            item["output_format"] = kind
        if (width := count(frame.get("width"))) and (height := count(frame.get("height"))):
            item["size"] = f"{width}x{height}"
        output.append(item | {"result": text(frame["b64"])})
    response = response_with(output, model, name, created, request)
    if clip := result.get("video"):
        response["video"] = clip | {"b64": text(clip["b64"])}
    elif len(output) < (count(request.get("num_images") or request.get("n")) or 1):
        response["status"] = "incomplete"
    return response | without(result, (*response, "images", "video", "usage", "vorq"))


def response_with(output: list[Json], model: str, name: str, created: int, request: Json) -> Json:
    given, choice = request.get("tools"), request.get("tool_choice")
    tools = given if isinstance(given, list) else []
    repeated = {
        key: request[key] for key, kinds in _REPEATED.items() if type(request.get(key)) in kinds
    }
    return {
        "id": "resp_" + name,
        "object": "response",
        "created_at": created,
        "model": model,
        "status": "completed",
        "error": None,
        "incomplete_details": None,
        "output": output,
        "parallel_tool_calls": request.get("parallel_tool_calls") is not False,
        "tool_choice": _flat(choice) if isinstance(choice, dict) else choice or "auto",
        "tools": [_flat(tool) for tool in tools if isinstance(tool, dict)],
        **repeated,
    }


def _flat(tagged: Json) -> Json:
    """Chat's `{"type": kind, kind: {...}}` as the Responses API writes it, on one level."""
    kind = tagged.get("type", "function")
    if not (isinstance(kind, str) and isinstance(tagged.get(kind), dict)):
        return tagged
    return {"type": kind, **without(tagged, [kind]), **tagged[kind]}
