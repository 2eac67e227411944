"""Finds repeated ids among more lines than memory holds."""

import sqlite3
from typing import Self

_CACHE_KIB = 48 << 10


class Seen:
    """Ids in a temporary database, which SQLite moves to disk once it outgrows its cache."""

    def __enter__(self) -> Self:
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
        execute = self._cursor.execute
        try:
            if execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", (id, place)).rowcount:
                return None
            first: int | str = execute("SELECT place FROM seen WHERE id = ?", (id,)).fetchone()[0]
        except sqlite3.OperationalError as error:
            raise OSError(f"the temporary file of ids failed: {error}") from None
        return first
