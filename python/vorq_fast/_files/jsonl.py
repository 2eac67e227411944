"""Splits a JSON Lines file into numbered raw lines, as it is read."""

import codecs
import gzip
import os
import re
import zlib
from collections.abc import Iterator
from typing import BinaryIO, cast

from ..errors import Code, Error

MAX_LINE_BYTES = 200 << 20

_JOINED_BY_CR = re.compile(rb"\}[ \t]*\r\s*\{")
_ARRAY_OF_ROWS = re.compile(rb"\s*\[\s*(\{|$)")
_NEVER_IN_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1f]")


def open_lines(path: str | os.PathLike[str]) -> BinaryIO:
    """Opens a file for `read_lines`. One whose name ends in `.gz` is unpacked as it is read."""
    return cast(BinaryIO, gzip.open(path)) if is_packed(path) else open(path, "rb", 1 << 20)


def is_packed(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().endswith(".gz")


def read_lines(file: BinaryIO, limit: int = MAX_LINE_BYTES) -> Iterator[tuple[int, bytes]]:
    """Yields each line that is not blank, with the number that an editor gives it.

    Only a line feed ends a line. Byte order marks and line endings are dropped, and nothing is
    parsed. A fault of the whole file raises: UTF-16, binary data, damaged gzip, one JSON array,
    lines that end in a bare carriage return, or a line of more than `limit` bytes, of which no more
    is read.
    """
    any_line = any_object = False
    for number, raw in enumerate(_raw_lines(file, limit), 1):
        line = raw.removeprefix(codecs.BOM_UTF8).rstrip()
        if line and not any_object:
            _require_rows(line, first=not any_line)
            any_line, any_object = True, line.lstrip().startswith(b"{")
        if b"\r" in raw and _JOINED_BY_CR.search(raw):
            reason = "lines end in a bare carriage return (CR): save the file with LF or CRLF"
            raise Error(Code.INVALID_FILE, reason, line=number)
        if len(raw) > limit and not raw.endswith(b"\n"):
            raise Error(Code.TOO_LARGE, f"is longer than {limit:,} bytes", line=number)
        if line:
            yield number, line


def _raw_lines(file: BinaryIO, limit: int) -> Iterator[bytes]:
    try:
        while raw := file.readline(limit + 1):
            yield raw
    except (gzip.BadGzipFile, EOFError, zlib.error):
        reason = "the file is not whole gzip data: it is damaged, cut short or wrongly named"
        raise Error(Code.INVALID_FILE, reason) from None


def _require_rows(line: bytes, first: bool) -> None:
    """Judges the lines up to the first object, so that a file of another kind gets one error."""
    require_utf8(line)
    if first and _ARRAY_OF_ROWS.match(line):
        reason = "the file is a JSON array: write one object a line (jq -c '.[]' does)"
        raise Error(Code.INVALID_FILE, reason)


def require_utf8(start: bytes) -> None:
    """Refuses a file that starts as UTF-16 or binary data does, and says so."""
    if start.startswith(b"\x1f\x8b"):
        reason = "the file is gzip data: unpack it, or give a batch file a name that ends in .gz"
    elif start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in start[:4]:
        reason = "the file is UTF-16 or not text: save it as UTF-8"
    elif not start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(
        b"{"
    ) and _NEVER_IN_TEXT.search(start):
        reason = "the file is binary data, such as an archive or a table: save it as UTF-8 text"
    else:
        return
    raise Error(Code.INVALID_FILE, reason)
