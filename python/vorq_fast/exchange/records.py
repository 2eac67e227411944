"""A job's row, as callers see it."""

from collections.abc import Collection
from typing import Literal, NamedTuple, TypeAlias, cast

from .._core import Settlement
from .._store import Connection
from ..errors import Error

Status: TypeAlias = Literal["queued", "in_progress", "completed", "failed", "cancelled"]

PAGE = 1000


class Record(NamedTuple):
    """A job's row. Amounts are atomic, and the fields from `ending` to `error_reason` are set when
    it ends.

    `amount` is the job's worst case, `charged` is what the account paid, and `ending` numbers a
    wallet's jobs in the order in which they ended. The rates, `provider` and `order_id` are those
    of its latest order. `trouble` says why an open job cannot go on.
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
    wallet: int
    provider: int
    order_id: str
    stop: str | None
    trouble: str | None
    sent: int
    past_orders: str
    failed_at: str

    @property
    def status(self) -> Status:
        return status_of(self.stage)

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

    @property
    def order_ids(self) -> list[str]:
        """Every order that was sent, in turn."""
        ids = self.past_orders.split()
        return [*ids, self.order_id] if self.sent and self.order_id not in ids else ids

    @property
    def failures(self) -> int:
        """How many of its orders were claimed and not answered."""
        return len(self.failed_at.split())

    @property
    def ran_by(self) -> int | None:
        """The provider that last claimed it, if any did."""
        if self.stage in ("in_progress", "completed"):
            return self.provider
        if self.failed_at:
            return int(self.failed_at.split()[-1])
        return self.provider if self.gas_fee else None


# `order_id` is stored only once it differs from the job's id.
ORDER_ID = "COALESCE(order_id, id)"
_COMPUTED = {"amount": "amount + spent", "order_id": ORDER_ID}
RECORDS = f"SELECT {', '.join(_COMPUTED.get(f, f) for f in Record._fields)} FROM vorq_jobs WHERE"


def status_of(stage: str) -> Status:
    return (
        "queued"
        if stage in ("new", "recovering", "sent", "filed", "doubtful")
        else cast(Status, stage)
    )


def find(connection: Connection, keys: Collection[str]) -> dict[str, Record]:
    return {row[0]: Record._make(row) for row in connection.rows_in(f"{RECORDS} key", keys)}


def select(connection: Connection, condition: str, *values: object) -> list[Record]:
    return list(map(Record._make, connection.rows(f"{RECORDS} {condition}", values)))


def look_up(connection: Connection, key_or_id: str, wallet: int | None = None) -> Record | None:
    for column, value in (("key", key_or_id), ("id", key_or_id.lower())):
        for record in select(connection, f"{column} = ?", value):
            if wallet in (None, record.wallet):
                return record
    return None
