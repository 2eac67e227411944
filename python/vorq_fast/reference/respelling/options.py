"""The options of a text request in their chat spellings: format, effort, tools and stops."""

from collections.abc import Callable
from typing import Any

from ..fields import invalid
from ..values import is_array, is_object, items
from .edits import (
    Changes,
    changed,
    disagrees,
    each,
    get,
    given,
    inside,
    kind_of,
    needs_state,
    same,
    tagged,
    unsupported,
)


def require_no_state(words: dict[str, Any]) -> None:
    stored = given(words, ("previous_response_id", "conversation"))
    stored += ["prompt"] * is_object(words.get("prompt"))
    for name in stored + given(words, ("web_search_options", "data_sources", "mcp_servers")):
        raise needs_state(name)


def _merge(source: str, value: object, name: str, own: object, changes: Changes) -> None:
    """Gives `name` the value that came from another spelling, unless its own differs."""
    if own is not None and not same(own, value):
        raise disagrees(source, name)
    changes.added[name] = value


def _take_from(words: dict[str, Any], name: str, taken: list[str], changes: Changes) -> None:
    if rest := changed(words[name], *taken):
        changes.added[name] = rest
    else:
        changes.removed.append(name)


def _nested(flat: object, kind: str) -> object | None:
    if kind_of(flat) != kind or get(flat, kind) is not None:
        return None
    return tagged(kind, changed(flat, "type", kind))


def _own(
    words: dict[str, Any], name: str, respell: Callable[[object], object | None], changes: Changes
) -> object:
    """Respells the value of `name` in place. Returns it, changed or not."""
    with inside(name):
        new = respell(words.get(name))
    if new is None:
        return words.get(name)
    changes.added[name] = new
    return new


def _format(words: dict[str, Any], changes: Changes) -> None:
    own = _own(words, "response_format", lambda flat: _nested(flat, "json_schema"), changes)
    if (flat := get(words.get("text"), "format")) is not None:
        _take_from(words, "text", ["format"], changes)
        _merge("text.format", _nested(flat, "json_schema") or flat, "response_format", own, changes)


def _reasoning(words: dict[str, Any], changes: Changes) -> None:
    reasoning = words.get("reasoning")
    taken = [key for key in ("effort", "max_tokens") if get(reasoning, key) is not None]
    for key in taken:
        name = f"reasoning_{key}"
        _merge(f"reasoning.{key}", get(reasoning, key), name, words.get(name), changes)
    if taken:
        _take_from(words, "reasoning", taken, changes)


def _tools(words: dict[str, Any], changes: Changes) -> None:
    own = _own(words, "tools", lambda tools: each(tools, _tool), changes)
    if (functions := words.get("functions")) is None:
        return
    if not is_array(functions):
        raise invalid("functions", "a list")
    changes.removed.append("functions")
    if tools := [tagged("function", one) for one in items(functions)]:
        _merge("functions", tools, "tools", own if items(own) else None, changes)


def _tool(tool: object) -> object | None:
    """A tool, or the choice of one."""
    kind = kind_of(tool)
    if get(tool, "input_schema") is not None:
        raise unsupported("is a word of Anthropic's API: use parameters", "input_schema")
    if kind in ("function", None) or (kind == "custom" and get(tool, "custom") is not None):
        return _nested(tool, "function")
    raise needs_state("type")


def _choice(choice: object) -> object | None:
    if kind_of(choice) != "allowed_tools":
        return _tool(choice)
    if (tools := get(choice, "tools")) is None:
        return None
    with inside("tools"):
        return tagged("allowed_tools", changed(choice, "type", tools=each(tools, _tool) or tools))


def _tool_choice(words: dict[str, Any], changes: Changes) -> None:
    own = _own(words, "tool_choice", _choice, changes)
    if (legacy := words.get("function_call")) is not None:
        changes.removed.append("function_call")
        value = tagged("function", legacy) if is_object(legacy) else legacy
        _merge("function_call", value, "tool_choice", own, changes)


def _stop(words: dict[str, Any], changes: Changes) -> None:
    if (stops := words.get("stop_sequences")) is not None:
        changes.removed.append("stop_sequences")
        _merge("stop_sequences", stops, "stop", words.get("stop"), changes)


STEPS = (_format, _reasoning, _tools, _tool_choice, _stop)
