"""The ASGI app: how it opens and closes, and where each request goes."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Self, TypeVar

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from .. import _runtime as runtime
from .._openai import CHAT, EMBEDDINGS, RESPONSES
from .._store import Connection
from ..errors import Code, Error, WrongType
from ..exchange import Exchange
from ..exchange.drafts import MAX_TRIES, read_seconds, read_whole
from ..market import Shape, read_shapes
from . import routes, stored
from .context import Context, Settings
from .health import Health, silent_exchange
from .metrics import Metrics, Readings
from .quotas import Limits
from .refusals import log_bug, refuse
from .replies import Responder
from .waits import stopping

DEFAULT_LIMITS = Limits(max_body=8 << 20, max_waiting=4096, max_waiting_each=1024)
DEFAULT_KEEP_DAYS = 30

_OPENING_WAIT_SECONDS = 3.0
_REOPEN_SECONDS = 2.0
_CHECK_SECONDS = 5.0
# What an exchange that is down, or a proxy in front of it, makes of the first request.
_EXCHANGE_DOWN = (Code.EXCHANGE_UNAVAILABLE, Code.BAD_ANSWER, Code.RATE_LIMITED)

_T = TypeVar("_T")
_Handler = Callable[[Request, Responder], Awaitable[None]]
_TenantHandler = Callable[[Context, Request, Responder, str], Awaitable[None]]


class Gateway:
    """An ASGI app that serves OpenAI's API to the tenants in the exchange's store.

    Give it an `Exchange`, open or not. It opens with the server's lifespan, with `async with`,
    or else on its first request, so it can be mounted in another app. `window`, `claim_within`,
    `tries` and `respell` are passed to `submit`. `shapes` says which models make images or video.
    A background job's result is kept for `keep` days. `max_body` is in bytes. `max_waiting` bounds
    the requests that wait, and `max_waiting_each` a tenant's requests and its open jobs.
    """

    def __init__(
        self,
        exchange: Exchange,
        *,
        window: str | int = "1h",
        claim_within: float | None = None,
        shapes: Mapping[str, Shape] | None = None,
        respell: bool = True,
        tries: int = 1,
        keep: float = DEFAULT_KEEP_DAYS,
        max_body: int = DEFAULT_LIMITS.max_body,
        max_waiting: int = DEFAULT_LIMITS.max_waiting,
        max_waiting_each: int = DEFAULT_LIMITS.max_waiting_each,
    ) -> None:
        if not isinstance(exchange, Exchange):
            raise WrongType(Code.INVALID_FIELD, "must be an Exchange", "exchange")
        if isinstance(keep, bool) or not isinstance(keep, int | float) or not keep >= 0:
            raise Error(Code.INVALID_FIELD, "must be a number of days, from 0", "keep")
        limits = Limits(max_body, max_waiting, max_waiting_each)._asdict()
        self._settings = Settings(
            window,
            read_seconds("claim_within", claim_within),
            read_shapes(shapes),
            bool(respell),
            read_whole("tries", tries, 1, MAX_TRIES),
            min(keep, 365_000) * 86400,
            Limits._make(read_whole(*each, 1, 2**31) for each in limits.items()),
        )
        self._exchange, self._metrics, self._health = exchange, Metrics(), Health(exchange)
        self._lock = asyncio.Lock()
        self._exit = AsyncExitStack()
        self._context: Context | None = None
        self._opening: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        """Opens it, or raises why it cannot be opened now."""
        async with self._lock, AsyncExitStack() as stack:
            if self._context is None:
                parts = self._exchange, self._settings, self._metrics, self._health
                self._context = await Context.open(stack, *parts)
                self._health.set("exchange", None)
                self._exit = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def start(self) -> "asyncio.Task[None]":
        """Opens it, but if the exchange is down, returns after a few seconds and keeps trying.

        The task that it returns ends once the gateway is open, or with an error that would last.
        """
        if self._opening is None or (self._opening.done() and self._context is None):
            self._opening = asyncio.create_task(self._keep_opening())
        opening = self._opening
        await asyncio.wait([opening], timeout=_OPENING_WAIT_SECONDS)
        if opening.cancelled():
            raise stopping()
        if opening.done():
            opening.result()
        elif "exchange" not in self._health.troubles:
            self._health.set("exchange", silent_exchange())
        return opening

    async def _keep_opening(self) -> None:
        while self._context is None:
            try:
                await self.__aenter__()
            except Error as error:
                if error.code not in _EXCHANGE_DOWN:
                    raise
                self._health.set("exchange", error)
                await asyncio.sleep(_REOPEN_SECONDS)

    async def aclose(self) -> None:
        """Sends waiting clients away, and closes the exchange if the gateway opened it."""
        if self._opening:
            self._opening.cancel()
            await asyncio.gather(self._opening, return_exceptions=True)
        async with self._lock:
            await self._exit.aclose()
            self._context = self._opening = None

    def stop_waiting(self) -> None:
        """Tells each waiting client to retry, so that a server can stop. Their jobs run on."""
        if self._context:
            self._context.waits.stop()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._serve(Request(scope, receive), Responder(send))
        elif scope["type"] == "lifespan":
            await self._lifespan(receive, send)
        else:
            await send({"type": "websocket.close"})

    async def _lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        try:
            await self.start()
        except Error as error:
            await send({"type": "lifespan.startup.failed", "message": str(error)})
            return
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await self.aclose()
        await send({"type": "lifespan.shutdown.complete"})

    async def _serve(self, request: Request, reply: Responder) -> None:
        began = runtime.monotonic()
        route, methods, handler = self._route(request)
        try:
            if methods and request.method not in methods:
                reply.headers["allow"] = ", ".join(methods)
                raise _wrong_method(request.method, methods)
            await handler(request, reply)
        except Error as error:
            await refuse(reply, error)
        except ClientDisconnect:
            await reply.left()
        except Exception as bug:
            log_bug(bug, f"serving {route}")
            await refuse(reply, Error(Code.INTERNAL, "a request failed"))
        self._metrics.count_request(route, reply.status, runtime.monotonic() - began)

    def _route(self, request: Request) -> tuple[str, tuple[str, ...], _Handler]:
        """The route's name in the metrics, its methods, and what serves it."""
        path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
        for_tenant = partial(partial, self._for_tenant)
        if path in (CHAT, RESPONSES, EMBEDDINGS):
            return path, ("POST",), for_tenant(routes.create, path)
        match path.split("/")[1:]:
            case "v1", "responses", id:
                return "/v1/responses/{id}", ("GET",), for_tenant(routes.retrieve, id)
            case "v1", "responses", id, "cancel":
                return "/v1/responses/{id}/cancel", ("POST",), for_tenant(routes.cancel, id)
            case "v1", "models", *name:
                return "/v1/models", ("GET",), for_tenant(routes.models, "/".join(name))
            case ["healthz"]:
                return path, ("GET", "HEAD"), self._healthz
            case ["metrics"]:
                return path, ("GET",), self._scrape
        return "other", (), _unknown_route

    async def _for_tenant(
        self, handler: _TenantHandler, argument: str, request: Request, reply: Responder
    ) -> None:
        if self._context is None:
            await self.start()
        if self._context is None:
            raise silent_exchange()
        await handler(self._context, request, reply, argument)

    async def _open_for_a_check(self) -> Context | None:
        """A check opens a gateway that nothing else has, but never waits for that twice."""
        if self._context is None and (self._opening is None or self._opening.done()):
            await self.start()
        return self._context

    async def _read_briefly(self, work: Callable[[Connection], _T]) -> _T:
        with suppress(TimeoutError):
            async with asyncio.timeout(_CHECK_SECONDS):
                return await self._exchange.journal.store.aread(work)
        raise Error(Code.LEDGER_UNAVAILABLE, "the store does not answer")

    async def _healthz(self, request: Request, reply: Responder) -> None:
        """Only a lost store fails it, since a restart would mend no other trouble."""
        if await self._open_for_a_check():
            await self._read_briefly(lambda connection: connection.rows("SELECT 1"))
        codes = {name: error.code for name, error in self._health.troubles.items()}
        latest = next(reversed(codes.values()), None)
        await reply.json({"status": "ok", "trouble": latest, "troubles": codes})

    async def _scrape(self, request: Request, reply: Responder) -> None:
        context, exchange = await self._open_for_a_check(), self._exchange
        readings = Readings(set(self._health.troubles), self._health.balance)
        if context:
            providers = tuple(exchange.provider_stats())
            readings = readings._replace(clients=context.quotas.waiting, providers=providers)
            try:
                jobs = await self._read_briefly(lambda c: stored.open_jobs(c, exchange.wallet_id))
                readings = readings._replace(jobs=jobs)
            except Error:
                readings.troubles.add("store")
        await reply.whole(self._metrics.render(readings), CONTENT_TYPE_LATEST)


def _wrong_method(method: str, allowed: tuple[str, ...]) -> Error:
    reason = f"this route takes only {' and '.join(allowed)}"
    if method == "OPTIONS":
        reason += ". The gateway answers no CORS preflight: a proxy in front of it can"
    return Error(Code.METHOD_NOT_ALLOWED, reason)


async def _unknown_route(request: Request, reply: Responder) -> None:
    reason = "this gateway serves /v1/chat/completions, /v1/responses, /v1/embeddings and "
    raise Error(Code.UNKNOWN_ROUTE, reason + "/v1/models; for files, use `vorq-fast run`")
