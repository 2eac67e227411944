"""Tools and the choice of one, in their chat forms."""

from typing import Any

from ...errors import Code, Error
from ..fields import invalid
from ..values import is_array, is_object, items
from .edits import Changes, changed, each, get, inside, kind_of, needs_state, tagged, unsupported
from .options import merge, nested, own_value


def chat_forms(tools: object) -> list[object]:
    if not is_array(tools):
        raise Error(Code.INVALID_FIELD, "must be a list")
    return each(tools, _tool) or items(tools)


def respell(words: dict[str, Any], changes: Changes) -> None:
    own = own_value(words, "tools", lambda tools: each(tools, _tool), changes)
    if (functions := words.get("functions")) is None:
        return
    if not (is_array(functions) and all(map(is_object, items(functions)))):
        raise invalid("functions", "a list of objects")
    changes.removed.append("functions")
    if tools := [tagged("function", one) for one in items(functions)]:
        merge("functions", tools, "tools", own if items(own) else None, changes)


def _tool(tool: object) -> object | None:
    """A tool, or the choice of one."""
    kind = kind_of(tool)
    if get(tool, "input_schema") is not None:
        raise unsupported("is a word of Anthropic's API: use parameters", "input_schema")
    if kind is None and get(tool, "function") is None:
        raise invalid("type", '"function"')
    if kind in ("function", None):
        return nested(tool, "function")
    if kind == "custom":
        grammar = nested(get(tool, "format"), "grammar")
        return nested(changed(tool, format=grammar) if grammar else tool, "custom")
    raise needs_state("type")


def _choice(choice: object) -> object | None:
    if not is_object(choice):
        return None
    if kind_of(choice) != "allowed_tools":
        return _tool(choice)
    if (tools := get(choice, "tools")) is None:
        return None
    with inside("tools"):
        return tagged("allowed_tools", changed(choice, "type", tools=each(tools, _tool) or tools))


def respell_choice(words: dict[str, Any], changes: Changes) -> None:
    own = own_value(words, "tool_choice", _choice, changes)
    if (legacy := words.get("function_call")) is not None:
        changes.removed.append("function_call")
        value = tagged("function", legacy) if is_object(legacy) else legacy
        merge("function_call", value, "tool_choice", own, changes)
