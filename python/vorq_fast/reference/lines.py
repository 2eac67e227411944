"""The one reader of batch lines. A line is read with no market, then held against an ask."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..errors import Code, Error
from .batch import Batch, read_instance
from .canonical import SCHEMA_KEYS, canonical_json, ordered_json
from .fields import invalid, read_custom_id, read_object, read_root, read_text, read_uint
from .money import read_usd, trim_usd
from .network import Ask
from .parsing import load
from .respelling.edits import changed, get, inside
from .units import Shape
from .values import Json, as_text, items

_RESPONSES, _CHAT, _EMBEDDINGS = "/v1/responses", "/v1/chat/completions", "/v1/embeddings"
ENDPOINTS = (_RESPONSES, _EMBEDDINGS)

_STEERING = ("model", "max_rate_in", "max_rate_out", "provider", "units_out")
# Beside the body these would do nothing, and so set another price or meaning than was meant.
OF_THE_BODY = (
    *_STEERING,
    *("vorq", "extra_body"),
    *("max_tokens", "max_output_tokens", "max_completion_tokens", "reasoning_max_tokens"),
    *("messages", "input", "instructions", "system", "tools", "tool_choice", "response_format"),
    *("reasoning", "reasoning_effort", "temperature", "top_p", "stop", "seed", "n", "dimensions"),
    *("encoding_format", "size", "width", "height", "resolution", "aspect_ratio", "num_images"),
    *("seconds", "duration", "duration_secs"),
)


@dataclass(frozen=True)
class BatchLine:
    """A line of a batch file. Any call that takes a request takes it too."""

    custom_id: str | None
    url: str | None
    route: str
    model: str
    max_rate_in: str | None
    max_rate_out: str | None
    provider: int | None
    units_out: int | None
    request: bytes = field(repr=False)
    ordered: bytes = field(repr=False)

    @property
    def endpoint(self) -> str:
        """The URL that the order goes out under."""
        return endpoint_of(self.route)

    @property
    def expect(self) -> Shape | None:
        return None if self.route == _RESPONSES else "text"

    def check(self, ask: Ask) -> None:
        """Refuses an ask that does not meet the line's ceilings, provider or URL."""
        rates = read_instance(ask, "ask", Ask).rates
        for path, most, rate in (
            ("body.max_rate_in", self.max_rate_in, rates.rate_in),
            ("body.max_rate_out", self.max_rate_out, rates.rate_out),
        ):
            if most is not None and read_usd(most, path, rates.decimals) < rate:
                raise Error(Code.ASK_MISMATCH, "is below the market's ask", path)
        if self.provider not in (None, ask.provider_id):
            reason = f"the market's ask is from provider {ask.provider_id}"
            raise Error(Code.ASK_MISMATCH, reason, "body.provider")
        if self.expect and ask.shape not in (None, self.expect):
            raise Error(Code.WRONG_SHAPE, f"is for text, and the model makes {ask.shape}s", "url")


def parse_lines(lines: Iterable[Json], threads: int | None = None) -> list[BatchLine | Error]:
    """Reads batch lines, each JSON text or a dict. A bad line's place holds its error."""
    return Batch("lines", lines, threads).run(_parse, True)


def route_of(url: object) -> str:
    """The URL in OpenAI's spelling. Azure writes each without `/v1`."""
    for route in (_RESPONSES, _CHAT, _EMBEDDINGS):
        if url is None or as_text(url) in (route, route.removeprefix("/v1")):
            return route
    raise invalid("url", f"{_RESPONSES}, {_CHAT} or {_EMBEDDINGS}")


def endpoint_of(route: str) -> str:
    return _EMBEDDINGS if route == _EMBEDDINGS else _RESPONSES


def _parse(text: Json) -> BatchLine:
    line = read_root(load(text), "a batch line")
    for name in OF_THE_BODY:
        if line.get(name) is not None and not _is_copy(line[name], get(line.get("body"), name)):
            raise Error(Code.INVALID_FIELD, "belongs inside body", name)
    custom_id, method = read_custom_id(line.get("custom_id")), line.get("method")
    if method is not None and (as_text(method) or "").encode().upper() != b"POST":
        raise invalid("method", "POST")
    url, route = as_text(line.get("url")), route_of(line.get("url"))
    body = read_object(line.get("body"), "body")
    with inside("body"):
        model = read_text(body.get("model"), "model")
        most_in, most_out = _ceiling(body, "max_rate_in"), _ceiling(body, "max_rate_out")
        provider, units_out = _number(body, "provider"), _number(body, "units_out")
        if route == _EMBEDDINGS:
            units_out = units_out or 0
        request = changed(line["body"], *_STEERING)
        canonical = canonical_json(request)
    ordered = ordered_json(request) if _may_hold_a_schema(body) else canonical
    return BatchLine(
        custom_id, url, route, model, most_in, most_out, provider, units_out, canonical, ordered
    )


def _may_hold_a_schema(body: dict[str, Any]) -> bool:
    conversation = [*items(body.get("messages")), *items(body.get("input"))]
    return any(body.get(name) is not None for name in SCHEMA_KEYS) or any(
        get(item, "tools") is not None for item in conversation
    )


def _is_copy(beside: object, within: object) -> bool:
    try:
        return canonical_json(beside) == canonical_json(within)
    except Error:
        return False


def _ceiling(body: dict[str, Any], name: str) -> str | None:
    return None if body.get(name) is None else trim_usd(as_text(body[name]), name)


def _number(body: dict[str, Any], name: str) -> int | None:
    return None if body.get(name) is None else read_uint(body[name], name, 32)
