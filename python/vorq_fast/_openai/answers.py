"""Gives a provider's result the form that OpenAI gives an answer to a route."""

import time

from ..errors import Code, Error
from .chat import chat_of, with_legacy_calls
from .embeddings import embeddings_of
from .finishes import FAILURES, GenerationFailed
from .responses import media_response, response_of, response_with
from .values import CHAT, EMBEDDINGS, RESPONSES, Json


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

    `request` gives the number, size and encoding of embeddings, the form of calls, and the settings
    that a Responses object repeats. `created` is the time to state if the result has none.

    A result that cannot take the form, such as an image for a chat URL, is refused as `bad_answer`.
    A generation that broke off raises `GenerationFailed`.
    """
    if url not in (CHAT, RESPONSES, EMBEDDINGS):
        raise Error(Code.INVALID_FIELD, "is no URL that has an answer", "url")
    created = int(time.time()) if created is None else created
    try:
        return _form(result, url, model, job_id.removeprefix("0x"), created, request or {})
    except Error:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        pass  # The provider wrote the result, so any part may be missing or of any type.
    raise Error(Code.BAD_ANSWER, f"the provider's result is no answer to {url}")


def _form(result: Json, url: str, model: str, name: str, created: int, request: Json) -> Json:
    if url == EMBEDDINGS:
        return embeddings_of(result, model, request)
    is_media = not result.get("choices") and bool(result.get("images") or result.get("video"))
    if url == RESPONSES and is_media:
        return media_response(result, model, name, created, request)
    chat = chat_of(result, model, name, created)
    causes = [each["finish_reason"] for each in chat["choices"]]
    if url == RESPONSES:
        others = [] if "choices" in result else chat.get("output", [])
        answer = response_of(chat, name, request, others)
    elif request.get("functions") and not request.get("tools"):
        answer = with_legacy_calls(chat)
    else:
        answer = chat
    for cause in filter(FAILURES.__contains__, causes):
        reason = f"the model's server broke off its answer (finish reason: {cause})"
        failure = GenerationFailed(Code.GENERATION_FAILED, reason)
        failure.answer = answer
        if url == RESPONSES:
            failure.answer = failed_response(answer, f"{failure.code}: {reason}")
        raise failure
    return answer


def empty_response(
    model: str,
    job_id: str,
    created: int,
    request: Json | None,
    status: str = "completed",
    background: bool = False,
) -> Json:
    """The Responses object of a job that has no output."""
    response = response_with([], model, job_id.removeprefix("0x"), created, request or {})
    return response | {"status": status, "background": background}


def failed_response(response: Json, message: str, code: str = "server_error") -> Json:
    """OpenAI's clients know a closed list of codes here, so ours belongs in the message."""
    error = {"code": code, "message": message}
    return response | {"status": "failed", "incomplete_details": None, "error": error}
