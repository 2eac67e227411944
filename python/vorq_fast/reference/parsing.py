"""JSON text to a Python value, by `json.loads`, at any depth and without quoting the text."""

import json
import re
from itertools import chain
from typing import Any

from ..errors import Code, Error
from .values import MAX_DEPTH, MAX_DIGITS, TOO_LONG, Bytes, as_text, contents

MAX_BYTES = 140 << 20
# `\uXXXX` escapes make text up to three times as long as its canonical form.
MAX_TEXT = 3 * MAX_BYTES

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[][{}]', re.DOTALL)


def too_large(limit: int = MAX_BYTES) -> Error:
    return Error(Code.TOO_LARGE, f"more than {limit >> 20} MiB of JSON")


def too_deep(path: str | None = None) -> Error:
    return Error(Code.TOO_DEEP, f"nested past {MAX_DEPTH} levels", path)


def long_integer(path: str | None = None) -> Error:
    return Error(Code.LONG_INTEGER, f"an integer has at most {MAX_DIGITS} digits", path)


def require_whole(value: str, path: str | None = None) -> str:
    if (text := as_text(value)) is None:
        raise Error(Code.LONE_SURROGATE, "the text holds half of a surrogate pair", path)
    return text


def least_size(value: object, known: dict[int, int], depth: int = 0) -> int:
    """A floor on the length of a value's JSON. `known` spares measuring a repeated part again."""
    if isinstance(value, str):
        return len(str.encode(value, errors="surrogatepass"))
    if depth == MAX_DEPTH or (held := contents(value)) is None:
        return 1
    if id(value) not in known:
        parts = chain(*held.items()) if isinstance(held, dict) else held
        known[id(value)] = 1 + sum(least_size(part, known, depth + 1) + 1 for part in parts)
    return known[id(value)]


def load(value: object, *, whole: bool = False) -> Any:
    """The value of JSON text. What is not text is a value already.

    An overlong integer or too deep a nest gets a stand-in that is refused, with its path, where
    it is used. With `whole`, it is refused here.
    """
    if not isinstance(value, str | Bytes):
        return value
    data = require_whole(value).encode() if isinstance(value, str) else bytes(value)
    if len(data) > MAX_TEXT:
        raise too_large(MAX_TEXT)
    parser = _Parser()
    try:
        parsed = parser.parse(data.decode("utf-8-sig"))
    except UnicodeDecodeError as cause:
        problem = f"the text stops being UTF-8 at byte {cause.start}"
    except json.JSONDecodeError as cause:
        line = f"line {cause.lineno} " if "\n" in cause.doc.rstrip() else ""
        problem = f"{cause.msg} at {line}column {cause.colno}"
    else:
        if whole and parser.flaw:
            raise parser.flaw
        return parsed
    # Raised out here, because the cause holds the text.
    raise Error(Code.INVALID_JSON, f"not valid JSON: {problem}")


def load_request(request: object) -> Any:
    """A `str` is a prompt, and bytes are JSON text."""
    return {"input": request} if isinstance(request, str) else load(request)


class _Parser:
    def __init__(self) -> None:
        self.flaw: Error | None = None

    def parse(self, text: str) -> Any:
        """`json.loads` recurses, so a container below an envelope's depth is read on its own."""
        levels: list[list[str]] = [[]]
        depth = copied = 0
        for token in _STRING_OR_BRACKET.finditer(text):
            depth += token[0] in "[{"
            if depth > MAX_DEPTH + 1 and token[0] in "[{":
                self.flaw = self.flaw or too_deep()
                levels[-1].append(text[copied : token.start()])
                levels.append([])
                copied = token.start()
            elif depth > MAX_DEPTH + 1 and token[0] in "]}":
                self._loads([*levels.pop(), text[copied : token.end()]])
                levels[-1].append("[]")
                copied = token.end()
            depth -= token[0] in "]}"
        if len(levels) > 1:
            raise json.JSONDecodeError("Unclosed bracket", text, len(text))
        return self._loads([*levels[0], text[copied:]])

    def _loads(self, pieces: list[str]) -> Any:
        return json.loads("".join(pieces), parse_int=self._integer)

    def _integer(self, digits: str) -> int:
        if len(digits.lstrip("-")) <= MAX_DIGITS:
            return int(digits)
        self.flaw = self.flaw or long_integer()
        return TOO_LONG
