"""What follows a job's end: its line in the log, its metrics, and keeping its result.

Replicas share a cursor over the wallet's endings, so each job is reported by only one of them.
"""

import asyncio
import json
import logging
from contextlib import aclosing

from .. import _runtime as runtime
from .._core import format_usd
from .._store import Connection, Table
from ..exchange import Exchange, Record
from ..exchange.records import find
from .answers import STORAGE_SECONDS
from .health import Health
from .metrics import Metrics
from .stored import KEY_PREFIX

_LOG = logging.getLogger("vorq_fast.gateway")
_PAGE = 500
_LOOK_SECONDS = 1.0
# Results are taken for fetching in groups that the default storage serves well within the retry.
_FETCH_GROUP, _FETCH_RETRY_SECONDS = 100, 120.0
_DROP_SECONDS = 3600.0

_DUE = Table(
    "vorq_results_due",
    {"key": "text", "wallet": "int8", "due_at": "float8"},
    "ON CONFLICT DO NOTHING",
)


class Endings:
    def __init__(
        self, exchange: Exchange, metrics: Metrics, health: Health, keep_seconds: float
    ) -> None:
        self._exchange, self._metrics, self._health = exchange, metrics, health
        self._store, self._wallet = exchange.journal.store, exchange.wallet_id
        self._keep_seconds = keep_seconds
        self._reporting = asyncio.Lock()

    async def report(self) -> None:
        while True:
            # Once the cursor has moved, the lines must be written, even if we are closing.
            await asyncio.shield(self.report_new())
            await asyncio.sleep(_LOOK_SECONDS)

    async def report_new(self) -> None:
        async with self._reporting:
            with self._health.noting("log"):
                while await self._store.aread(self._unreported):
                    for record in await self._store.awrite(self._take_unreported):
                        self._metrics.count_ending(record)
                        _LOG.info("%s", _log_line(record))

    def _unreported(self, connection: Connection) -> list[tuple[str, int]]:
        sql = f"""SELECT key, ending FROM vorq_jobs WHERE wallet = ? AND ending >
            COALESCE((SELECT ending FROM vorq_reported_endings WHERE wallet = ?), 0)
            ORDER BY ending LIMIT {_PAGE}"""
        return connection.rows(sql, [self._wallet] * 2)

    def _take_unreported(self, connection: Connection) -> list[Record]:
        # This locks the cursor's row, which keeps other replicas out until the commit.
        sql = """INSERT INTO vorq_reported_endings (wallet, ending) VALUES (?, 0)
            ON CONFLICT (wallet) DO UPDATE SET wallet = excluded.wallet"""
        connection.change(sql, [self._wallet])
        if not (rows := self._unreported(connection)):
            return []
        sql = "UPDATE vorq_reported_endings SET ending = ? WHERE wallet = ?"
        connection.change(sql, [rows[-1][1], self._wallet])
        found = find(connection, [key for key, _ in rows if key.startswith(KEY_PREFIX)])
        records = [found[key] for key, _ in rows if key in found]
        wanted = filter(self._is_worth_keeping, records)
        connection.save(_DUE, [(record.key, self._wallet, 0.0) for record in wanted])
        return records

    def _is_worth_keeping(self, record: Record) -> bool:
        age = runtime.now() - (record.ended_at or 0)
        recent = age < min(self._keep_seconds, STORAGE_SECONDS)
        background = bool(json.loads(record.note or "{}").get("background"))
        return record.status == "completed" and recent and background

    async def keep_results(self) -> None:
        """Fetches background jobs' results into the store, and drops them when their time is up."""
        next_drop = runtime.monotonic()
        while True:
            with self._health.noting("results"):
                if runtime.monotonic() >= next_drop:
                    await runtime.to_thread(self._exchange.journal.drop_results, self._keep_seconds)
                    next_drop = runtime.monotonic() + _DROP_SECONDS
                if await self._store.aread(self._due):
                    await self._fetch(await self._store.awrite(self._take_due))
                    continue
            await asyncio.sleep(_LOOK_SECONDS)

    async def _fetch(self, records: list[Record]) -> None:
        async with aclosing(self._exchange.stream_outcomes(records, keep=True)) as stream:
            kept = [each.key async for some in stream for each in some if each.result is not None]
        await self._store.awrite(lambda connection: _remove_due(connection, kept))

    def _due(self, connection: Connection) -> list[str]:
        sql = "SELECT key FROM vorq_results_due WHERE wallet = ? AND due_at <= ? ORDER BY due_at"
        rows = connection.rows(f"{sql} LIMIT {_FETCH_GROUP}", [self._wallet, runtime.now()])
        return [key for (key,) in rows]

    def _take_due(self, connection: Connection) -> list[Record]:
        """A result that is not fetched now falls due again, the later the older it is."""
        keys, now = self._due(connection), runtime.now()
        records = list(filter(self._is_worth_keeping, find(connection, keys).values()))
        _remove_due(connection, list(set(keys) - {record.key for record in records}))
        sql = "UPDATE vorq_results_due SET due_at = ? WHERE key = ? AND due_at <= ?"
        taken = []
        for record in sorted(records):
            pause = max(_FETCH_RETRY_SECONDS, (now - (record.ended_at or now)) / 10)
            if connection.change(sql, [now + pause, record.key, now]):
                taken.append(record)
        return taken


def _remove_due(connection: Connection, keys: list[str]) -> None:
    connection.rows_in("DELETE FROM vorq_results_due WHERE key", keys)


def _log_line(record: Record) -> str:
    """Names are quoted as JSON, so that they cannot forge a field or a line."""
    fields = {
        "job": record.id,
        "tenant": json.dumps(record.account),
        "model": json.dumps(record.model),
        "status": record.status,
        "error": record.error_code,
        "provider": record.provider,
        "orders": len(record.order_ids),
        "seconds": f"{(record.ended_at or 0) - record.created_at:.1f}",
        "paid": format_usd(record.paid.total if record.paid else 0),
        "charged": format_usd(record.charged or 0),
    }
    return " ".join(f"{name}={value}" for name, value in fields.items() if value is not None)
