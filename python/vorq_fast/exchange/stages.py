"""The driver's writes: moving jobs from stage to stage, and re-pricing them."""

from collections.abc import Callable, Collection
from operator import itemgetter
from typing import Any, NamedTuple

from .. import _runtime as runtime
from .._core import Order, Settlement, format_usd
from .._protocol.jobs import LATE_CLAIM
from .._store import Connection
from ..errors import Code, Error
from ..metering._ledger import LedgerTransaction
from .billing import Ending, end, stopped, unpaid, with_markup
from .lease import Lease
from .recent import RecentOrders
from .wallet_jobs import MOST_BYTES_AT_ONCE, OPEN, by_size

# How long a lost request may still be on its way through the coordinator's queues.
_LINGER = 600
# Memory holds a file several times over, and the exchange takes in about 100 lines a second.
_LINES_A_FILE = 5000
_FEW_LINES, _MOST_SKIPS = 16, 3

_UNWANTED = "(stop IS NOT NULL OR claim_by < ?)"


class Parcel(NamedTuple):
    """An order that is being sent."""

    key: str
    order: Order
    unsure: bool
    skips: int


class Watched(NamedTuple):
    """A job that the exchange has, or may have."""

    id: str
    key: str
    stage: str
    stop: str | None
    size: int
    sla_secs: int
    created_at: float
    claim_by: float
    expires_at: int
    doubt_until: float


class Stages:
    def __init__(self, lease: Lease, on_ending: Callable[[], None]) -> None:
        self._lease, self.jobs, self._on_ending = lease, lease.jobs, on_ending
        self._wallet, self.recent = lease.jobs.id, RecentOrders(lease.jobs)

    def _doubt(self) -> str:
        """SQL for the time from which a lost copy of an order can no longer become a job."""
        # Under rules 0.2.0 a submission is a transaction, which may be mined at any time.
        if self.jobs.network.rules == "0.2.0":
            return f"expires_at + {LATE_CLAIM}"
        return str(int(runtime.now()) + _LINGER)

    async def recover(self) -> None:
        """Takes back what the last driver was sending. A batch that has a file goes on as it is."""
        sql = f"""UPDATE vorq_jobs SET stage = 'new',
            doubt_until = CASE WHEN endpoint = '' THEN {self._doubt()} ELSE doubt_until END
            WHERE {OPEN} AND stage = 'sent' AND file IS NULL"""
        await self._lease.write(lambda connection: connection.change(sql, (self._wallet,)))

    async def take_singles(self, most: int, room: int) -> list[Parcel]:
        """Marks the oldest single jobs as sent, which comes before sending them."""
        return await self._lease.write(lambda c: self._take(c, "endpoint = ''", (), most, room))

    async def take_lines(self) -> tuple[list[Parcel], str, int]:
        """As `take_singles`, for a batch: its lines, its endpoint and its window."""

        def write(connection: Connection) -> tuple[list[Parcel], str, int]:
            sql = f"""SELECT endpoint, sla_secs FROM vorq_jobs WHERE {OPEN} AND stage = 'new'
                AND endpoint > '' AND NOT ({_UNWANTED}) ORDER BY created_at LIMIT 1"""
            for kind in connection.rows(sql, (self._wallet, runtime.now())):
                same = "endpoint = ? AND sla_secs = ?"
                lines = self._take(connection, same, kind, _LINES_A_FILE, MOST_BYTES_AT_ONCE)
                return lines, kind[0], kind[1]
            return [], "", 0

        return await self._lease.write(write)

    def _take(
        self, connection: Connection, kind: str, values: tuple[Any, ...], most: int, room: int
    ) -> list[Parcel]:
        sql = f"""SELECT key, id, size, doubt_until, skips FROM vorq_jobs WHERE {OPEN}
            AND stage = 'new' AND NOT ({_UNWANTED}) AND {kind} ORDER BY created_at LIMIT {most}"""
        rows = connection.rows(sql, (self._wallet, runtime.now(), *values))
        rows = next(by_size(rows, itemgetter(2), room), [])
        ids = {row[0]: row[1] for row in rows}
        connection.rows_in("UPDATE vorq_jobs SET stage = 'sent', file = NULL WHERE key", ids)
        orders = self.recent.read(connection, ids)
        return [Parcel(key, orders[key], doubt > 0, skips) for key, _, _, doubt, skips in rows]

    async def accepted(self, key: str) -> None:
        await self.jobs.store.awrite_merged(self._accept_all, key)

    def _accept_all(self, connection: Connection, keys: list[str]) -> list[None]:
        self._lease.check(connection)
        connection.rows_in("UPDATE vorq_jobs SET stage = 'queued' WHERE key", keys)
        return [None] * len(keys)

    async def change(self, keys: Collection[str], changes: str, *values: Any) -> None:
        """Sets columns of these jobs."""
        if keys:
            sql = f"UPDATE vorq_jobs SET {changes} WHERE key"
            await self._lease.write(lambda connection: connection.rows_in(sql, keys, values))

    async def put_back(self, keys: Collection[str], unsure: bool = False) -> None:
        await self.change(keys, "stage = 'new'" + (f", doubt_until = {self._doubt()}" * unsure))

    async def skipped(self, keys: Collection[str]) -> None:
        """Has lines sent again. A few, or ones skipped often, go alone, which tells the reason."""
        limit = 0 if len(keys) <= _FEW_LINES else _MOST_SKIPS - 1
        endpoint = f"CASE WHEN skips >= {limit} THEN '' ELSE endpoint END"
        await self.change(keys, f"stage = 'new', skips = skips + 1, endpoint = {endpoint}")

    async def refused(self, refusals: list[tuple[Parcel, Error]]) -> None:
        """Ends the jobs. One that is in doubt keeps its hold until no copy can arrive."""
        await self.end([unpaid(p.key, e) for p, e in refusals if not p.unsure])
        if rows := [
            (e.code.value, e.reason, parcel.key) for parcel, e in refusals if parcel.unsure
        ]:
            sql = f"""UPDATE vorq_jobs SET stage = 'doubtful', doubt_until = {self._doubt()},
                error_code = ?, error_reason = ? WHERE key = ?"""
            await self._lease.write(lambda connection: connection.change_many(sql, rows))

    async def open_files(self) -> list[tuple[str, str, int, float]]:
        """Each upload whose batch may not have been read: its id, endpoint, window and age."""
        sql = f"""SELECT file, endpoint, sla_secs, MIN(created_at) FROM vorq_jobs
            WHERE {OPEN} AND stage = 'sent' AND file IS NOT NULL
            GROUP BY file, endpoint, sla_secs"""
        return await self.jobs.read(sql)

    async def file_wanted(self, file: str) -> bool:
        sql = (
            f"SELECT 1 FROM vorq_jobs WHERE {OPEN} AND stage = 'sent' AND file = ? AND stop IS NULL"
        )
        return bool(await self.jobs.read(f"{sql} LIMIT 1", file))

    async def file_read(self, file: str) -> None:
        await self._change_file(file, "stage = 'filed'")

    async def doubt_file(self, file: str) -> None:
        """Notes that the file's lines may become jobs even after they seem to have been skipped."""
        await self._change_file(file, f"doubt_until = {self._doubt()}")

    async def _change_file(self, file: str, changes: str) -> None:
        sql = f"UPDATE vorq_jobs SET {changes} WHERE {OPEN} AND stage = 'sent' AND file = ?"
        await self._lease.write(lambda connection: connection.change(sql, (self._wallet, file)))

    async def reprice(self, orders: dict[str, Order]) -> dict[str, Error]:
        """Stores orders at new fees, and enlarges their holds. Returns those that may not go on."""
        decimals = self.jobs.network.decimals
        self.recent.drop(order.job_id for order in orders.values())

        def write(connection: Connection) -> dict[str, Error]:
            sql = "SELECT key, id, account, markup_bps, max_amount FROM vorq_jobs WHERE key"
            ledger, refused = LedgerTransaction(connection), {}
            for key, id, account, markup_bps, max_amount in connection.rows_in(sql, orders):
                amount = orders[key].amount
                try:
                    if amount > max_amount:
                        reason = f"the order would hold ${format_usd(amount, decimals)}"
                        raise Error(Code.OVER_MAX_AMOUNT, f"{reason}, which is above max_amount")
                    # A hold never shrinks here, since a copy at the earlier price may run.
                    hold = None if account is None else ledger.hold(id)
                    if hold and hold.amount < with_markup(amount, markup_bps):
                        ledger.resize(id, with_markup(amount, markup_bps))
                except Error as error:
                    refused[key] = error.replace(reason=f"the fees rose: {error.reason}")
            kept = [(key, order) for key, order in orders.items() if key not in refused]
            sql = "UPDATE vorq_orders SET fee_bps = ?, gas_fee = ?, body = ? WHERE key = ?"
            connection.change_many(
                sql, [(o.fees.fee_bps, o.fees.gas_fee, o.body, k) for k, o in kept]
            )
            sql = "UPDATE vorq_jobs SET amount = ? WHERE key = ?"
            connection.change_many(sql, [(order.amount, key) for key, order in kept])
            return refused

        return await self._lease.write(write)

    async def watched(self) -> list[Watched]:
        stages = "('filed', 'doubtful', 'queued', 'in_progress')"
        sql = (
            f"SELECT {', '.join(Watched._fields)} FROM vorq_jobs WHERE {OPEN} AND stage IN {stages}"
        )
        return await self.jobs.store.aread(
            lambda connection: [Watched._make(row) for row in connection.rows(sql, (self._wallet,))]
        )

    async def bills(self, rows: list[tuple[Watched, Any]]) -> list[Settlement | Error]:
        """What the wallet paid for each job, by the exchange's row for it."""

        def read(connection: Connection) -> list[Settlement | Error]:
            bills: list[Settlement | Error] = []
            for some in by_size(rows, lambda each: each[0].size, MOST_BYTES_AT_ONCE):
                orders = self.recent.read(connection, {job.key: job.id for job, _ in some})
                for job, row in some:
                    try:
                        bills.append(orders[job.key].settle(row))
                    except Error as error:
                        bills.append(error)
            return bills

        bills = await self.jobs.store.aread(read)
        self.recent.drop(job.id for job, _ in rows)
        return bills

    async def end_unwanted(self) -> None:
        """Ends the unsent jobs that are cancelled or out of time. One in doubt is watched first."""
        sql = f"SELECT key, stop, doubt_until FROM vorq_jobs WHERE {OPEN} AND stage = 'new'"
        sql += f" AND {_UNWANTED}"

        def write(connection: Connection) -> None:
            rows = connection.rows(f"{sql} LIMIT 5000", (self._wallet, runtime.now()))
            sure = [unpaid(key, stopped(stop)) for key, stop, doubt in rows if not doubt]
            end(connection, self.jobs, sure)
            watch = "UPDATE vorq_jobs SET stage = 'doubtful', error_code = NULL WHERE key"
            connection.rows_in(watch, [key for key, _, doubt in rows if doubt])

        while await self.jobs.read(f"{sql} LIMIT 1", runtime.now()):
            await self._lease.write(write)
            self._on_ending()

    async def end(self, endings: list[Ending]) -> None:
        if endings:
            await self._lease.write(lambda connection: end(connection, self.jobs, endings))
            self._on_ending()
