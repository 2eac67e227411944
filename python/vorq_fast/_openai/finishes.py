"""Why a generation ended, in OpenAI's words, and the error for one that broke off."""

from ..errors import Error
from .values import Json, text

_SYNONYMS = {
    "stop": "stop eos eos_token eot end end_turn end_of_turn stop_sequence complete completed",
    "length": "length max_tokens max_output_tokens max_completion_tokens max_length model_length "
    "token_limit context_length model_context_window_exceeded",
    "content_filter": "content_filter content_filtered sensitive safety image_safety recitation "
    "blocklist prohibited_content spii guardrail_intervened refusal error_toxic",
    "tool_calls": "tool_calls tool_call tool_use function_call",
}
_KNOWN = {word: reason for reason, words in _SYNONYMS.items() for word in words.split()}

FAILURES = frozenset(
    {
        *("abort", "aborted", "cancelled", "canceled", "timeout", "failed"),
        *("error", "engine_error", "network_error", "server_error"),
        *("insufficient_system_resource", "malformed_function_call"),
    }
)


class GenerationFailed(Error):
    """The model's server broke off, though the job was settled and paid for.

    `answer` is what it wrote until then, in the form of the route. No message or `repr` shows it.
    """

    answer: Json


def finish_reason(stated: object, has_calls: bool) -> str:
    """A reason that is neither known nor a failure is handed on as it is."""
    if isinstance(stated, dict):  # SGLang's own form.
        stated = stated["type"]
    if stated == "stop":
        return "stop"
    given = "stop" if stated is None or stated == "" else text(stated)
    if given.lower() in FAILURES:
        return given.lower()
    reason = _KNOWN.get(given.lower(), given)
    return "tool_calls" if reason == "stop" and has_calls else reason
