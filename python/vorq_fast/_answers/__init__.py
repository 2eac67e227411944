"""Gives a provider's result the form that OpenAI gives an answer to a URL."""

import time

from ..errors import Code, Error
from .chat import Json, chat_of
from .embeddings import embeddings_of
from .responses import media_response, response_of, response_with

__all__ = ["empty_response", "openai_form"]


def openai_form(
    result: Json,
    url: str,
    model: str,
    *,
    job_id: str,
    request: Json | None = None,
    created: int | None = None,
) -> Json:
    """The answer to a call of `url` for `model`. `result` is a `JobResult.raw`, and is not changed.

    `request` gives the encoding of embeddings, and the settings that a Responses object repeats.
    `created` is the time to state if the result has none. A result that cannot take the form,
    such as an image for a chat URL, is refused as `bad_answer`.
    """
    request, name = request or {}, job_id.removeprefix("0x")
    created = int(time.time()) if created is None else created
    is_media = not result.get("choices") and bool(result.get("images") or result.get("video"))
    try:
        match url:
            case "/v1/chat/completions":
                return chat_of(result, model, name, created)
            case "/v1/responses" if is_media:
                return media_response(result, model, name, created, request)
            case "/v1/responses":
                return response_of(chat_of(result, model, name, created), name, request)
            case "/v1/embeddings":
                return embeddings_of(result, model, request.get("encoding_format") == "base64")
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        pass  # The provider wrote the result, so any part may be missing or of any type.
    else:
        raise Error(Code.INVALID_FIELD, "is no URL that has an answer", "url")
    raise Error(Code.BAD_ANSWER, f"the provider's result is no answer to {url}")


def empty_response(model: str, job_id: str, created: int, request: Json | None) -> Json:
    """The Responses object of a job that has no output."""
    return response_with([], model, job_id.removeprefix("0x"), created, request or {})
