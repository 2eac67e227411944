"""Reads a tenant's request: what goes to the exchange, and how the answer is wanted."""

import hashlib
import json
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from .._core import BatchLine, parse_lines, require_loadable
from ..errors import Code, Error
from .joining import KEY_PREFIX
from .replies import Json

CHAT, RESPONSES, EMBEDDINGS = "/v1/chat/completions", "/v1/responses", "/v1/embeddings"


class Wish(NamedTuple):
    """`settings` has what the answer may repeat.

    `digest` is equal for identical requests under one key, and tells nothing without that key.
    """

    route: str
    line: BatchLine
    settings: Json
    digest: str
    stream: bool
    with_usage: bool
    background: bool


def read(route: str, body: bytes, key: str) -> Wish:
    request = _parsed(body)
    stream, background = _flag(request, "stream"), _flag(request, "background")
    if stream and route == EMBEDDINGS:
        raise Error(Code.UNSUPPORTED_REQUEST, "embeddings cannot be streamed", "stream")
    if background and route != RESPONSES:
        raise Error(Code.UNSUPPORTED_REQUEST, f"is only for {RESPONSES}", "background")
    options = request.pop("stream_options", None)
    with_usage = isinstance(options, dict) and options.get("include_usage") is True
    [line] = parse_lines([{"url": route, "body": request}], 1)
    if isinstance(line, Error):
        raise from_body(line)
    digest = hashlib.blake2b(route.encode(), key=key.encode(), digest_size=16)
    digest.update(body)
    kept = () if route == CHAT else request.keys() - {"input", "messages"}
    settings = {name: request[name] for name in kept}
    return Wish(route, line, settings, digest.hexdigest(), stream, with_usage, background)


def from_body(error: Error) -> Error:
    """The core reads a request as the `body` of a batch line, which the tenant never wrote."""
    head, _, rest = (error.path or "").partition(".")
    return error.replace(path=rest or None, index=None) if head == "body" else error


def _parsed(body: bytes) -> Json:
    require_loadable(body)
    # The parser's own errors hold the whole text.
    with suppress(ValueError, RecursionError):
        request = json.loads(body)
        if isinstance(request, dict):
            return request
    raise Error(Code.INVALID_JSON, "the body must be a JSON object")


def _flag(request: Json, name: str) -> bool:
    value = request.pop(name, None)
    if value is not None and not isinstance(value, bool):
        raise Error(Code.INVALID_FIELD, "must be true or false", name)
    return bool(value)


def idempotent_key(headers: Mapping[str, str], tenant: str) -> str | None:
    """The job's key for a request with an `Idempotency-Key`, which is each tenant's own."""
    if given := headers.get("idempotency-key"):
        return KEY_PREFIX + hashlib.sha256(f"{tenant}\0{given}".encode()).hexdigest()
    return None


def retries(headers: Mapping[str, str]) -> int:
    """How often OpenAI's clients say that they have sent this request before."""
    stated = headers.get("x-stainless-retry-count", "")
    return int(stated) if stated.isdecimal() and len(stated) < 6 else 0


def patience(headers: Mapping[str, str]) -> float:
    """After how many silent seconds the client says that it gives up."""
    if stated := headers.get("x-stainless-read-timeout"):
        with suppress(ValueError):
            if (seconds := float(stated)) > 0:
                return seconds
    return math.inf
