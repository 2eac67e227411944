"""Splits a JSON Lines file into numbered raw lines, as it is read."""

import codecs
import re
from collections.abc import Iterator
from typing import BinaryIO

from ..errors import Code, Error

MAX_LINE_BYTES = 200 << 20

_JOINED_BY_CR = re.compile(rb"\}[ \t]*\r\s*\{")
_ARRAY_OF_ROWS = re.compile(rb"\s*\[\s*(\{|$)")
_PARSER_PLACE = re.compile(r" at line 1 (column \d+)$")


def read_lines(file: BinaryIO, limit: int = MAX_LINE_BYTES) -> Iterator[tuple[int, bytes]]:
    """Yields each line that is not blank, with the number that an editor gives it.

    Only a line feed ends a line. Byte order marks and line endings are dropped, and nothing is
    parsed. A fault of the whole file raises: UTF-16, one JSON array, lines that end in a bare
    carriage return, or a line of more than `limit` bytes, of which no more is read.
    """
    first = True
    for number, raw in enumerate(iter(lambda: file.readline(limit + 1), b""), 1):
        if b"\r" in raw and _JOINED_BY_CR.search(raw):
            reason = "lines end in a bare carriage return (CR): save the file with LF or CRLF"
            raise Error(Code.INVALID_FILE, reason, line=number)
        if len(raw) > limit and not raw.endswith(b"\n"):
            raise Error(Code.TOO_LARGE, f"is longer than {limit:,} bytes", line=number)
        if line := raw.removeprefix(codecs.BOM_UTF8).rstrip():
            if first:
                require_utf8(line)
                if _ARRAY_OF_ROWS.match(line):
                    reason = "the file is a JSON array: write one object a line (jq -c '.[]' does)"
                    raise Error(Code.INVALID_FILE, reason)
                first = False
            yield number, line


def require_utf8(start: bytes) -> None:
    """Refuses a file that starts as UTF-16 does, and says so."""
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in start[:4]:
        raise Error(Code.INVALID_FILE, "the file is UTF-16 or not text: save it as UTF-8")


def on_line(error: Error, number: int, suffix: str = "") -> Error:
    """Places a line's refusal in its file. To the parser, every line was line 1."""
    reason = _PARSER_PLACE.sub(r" at \1", error.reason)
    if error.code == Code.INVALID_JSON and "EOF while parsing" in reason:
        reason += " (the line is cut short, or an object is spread over several lines)"
    return Error(error.code, reason + suffix, error.path, line=number)
