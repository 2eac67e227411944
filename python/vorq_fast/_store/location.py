"""Where a store is: a path or URL, read once and kept out of tracebacks."""

import os
import re

from ..errors import Code, Error
from .connection import Database

MEMORY = ":memory:"

# As a file's name, another kind of connection string would put its password on the disk.
_CONNECTION_STRING = re.compile(r"\w\w:/|^(file|sqlite3?):|\b(dbname|host|password)=|:[^/\\]*@")
_VARIABLE = re.compile(r"\$[A-Za-z_{(]|%[A-Za-z_]\w+%|\{\{|^[A-Z_]+_UR[LI]$")


class StoreLocation:
    """A path or URL that may hold a password.

    Making one never raises. A function that takes a location wraps it in one at once, and
    deletes its own argument, so that no error finds the password among its locals.

    `bulk` says that a SQLite file will get thousands of rows to a commit.
    """

    def __init__(self, location: object, field: str = "path", bulk: bool = False) -> None:
        self.field, self._bulk = field, bulk
        self._text = ""
        if isinstance(location, StoreLocation):
            self._text, self.field, self._bulk = location._text, location.field, location._bulk
        elif isinstance(location, str | bytes | os.PathLike):
            self._text = os.fsdecode(location)

    @property
    def in_memory(self) -> bool:
        return self._text == MEMORY

    @property
    def is_missing_file(self) -> bool:
        return not (self._on_a_server or self.in_memory or os.path.exists(self._text))

    @property
    def _on_a_server(self) -> bool:
        return self._text.startswith(("postgresql://", "postgres://")) and "\0" not in self._text

    def database(self, timeout: float) -> Database:
        if self._on_a_server:
            return self._postgres(timeout)
        if not self._text.strip() or "\0" in self._text:
            raise self.refusal()
        if self.is_missing_file:
            if _CONNECTION_STRING.search(self._text):
                raise self.refusal()
            if _VARIABLE.search(os.path.basename(self._text)):
                raise self.refusal("looks like a variable that was not expanded: pass its value")
        from . import sqlite

        return sqlite.Database(None if self.in_memory else self._text, self._bulk)

    def refusal(self, reason: str = "must be a file's path or a postgresql:// URL") -> Error:
        return Error(Code.INVALID_FIELD, reason, self.field)

    def _postgres(self, timeout: float) -> Database:
        try:
            from . import postgres
        except ImportError:
            reason = "a PostgreSQL ledger needs psycopg: pip install 'vorq_fast[postgres]'"
            raise Error(Code.LEDGER_UNAVAILABLE, reason) from None
        if fault := postgres.fault_in(self._text):
            raise self.refusal(fault)
        return postgres.Database(self._text, timeout)
