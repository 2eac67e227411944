"""A ledger in a store of its own, or inside a transaction that also holds a caller's rows."""

import os
from collections.abc import Callable
from typing import Self, TypeVar, cast

from .._store import Connection, Store, StoreLocation
from ..errors import Error
from ._changes import Change, Outcomes, apply
from ._entries import Entries

_T = TypeVar("_T")


class Ledger(Entries):
    """Accounts and holds in whole atomic units, in a SQLite file or at a `postgresql://` URL.

    A call returns `True` once its change is on disk, and `False` if it repeats an earlier call.
    A refused call changes nothing. Threads may share a ledger, and their calls share commits.
    It may be made before a fork. No call takes longer than `timeout` seconds.

    A batch is applied in order. A refused member undoes it all, and the error's `index` names
    it. With `return_exceptions`, the error takes its place and the rest goes through.
    """

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 30.0) -> None:
        location = StoreLocation(path)
        del path
        if location.in_memory:
            raise location.refusal()
        self._store = Store(location, timeout)

    def close(self) -> None:
        """Lets go of the connections. A later call opens others."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        # A traceback with locals also shows a ledger that failed to open.
        return f"Ledger({self._store.name!r})" if hasattr(self, "_store") else "Ledger(...)"

    def _read(self, work: Callable[[Connection], _T]) -> _T:
        return self._store.read(work)

    def _apply(self, change: Change) -> Outcomes | Error:
        return cast("Outcomes | Error", self._store.write_merged(apply, change))


def ledger_in(store: Store) -> Ledger:
    """The ledger of a store that is already open, which may be one in memory."""
    ledger = Ledger.__new__(Ledger)
    ledger._store = store
    return ledger


class LedgerTransaction(Entries):
    """The ledger's calls as part of the transaction that `Store.write` gave to some work."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def _read(self, work: Callable[[Connection], _T]) -> _T:
        return work(self._connection)

    def _apply(self, change: Change) -> Outcomes | Error:
        return apply(self._connection, [change])[0]
