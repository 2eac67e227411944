"""The jobs in a store, as anyone may read and tend them, with no key and no network."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple, Self

from .. import _runtime as runtime
from .._protocol import Era
from .._store import Connection, Store, StoreLocation
from ..errors import Code, Error
from ..metering._book import read_name
from ..metering._ledger import ledger_in
from . import rows
from .events import Abandoned
from .machine import step
from .records import PAGE, Record, Status, find, look_up, select, status_of

# The jobs of a gateway's `Idempotency-Key`s. A repeat of such a key must never be paid for again.
_LASTING = "(key LIKE 'gateway:%' AND length(key) >= 72)"


class WalletSummary(NamedTuple):
    """A wallet on one network. `id` is what its jobs have as `Record.wallet`."""

    id: int
    owner: str
    decimals: int
    open_jobs: int


def count_open(connection: Connection, account: str) -> int:
    sql = "SELECT COUNT(*) FROM vorq_jobs WHERE account = ? AND ending IS NULL"
    return int(connection.rows(sql, (account,))[0][0])


class Journal:
    """The jobs in a store, of all wallets. Its calls block."""

    def __init__(
        self, store: str | os.PathLike[str] | StoreLocation, *, timeout: float = 30.0
    ) -> None:
        location = StoreLocation(store, "store")
        del store
        self.store = runtime.CURRENT.get().store(lambda: Store(location, timeout))
        self.ledger = ledger_in(self.store)

    def records(self, after: str = "", limit: int = PAGE) -> list[Record]:
        """A page of jobs in the order of their keys. Pass the last key as `after` for the next."""
        return self.store.read(lambda c: select(c, "key > ? ORDER BY key LIMIT ?", after, limit))

    def open_records(
        self, account: str | None = None, after: str = "", limit: int = PAGE
    ) -> list[Record]:
        """As `records`, for the jobs that have not ended."""
        keys, values = "SELECT key FROM vorq_jobs WHERE ending IS NULL", [after, limit]
        if account is not None:
            keys, values = f"{keys} AND account = ?", [read_name("account", account), *values]
        # The expression keeps the database from walking the index of all keys, past and open.
        condition = f"key IN ({keys} AND key || '' > ? ORDER BY key || '' LIMIT ?) ORDER BY key"
        return self.store.read(lambda connection: select(connection, condition, *values))

    def find(self, keys: Iterable[str]) -> dict[str, Record]:
        """The jobs that have these keys."""
        names = [read_name("keys", key) for key in keys]
        return self.store.read(lambda connection: find(connection, names))

    def lookup(self, key_or_id: str) -> Record | None:
        name = read_name("key_or_id", key_or_id)
        return self.store.read(lambda connection: look_up(connection, name))

    def counts(self) -> Counter[Status]:
        """How many jobs have each status."""
        counts: Counter[Status] = Counter()
        sql = "SELECT stage, COUNT(*) FROM vorq_jobs GROUP BY stage"
        for stage, count in self.store.read(lambda connection: connection.rows(sql)):
            counts[status_of(stage)] += count
        return counts

    def count_open(self, account: str) -> int:
        name = read_name("account", account)
        return self.store.read(lambda connection: count_open(connection, name))

    def wallets(self) -> list[WalletSummary]:
        sql = """SELECT id, owner, decimals, (SELECT COUNT(*) FROM vorq_jobs
            WHERE wallet = w.id AND ending IS NULL) FROM vorq_wallets AS w ORDER BY id"""
        return list(map(WalletSummary._make, self.store.read(lambda c: c.rows(sql))))

    def cancel(self, keys: Iterable[str]) -> int:
        """Asks for these jobs to be cancelled, and returns how many of them are open.

        The client that drives their wallet does that, now or when one is next opened. A job that
        a provider has claimed by then runs on.
        """
        by_wallet = defaultdict(list)
        for record in self.find(keys).values():
            if record.ending is None:
                by_wallet[record.wallet].append(record.key)

        def write(connection: Connection) -> None:
            for wallet, open_keys in sorted(by_wallet.items()):
                rows.request_stop(connection, wallet, open_keys)

        self.store.write(write)
        return sum(map(len, by_wallet.values()))

    def abandon(self, key: str) -> Record:
        """Ends a job at once, without the exchange's word, and gives back the rest of its hold.

        The account pays only what is known to have been paid. If the job runs after all, the
        wallet bears that cost. A job that has ended stays as it is.
        """
        name, now = read_name("key", key), runtime.now()

        def write(connection: Connection) -> Record:
            if not (record := find(connection, [name]).get(name)):
                raise Error(Code.UNKNOWN_JOB, "the store has no job of this key", "key")
            # The driver has the job in memory. Without its lease it starts again from the store.
            sql = "UPDATE vorq_wallets SET driver = NULL WHERE id = ?"
            connection.change(sql, (record.wallet,))
            for job in rows.read_jobs(connection, "key = ? AND ending IS NULL", (name,)):
                change = step(job, Abandoned(), now, Era(prepaid=True, relayed=False))
                rows.apply(connection, record.wallet, [(job, change)], now)
            return find(connection, [name])[name]

        return self.store.write(write)

    def forget(self, older_than: float) -> int:
        """Deletes the jobs that ended over `older_than` seconds ago, and returns how many.

        Their ledger entries stay. Their keys are free again, so a repeat would be a new job. The
        small row of a job that a gateway's `Idempotency-Key` names is kept for that reason.
        """
        before = _time_before(older_than)

        def delete(after: str, connection: Connection) -> tuple[list[str], int]:
            sql = f"""SELECT key, {_LASTING} FROM vorq_jobs WHERE key > ? AND ended_at <= ?
                ORDER BY key LIMIT ?"""
            found: dict[str, bool] = dict(connection.rows(sql, (after, before, PAGE)))
            keys = [key for key, lasting in found.items() if not lasting]
            connection.rows_in("DELETE FROM vorq_results WHERE key", found)
            connection.rows_in("DELETE FROM vorq_orders WHERE key", keys)
            connection.rows_in("DELETE FROM vorq_jobs WHERE key", keys)
            return list(found), len(keys)

        return self._in_pages(delete)

    def drop_results(self, older_than: float) -> int:
        """Deletes the results that were kept over `older_than` seconds ago, and returns how many.

        Those of store format 2 have no date, and go only with `forget`.
        """
        before = _time_before(older_than)

        def delete(after: str, connection: Connection) -> tuple[list[str], int]:
            sql = "SELECT key FROM vorq_results WHERE kept_at <= ? LIMIT 100"
            keys = [key for (key,) in connection.rows(sql, (before,))]
            connection.rows_in("DELETE FROM vorq_results WHERE key", keys)
            return keys, len(keys)

        return self._in_pages(delete)

    def _in_pages(self, delete: Callable[[str, Connection], tuple[list[str], int]]) -> int:
        """`delete` takes the last key that it saw, and gives those it sees now and its count."""
        keys, total = [""], 0
        while keys:
            keys, count = self.store.write(partial(delete, keys[-1]))
            total += count
        return total

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Journal({self.store.name!r})"


def _time_before(older_than: float) -> float:
    if not isinstance(older_than, int | float) or not older_than >= 0:
        raise Error(Code.INVALID_FIELD, "must be seconds, from 0", "older_than")
    return runtime.now() - older_than
