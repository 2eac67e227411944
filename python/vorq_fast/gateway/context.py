"""What all the requests of an open gateway share, and the work that goes on beside them."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from typing import NamedTuple, Self

from ..exchange import Exchange
from ..exchange.tasks import halt
from ..market import Shape
from . import stored
from .attempts import Attempts
from .endings import Endings
from .health import Health
from .metrics import Metrics
from .quotas import Limits, Quotas
from .refusals import log_bug
from .tenants import Authenticator
from .waits import Waits

# A job can take its window twice: once to be claimed, and once to be done.
_WINDOWS_REMEMBERED = 3
_RESTART_SECONDS = 60


class Settings(NamedTuple):
    window: str | int
    claim_within: float | None
    shapes: Mapping[str, Shape]
    respell: bool
    tries: int
    keep_seconds: float
    limits: Limits


class Context(NamedTuple):
    exchange: Exchange
    settings: Settings
    metrics: Metrics
    authenticator: Authenticator
    attempts: Attempts
    quotas: Quotas
    waits: Waits
    wallet_secret: str
    has_old_attempts: bool

    @classmethod
    async def open(
        cls,
        stack: AsyncExitStack,
        exchange: Exchange,
        settings: Settings,
        metrics: Metrics,
        health: Health,
    ) -> Self:
        """Opens the exchange, if nobody has. All that is started here ends with `stack`."""
        if not exchange.is_open:
            await stack.enter_async_context(exchange)
        store, window = exchange.journal.store, exchange.network.window(settings.window)
        await store.aread(lambda c: stored.refuse_other_wallets(c, "id", exchange.wallet_id))
        has_old_attempts = await store.aread(stored.has_old_attempts)
        attempts, waits = Attempts(exchange, _WINDOWS_REMEMBERED * window), Waits()
        stack.push_async_callback(attempts.close)
        endings = Endings(exchange, metrics, health, settings.keep_seconds)
        work = map(_keep_running, (endings.report, endings.keep_results, health.watch))
        stack.push_async_callback(endings.report_new)
        stack.push_async_callback(halt, *map(asyncio.create_task, work))
        stack.push_async_callback(waits.close)
        return cls(
            exchange,
            settings,
            metrics,
            Authenticator(store),
            attempts,
            Quotas(exchange, settings.limits, window),
            waits,
            exchange.fingerprint("", "the gateway's digests"),
            has_old_attempts,
        )

    def digest_secrets(self, tenant: str, api_key: str) -> list[bytes]:
        """The first outlasts a change of the tenant's key. Store format 2 used the key itself."""
        secret = hashlib.sha256(f"{self.wallet_secret} {tenant}".encode()).digest()
        return [secret, api_key.encode()] if self.has_old_attempts else [secret]


async def _keep_running(work: Callable[[], Awaitable[None]]) -> None:
    """A bug in background work must not end it in silence."""
    while True:
        try:
            await work()
        except Exception as bug:
            log_bug(bug, f"running {work.__qualname__}")
        await asyncio.sleep(_RESTART_SECONDS)
