"""The one reader of OpenAI's requests and the one writer of its answers, whole or streamed."""

from .answers import empty_response, failed_response, openai_form
from .finishes import GenerationFailed
from .requests import Request, from_body, parse_body, read_request, settings_of
from .streams import EventStream
from .values import CHAT, EMBEDDINGS, RESPONSES, Json

__all__ = [
    "CHAT",
    "EMBEDDINGS",
    "RESPONSES",
    "EventStream",
    "GenerationFailed",
    "Json",
    "Request",
    "empty_response",
    "failed_response",
    "from_body",
    "openai_form",
    "parse_body",
    "read_request",
    "settings_of",
]
