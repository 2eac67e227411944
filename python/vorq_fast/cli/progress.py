"""A progress bar on standard error, drawn only on a terminal."""

import os
import shutil
import sys
import time
from collections.abc import Iterable

from .._files.jsonl import is_packed

_BAR = 24
_SECONDS_APART = 0.1


def _size(name: str) -> int:
    """How many bytes of lines there are, or 0 where that is not known."""
    return 0 if is_packed(name) else os.stat(0 if name == "-" else name).st_size


class Progress:
    def __init__(self, names: Iterable[str]) -> None:
        sizes = [_size(name) for name in names]
        self._total = sum(sizes) if all(sizes) else 0
        self._shown = sys.stderr.isatty()
        self._lines = self._bytes = self._drawn = 0
        self._due = 0.0

    def advance(self, lines: int, size: int) -> None:
        self._lines += lines
        self._bytes += size
        if not self._shown or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _SECONDS_APART
        text = f"{self._lines:,} lines"
        if self._total:
            share = min(self._bytes / self._total, 1)
            text = f"[{'#' * round(share * _BAR):{_BAR}}] {share:4.0%}  {text}"
        text = text[: shutil.get_terminal_size().columns - 1]
        print("\r" + text, end="", file=sys.stderr, flush=True)
        self._drawn = len(text)

    def clear(self) -> None:
        if self._drawn:
            print("\r" + " " * self._drawn + "\r", end="", file=sys.stderr, flush=True)
            self._drawn = 0
