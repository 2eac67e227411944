"""The limits on what tenants may have waiting, so that no one of them can shut out the others."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from typing import NamedTuple

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive

from ..errors import Code, Error

_BYTES_A_TENANT = 256 << 20


class Capacity(NamedTuple):
    max_body: int
    max_waiting: int
    max_waiting_each: int


class Room:
    def __init__(self, limits: Capacity) -> None:
        self._limits = limits
        self._bytes: Counter[str] = Counter()
        self._seats: Counter[str] = Counter()
        self._cutoffs: set[asyncio.Timeout] = set()
        self.waiting = 0
        self._closing = False

    async def read_body(self, request: Request, tenant: str, stack: ExitStack) -> bytes:
        """Counts the bytes as they come. They count against the tenant until `stack` closes."""
        pieces: list[bytes] = []
        size, most = 0, self._limits.max_body
        stack.callback(lambda: self._bytes.subtract({tenant: size}))
        stated = request.headers.get("content-length", "")
        if not (stated.isdecimal() and len(stated) < 20 and int(stated) > most):
            async for piece in request.stream():
                pieces.append(piece)
                size += len(piece)
                self._bytes[tenant] += len(piece)
                if size > most:
                    break
                if self._bytes[tenant] > max(_BYTES_A_TENANT, most):
                    raise Error(Code.OVERLOADED, "this key has too many large requests waiting")
            else:
                return b"".join(pieces)
        raise Error(Code.TOO_LARGE, f"a request may have at most {most:,} bytes")

    @contextmanager
    def seat(self, tenant: str) -> Iterator[None]:
        if self.waiting >= self._limits.max_waiting:
            raise Error(Code.OVERLOADED, "too many requests are waiting: try again later")
        if self._seats[tenant] >= self._limits.max_waiting_each:
            raise Error(Code.OVERLOADED, "this key has too many requests waiting")
        self.waiting += 1
        self._seats[tenant] += 1
        try:
            yield
        finally:
            self.waiting -= 1
            self._seats[tenant] -= 1

    @asynccontextmanager
    async def presence(self, receive: Receive) -> AsyncIterator[None]:
        """Ends the block when the client hangs up, or when the gateway is stopping."""

        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            _cut(cutoff)

        try:
            async with asyncio.timeout(0 if self._closing else None) as cutoff:
                watcher = asyncio.create_task(watch())
                self._cutoffs.add(cutoff)
                try:
                    yield
                finally:
                    self._cutoffs.discard(cutoff)
                    watcher.cancel()
        except TimeoutError:
            if not cutoff.expired():
                raise
            if self._closing:
                raise Error(Code.CLOSED, "the gateway is stopping") from None
            raise ClientDisconnect from None

    def close(self) -> None:
        self._closing = True
        for cutoff in self._cutoffs:
            _cut(cutoff)

    async def emptied(self) -> None:
        self.close()
        while self._cutoffs:
            await asyncio.sleep(0.01)


def _cut(cutoff: asyncio.Timeout) -> None:
    if cutoff.when() is None:
        cutoff.reschedule(0)
