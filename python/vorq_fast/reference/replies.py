"""Finds all the text that a model generated in a reply, and refuses text that it cannot place."""

import re
from typing import Any

from ..errors import Code, Error
from .canonical import canonical_json
from .fields import invalid, read_object, under
from .padding import WrittenJson, trimmed
from .parsing import MAX_BYTES, least_size, too_large
from .values import as_text, is_array, items, members

_LONGEST_LABEL = 64
_DEEPEST = 16

_REASONING = {"reasoning", "reasoning_content", "reasoning_details", "reasoning_text"}
_REASONING |= {"thinking", "thinking_blocks"}
_GENERATED = _REASONING | {"content", "refusal", "tool_calls", "function_call", "audio", "images"}
_REMARKS = {
    *("role", "type", "id", "name", "model", "status", "phase", "stop_reason", "stop_sequence"),
    *("stop_details", "annotations", "citations", "logprobs", "parsed", "usage", "signature"),
    *("encrypted_content", "container", "context_management", "extra_content"),
    "provider_specific_fields",
}

# For each type of part, the member that holds what was generated.
_TEXTS = {"text": "text", "output_text": "text", "refusal": "refusal", "message": "content"}
_THOUGHTS = {
    "thinking": "thinking",
    "reasoning": "content",
    "reasoning.summary": "summary",
    **dict.fromkeys(["reasoning_text", "summary_text", "reasoning.text"], "text"),
}
_CALLS = {
    **dict.fromkeys(["function", "function_call", "mcp_call", "mcp_approval_request"], "arguments"),
    **dict.fromkeys(["custom", "custom_tool_call"], "input"),
    **dict.fromkeys(["tool_use", "server_tool_use", "mcp_tool_use"], "input"),
    **dict.fromkeys(["web_search_call", "computer_call", "shell_call"], "action"),
    "local_shell_call": "action",
    "file_search_call": "queries",
    "code_interpreter_call": "code",
    "apply_patch_call": "operation",
}
_SILENT = {"redacted_thinking", "reasoning.encrypted", "reference", "tool_reference"}
_SILENT |= {"mcp_list_tools"}


def _unplaced(path: str) -> Error:
    return Error(Code.UNSUPPORTED_PART, "is of no known kind, so it cannot be charged", path)


def _require_shallow(depth: int, path: str) -> None:
    if depth > _DEEPEST:
        raise Error(Code.TOO_DEEP, f"a reply is nested at most {_DEEPEST} levels deep", path)


def _refuse_unknown(value: object, known: set[str], allowed: int, path: str) -> None:
    """Refuses an unknown member whose strings have more than `allowed` characters."""

    def spend(held: object, left: int, depth: int, path: str) -> int:
        _require_shallow(depth, path)
        left -= str.__len__(held) if isinstance(held, str) else 0
        if left < 0:
            raise _unplaced(path)
        for inner in dict.values(held) if isinstance(held, dict) else items(held):
            left = spend(inner, left, depth + 1, path)
        return left

    for key, held in dict.items(value) if isinstance(value, dict) else ():
        if as_text(key) not in known:
            spend(held, allowed, 0, under(path, as_text(key) or ""))


def _spelling(texts: list[str]) -> str:
    """What makes two tellings of the reasoning the same. Lone surrogates are all alike."""
    return re.sub("[\ud800-\udfff]", "\ufffd", re.sub("[ \t\n\r\f]", "", "".join(texts)))


class Reply:
    """The strings of a reply's answer, reasoning and calls, and how many calls it makes."""

    def __init__(self, reply: object) -> None:
        self.answer: list[str] = []
        self.reasoning: list[str] = []
        self.called: list[str] = []
        self.calls = 0
        self._thoughts: list[str] = []
        self._summaries: list[str] = []
        self._told: set[str] = set()
        if isinstance(reply, dict) and least_size(reply, {}) > MAX_BYTES:
            raise too_large(MAX_BYTES).under("reply")
        message = members(reply)
        if isinstance(reply, str):
            self._content(reply, self.answer, 0, "reply")
        elif is_array(message.get("output")) and not message.keys() & {"role", "content"}:
            self._member("content", message["output"], "reply.output")
        elif isinstance(reply, dict) and (not reply or message.keys() & {"role", *_GENERATED}):
            for key, value in message.items():
                if key in _GENERATED and value is not None:
                    self._member(key, value, f"reply.{key}")
            allowed = _LONGEST_LABEL if self.characters else 0
            _refuse_unknown(reply, _GENERATED | _REMARKS, allowed, "reply")
        else:
            raise invalid("reply", "a string, an assistant message or a Responses object")
        piles = self.answer, self.reasoning, self.called
        self.answer, self.reasoning, self.called = map(trimmed, piles)

    @property
    def characters(self) -> int:
        return sum(map(len, self.answer + self.reasoning + self.called))

    def _member(self, key: str, value: object, path: str) -> None:
        if key == "tool_calls":
            if not is_array(value):
                raise invalid(path, "a list")
            self._parts(value, "function", self.answer, 0, path)
        elif key == "function_call":
            self._call(value, "arguments", path)
        elif key == "audio":
            read_object(value, path)
            self._inner(value, "transcript", self.answer, 0, path)
        elif key != "images":
            self._content(value, self._thoughts if key in _REASONING else self.answer, 0, path)
        elif not is_array(value) or items(value):
            raise _unplaced(path)
        for telling in (self._thoughts, self._summaries):
            if telling and (spelling := _spelling(telling)) not in self._told:
                self._told.add(spelling)
                self.reasoning += telling
            telling.clear()

    def _content(self, value: object, into: list[str], depth: int, path: str) -> None:
        if isinstance(value, str):
            into.append(str.__str__(value))
        elif is_array(value):
            self._parts(value, "text", into, depth, path)
        else:
            raise invalid(path, "a string or a list of parts")

    def _parts(self, parts: object, usual: str, into: list[str], depth: int, path: str) -> None:
        for index, part in enumerate(items(parts)):
            _require_shallow(depth + 1, f"{path}[{index}]")
            if isinstance(part, str) and usual == "text":
                into.append(str.__str__(part))
            else:
                self._part(part, usual, into, depth + 1, f"{path}[{index}]")

    def _part(self, part: Any, usual: str, into: list[str], depth: int, path: str) -> None:
        held = {key: value for key, value in read_object(part, path).items() if value is not None}
        kind = as_text(held.get("type", usual if usual in held else None)) or ""
        thoughts = self._thoughts if into is self.answer else into
        if kind == "reasoning" and "summary" in held:
            if "content" in held:
                self._inner(part, "content", thoughts, depth, path)
            self._inner(part, "summary", self._summaries, depth, path)
        elif name := _TEXTS.get(kind) or _THOUGHTS.get(kind):
            pile = into if kind in _TEXTS else thoughts
            self._inner(part, name if name in held else "text", pile, depth, path)
        elif kind in ("function", "custom") and kind in held:
            self._call(held[kind], _CALLS[kind], f"{path}.{kind}")
        elif kind in _CALLS:
            self._call(part, _CALLS[kind], path)
        elif kind not in _SILENT and not kind.endswith(("_tool_result", "_call_output")):
            raise _unplaced(path)

    def _inner(self, part: object, name: str, into: list[str], depth: int, path: str) -> None:
        if (value := members(part).get(name)) is None:
            _refuse_unknown(part, _REMARKS, _LONGEST_LABEL, path)
        else:
            self._content(value, into, depth, f"{path}.{name}")

    def _call(self, call: object, arguments: str, path: str) -> None:
        held = read_object(call, path)
        self.calls += 1
        for name in ("name", arguments):
            value = held.get(name)
            if isinstance(value, str):
                self.called.append(str.__str__(value))
            elif value is not None:
                try:
                    self.called.append(WrittenJson(canonical_json(value).decode()))
                except Error as error:
                    raise error.under(f"{path}.{name}") from None
        if held.get(arguments) is None:
            _refuse_unknown(call, _REMARKS, _LONGEST_LABEL, path)
