"""A chat completion or a media result as a Responses object."""

from .chat import Json, count, text

_CUT_SHORT = {"length": "max_output_tokens", "content_filter": "content_filter"}
_IMAGE_FORMATS = {"image/png": "png", "image/jpeg": "jpeg", "image/webp": "webp"}
_REPEATED: dict[str, tuple[type, ...]] = {
    "instructions": (str,),
    "max_output_tokens": (int,),
    "temperature": (int, float),
    "top_p": (int, float),
    "metadata": (dict,),
}


def response_of(chat: Json, name: str, request: Json) -> Json:
    """`chat` is as `chat_of` gives it."""
    message, finish = chat["choices"][0]["message"], chat["choices"][0]["finish_reason"]
    status = "incomplete" if finish in _CUT_SHORT else "completed"
    output: list[Json] = []
    if isinstance(thought := message.get("reasoning") or message.get("reasoning_content"), str):
        content = [{"type": "reasoning_text", "text": thought}]
        output.append({"type": "reasoning", "id": "rs_" + name, "summary": [], "content": content})
    parts: list[Json] = []
    calls = message.get("tool_calls", ())
    if message["content"] or not (message["refusal"] or calls):
        parts.append({"type": "output_text", "text": message["content"] or "", "annotations": []})
    if message["refusal"]:
        parts.append({"type": "refusal", "refusal": message["refusal"]})
    if parts:
        said = {"role": "assistant", "status": status, "content": parts}
        output.append({"type": "message", "id": "msg_" + name, **said})
    for number, call in enumerate(calls):
        ids = {"id": f"fc_{name}_{number}", "call_id": call["id"]}
        output.append({"type": "function_call", **ids, **call["function"], "status": status})
    response = response_with(output, chat["model"], name, chat["created"], request)
    if status == "incomplete":
        response |= {"status": status, "incomplete_details": {"reason": _CUT_SHORT[finish]}}
    if usage := chat.get("usage"):
        cached = usage.get("prompt_tokens_details", {"cached_tokens": 0})
        response["usage"] = {
            "input_tokens": usage["prompt_tokens"],
            "input_tokens_details": cached | {"cache_write_tokens": 0},
            "output_tokens": usage["completion_tokens"],
            "output_tokens_details": usage.get(
                "completion_tokens_details", {"reasoning_tokens": 0}
            ),
            "total_tokens": usage["total_tokens"],
        }
    return response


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
    return response | {key: result[key] for key in ("seed", "note") if key in result}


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


def _flat(tool: Json) -> Json:
    """A request may name a function in chat's nested way."""
    nested = tool.get("function")
    return {"type": "function", **nested} if isinstance(nested, dict) else tool
