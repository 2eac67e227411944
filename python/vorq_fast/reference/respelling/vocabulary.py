"""The options that a provider reads, with their types, and the keys that it is known to drop."""

from collections.abc import Callable
from typing import Any

from ..fields import invalid, under
from ..units import CEILINGS
from ..values import as_integer, as_text, contents, is_array, is_object, items
from .edits import is_dropped

_NUMBERS = (
    *("temperature", "top_p", "min_p"),
    *("frequency_penalty", "presence_penalty", "repetition_penalty"),
)
_LEAST = {"seed": None, "top_k": None, "dimensions": 1}
_LEAST |= dict.fromkeys(("min_tokens", "reasoning_max_tokens", "top_logprobs"), 0)
_FITS: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(_NUMBERS, lambda it: isinstance(it, float) or as_integer(it) is not None),
    **dict.fromkeys(("logprobs", "parallel_tool_calls"), lambda it: isinstance(it, bool)),
    **dict.fromkeys(("response_format", "logit_bias"), is_object),
    "reasoning_effort": lambda it: isinstance(it, str),
    "stop": lambda it: all(isinstance(one, str) for one in (items(it) if is_array(it) else [it])),
    "tools": is_array,
    "tool_choice": lambda it: isinstance(it, str) or is_object(it),
    "encoding_format": lambda it: as_text(it) in ("float", "base64"),
}
OPTIONS = (*_FITS, *_LEAST)
READ = ("messages", "input", *CEILINGS, *OPTIONS)

# Keys that would change the answer, each with the one value, besides null, that would not.
_EMPTY = object()
DROPPED: dict[str, object] = {
    **dict.fromkeys(("guided_choice", "guided_regex", "guided_grammar", "structural_tag"), _EMPTY),
    **dict.fromkeys(("grammar", "regex", "ebnf", "json_schema", "response_schema"), _EMPTY),
    **dict.fromkeys(("chat_template_kwargs", "enable_thinking", "thinking", "think"), _EMPTY),
    **dict.fromkeys(("thinking_budget", "thinking_token_budget", "reasoning_budget"), _EMPTY),
    **dict.fromkeys(("max_new_tokens", "num_predict", "n_predict"), _EMPTY),
    "modalities": "text",
    "audio": _EMPTY,
    "do_sample": True,
    "typical_p": 1,
    "top_a": 0,
    "mirostat": 0,
    "use_beam_search": False,
    "length_penalty": 1,
    "repeat_penalty": 1,
    **dict.fromkeys(("random_seed", "stop_token_ids"), _EMPTY),
    "ignore_eos": False,
    **dict.fromkeys(("bad_words", "allowed_token_ids", "chat_template"), _EMPTY),
    "continue_final_message": False,
    "add_generation_prompt": True,
    "include_stop_str_in_output": False,
    **dict.fromkeys(("truncate_prompt_tokens", "prompt_logprobs"), _EMPTY),
    "echo": False,
    **dict.fromkeys(("suffix", "documents", "generation_config", "sampling_params"), _EMPTY),
    **dict.fromkeys(("output_dimension", "output_dimensionality"), _EMPTY),
}


def typed(name: str, value: object, path: str) -> object:
    """The value of the option `name`, as it is or as the integer that a whole float stands for."""
    if name in _FITS:
        if not _FITS[name](value):
            raise invalid(path, "of the option's type")
        return value
    least, number = _LEAST[name], as_integer(value)
    if isinstance(value, float) and float.is_integer(value) and float.__abs__(value) <= 2**53:
        value = number = float.__int__(value)
    if number is None or (least is not None and not least <= number < 2**63):
        raise invalid(path, "an integer" if least is None else f"an integer of at least {least}")
    return value


def refuse_unknown_keys(words: dict[str, Any]) -> None:
    for name, neutral in DROPPED.items():
        if words.get(name) is not None and not _is_neutral(words[name], neutral):
            raise is_dropped(name)
    spelled = (*READ, "instructions")
    for key in words:
        if key not in spelled and any(_is_near(_letters(key), _letters(it)) for it in spelled):
            raise is_dropped(under(None, key))


def _is_neutral(value: object, neutral: object) -> bool:
    if neutral is _EMPTY:
        return as_text(value) == "" or contents(value) in ([], {})
    if neutral == "text":
        return is_array(value) and all(as_text(each) == "text" for each in items(value))
    same_type = isinstance(value, bool) == isinstance(neutral, bool)
    return same_type and isinstance(value, int | float) and value == neutral


def _letters(key: str) -> bytes:
    return key.encode().translate(None, b"_- ").lower()


def _is_near(given: bytes, meant: bytes) -> bool:
    """Equal but for a plural or, in a long name, one added, lost, replaced or swapped letter."""
    if given.removesuffix(b"s") == meant.removesuffix(b"s"):
        return True
    return len(meant) >= 7 and any(
        given[:at] == meant[:at]
        and (
            meant[at:] == given[at + 1 :]
            or meant[at + 1 :] in (given[at:], given[at + 1 :])
            or meant[at:] == given[at : at + 2][::-1] + given[at + 2 :]
        )
        for at in range(len(meant) + 1)
    )
