"""The job journal as anyone may read it, with no key and no network.

An open job is in one of these stages, and ends as `completed`, `failed` or `cancelled`:

    new          stored, and waits to be sent
    sent         is being sent, alone or as a line of the upload in `file`
    filed        its batch was read, and it is not yet known whether the line was skipped
    doubtful     refused or unwanted, but an earlier copy may still arrive until `doubt_until`
    queued       the exchange has it
    in_progress  a provider has claimed it
"""

import os
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple, Self, TypeAlias, cast

from .. import _runtime as runtime
from .._core import Settlement
from .._store import Connection, Store, StoreLocation
from ..errors import Code, Error
from ..metering._book import read_name
from ..metering._ledger import ledger_in

Status: TypeAlias = Literal["queued", "in_progress", "completed", "failed", "cancelled"]

PAGE = 1000
_UNCLAIMED_STAGES = ("new", "sent", "filed", "doubtful")


class Record(NamedTuple):
    """A job's row. Amounts are atomic, and the fields from `ending` on are set when it ends.

    `amount` is the order's worst case, `charged` is what the account paid, and `ending` numbers
    a wallet's jobs in the order in which they ended.
    """

    key: str
    id: str
    account: str | None
    model: str
    note: str | None
    stage: str
    amount: int
    rate_in: int
    rate_out: int
    created_at: float
    ending: int | None
    ended_at: float | None
    charge: int | None
    fee: int | None
    gas_fee: int | None
    charged: int | None
    result_cid: str | None
    error_code: str | None
    error_reason: str | None

    @property
    def status(self) -> Status:
        return _status(self.stage)

    @property
    def paid(self) -> Settlement | None:
        """What the wallet paid, or `None` while the job can still be charged."""
        if self.charge is None or self.fee is None or self.gas_fee is None:
            return None
        refund = max(0, self.amount - self.charge - self.fee - self.gas_fee)
        return Settlement(self.charge, self.fee, self.gas_fee, refund)

    @property
    def error(self) -> Error | None:
        """Why the job failed or was cancelled."""
        if self.ending is None or self.error_code is None:
            return None
        return Error(self.error_code, self.error_reason or "")


RECORDS = f"SELECT {', '.join(Record._fields)} FROM vorq_jobs WHERE"


def find(connection: Connection, keys: Collection[str]) -> dict[str, Record]:
    return {row[0]: Record._make(row) for row in connection.rows_in(f"{RECORDS} key", keys)}


def _status(stage: str) -> Status:
    return "queued" if stage in _UNCLAIMED_STAGES else cast(Status, stage)


class Journal:
    """The jobs in a store, of all wallets. Its calls block."""

    def __init__(
        self, store: str | os.PathLike[str] | StoreLocation, *, timeout: float = 30.0
    ) -> None:
        place = StoreLocation(store, "store")
        del store
        self.store = runtime.CURRENT.get().store(lambda: Store(place, timeout))
        self.ledger = ledger_in(self.store)

    def records(self, after: str = "", limit: int = PAGE) -> list[Record]:
        """A page of jobs in the order of their keys. Pass the last key as `after` for the next."""
        sql = f"{RECORDS} key > ? ORDER BY key LIMIT ?"
        return self.store.read(lambda c: [Record._make(row) for row in c.rows(sql, (after, limit))])

    def find(self, keys: Iterable[str]) -> dict[str, Record]:
        """The jobs that have these keys."""
        names = [read_name("keys", key) for key in keys]
        return self.store.read(lambda connection: find(connection, names))

    def counts(self) -> Counter[Status]:
        """How many jobs have each status."""
        counts: Counter[Status] = Counter()
        sql = "SELECT stage, COUNT(*) FROM vorq_jobs GROUP BY stage"
        for stage, count in self.store.read(lambda connection: connection.rows(sql)):
            counts[_status(stage)] += count
        return counts

    def forget(self, older_than: float) -> int:
        """Deletes the jobs that ended over `older_than` seconds ago, and returns how many.

        Their ledger entries stay. Their keys are free again, so a repeat would be a new job.
        """
        if not isinstance(older_than, int | float) or not older_than >= 0:
            raise Error(Code.INVALID_FIELD, "must be seconds, from 0", "older_than")
        before, after, forgotten = runtime.now() - older_than, "", 0

        def delete_some(connection: Connection) -> list[str]:
            sql = "SELECT key FROM vorq_jobs WHERE key > ? AND ended_at <= ? ORDER BY key LIMIT ?"
            keys = [key for (key,) in connection.rows(sql, (after, before, PAGE))]
            for table in ("vorq_jobs", "vorq_orders", "vorq_results"):
                connection.rows_in(f"DELETE FROM {table} WHERE key", keys)
            return keys

        while keys := self.store.write(delete_some):
            after, forgotten = keys[-1], forgotten + len(keys)
        return forgotten

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Journal({self.store.name!r})"
