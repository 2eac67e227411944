"""Puts a request in the words that a provider reads, or refuses it, and then counts it."""

from typing import Any

from ...errors import Code, Error
from ..canonical import SCHEMA_KEYS, write
from ..fields import read_root
from ..network import Network
from ..units import Hints, Units, count
from ..values import as_count, items
from . import media, options, prompt, tools, vocabulary
from .edits import Changes, changed, given, unsupported

_MISPLACED = ("extra_body", "vorq", "max_rate_in", "max_rate_out", "units_out")
_IDENTIFIERS = ("user", "metadata", "safety_identifier")
_STEPS = (
    options.respell_format,
    options.respell_guided_json,
    options.respell_reasoning,
    tools.respell,
    tools.respell_choice,
    options.respell_stop,
    options.respell_logprobs,
)


def count_and_write(
    value: object, network: Network, hints: Hints, respell: bool
) -> tuple[Units, bytes]:
    """A request's units and its JSON, both as they are to be sealed."""
    unsorted = SCHEMA_KEYS if respell else ()

    def counted(request: object) -> tuple[Units, bytes]:
        return count(request, network.rules, hints, unsorted), write(request, None, unsorted)

    if not respell:
        return counted(value)
    words, changes, on_exchange = read_root(value, "a request"), Changes(), network.name is None
    for name in given(words, _MISPLACED):
        raise unsupported("is not read inside a request", name)
    shape = media.respell(words, hints.expect, changes)
    if on_exchange:
        changes.removed += given(words, _IDENTIFIERS)
        if shape != "text":
            media.respell_prompt(words, changes)
    if shape == "text":
        # A flaw in the JSON is named by the caller's own path.
        plain = counted(value)
        if plain[0].shape == "text":
            _respell_text(words, on_exchange, hints, changes)
        if not changes:
            return plain
    return counted(changed(value, *changes.removed, **changes.added) if changes else value)


def _respell_text(words: dict[str, Any], on_exchange: bool, hints: Hints, changes: Changes) -> None:
    for name in ("n", "best_of"):
        if (as_count(words.get(name)) or 0) > 1 and (on_exchange or hints.units_out is None):
            raise unsupported("a job gives one answer: order each on its own", name)
    if on_exchange:
        options.require_no_state(words)
        vocabulary.refuse_unknown_keys(words)
        more_tools = prompt.respell(words, hints.units_out == 0, changes)
        options.check_types(words, changes)
        for step in _STEPS:
            step(words, changes)
        if more_tools:
            changes.added["tools"] = items(changes.value(words, "tools")) + more_tools
        return
    # A private network's workers read words of their own, so only a contradiction is refused.
    prompt.require_agreement(words)
    for step in _STEPS:
        try:
            step(words, Changes())
        except Error as error:
            if error.code == Code.AMBIGUOUS_REQUEST:
                raise
