"""Prints reports: users' text cannot steer the terminal, and a dead stream spoils no work."""

import os
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import TextIO

_WIDEST_CELL = 80
_ROWS_A_TABLE = 10_000


def printable(text: str) -> str:
    """The text, with control and invisible characters written as escapes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def tell(text: str, end: str = "\n") -> None:
    """On standard error. A terminal that has gone must not stop the work."""
    with suppress(OSError):
        print(text, end=end, file=sys.stderr, flush=True)


@contextmanager
def work_stands() -> Iterator[None]:
    """Wraps the report of work that is done. Failing now would invite a second, paid run."""
    with suppress(OSError):
        yield
    drop_unwritable_output()


def drop_unwritable_output() -> None:
    """Python would try to write it again on the way out, and print a traceback."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], file: TextIO | None = None
) -> None:
    """Prints aligned columns: the first, which names a row, to the left, and the rest right."""
    table = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
    for name, *cells in table:
        left = name + " " * (widths[0] - _width(name))
        right = (
            " " * (width - _width(cell)) + cell
            for cell, width in zip(cells, widths[1:], strict=True)
        )
        print("  ".join([left, *right]).rstrip(), file=file or sys.stdout)


def print_long_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> int:
    """Returns the number of rows. Many make several tables, since aligning one holds them all."""
    remaining, count = iter(rows), 0
    while some := list(islice(remaining, _ROWS_A_TABLE)):
        print_table(header, some)
        count += len(some)
    return count


def _cell(value: object) -> str:
    text = f"{value:,}" if type(value) is int else str(value)
    return printable(text[:_WIDEST_CELL]) + ("..." if len(text) > _WIDEST_CELL else "")


def _width(text: str) -> int:
    """How many columns of a terminal the text takes."""
    shown = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in shown)


def occupy_standard_descriptors() -> None:
    """uvloop would take one that was closed for its own use, and abort when it closes that."""
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(spare)
