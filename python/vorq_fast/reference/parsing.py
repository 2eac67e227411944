"""JSON text to a Python value, by `json.loads`, at any depth and without quoting the text."""

import json
import re
from typing import Any

from ..errors import Error
from .values import MAX_DIGITS, TOO_LONG, Bytes

MAX_BYTES = 140 << 20
MAX_DEPTH = 256

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[][{}]', re.DOTALL)


def too_large() -> Error:
    return Error("too_large", f"more than {MAX_BYTES >> 20} MiB of canonical JSON")


def too_deep(path: str | None = None) -> Error:
    return Error("too_deep", f"nested past {MAX_DEPTH} levels", path)


def long_integer(path: str | None = None) -> Error:
    return Error("long_integer", f"an integer has at most {MAX_DIGITS} digits", path)


def load(value: object, *, whole: bool = False) -> Any:
    """The value of JSON text. What is not text is a value already.

    An overlong integer or too deep a nest gets a stand-in that is refused, with its path, where
    it is used. With `whole`, it is refused here.
    """
    if not isinstance(value, str | Bytes):
        return value
    # A lone surrogate in a `str` is let through, to be refused where it is used.
    errors = "surrogatepass" if isinstance(value, str) else "strict"
    data = str.encode(value, errors=errors) if isinstance(value, str) else bytes(value)
    # `\uXXXX` escapes make text up to three times as long as its canonical form.
    if len(data) > 3 * MAX_BYTES:
        raise too_large()
    parser = _Parser()
    try:
        parsed = parser.parse(data.decode("utf-8-sig", errors))
    except UnicodeDecodeError as cause:
        problem = f"the text stops being UTF-8 at byte {cause.start}"
    except json.JSONDecodeError as cause:
        problem = f"{cause.msg} at line {cause.lineno} column {cause.colno}"
    else:
        if whole and parser.flaw:
            raise parser.flaw
        return parsed
    # Raised out here, because the cause holds the text.
    raise Error("invalid_json", f"not valid JSON: {problem}")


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
