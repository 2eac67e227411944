"""Feeds a file to the core in chunks that are bounded by lines and by bytes."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import BinaryIO, TypeAlias, TypeVar

from .._files.jsonl import open_lines, read_lines
from ..errors import Code, Error, WrongType

_T = TypeVar("_T")

StrPath: TypeAlias = str | os.PathLike[str]
File: TypeAlias = StrPath | BinaryIO
OnError: TypeAlias = Callable[[Error], object] | None
# Takes the lines and the bytes done since its last call.
OnProgress: TypeAlias = Callable[[int, int], object] | None

_CHUNK_LINES = 4096
_CHUNK_BYTES = 16 << 20


def require_binary(file: BinaryIO, name: str) -> BinaryIO:
    if isinstance(file, io.TextIOBase) or not (hasattr(file, "readline") or hasattr(file, "write")):
        raise WrongType(Code.INVALID_FIELD, "must be a path, or a file opened in binary mode", name)
    return file


def opened(source: File) -> AbstractContextManager[BinaryIO]:
    if isinstance(source, str | os.PathLike):
        return open_lines(source)
    return nullcontext(require_binary(source, "source"))


def map_lines(
    file: BinaryIO, work: Callable[[list[bytes]], list[_T]], on_progress: OnProgress
) -> Iterator[tuple[int, bytes, _T]]:
    """Yields each line's number, its bytes, and what `work` made of it."""
    for numbers, lines in _chunks(file):
        yield from zip(numbers, lines, work(lines), strict=True)
        if on_progress:
            on_progress(len(lines), sum(map(len, lines)) + len(lines))


def _chunks(file: BinaryIO) -> Iterator[tuple[list[int], list[bytes]]]:
    numbers: list[int] = []
    lines: list[bytes] = []
    size = 0
    for number, line in read_lines(file):
        numbers.append(number)
        lines.append(line)
        size += len(line)
        if len(lines) == _CHUNK_LINES or size >= _CHUNK_BYTES:
            yield numbers, lines
            numbers, lines, size = [], [], 0
    if lines:
        yield numbers, lines
