"""What the two databases have in common, and the reasons for running a transaction again."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from ..errors import Error

Row = tuple[Any, ...]
Locking = Literal[None, "wait", "skip"]


class Raced(Exception):
    """Another writer got in between a read and a write. The store runs the work again."""


class Busy(Exception):
    """The wait for another writer's lock ran out."""


class NotAlone(Exception):
    """The work must run again with every other writer kept out."""


class Table(NamedTuple):
    """How rows are saved in bulk.

    `columns` maps names to PostgreSQL types, and `on_conflict` says what a row does to an older
    one with its key.
    """

    name: str
    columns: dict[str, str]
    on_conflict: str = ""


class Connection(Protocol):
    """What a piece of work is given. SQL marks its parameters with `?`."""

    alone: bool
    """Whether every other writer is kept out, as always in SQLite."""

    def rows(self, sql: str, values: Sequence[Any] = (), lock: Locking = None) -> list[Row]:
        """Runs one statement.

        With `lock`, nobody else can change the selected rows until the commit. `"wait"` waits for
        those that another writer has locked, and `"skip"` leaves them out.
        """

    def rows_in(
        self, sql: str, keys: Collection[Any], values: Sequence[Any] = (), lock: Locking = None
    ) -> list[Row]:
        """Runs `sql`, which ends in a column's name, where that column is among `keys`.

        Locks are taken in that column's order.
        """

    def change(self, sql: str, values: Sequence[Any] = ()) -> int:
        """Runs one statement, and returns how many rows it changed."""

    def change_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Runs one statement for each row of values."""

    def save(self, table: Table, rows: Sequence[Row]) -> None:
        """Inserts the rows. On PostgreSQL this is much faster than `change_many`."""


class Link(Connection, Protocol):
    """A connection, as the store itself sees it."""

    deadline: float
    """When waits for locks end with `Busy`, by `time.monotonic`."""

    def prepare(self) -> None:
        """Creates or migrates the tables, and refuses a database that is not ours."""

    def begin(self, alone: bool) -> list[Row]:
        """Starts a transaction that writes, and returns the rows of `vorq_ledger`."""

    def roll_back(self) -> None: ...

    def interrupt(self) -> None:
        """Makes the running statement fail. Another thread calls this."""

    def close(self) -> None: ...


class Database(Protocol):
    name: str
    """Safe to show."""
    locks_rows: bool
    """Whether writers can work side by side."""

    @property
    def failures(self) -> tuple[type[Exception], ...]: ...

    def connect(self, deadline: float) -> Link: ...

    def explain(self, failure: BaseException) -> Error:
        """One of `failures` as a refusal, with no password in it."""
