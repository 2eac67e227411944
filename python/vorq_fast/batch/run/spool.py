"""Numbered byte strings, kept in a file with no name so that they take no memory."""

import tempfile
from array import array
from contextlib import suppress
from pathlib import Path


class Spool:
    """Entries may be put in any order. The file goes when the process does."""

    def __init__(self, folder: Path | None, entries: int = 0) -> None:
        self._file = tempfile.TemporaryFile(buffering=32 << 10, dir=folder)  # noqa: SIM115
        self._starts, self._sizes = array("Q", [0]) * entries, array("I", [0]) * entries
        self._end = self._at = 0

    def append(self, data: bytes) -> None:
        self._starts.append(0)
        self._sizes.append(0)
        self.put(len(self._starts) - 1, data)

    def put(self, index: int, data: bytes) -> None:
        if self._at != self._end:
            self._file.seek(self._end)
        self._starts[index], self._sizes[index] = self._end, self._file.write(data)
        self._end = self._at = self._end + len(data)

    def get(self, index: int) -> bytes:
        start, size = self._starts[index], self._sizes[index]
        if self._at != start:
            self._file.seek(start)
        self._at = start + size
        data: bytes = self._file.read(size)
        return data

    def size(self, index: int) -> int:
        return self._sizes[index]

    def close(self) -> None:
        with suppress(OSError):  # On a full disk, writing what is buffered fails again.
            self._file.close()
