"""One wallet's part of the store, as every process with that wallet reads and writes it."""

import hashlib
from collections.abc import Collection
from typing import Any, NamedTuple

from .._core import Fees, Network, Order
from .._protocol import DepositSlot
from .._store import Connection, Row, Store
from ..errors import Code, Error
from . import rows
from .records import PAGE, Record, find, look_up, select
from .rows import OPEN
from .state import OpenJob

_WAITING = "('new', 'recovering')"
_UNRESERVED = "('new', 'recovering', 'sent')"


class WalletState(NamedTuple):
    """The wallet's row. Each counter moves whenever there is news of its kind."""

    driver: str | None
    lease_until: float
    version: int
    arrivals: int
    stops: int
    endings: int


_STATE = f"SELECT {', '.join(WalletState._fields)} FROM vorq_wallets WHERE id = ?"


def forgotten() -> Error:
    return Error(Code.UNKNOWN_JOB, "the store no longer has this job")


class WalletStore(DepositSlot):
    def __init__(self, store: Store, owner: str, network: Network) -> None:
        self.store, self.network, self.owner = store, network, owner
        name = f"{network.chain_id} {network.job_registry} {owner}".lower()
        self.id = int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])

    async def register(self) -> None:
        sql = (
            "INSERT INTO vorq_wallets (id, owner, decimals) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        )
        row = self.id, self.owner, self.network.decimals
        await self.store.awrite(lambda connection: connection.change(sql, row))

    def lock(self, connection: Connection) -> WalletState:
        """Keeps the wallet's other writers out until the commit, and reads its row."""
        return WalletState._make(connection.rows(_STATE, (self.id,), lock="wait")[0])

    async def _read(self, sql: str, *values: Any) -> list[Row]:
        """Runs `sql`, whose first parameter is the wallet."""
        return await self.store.aread(lambda connection: connection.rows(sql, (self.id, *values)))

    async def state(self) -> WalletState:
        # A store that has gone back may have lost the wallet's row too.
        while not (found := await self._read(_STATE)):
            await self.register()
        return WalletState._make(found[0])

    async def report(self) -> str | None:
        """What the driver last shared."""
        text: str | None = (await self._read("SELECT report FROM vorq_wallets WHERE id = ?"))[0][0]
        return text

    async def offer(self, body: bytes | None) -> bytes | None:
        if body is not None:
            sql = "UPDATE vorq_wallets SET deposit = ? WHERE id = ? AND deposit IS NULL"
            if await self.store.awrite(lambda connection: connection.change(sql, (body, self.id))):
                return body
        kept: bytes | None
        ((kept,),) = await self._read("SELECT deposit FROM vorq_wallets WHERE id = ?")
        return kept if kept or body is None else await self.offer(body)

    async def clear(self, body: bytes) -> None:
        sql = "UPDATE vorq_wallets SET deposit = NULL WHERE id = ? AND deposit = ?"
        await self.store.awrite(lambda connection: connection.change(sql, (self.id, body)))

    async def waiting_amount(self) -> int:
        """The total of the orders that wait in the store."""
        return await self._amount(_WAITING)

    async def unreserved_amount(self) -> int:
        """The total of the orders that the exchange has not yet reserved money for."""
        return await self._amount(_UNRESERVED)

    async def _amount(self, stages: str) -> int:
        sql = f"SELECT SUM(amount) FROM vorq_jobs WHERE {OPEN} AND stage IN {stages}"
        return int((await self._read(sql))[0][0] or 0)

    async def count_unsent(self, model: str) -> int:
        sql = (
            f"SELECT COUNT(*) FROM vorq_jobs WHERE {OPEN} AND model = ? AND stage IN {_UNRESERVED}"
        )
        return int((await self._read(sql, model))[0][0])

    async def last_paid(self, model: str) -> tuple[int, int] | None:
        sql = "SELECT rate_in, rate_out FROM vorq_rates WHERE wallet = ? AND model = ?"
        return next(((row[0], row[1]) for row in await self._read(sql, model)), None)

    async def taken(self, keys: Collection[str]) -> set[str]:
        sql = "SELECT key FROM vorq_jobs WHERE key"
        return {key for (key,) in await self.store.aread(lambda c: c.rows_in(sql, keys))}

    async def look_up(self, key_or_id: str) -> Record | None:
        return await self.store.aread(lambda connection: look_up(connection, key_or_id, self.id))

    async def records(self, keys: Collection[str]) -> dict[str, Record]:
        return await self.store.aread(lambda connection: find(connection, keys))

    async def record(self, key: str) -> Record:
        if record := (await self.records([key])).get(key):
            return record
        raise forgotten()

    async def ended(self, after: int) -> list[Record]:
        condition = f"wallet = ? AND ending > ? ORDER BY ending LIMIT {PAGE}"
        return await self.store.aread(lambda c: select(c, condition, self.id, after))

    async def open_jobs(self, after: int, up_to: int) -> list[OpenJob]:
        """The open jobs with these arrivals, oldest first."""

        def read(connection: Connection) -> list[OpenJob]:
            condition = f"{OPEN} AND arrival > ? AND arrival <= ? ORDER BY arrival, created_at"
            values = self.id, after, up_to
            return rows.read_jobs(
                connection, condition, values, lambda key: self.orders(connection, [key])[key]
            )

        return await self.store.aread(read)

    def count_open(self, connection: Connection, up_to: int) -> int:
        sql = f"SELECT COUNT(*) FROM vorq_jobs WHERE {OPEN} AND arrival <= ?"
        return int(connection.rows(sql, (self.id, up_to))[0][0])

    async def stopped(self) -> dict[str, str]:
        """The open jobs that are asked to end, each with the code to end with."""
        sql = f"SELECT key, stop FROM vorq_jobs WHERE {OPEN} AND stop IS NOT NULL"
        return dict(await self._read(sql))

    def orders(self, connection: Connection, keys: Collection[str]) -> dict[str, Order]:
        sql = "SELECT key, body, fee_bps, gas_fee FROM vorq_orders WHERE key"
        found = connection.rows_in(sql, keys)
        fees = {stated: Fees(*stated) for stated in {row[2:] for row in found}}
        return {row[0]: Order(row[1], self.network, fees[row[2:]]) for row in found}

    async def requests(self, keys: Collection[str]) -> dict[str, bytes]:
        """These open jobs' requests, encrypted."""
        sql = "SELECT key, request FROM vorq_orders WHERE key"
        return dict(await self.store.aread(lambda connection: connection.rows_in(sql, keys)))

    async def stop(self, keys: Collection[str] | None) -> int:
        """Asks the driver to cancel jobs, or with `None` all. Returns the last `ending`."""
        return await self.store.awrite(lambda c: rows.request_stop(c, self.id, keys))

    async def is_stopping(self) -> bool:
        """Whether some job is asked to stop, and may be waiting on the exchange."""
        sql = f"""SELECT 1 FROM vorq_jobs WHERE {OPEN} AND stop IS NOT NULL
            AND stage NOT IN ('in_progress', 'doubtful') LIMIT 1"""
        return bool(await self._read(sql))

    async def count_stopped(self, after: int) -> tuple[int, int]:
        """How many jobs were cancelled since the ending `after`, and how many are claimed."""
        sql = f"""SELECT (SELECT COUNT(*) FROM vorq_jobs
            WHERE wallet = ? AND ending > ? AND stage = 'cancelled'),
            (SELECT COUNT(*) FROM vorq_jobs WHERE {OPEN} AND stage = 'in_progress')"""
        cancelled, claimed = (await self._read(sql, after, self.id))[0]
        return cancelled, claimed
