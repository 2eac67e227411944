"""A conversation's items as chat messages: roles, tool calls and their results."""

from typing import Any

from ...errors import Code, Error
from ..fields import invalid
from ..values import as_text, contents, is_array, items
from . import tools
from .edits import changed, empty, get, inside, joined, needs_state, tagged, unsupported
from .parts import of_a_message

_CALLS = {"function_call": ("function", "arguments"), "custom_tool_call": ("custom", "input")}
_OF_A_CALL_ITEM = (
    *("type", "id", "call_id", "name", "arguments", "input", "status", "parsed_arguments"),
    *("namespace", "caller", "created_by"),
)


def _classify(item: object) -> str:
    """The item's type. One that has none gets a name with a space, which no known type has."""
    if get(item, "type") is not None:
        return (as_text(get(item, "type")) or "").replace(" ", "?")
    if get(item, "function_call") is not None:
        return "legacy call"
    if _role(item) == "function":
        return "legacy output"
    if _role(item) is None and get(item, "content") is None and get(item, "id") is not None:
        return "item_reference"
    return "chat message"


def _role(item: object) -> str | None:
    return as_text(get(item, "role"))


def _new_content(item: object) -> object | None:
    if _role(item) is None:
        raise invalid("role", "system, user, assistant or tool")
    with inside("content"):
        if (content := get(item, "content")) is not None and contents(content) != []:
            return of_a_message(content)
        if _role(item) == "assistant":
            return None
        if _classify(item) == "legacy output":
            return ""
        raise empty()


def is_plain(item: object) -> bool:
    """Whether an item is a chat message that needs no change."""
    try:
        is_chat = _classify(item) == "chat message" and _role(item) != "developer"
        return is_chat and _new_content(item) is None
    except Error:
        return False


def _respelled(item: object, *removed: str, **added: object) -> dict[Any, Any]:
    content = _new_content(item)
    return changed(item, *removed, **added) | ({} if content is None else {"content": content})


class Chat:
    """A conversation that is being put in the chat form."""

    def __init__(self) -> None:
        self.messages: list[dict[Any, Any]] = []
        self.tools: list[object] = []
        self._calls: list[object] = []
        self._legacy_id: str | None = None

    def add(self, item: object, index: int) -> None:
        match kind := _classify(item):
            case "chat message":
                self._add_message(_respelled(item))
            case "message":
                self._add_message(_respelled(item, "type", "id", "status", "phase"))
            case "function_call" | "custom_tool_call":
                tag, key = _CALLS[kind]
                call_id, name, written = _required(item, "call_id", "name", key)
                ours = tagged(tag, {"name": name, key: written})
                self._calls.append(changed(item, *_OF_A_CALL_ITEM, id=call_id, **ours))
            case "function_call_output" | "custom_tool_call_output":
                call_id, output = _required(item, "call_id", "output")
                with inside("output"):
                    new = of_a_message(output)
                content = output if new is None else new
                self._push({"role": "tool", "tool_call_id": call_id, "content": content})
            case "legacy call":
                self._push(_respelled(item, "function_call", role="assistant"))
                self._legacy_id = f"call{index:05}"
                call = tagged("function", get(item, "function_call"))
                self._calls.append(call | {"id": self._legacy_id})
            case "legacy output":
                result = _respelled(item, "name", role="tool", tool_call_id=self._legacy_id)
                if self._legacy_id is None:
                    raise unsupported("a function's result must follow its function_call")
                self._legacy_id = None
                self._push(result)
            case "additional_tools":
                [listed] = _required(item, "tools")
                with inside("tools"):
                    self.tools += tools.chat_forms(listed)
            case "reasoning" if get(item, "encrypted_content") is None and (
                is_array(get(item, "content")) or items(get(item, "summary"))
            ):
                pass  # A chat model is not shown its earlier reasoning.
            case "reasoning" | "item_reference" | "compaction":
                raise needs_state()
            case _ if kind.startswith("mcp_") or "_call" in kind:
                raise needs_state()
            case _:
                raise unsupported("is no type of item that a chat has", "type")

    def end_turn(self) -> None:
        """In a chat, calls that are made together stand in one message of the assistant."""
        if not self._calls:
            return
        if not self.messages or _role(self.messages[-1]) != "assistant":
            self.messages.append({"role": "assistant", "content": None})
        turn = self.messages.pop()
        calls, self._calls = [*items(get(turn, "tool_calls")), *self._calls], []
        self.messages.append(changed(turn, tool_calls=calls))

    def _add_message(self, new: dict[Any, Any]) -> None:
        if _role(new) == "developer":
            leads = len(self.messages) == 1 and not self._calls
            if not (leads and self._continues("system", new)):
                self._push(changed(new, role="system"))
        elif _role(new) == "assistant" and self._calls and self._legacy_id is None:
            if not self._continues("assistant", new):
                self.messages.append(new)
        else:
            self._push(new)

    def _continues(self, role: str, new: object) -> bool:
        """Adds `new` to the last message, if that has `role` and both are nothing but text."""
        last = self.messages[-1] if self.messages else None
        texts = [get(last, "content"), get(new, "content")]
        says_more = get(new, "name") is not None or get(new, "tool_calls") is not None
        if _role(last) != role or says_more or not all(isinstance(it, str) for it in texts):
            return False
        self.messages[-1] = changed(last, content=joined(texts, "\n\n"))
        return True

    def _push(self, message: dict[Any, Any]) -> None:
        self.end_turn()
        self.messages.append(message)


def _required(item: object, *names: str) -> list[object]:
    for name in names:
        if get(item, name) is None:
            raise Error(Code.INVALID_FIELD, "is missing", name)
    return [get(item, name) for name in names]
