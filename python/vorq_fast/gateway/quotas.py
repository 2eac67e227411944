"""The limits on what tenants may have in hand, so that no one of them can shut out the others."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import NamedTuple, Self

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from .. import _runtime as runtime
from ..errors import Code, Error
from ..exchange import Exchange
from ..exchange.records import find
from . import stored

_BYTES_A_TENANT = 256 << 20
# An upload may pause for this long, and fall this far behind the slowest rate that is allowed.
_UPLOAD_SLACK_SECONDS = 30
_SLOWEST_BYTES_A_SECOND = 16 << 10
_RECOUNT_SECONDS = 1


class Limits(NamedTuple):
    max_body: int
    max_waiting: int
    max_waiting_each: int


class Quotas:
    """What this process's requests hold. `window` is the jobs' window, in seconds."""

    def __init__(self, exchange: Exchange, limits: Limits, window: int) -> None:
        self._exchange, self.limits, self._window = exchange, limits, window
        self.bytes: Counter[str] = Counter()
        self.waiting = 0
        self._waiting_of: Counter[str] = Counter()
        self._being_placed: defaultdict[str, list[str]] = defaultdict(list)
        self._spare_jobs: dict[str, tuple[float, int]] = {}

    @contextmanager
    def waiting_request(self, tenant: str) -> Iterator[None]:
        if self.waiting >= self.limits.max_waiting:
            raise Error(Code.OVERLOADED, "too many requests are waiting: try again later")
        if self._waiting_of[tenant] >= self.limits.max_waiting_each:
            raise Error(Code.OVERLOADED, "this key has too many requests waiting")
        self.waiting += 1
        self._waiting_of[tenant] += 1
        try:
            yield
        finally:
            self.waiting -= 1
            self._waiting_of[tenant] -= 1

    @asynccontextmanager
    async def new_job(self, tenant: str, model: str, key: str) -> AsyncIterator[None]:
        """Refuses a job that there is no room for. It counts as open while the block stores it."""
        being_placed = self._being_placed[tenant]
        ahead = set(being_placed) - {key}
        being_placed.append(key)
        try:
            await self._check_open_jobs(tenant, ahead)
            await self._check_market(tenant, model, len(ahead))
            yield
        finally:
            being_placed.remove(key)

    async def _check_open_jobs(self, tenant: str, ahead: set[str]) -> None:
        exchange, most = self._exchange, self.limits.max_waiting_each
        # Many jobs are slow to count, so a tenant below half of its limit is counted rarely.
        until, spare = self._spare_jobs.get(tenant, (0, 0))
        if spare > 0 and runtime.monotonic() < until:
            self._spare_jobs[tenant] = until, spare - 1
            return
        count = await exchange.count_open(tenant) + len(ahead)
        spare = most // 2 - count - len(self._being_placed[tenant])
        self._spare_jobs[tenant] = runtime.monotonic() + _RECOUNT_SECONDS, spare
        if count >= most and ahead:
            # Some of those ahead may be stored by now, and so have been counted twice.
            count -= len(await exchange.journal.store.aread(lambda c: find(c, ahead)))
        if count >= most:
            raise Error(Code.OVERLOADED, f"this key has {most:,} open jobs, the most it may have")

    async def _check_market(self, tenant: str, model: str, unstored: int) -> None:
        """Accounts take turns, so no other account has more jobs ahead than the tenant's own."""
        exchange = self._exchange
        outlook = await exchange.outlook(model, self._window)
        claims = outlook.claim_rate * self._window
        if outlook.waiting + unstored <= claims:
            return
        queues = await exchange.journal.store.aread(
            lambda connection: stored.unclaimed_by_account(connection, exchange.wallet_id, model)
        )
        own = queues.pop(tenant, 0) + unstored
        if own + sum(min(own, each) for each in queues.values()) > claims:
            reason = "this key has more jobs waiting than the providers can claim within the window"
            raise Error(Code.OVERLOADED, reason)


class BodyQuota:
    """The memory that one request's body takes, which is given back at the end of a `with`."""

    def __init__(self, quotas: Quotas, tenant: str) -> None:
        self._quotas, self._tenant = quotas, tenant
        self._size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._quotas.bytes[self._tenant] -= self._size

    def resize(self, size: int) -> None:
        quotas = self._quotas
        self._check_size(size)
        quotas.bytes[self._tenant] += size - self._size
        self._size = size
        if quotas.bytes[self._tenant] > max(_BYTES_A_TENANT, quotas.limits.max_body):
            raise Error(Code.OVERLOADED, "this key has too many large requests waiting")

    def _check_size(self, size: int) -> None:
        if size > (most := self._quotas.limits.max_body):
            raise Error(Code.TOO_LARGE, f"a request may have at most {most:,} bytes")

    async def read(self, receive: Receive, stated_size: str) -> bytes:
        """Counts the bytes as they come, since a chunked request states no size."""
        if stated_size.isdecimal() and len(stated_size) < 20:
            self._check_size(int(stated_size))
        clock, body = asyncio.get_running_loop().time, bytearray()
        began = clock()
        try:
            async with asyncio.timeout(_UPLOAD_SLACK_SECONDS) as timeout:
                while True:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise ClientDisconnect
                    body += message.get("body", b"")
                    self.resize(len(body))
                    if not message.get("more_body"):
                        return bytes(body)
                    due = began + len(body) / _SLOWEST_BYTES_A_SECOND
                    timeout.reschedule(min(clock(), due) + _UPLOAD_SLACK_SECONDS)
        except TimeoutError:
            raise Error(Code.REQUEST_TIMEOUT, "the request's body came too slowly") from None
