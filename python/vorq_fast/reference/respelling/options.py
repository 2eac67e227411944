"""The options of a text request in their chat spellings: format, effort, stops and logprobs."""

from collections.abc import Callable
from typing import Any

from ..fields import invalid
from ..units import CEILINGS, has_media_key
from ..values import as_count, as_text, is_array, is_object, items
from .edits import (
    Changes,
    changed,
    disagrees,
    get,
    given,
    inside,
    is_dropped,
    kind_of,
    needs_state,
    same,
    tagged,
)
from .vocabulary import OPTIONS, typed

_LOGPROBS = "message.output_text.logprobs"
_CONSTRAINTS = ("choice", "regex", "grammar", "structural_tag", "json_object")


def require_no_state(words: dict[str, Any]) -> None:
    stored = given(words, ("previous_response_id", "conversation"))
    stored += ["prompt"] * is_object(words.get("prompt"))
    for name in stored + given(words, ("web_search_options", "data_sources", "mcp_servers")):
        raise needs_state(name)


def check_types(words: dict[str, Any], changes: Changes) -> None:
    """Leaves out null options, and checks the types of the others."""
    for name, value in words.items():
        if value is None and (name in OPTIONS or (name in CEILINGS and not has_media_key(words))):
            changes.removed.append(name)
        elif name in OPTIONS and (new := typed(name, value, name)) is not value:
            changes.added[name] = new
    for name in given(words, ("text", "reasoning", "guided_json", "structured_outputs")):
        if not is_object(words[name]):
            raise invalid(name, "an object")
    if given(words, ["include"]) and not is_array(words["include"]):
        raise invalid("include", "a list")


def merge(source: str, value: object, name: str, own: object, changes: Changes) -> None:
    """Gives `name` the value that came from another spelling, unless its own differs."""
    value = typed(name, value, source)
    if own is not None and not same(own, value):
        raise disagrees(source, name)
    changes.added[name] = value


def _take_from(words: dict[str, Any], name: str, taken: list[str], changes: Changes) -> None:
    if rest := changed(words[name], *taken):
        changes.added[name] = rest
    else:
        changes.removed.append(name)


def nested(flat: object, kind: str) -> object | None:
    if kind_of(flat) != kind or get(flat, kind) is not None:
        return None
    return tagged(kind, changed(flat, "type", kind))


def own_value(
    words: dict[str, Any], name: str, respell: Callable[[object], object | None], changes: Changes
) -> object:
    """Respells the value of `name` in place. Returns it, changed or not."""
    with inside(name):
        new = respell(words.get(name))
    if new is None:
        return words.get(name)
    changes.added[name] = new
    return new


def respell_format(words: dict[str, Any], changes: Changes) -> None:
    own = own_value(words, "response_format", lambda flat: nested(flat, "json_schema"), changes)
    if (flat := get(words.get("text"), "format")) is not None:
        _take_from(words, "text", ["format"], changes)
        merge("text.format", nested(flat, "json_schema") or flat, "response_format", own, changes)


def respell_guided_json(words: dict[str, Any], changes: Changes) -> None:
    for name in given(words, ("guided_json", "structured_outputs")):
        schema = words[name]
        if name == "structured_outputs":
            for other in _CONSTRAINTS:
                if get(schema, other) is not None:
                    raise is_dropped(f"{name}.{other}")
            if (schema := get(schema, "json")) is None:
                continue
        if not is_object(schema):
            raise invalid(name, "an object")
        changes.removed.append(name)
        if (own := changes.value(words, "response_format")) is None:
            named = {"name": "response", "schema": schema}
            changes.added["response_format"] = tagged("json_schema", named)
        elif not same(get(get(own, "json_schema"), "schema"), schema):
            raise disagrees(name, "response_format")


def respell_reasoning(words: dict[str, Any], changes: Changes) -> None:
    reasoning = words.get("reasoning")
    if get(reasoning, "enabled") is False:
        raise is_dropped("reasoning.enabled")
    taken = [key for key in ("effort", "max_tokens") if get(reasoning, key) is not None]
    for key in taken:
        name = f"reasoning_{key}"
        merge(f"reasoning.{key}", get(reasoning, key), name, words.get(name), changes)
    if taken:
        _take_from(words, "reasoning", taken, changes)


def respell_stop(words: dict[str, Any], changes: Changes) -> None:
    if (stops := words.get("stop_sequences")) is not None:
        changes.removed.append("stop_sequences")
        merge("stop_sequences", stops, "stop", words.get("stop"), changes)


def respell_logprobs(words: dict[str, Any], changes: Changes) -> None:
    include = items(words.get("include"))
    rest = [each for each in include if as_text(each) != _LOGPROBS]
    if included := len(rest) < len(include):
        changes.removed.append("include")
        changes.added |= {"include": rest} if rest else {}
    top, own = as_count(words.get("top_logprobs")), words.get("logprobs")
    if own is True:
        return
    if not (included or top):
        changes.removed += ["top_logprobs"] * (top is not None)
        changes.added.pop("top_logprobs", None)
    elif own is None:
        changes.added["logprobs"] = True
    else:
        raise invalid("logprobs", "true, as the request asks for logprobs")
