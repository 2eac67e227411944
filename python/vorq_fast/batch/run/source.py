"""Reads a run's input, which is a file or any iterable, as numbered lines of JSON text."""

import codecs
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from io import TextIOBase
from itertools import chain, islice
from typing import Any, BinaryIO, TypeAlias, TypeVar, cast

from ..._core import BatchLine, ordered_json, parse_lines
from ..._files.jsonl import read_lines
from ...errors import Code, Error, WrongType
from ..chunks import File, opened

_T = TypeVar("_T")

Source: TypeAlias = File | Iterable[Mapping[str, Any] | str | bytes]
NumberedLines: TypeAlias = Iterator[tuple[int, bytes]]

_CHUNK_LINES, _CHUNK_BYTES = 256, 4 << 20
_LONGEST_ID = 4096
_LINES_TO_JUDGE_A_FILE = 20


@contextmanager
def open_source(source: Source) -> Iterator[tuple[NumberedLines, list[os.stat_result]]]:
    """The lines that are not blank, and the file that they come from, if there is one."""
    is_binary_stream = hasattr(source, "readline") and not isinstance(source, TextIOBase)
    if isinstance(source, str | os.PathLike) or is_binary_stream:
        with opened(cast(File, source)) as file:
            yield _require_objects(read_lines(file)), _file_of(file)
    elif isinstance(source, Iterable) and not isinstance(source, Mapping | bytes | bytearray):
        yield _require_objects(_encoded(source)), _file_of(cast(BinaryIO, source))
    else:
        reason = "must be a path, a file, or an iterable of lines"
        raise WrongType(Code.INVALID_FIELD, reason, "source")


def _file_of(stream: BinaryIO) -> list[os.stat_result]:
    with suppress(OSError, AttributeError):
        return [os.fstat(stream.fileno())]
    return []


def _encoded(values: Iterable[Any]) -> NumberedLines:
    for number, value in enumerate(values, 1):
        if isinstance(value, str):
            value = value.encode(errors="surrogatepass")
        elif not isinstance(value, bytes):
            try:
                value = ordered_json(value)
            except Error as error:
                raise error.at_line(number) from None
        if text := value.removeprefix(codecs.BOM_UTF8).rstrip():
            yield number, text


def _require_objects(lines: NumberedLines) -> NumberedLines:
    """Gives a table or plain text one error, and not one for each of its lines."""
    first = []
    for number, text in islice(lines, _LINES_TO_JUDGE_A_FILE):
        first.append((number, text))
        if text.lstrip().startswith(b"{"):
            yield from chain(first, lines)
            return
    if not first:
        raise Error(Code.EMPTY_FILE, "the file has no lines")
    is_table = any(separator in first[0][1] for separator in (b",", b";", b"\t"))
    kind = "looks like CSV" if is_table else "is not JSON Lines"
    reason = f"the file {kind}: each line must be a JSON object with custom_id, url and body"
    raise Error(Code.INVALID_FILE, reason)


def in_chunks(lines: Iterable[tuple[_T, bytes]]) -> Iterator[tuple[list[_T], list[bytes]]]:
    """Groups labelled lines for `parse_all`, within a bound on their number and their bytes."""
    labels, texts, size = [], [], 0
    for label, text in lines:
        labels.append(label)
        texts.append(text)
        size += len(text)
        if len(texts) == _CHUNK_LINES or size >= _CHUNK_BYTES:
            yield labels, texts
            labels, texts, size = [], [], 0
    if texts:
        yield labels, texts


def parse_all(texts: list[bytes]) -> list[tuple[str | None, BatchLine | Error]]:
    """Each line with its `custom_id`."""
    return [
        _with_long_id(text, line) if isinstance(line, Error) else (line.custom_id, line)
        for text, line in zip(texts, parse_lines(texts, 1), strict=True)
    ]


def _with_long_id(text: bytes, line: Error) -> tuple[str | None, BatchLine | Error]:
    """An id that is too long for an order is left out of the line, and stays with the run."""
    if line.path != "custom_id":
        return None, line
    with suppress(ValueError, RecursionError):
        members = json.loads(text)
        custom_id = members.pop("custom_id")
        if isinstance(custom_id, str) and 0 < len(custom_id) <= _LONGEST_ID:
            return custom_id, parse_lines([members], 1)[0]
        line = line.replace(reason=f"must be a string of 1 to {_LONGEST_ID:,} characters")
    return None, line
