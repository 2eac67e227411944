"""A line of progress on standard error, which is drawn again and again on a terminal."""

import os
import shutil
import sys
import time
from collections.abc import Iterable

from .._files.jsonl import is_packed
from .terminal import tell

_BAR = 24
_SECONDS_APART = 0.1


def _size(name: str) -> int:
    """How many bytes of lines there are, or 0 where that is not known."""
    return 0 if is_packed(name) else os.stat(0 if name == "-" else name).st_size


class Progress:
    """`names` are the files that `advance` counts the bytes of."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.on_terminal = sys.stderr.isatty()
        sizes = [_size(name) for name in names]
        self._total = sum(sizes) if all(sizes) else 0
        self._lines = self._bytes = self._drawn = 0
        self._due = 0.0

    def advance(self, lines: int, size: int) -> None:
        self._lines += lines
        self._bytes += size
        text = f"{self._lines:,} lines"
        if self._total:
            share = min(self._bytes / self._total, 1)
            text = f"[{'#' * round(share * _BAR):{_BAR}}] {share:4.0%}  {text}"
        self.draw(text)

    def draw(self, text: str) -> None:
        if self.on_terminal and time.monotonic() >= self._due:
            self._due = time.monotonic() + _SECONDS_APART
            text = text[: shutil.get_terminal_size().columns - 1]
            tell("\r" + text.ljust(self._drawn), end="")
            self._drawn = len(text)

    def clear(self) -> None:
        if self._drawn:
            tell("\r" + " " * self._drawn + "\r", end="")
            self._drawn = 0
