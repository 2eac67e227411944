"""The prompt of a text request: refuses one that cannot work, and gives it a system message."""

from typing import Any

from ..fields import invalid
from ..values import as_integer, as_text, is_array, is_object, items
from .edits import Changes, disagrees, empty, get, given, inside, same, unsupported
from .messages import Chat, is_plain
from .parts import of_a_message

_PROMPT = ("messages", "input")
_SYSTEM = ("instructions", "system")


def require_agreement(words: dict[str, Any]) -> None:
    for first, second in (_PROMPT, _SYSTEM):
        if len(given(words, (first, second))) == 2 and not same(words[first], words[second]):
            raise disagrees(second, first)


def respell(words: dict[str, Any], embedding: bool, changes: Changes) -> list[object]:
    """Returns the tools that stood among the items of the conversation."""
    require_agreement(words)
    if not given(words, _PROMPT):
        path = "prompt" if given(words, ["prompt"]) else None
        raise unsupported("a text job needs messages or input", path)
    name = given(words, _PROMPT)[0]
    prompt, chat = words[name], Chat()
    if name == "input" and "messages" in words:
        changes.removed.append("messages")
    if systems := given(words, _SYSTEM):
        if embedding:
            raise unsupported("an embedding has no system prompt", systems[0])
        with inside(systems[0]):
            chat.messages += _system_messages(words[systems[0]])
        changes.removed += systems
    form = _form(name, prompt, embedding)
    if not chat.messages and (form != "messages" or all(map(is_plain, items(prompt)))):
        _require_some_text(name, prompt)
        return []
    if form == "texts":
        raise invalid(name, "a list of messages")
    if form == "text":
        chat.messages.append({"role": "user", "content": prompt})
    for index, item in enumerate(items(prompt)):
        with inside(f"{name}[{index}]"):
            chat.add(item, index)
    chat.end_turn()
    _require_some_text(name, chat.messages)
    changes.removed.append("input")
    changes.added["messages"] = chat.messages
    return chat.tools


def _form(name: str, prompt: object, embedding: bool) -> str:
    held = items(prompt)
    if embedding and (name == "messages" or (held and get(held[0], "role") is not None)):
        raise unsupported("an embedding has no messages", name)
    if as_text(prompt) == "" or (is_array(prompt) and not held):
        raise empty(name)
    if held and not embedding and all(map(is_object, held)):
        return "messages"
    if name == "input" and isinstance(prompt, str):
        return "text"
    if name == "messages" or not held:
        raise invalid(name, "a list of messages")
    first = as_integer((items(held[0]) or held)[0])
    if first is not None and first >= 0:
        raise unsupported(
            "holds token ids: in LangChain, set check_embedding_ctx_length=False", name
        )
    for index, item in enumerate(held):
        if as_text(item) == "":
            raise empty(f"{name}[{index}]")
        if not (isinstance(item, str) or (embedding and is_object(item))):
            raise invalid(name, "a list of strings, or a list of messages")
    return "texts"


def _require_some_text(name: str, prompt: object) -> None:
    if is_array(prompt) and all(
        as_text(get(message, "content")) == "" and get(message, "tool_calls") is None
        for message in items(prompt)
    ):
        raise empty(name)


def _system_messages(content: object) -> list[dict[str, object]]:
    parts = is_array(content) and all(get(one, "text") is not None for one in items(content))
    if not parts and as_text(content) is None:
        raise unsupported("must be text: put anything else among the messages")
    if not (as_text(content) or items(content)):
        return []
    new = of_a_message(content)
    return [{"role": "system", "content": content if new is None else new}]
