"""The client for code with no event loop."""

import asyncio
import os
import threading
import weakref
from collections.abc import Awaitable, Callable
from typing import TypeVar, cast

import httpx

from ._private import DEFAULT_BASE_URL
from .client import Client
from .keys import AnySigner
from .refusals import hiding_arguments, sdk_errors

T = TypeVar("T")


class ClientThread:
    """A client on an event loop of its own, for all threads: one session, and one top-up.

    It ends when `stop` is called, or when nothing refers to it.
    """

    def __init__(self, client: Client) -> None:
        self.pid, self._client, self._loop = os.getpid(), client, asyncio.new_event_loop()
        stopped = asyncio.Event()
        arguments = client, self._loop, stopped
        threading.Thread(target=_serve, name="vorq_fast sdk", args=arguments, daemon=True).start()
        self.stop = weakref.finalize(self, self._loop.call_soon_threadsafe, stopped.set)
        self.stop.atexit = False

    def run(self, operation: Callable[[Client], Awaitable[T]]) -> T:
        async def work() -> T:
            return await operation(self._client)

        future = asyncio.run_coroutine_threadsafe(work(), self._loop)
        try:
            return future.result()
        finally:
            future.cancel()


def _serve(client: Client, loop: asyncio.AbstractEventLoop, stopped: asyncio.Event) -> None:
    async def live() -> None:
        async with client:
            await stopped.wait()

    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(live())


class _Blocking(httpx.AsyncBaseTransport):
    """A blocking transport, on a loop that has nothing else to do."""

    def __init__(self, transport: httpx.BaseTransport) -> None:
        self._transport = transport

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        response = self._transport.handle_request(request)
        raw = httpx.ByteStream(b"".join(cast(httpx.SyncByteStream, response.stream)))
        return httpx.Response(response.status_code, headers=response.headers, stream=raw)


@hiding_arguments
def mint_session_token(
    *,
    signer: AnySigner | None = None,
    base_url: str = DEFAULT_BASE_URL,
    timeout: float = 30.0,
    transport: httpx.BaseTransport | None = None,
) -> str:
    """Logs in, and returns the session's token."""
    inner = None if transport is None else _Blocking(transport)
    thread = ClientThread(
        Client(signer=signer, base_url=base_url, timeout=timeout, transport=inner)
    )
    try:
        with sdk_errors():
            return thread.run(lambda client: client.coordinator.session.token())
    finally:
        thread.stop()
