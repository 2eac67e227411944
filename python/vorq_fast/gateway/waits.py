"""Ends a request's wait when its client hangs up, or when the gateway stops."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from ..errors import Code, Error


class Waits:
    def __init__(self) -> None:
        self._timeouts: set[asyncio.Timeout] = set()
        self._stopping = False

    def stop(self) -> None:
        """Ends every wait, now and from now on, with the error `closed`."""
        self._stopping = True
        for timeout in self._timeouts:
            self._interrupt(timeout)

    async def close(self) -> None:
        self.stop()
        while self._timeouts:
            await asyncio.sleep(0.01)

    @asynccontextmanager
    async def while_connected(self, receive: Receive) -> AsyncIterator[None]:
        """Raises `ClientDisconnect` or `closed` out of the block."""

        async def listen() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            self._interrupt(timeout)

        if self._stopping:
            raise stopping()
        try:
            async with asyncio.timeout(None) as timeout:
                listener = asyncio.create_task(listen())
                self._timeouts.add(timeout)
                try:
                    yield
                finally:
                    self._timeouts.discard(timeout)
                    listener.cancel()
        except TimeoutError:
            if not timeout.expired():
                raise
            raise (stopping() if self._stopping else ClientDisconnect()) from None

    def _interrupt(self, timeout: asyncio.Timeout) -> None:
        if timeout in self._timeouts and timeout.when() is None:
            timeout.reschedule(asyncio.get_running_loop().time())


def stopping() -> Error:
    return Error(Code.CLOSED, "the gateway is stopping")
