"""The prompt of a text request as chat messages: system prompt, parts, tool calls and results."""

from typing import Any

from ...errors import Code, Error
from ..fields import invalid
from ..values import as_text, contents, is_array, is_object, items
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

_PROMPT = ("messages", "input")
_SYSTEM = ("instructions", "system")


def require_agreement(words: dict[str, Any]) -> None:
    for first, second in (_PROMPT, _SYSTEM):
        if len(given(words, (first, second))) == 2 and not same(words[first], words[second]):
            raise disagrees(second, first)


def respell(words: dict[str, Any], embedding: bool, changes: Changes) -> None:
    require_agreement(words)
    if not given(words, _PROMPT):
        path = "prompt" if given(words, ["prompt"]) else None
        raise unsupported("a text job needs messages or input", path)
    name = given(words, _PROMPT)[0]
    prompt, chat = words[name], _Chat()
    if name == "input" and "messages" in words:
        changes.removed.append("messages")
    if systems := given(words, _SYSTEM):
        if embedding:
            raise unsupported("an embedding has no system prompt", systems[0])
        with inside(systems[0]):
            chat.add_system(words[systems[0]])
        changes.removed += systems
    if not chat.messages and all(map(_is_chat, items(prompt))):
        return
    if name == "input" and as_text(prompt) is not None:
        chat.messages.append({"role": "user", "content": prompt})
    elif is_array(prompt) and all(map(is_object, items(prompt))):
        for index, item in enumerate(items(prompt)):
            with inside(f"{name}[{index}]"):
                chat.add(item, index)
    else:
        raise invalid(name, "a list of messages")
    changes.removed.append("input")
    changes.added["messages"] = chat.messages


def _classify(item: object) -> str:
    kind = kind_of(item) or ""
    if kind in ("message", "function_call", "function_call_output", "reasoning"):
        return kind
    hosted = kind.startswith("mcp_") or kind.endswith(("_call", "_call_output"))
    if hosted or kind in ("item_reference", "compaction"):
        return "stored"
    if get(item, "function_call") is not None:
        return "legacy call"
    return "legacy output" if as_text(get(item, "role")) == "function" else "chat"


def _is_chat(item: object) -> bool:
    try:
        return _classify(item) == "chat" and each(get(item, "content"), _part) is None
    except Error:
        return False


class _Chat:
    def __init__(self) -> None:
        self.messages: list[dict[Any, Any]] = []
        self._legacy_id: str | None = None

    def add_system(self, content: object) -> None:
        parts = is_array(content) and all(get(one, "text") is not None for one in items(content))
        if not parts and as_text(content) is None:
            raise unsupported("must be text: put anything else among the messages")
        if as_text(content) or items(content):
            self.messages.append({"role": "system", "content": each(content, _part) or content})

    def add(self, item: object, index: int) -> None:
        with inside("content"):
            parts = each(get(item, "content"), _part)
        message = changed(item, content=parts) if parts else changed(item)
        match _classify(item):
            case "chat":
                self.messages.append(message)
            case "message":
                self.messages.append(changed(message, "type", "id", "status", "phase"))
            case "function_call":
                call_id, name, arguments = _required(item, "call_id", "name", "arguments")
                self._call(call_id, {"name": name, "arguments": arguments})
            case "function_call_output":
                call_id, output = _required(item, "call_id", "output")
                with inside("output"):
                    output = each(output, _part) or output
                self.messages.append({"role": "tool", "tool_call_id": call_id, "content": output})
            case "legacy call":
                self.messages.append(changed(message, "function_call"))
                self._legacy_id = f"call{index:05}"
                self._call(self._legacy_id, get(item, "function_call"))
            case "legacy output":
                call_id, self._legacy_id = self._legacy_id, None
                if call_id is None:
                    raise unsupported("a function's result must follow its function_call")
                self.messages.append(changed(message, "name", role="tool", tool_call_id=call_id))
            case "reasoning" if get(item, "encrypted_content") is None and (
                items(get(item, "content")) or items(get(item, "summary"))
            ):
                pass  # A chat model is not shown its earlier reasoning.
            case _:
                raise needs_state()

    def _call(self, call_id: object, function: object) -> None:
        """In a chat, calls that are made together stand in one message of the assistant."""
        if not self.messages or as_text(get(self.messages[-1], "role")) != "assistant":
            self.messages.append({"role": "assistant", "content": None})
        turn, call = self.messages.pop(), tagged("function", function) | {"id": call_id}
        self.messages.append(changed(turn, tool_calls=[*items(get(turn, "tool_calls")), call]))


def _required(item: object, *names: str) -> list[object]:
    for name in names:
        if get(item, name) is None:
            raise Error(Code.INVALID_FIELD, "is missing", name)
    return [get(item, name) for name in names]


def _part(part: object) -> object | None:
    kind = kind_of(part)
    if kind in ("input_text", "output_text"):
        return changed(part, "annotations", "logprobs", type="text")
    if kind == "input_image":
        _require_inline(part)
        url, detail = get(part, "image_url"), get(part, "detail")
        if url is None:
            raise invalid("image_url", "a URL")
        image = changed(url) if is_object(url) and contents(url) else {"url": url}
        return tagged("image_url", image if detail is None else changed(image, detail=detail))
    if kind == "input_file":
        _require_inline(part)
        return tagged("file", changed(part, "type"))
    if kind == "file":
        with inside("file"):
            _require_inline(get(part, "file"))
    if kind in ("tool_use", "tool_result") or (kind == "image" and get(part, "source") is not None):
        raise unsupported("is a part of Anthropic's API: use its chat form")
    return None


def _require_inline(part: object) -> None:
    for name in ("file_id", "file_url"):
        if get(part, name) is not None:
            raise needs_state(name)
