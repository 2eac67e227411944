"""One wallet's part of the journal, as every process reads and writes it."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from .._core import Fees, Network, Order
from .._protocol import DepositSlot
from .._store import Connection, Row, Store, Table
from ..errors import Code, Error
from .journal import PAGE, RECORDS, Record, find

_T = TypeVar("_T")

OPEN = "wallet = ? AND ending IS NULL"
MOST_BYTES_AT_ONCE = 32 << 20

_RESULTS = Table("vorq_results", {"key": "text", "sealed": "bytea"}, "ON CONFLICT (key) DO NOTHING")

_fees = lru_cache(64)(Fees)


class WalletState(NamedTuple):
    driver: str | None
    lease_until: float
    endings: int
    stops: int
    new_singles: bool
    new_lines: bool


def by_size(items: Iterable[_T], size: Callable[[_T], int], most: int) -> Iterator[list[_T]]:
    """Runs of items whose sizes add up to `most` at the most. A larger item stands alone."""
    run: list[_T] = []
    total = 0
    for item in items:
        if run and total + size(item) > most:
            yield run
            run, total = [], 0
        run.append(item)
        total += size(item)
    if run:
        yield run


class WalletJobs(DepositSlot):
    def __init__(self, store: Store, owner: str, network: Network) -> None:
        self.store, self.network, self._owner = store, network, owner
        name = f"{network.chain_id} {network.job_registry} {owner}".lower()
        self.id = int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])

    async def register(self) -> None:
        sql = (
            "INSERT INTO vorq_wallets (id, owner, decimals) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        )
        await self.store.awrite(
            lambda c: c.change(sql, (self.id, self._owner, self.network.decimals))
        )

    def lock(self, connection: Connection, columns: str = "id") -> Row:
        """Keeps the wallet's other writers out until the commit, and reads its row."""
        sql = f"SELECT {columns} FROM vorq_wallets WHERE id = ?"
        return connection.rows(sql, (self.id,), lock="wait")[0]

    async def read(self, sql: str, *values: Any) -> list[Row]:
        """Runs `sql`, whose first parameter is the wallet."""
        return await self.store.aread(lambda connection: connection.rows(sql, (self.id, *values)))

    async def state(self) -> WalletState:
        new = f"EXISTS (SELECT 1 FROM vorq_jobs WHERE {OPEN} AND stage = 'new' AND endpoint"
        sql = f"""SELECT driver, lease_until, endings, stops, {new} = ''), {new} > '')
            FROM vorq_wallets WHERE id = ?"""
        return WalletState._make((await self.read(sql, self.id, self.id))[0])

    async def offer(self, body: bytes | None) -> bytes | None:
        if body is not None:
            sql = "UPDATE vorq_wallets SET deposit = ? WHERE id = ? AND deposit IS NULL"
            if await self.store.awrite(lambda connection: connection.change(sql, (body, self.id))):
                return body
        kept: bytes | None = (await self.read("SELECT deposit FROM vorq_wallets WHERE id = ?"))[0][
            0
        ]
        return kept if kept or body is None else await self.offer(body)

    async def clear(self, body: bytes) -> None:
        sql = "UPDATE vorq_wallets SET deposit = NULL WHERE id = ? AND deposit = ?"
        await self.store.awrite(lambda connection: connection.change(sql, (self.id, body)))

    async def unsent(self, stages: str = "'new', 'sent'") -> int:
        """The total amount of the orders that the exchange has not yet reserved money for."""
        sql = f"SELECT SUM(amount) FROM vorq_jobs WHERE {OPEN} AND stage IN ({stages})"
        return int((await self.read(sql))[0][0] or 0)

    async def unsent_by_provider(self) -> dict[int, int]:
        sql = f"SELECT provider, COUNT(*) FROM vorq_jobs WHERE {OPEN} AND stage IN ('new', 'sent')"
        return dict(await self.read(f"{sql} GROUP BY provider"))

    async def taken(self, keys: Collection[str]) -> set[str]:
        rows = await self.store.aread(
            lambda c: c.rows_in("SELECT key FROM vorq_jobs WHERE key", keys)
        )
        return {key for (key,) in rows}

    async def key_of(self, key_or_id: str) -> str | None:
        for column, value in (("key", key_or_id), ("id", key_or_id.lower())):
            sql = f"SELECT key FROM vorq_jobs WHERE wallet = ? AND {column} = ?"
            if rows := await self.read(sql, value):
                return str(rows[0][0])
        return None

    async def record(self, key: str) -> Record:
        if rows := await self.read(f"{RECORDS} wallet = ? AND key = ?", key):
            return Record._make(rows[0])
        raise Error(Code.UNKNOWN_JOB, "the store has forgotten this job")

    async def ended(self, after: int) -> list[Record]:
        sql = f"{RECORDS} wallet = ? AND ending > ? ORDER BY ending LIMIT {PAGE}"
        return list(map(Record._make, await self.read(sql, after)))

    async def load(self, keys: Collection[str]) -> dict[str, tuple[Record, Order]]:
        def read(connection: Connection) -> dict[str, tuple[Record, Order]]:
            records, orders = find(connection, keys), self.orders(connection, keys)
            return {key: (records[key], orders[key]) for key in records.keys() & orders.keys()}

        return await self.store.aread(read)

    def orders(self, connection: Connection, keys: Collection[str]) -> dict[str, Order]:
        rows = connection.rows_in(
            "SELECT key, body, fee_bps, gas_fee FROM vorq_orders WHERE key", keys
        )
        return {key: Order(body, self.network, _fees(bps, gas)) for key, body, bps, gas in rows}

    async def kept_results(self, keys: Collection[str]) -> dict[str, bytes]:
        sql = "SELECT key, sealed FROM vorq_results WHERE key"
        return dict(await self.store.aread(lambda connection: connection.rows_in(sql, keys)))

    async def keep_results(self, sealed: list[tuple[str, bytes]]) -> None:
        await self.store.awrite(lambda connection: connection.save(_RESULTS, sealed))

    async def stop(self, keys: Collection[str] | None) -> int:
        """Asks the driver to cancel jobs, or with `None` all. Returns the last `ending`."""

        def write(connection: Connection) -> int:
            connection.change("UPDATE vorq_wallets SET stops = stops + 1 WHERE id = ?", (self.id,))
            sql = "UPDATE vorq_jobs SET stop = 'cancelled' WHERE"
            if keys is None:
                connection.change(f"{sql} {OPEN}", (self.id,))
            else:
                connection.rows_in(f"{sql} key", keys)
            return int(self.lock(connection, "endings")[0])

        return await self.store.awrite(write)

    async def stopping(self) -> bool:
        """Whether some job is asked to stop, and may be waiting on the exchange."""
        sql = f"""SELECT 1 FROM vorq_jobs WHERE {OPEN} AND stop IS NOT NULL
            AND stage NOT IN ('in_progress', 'doubtful') LIMIT 1"""
        return bool(await self.read(sql))

    async def count_stopped(self, after: int) -> tuple[int, int]:
        """How many jobs were cancelled since the ending `after`, and how many are claimed."""
        sql = f"""SELECT (SELECT COUNT(*) FROM vorq_jobs
            WHERE wallet = ? AND ending > ? AND stage = 'cancelled'),
            (SELECT COUNT(*) FROM vorq_jobs WHERE {OPEN} AND stage = 'in_progress')"""
        cancelled, claimed = (await self.read(sql, after, self.id))[0]
        return cancelled, claimed
