"""Reads a call of OpenAI's API: what goes to the exchange, and how the answer is wanted."""

import json
from contextlib import suppress
from typing import NamedTuple

from .._core import BatchLine, parse_lines, require_loadable
from ..errors import Code, Error
from .values import CHAT, EMBEDDINGS, RESPONSES, Json, without


class Request(NamedTuple):
    """`line` is what is ordered, and `settings` is the `request` that `openai_form` needs."""

    route: str
    line: BatchLine
    settings: Json
    stream: bool
    with_usage: bool
    background: bool
    store: bool | None

    def __repr__(self) -> str:
        return f"Request({self.route!r}, model={self.line.model!r})"


def parse_body(body: bytes) -> Json:
    """The JSON object of an HTTP body, with its keys in the order given."""
    require_loadable(body)
    # The parser's own errors hold the whole text.
    with suppress(ValueError, RecursionError):
        parsed = json.loads(body)
        if isinstance(parsed, dict):
            return parsed
    raise Error(Code.INVALID_JSON, "the body must be a JSON object")


def read_request(route: str, body: Json) -> Request:
    """Takes out what only says how the answer is delivered. `body` is not changed."""
    stream, background = bool(_flag(body, "stream")), bool(_flag(body, "background"))
    if stream and route == EMBEDDINGS:
        raise Error(Code.UNSUPPORTED_REQUEST, "embeddings cannot be streamed", "stream")
    if background and route != RESPONSES:
        raise Error(Code.UNSUPPORTED_REQUEST, f"is only for {RESPONSES}", "background")
    options = body.get("stream_options")
    with_usage = isinstance(options, dict) and options.get("include_usage") is True
    # Stored keys are tied to a hash of this line, so no other member may be taken out.
    ordered = without(body, ("stream", "stream_options", "background"))
    [line] = parse_lines([{"url": route, "body": ordered}], 1)
    if isinstance(line, Error):
        raise from_body(line)
    settings = _settings(route, ordered)
    return Request(route, line, settings, stream, with_usage, background, _flag(body, "store"))


def settings_of(line: BatchLine) -> Json:
    """The `request` that `openai_form` needs, for a line of a batch file."""
    if line.route == CHAT and b'"functions":' not in line.ordered:
        return {}
    return _settings(line.route, json.loads(line.ordered))


def from_body(error: Error) -> Error:
    """The core reads a request as the `body` of a batch line, which the caller never wrote."""
    head, _, rest = (error.path or "").partition(".")
    return error.replace(path=rest or None, index=None) if head == "body" else error


def _settings(route: str, body: Json) -> Json:
    """Leaves out the conversation, which no answer depends on."""
    return body if route == EMBEDDINGS else without(body, ("input", "messages"))


def _flag(body: Json, name: str) -> bool | None:
    value = body.get(name)
    if value is not None and not isinstance(value, bool):
        raise Error(Code.INVALID_FIELD, "must be true or false", name)
    return value
