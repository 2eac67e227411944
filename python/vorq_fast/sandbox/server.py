"""Starts and stops a sandbox, on a thread of its own."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Self, TypeVar

from aiohttp import web

from ..errors import Code, Error
from .http import application
from .node import Node, Providers
from .report import Report

T = TypeVar("T")


class Sandbox:
    """A stand-in exchange and result storage on 127.0.0.1, for `with` or `async with`.

    `port=0` takes a free port. `seed` makes the faults repeat. `providers` replaces the usual
    ones: it maps each id to its `ProviderSwitches`. Other keywords are `Switches`.

        with Sandbox(drop_after=0.1) as sandbox:
            ...  # Point a client at sandbox.url and sandbox.storage.
            assert sandbox.report().paid(address) == what_you_billed
    """

    def __init__(
        self,
        rules: str = "0.3.1",
        port: int = 0,
        seed: int = 0,
        *,
        providers: Providers | None = None,
        **switches: Any,
    ) -> None:
        if type(port) is not int or not 0 <= port < 65536:
            raise Error(Code.INVALID_FIELD, "must be from 0 to 65535", "port")
        self._node = Node(rules, seed, providers, **switches)
        self._port = port
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stop = asyncio.Event()
        self._started: Future[None] = Future()
        self._thread = threading.Thread(target=self._run, name="sandbox", daemon=True)

    @property
    def url(self) -> str:
        """The exchange's address. With `port=0` it is known once the sandbox has started."""
        return f"http://127.0.0.1:{self._port}"

    @property
    def storage(self) -> str:
        """The result storage's address."""
        return self.url

    def set(self, **switches: Any) -> None:
        """Changes switches while the sandbox runs."""
        self._call(lambda: self._node.set(**switches))

    def provider(self, id: int, **switches: Any) -> None:
        """Adds a provider, or changes one, while the sandbox runs. See `ProviderSwitches`."""
        self._call(lambda: self._node.provider(id, **switches))

    def script(self, pattern: str, fault: str, times: int = 1, skip: int = 0) -> None:
        """Gives `fault` to the next requests that match a glob, such as `"GET /v1/jobs/*"`.

        The first `skip` of them pass, and then `times` of them get it.
        """
        self._call(lambda: self._node.script(pattern, fault, times, skip))

    def expire_sessions(self) -> None:
        """Ends every session."""
        self._call(self._node.expire_sessions)

    def advance(self, seconds: float) -> None:
        """Ages every job, batch, upload and session, as if that much time had passed."""
        self._call(lambda: self._node.advance(seconds))

    def fund(self, address: str, usd: str) -> None:
        """Adds to a prepaid balance, with no deposit."""
        self._call(lambda: self._node.fund(address, usd))

    def report(self, jobs: bool = True) -> Report:
        """What has happened so far. It can still be read after the sandbox has stopped."""
        return Report.from_wire(self._call(lambda: self._node.report(jobs)))

    def __enter__(self) -> Self:
        if self._thread.ident is not None:
            raise Error(Code.CLOSED, "a sandbox starts only once")
        self._thread.start()
        self._started.result()
        return self

    def __exit__(self, *_: object) -> None:
        if loop := self._loop:
            loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    async def __aenter__(self) -> Self:
        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.__exit__)

    def _call(self, action: Callable[[], T]) -> T:
        async def on_loop() -> T:
            return action()

        loop = self._loop
        return asyncio.run_coroutine_threadsafe(on_loop(), loop).result() if loop else action()

    def _run(self) -> None:
        try:
            asyncio.run(self._serve())
        except BaseException as error:
            if self._started.done():
                raise
            self._started.set_exception(error)

    async def _serve(self) -> None:
        runner = web.AppRunner(application(self._node), access_log=None, shutdown_timeout=0.1)
        try:
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", self._port, backlog=1024).start()
            self._port = runner.addresses[0][1]
            async with asyncio.TaskGroup() as tasks:
                work = tasks.create_task(self._node.work())
                self._loop = asyncio.get_running_loop()
                self._started.set_result(None)
                await self._stop.wait()
                work.cancel()
        finally:
            self._loop = None
            await runner.cleanup()
            self._node.book.storage.close()
