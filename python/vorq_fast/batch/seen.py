"""Finds repeated ids among more lines than memory holds."""

import sqlite3
from typing import Self

# About 12 MB of ids, which is more than one batch of the coordinator has.
_IN_MEMORY = 1 << 16
_CACHE_KIB = 32 << 10


class Seen:
    """The first ids are in a dict, and the rest in a temporary database that can spill to disk."""

    def __enter__(self) -> Self:
        self._first: dict[str, int | str] = {}
        self._database = sqlite3.connect("")
        self._cursor = self._database.executescript(
            f"PRAGMA cache_size = -{_CACHE_KIB}; PRAGMA journal_mode = OFF;"
            "CREATE TABLE seen (id PRIMARY KEY, place) WITHOUT ROWID"
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def earlier(self, id: str, place: int | str) -> int | str | None:
        """Where the id stood before. If nowhere, it is noted as standing at `place`."""
        if id in self._first:
            return self._first[id]
        if len(self._first) < _IN_MEMORY:
            self._first[id] = place
            return None
        execute = self._cursor.execute
        try:
            if execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", (id, place)).rowcount:
                return None
            first: int | str = execute("SELECT place FROM seen WHERE id = ?", (id,)).fetchone()[0]
        except sqlite3.OperationalError as error:
            raise OSError(f"the temporary file of ids failed: {error}") from None
        return first
