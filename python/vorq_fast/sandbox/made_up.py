"""Made-up answers, which say so and quote their request."""

import base64
import hashlib
import json
import math
import struct
import time
import zlib
from functools import lru_cache
from typing import Any, NamedTuple

from .._core import OpenedOrder, count_units
from .catalogue import Model
from .wire import Json

_NOTICE = "Made-up answer from the sandbox to: "
_QUOTED = 200
_MOST_DIMENSIONS, _MOST_IMAGES, _MOST_PIXELS = 4096, 64, 1 << 26


class Reply(NamedTuple):
    """A result, and the counts that its provider settles with."""

    output: Json
    prompt: int
    cached: int = 0
    completion: int = 0


def made_up_vector(text: str, dimensions: int = 8) -> list[float]:
    """The sandbox's embedding of a text. It means nothing, and is exact as 32-bit floats."""
    return [(byte - 128) / 128 for byte in hashlib.shake_256(text.encode()).digest(dimensions)]


def prompts_of(request: Json, model: Model) -> list[str]:
    """The texts that a request asks about. With none, the official provider could not run it."""
    if model.embeds:
        given = request.get("input")
        many = isinstance(given, list) and not all(type(item) is int for item in given)
        items: Any = given if many else [given]
        texts = [item if isinstance(item, str) else json.dumps(item) for item in items]
        return texts if all(items) else []
    if model.shape != "text":
        return [str(request.get("prompt", ""))]
    messages = _messages(request)
    asked = [message for message in messages if message.get("role") == "user"] or messages
    return [_text(message) for message in asked[-1:]]


def mark(prompt: str) -> str:
    return prompt[:_QUOTED]


def reply_to(order: OpenedOrder, model: Model) -> Reply | None:
    """None for a request that cannot be run."""
    request = order.input
    if not (prompts := prompts_of(request, model)):
        return None
    if model.embeds:
        return _embeddings(request, prompts, model)
    answer = _NOTICE + mark(prompts[0])
    if model.shape == "text":
        return _chat(order, request, answer, model)
    try:
        return _media(order, request, answer, model)
    except ValueError:  # Its size cannot be read.
        return None


def _messages(request: Json) -> list[Json]:
    given = request.get("messages") or request.get("input")
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    return [each for each in given if isinstance(each, dict)] if isinstance(given, list) else []


def _text(message: Json) -> str:
    content = message.get("content")
    if isinstance(content, list):
        return "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""


def _tokens(text: str) -> int:
    return len(text) // 4 + 1


def _chat(order: OpenedOrder, request: Json, answer: str, model: Model) -> Reply:
    messages = _messages(request)
    message: Json = {"role": "assistant", "content": answer}
    as_json = json.dumps({"made_up": answer})
    match request:
        case _ if "[sandbox:refuse]" in answer:
            message |= {"content": None, "refusal": answer}
        case {"tools": [{"function": {"name": str(name)}}, *_]} if (
            request.get("tool_choice") != "none" and messages[-1].get("role") != "tool"
        ):
            function = {"name": name, "arguments": as_json}
            call = {"id": "call_" + order.job_id[2:26], "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [call]}
        case {"response_format": {"type": "json_object" | "json_schema"}}:
            message["content"] = as_json
    prompt = sum(_tokens(_text(each)) for each in messages)
    cached = sum(_tokens(_text(each)) for each in messages if each.get("role") == "system")
    completion = min(_tokens(answer), order.terms.units_out)
    finish = "tool_calls" if "tool_calls" in message else "stop"
    output = {
        "id": "chatcmpl-" + order.job_id[2:26],
        "object": "chat.completion",
        "created": int(time.time()),
        "model": "sandbox/" + model.name,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
            "prompt_tokens_details": {"cached_tokens": cached},
        },
    }
    return Reply(output, prompt, cached, completion)


def _embeddings(request: Json, texts: list[str], model: Model) -> Reply | None:
    size = request.get("dimensions") or 8
    if type(size) is not int or not 0 < size <= _MOST_DIMENSIONS:
        return None
    vectors: list[Any] = [made_up_vector(text, size) for text in texts]
    if request.get("encoding_format") != "float":
        vectors = [_base64(struct.pack(f"<{size}f", *vector)) for vector in vectors]
    data = [
        {"object": "embedding", "index": index, "embedding": vector}
        for index, vector in enumerate(vectors)
    ]
    tokens = sum(map(_tokens, texts))
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    output = {"object": "list", "model": "sandbox/" + model.name, "data": data, "usage": usage}
    return Reply(output, tokens)


def _media(order: OpenedOrder, request: Json, answer: str, model: Model) -> Reply | None:
    # One image or one second has as many units as a frame has pixels.
    one = {"num_images": 1} if model.shape == "image" else {"duration_secs": 1, "duration": 1}
    pixels = count_units(request | one).units_out
    units = order.counted_out or pixels
    repeats = units // pixels
    if pixels > _MOST_PIXELS or (model.shape == "image" and repeats > _MOST_IMAGES):
        return None
    width = _width(request, pixels)
    frame: Json = {"width": width, "height": pixels // width}
    if model.shape == "image":
        frame |= {"b64": _base64(_png(width, pixels // width)), "content_type": "image/png"}
        output: Json = {"images": [frame] * repeats}
    else:
        frame |= {"b64": _base64(answer.encode()), "content_type": "video/mp4"}
        output = {"video": frame | {"duration_secs": repeats}}
    return Reply(output | {"units": units, "note": answer}, order.terms.units_in, 0, units)


def _width(request: Json, pixels: int) -> int:
    """The side that divides the pixels and comes nearest to the asked shape."""
    if "width" in request or "height" in request or request.get("resolution") is None:
        return int(request.get("width") or 1024)
    across, _, down = str(request.get("aspect_ratio")).partition(":")
    ideal = math.sqrt(pixels * (int(across) / int(down) if down else 16 / 9))
    sides = (side for side in range(1, 5000) if pixels % side == 0)
    return min(sides, key=lambda side: abs(side - ideal))


@lru_cache(maxsize=16)
def _png(width: int, height: int) -> bytes:
    """Grey and white stripes, one bit deep."""
    rows = (b"\0" + b"\x0f" * ((width + 7) // 8)) * height
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 1, 3, 0, 0, 0),
        b"PLTE" + b"\xc0" * 3 + b"\xff" * 3,
        b"tEXtComment\0Made-up image from the sandbox",
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    ]
    framed = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
