"""The ASGI app: its life, its routes, and who may use them."""

import asyncio
import re
import time
import traceback
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from typing import Self

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from .._openai import CHAT, EMBEDDINGS, RESPONSES
from ..errors import Code, Error, WrongType
from ..exchange import Exchange, Job
from ..exchange.drafts import read_seconds, read_whole
from ..market import Shape, read_shapes
from . import answers, reading
from .attempts import Attempts
from .joining import KEY_PREFIX
from .metrics import Metrics
from .refusals import log, refuse
from .replies import Json, Responder
from .room import Capacity, Guest, Room
from .tenants import Door
from .visit import Desk, Visit

DEFAULT_CAPACITY = Capacity(max_body=8 << 20, max_waiting=4096, max_waiting_each=1024)

_LARGE_BODY = 256 << 10
_RESPONSE_ID = re.compile(r"resp_([0-9a-f]{64})")
# A job can take its window twice: once to be claimed, and once to be done.
_WINDOWS_REMEMBERED = 3

_Handler = Callable[[Request, Responder, str], Awaitable[None]]


class Gateway:
    """An ASGI app that serves OpenAI's API to the tenants in the exchange's store.

    Give it an `Exchange`, open or not. It opens with the server's lifespan, with `async with`,
    or else on its first request, so it can be mounted in another app. `window` is the jobs'
    window, and a job that nobody claims in `claim_within` seconds is cancelled. `shapes` says
    which models make images or video. `max_body` is in bytes. `max_waiting` bounds the requests
    that wait, and `max_waiting_each` those of one tenant.
    """

    def __init__(
        self,
        exchange: Exchange,
        *,
        window: str | int = "1h",
        claim_within: float | None = None,
        shapes: Mapping[str, Shape] | None = None,
        max_body: int = DEFAULT_CAPACITY.max_body,
        max_waiting: int = DEFAULT_CAPACITY.max_waiting,
        max_waiting_each: int = DEFAULT_CAPACITY.max_waiting_each,
    ) -> None:
        if not isinstance(exchange, Exchange):
            raise WrongType(Code.INVALID_FIELD, "must be an Exchange", "exchange")
        given = Capacity(max_body, max_waiting, max_waiting_each)._asdict()
        self._limits = Capacity._make(read_whole(*each, 1, 2**31) for each in given.items())
        self._exchange, self._window = exchange, window
        self._claim_within = read_seconds("claim_within", claim_within)
        self._shapes = read_shapes(shapes)
        self._metrics = Metrics()
        self._opening = asyncio.Lock()
        self._opened: AsyncExitStack | None = None

    async def __aenter__(self) -> Self:
        async with self._opening, AsyncExitStack() as stack:
            if self._opened is None:
                exchange = self._exchange
                if not exchange.is_open:
                    await stack.enter_async_context(exchange)
                store, room = exchange.journal.store, Room(self._limits)
                lifetime = _WINDOWS_REMEMBERED * exchange.network.window(self._window)
                attempts = Attempts(store, lifetime)
                stack.push_async_callback(attempts.close)
                stack.push_async_callback(room.emptied)
                self._metrics.waiting.set_function(lambda: room.waiting)
                self._door = Door(store)
                self._desk = Desk(
                    exchange,
                    attempts,
                    room,
                    self._metrics,
                    self._window,
                    self._claim_within,
                    self._shapes,
                )
                self._opened = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Sends waiting clients away, and closes the exchange if the gateway opened it."""
        async with self._opening:
            if self._opened:
                await self._opened.aclose()
            self._opened = None

    def stop_waiting(self) -> None:
        """Tells each waiting client to retry, so that a server can stop. Their jobs run on."""
        if self._opened:
            self._desk.room.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._serve(Request(scope, receive), Responder(send))
        elif scope["type"] == "lifespan":
            await self._live(receive, send)
        else:
            await send({"type": "websocket.close"})

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        try:
            await self.__aenter__()
        except Error as error:
            await send({"type": "lifespan.startup.failed", "message": str(error)})
            return
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await self.aclose()
        await send({"type": "lifespan.shutdown.complete"})

    async def _serve(self, request: Request, reply: Responder) -> None:
        began = time.monotonic()
        route, handler, argument = self._route(request)
        try:
            if self._opened is None:
                await self.__aenter__()
            await handler(request, reply, argument)
        except Error as error:
            await refuse(reply, error)
        except ClientDisconnect:
            await reply.left()
        except Exception as bug:
            # Its message could quote the request, so only its type and place are logged.
            place = "".join(traceback.format_tb(bug.__traceback__))
            log.error("%s while serving %s\n%s", type(bug).__name__, route, place)
            await refuse(reply, Error(Code.INTERNAL, "a request failed"))
        self._metrics.count(route, reply.status, time.monotonic() - began)

    def _route(self, request: Request) -> tuple[str, _Handler, str]:
        path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
        if request.method == "POST" and path in (CHAT, RESPONSES, EMBEDDINGS):
            return path, self._create, path
        match request.method, *path.split("/")[1:]:
            case "GET", "v1", "responses", id:
                return "/v1/responses/{id}", self._retrieve, id
            case "POST", "v1", "responses", id, "cancel":
                return "/v1/responses/{id}/cancel", self._cancel, id
            case "GET", "v1", "models", *name:
                return "/v1/models", self._models, "/".join(name)
            case "GET" | "HEAD", "healthz":
                return path, self._health, ""
            case "GET", "metrics":
                return path, self._measures, ""
        return "other", self._unknown, ""

    async def _create(self, request: Request, reply: Responder, route: str) -> None:
        headers = _headers(request)
        key = _bearer(headers)
        with Guest(self._desk.room, await self._door.tenant(key)) as guest:
            body = await guest.read_body(request.receive, headers.get("content-length", ""))
            if len(body) > _LARGE_BODY:
                wish = await asyncio.to_thread(reading.read, route, body, key)
            else:
                wish = reading.read(route, body, key)
            del body, key
            await Visit(self._desk, guest, wish, headers, reply).serve(request.receive)

    async def _own_job(self, request: Request, id: str) -> Job:
        """Another tenant's job gets the same answer as one that does not exist."""
        tenant = await self._door.tenant(_bearer(request.headers))
        named = _RESPONSE_ID.fullmatch(id)
        job = await self._exchange.job("0x" + named[1]) if named else None
        own = job is not None and job.account == tenant and job.key.startswith(KEY_PREFIX)
        if job and own and job.note["route"] == RESPONSES:
            return job
        raise Error(Code.UNKNOWN_JOB, "this key has no response with that id")

    async def _retrieve(self, request: Request, reply: Responder, id: str) -> None:
        job = await self._own_job(request, id)
        if request.query_params.get("stream", "false").lower() != "false":
            raise Error(Code.UNSUPPORTED_REQUEST, "a stream cannot be resumed: poll", "stream")
        await reply.json(await answers.now(job, reply))

    async def _cancel(self, request: Request, reply: Responder, id: str) -> None:
        job = await self._own_job(request, id)
        if await job.status() in ("queued", "in_progress"):
            await job.cancel()
        await reply.json(await answers.now(job, reply))

    async def _models(self, request: Request, reply: Responder, name: str) -> None:
        await self._door.tenant(_bearer(request.headers))
        models: dict[str, Json] = {
            id: {"id": id, "object": "model", "created": 0, "owned_by": "vorq"}
            for id in await self._exchange.models()
        }
        if name and name not in models:
            raise Error(Code.UNKNOWN_MODEL, "the exchange has no such model", "model")
        await reply.json(models[name] if name else {"object": "list", "data": [*models.values()]})

    async def _health(self, request: Request, reply: Responder, _: str) -> None:
        """Only a lost store fails it: a restart would not mend the exchange."""
        await self._exchange.journal.store.aread(lambda connection: connection.rows("SELECT 1"))
        trouble = self._exchange.trouble
        await reply.json({"status": "ok", "trouble": trouble and trouble.code})

    async def _measures(self, request: Request, reply: Responder, _: str) -> None:
        await reply.whole(generate_latest(self._metrics.registry), CONTENT_TYPE_LATEST)

    async def _unknown(self, request: Request, reply: Responder, _: str) -> None:
        reason = "this gateway serves /v1/chat/completions, /v1/responses, /v1/embeddings and "
        raise Error(Code.UNKNOWN_ROUTE, reason + "/v1/models; for files, use `vorq-fast run`")


def _headers(request: Request) -> dict[str, str]:
    """Starlette searches its list for each name, and raises if it is absent. The first one wins."""
    return dict(reversed(request.headers.items()))


def _bearer(headers: Mapping[str, str]) -> str:
    scheme, _, key = headers.get("authorization", "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""
