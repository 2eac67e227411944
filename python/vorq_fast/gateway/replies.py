"""Writes one HTTP answer, whole or as a stream."""

import json
from contextlib import suppress

from starlette.requests import ClientDisconnect
from starlette.types import Send

from .._openai import EventStream, Json

_LEFT = 499
_EVENTS = {
    "content-type": "text/event-stream",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
}
_encode = json.JSONEncoder(separators=(",", ":")).encode


class Responder:
    """`headers` gathers what is known about the job until the answer starts."""

    def __init__(self, send: Send) -> None:
        self._asgi_send = send
        self.headers: dict[str, str] = {}
        self.status: int | None = None
        self.stream: EventStream | None = None

    async def json(self, body: Json, status: int = 200) -> None:
        await self.whole(_encode(body).encode(), "application/json", status)

    async def whole(self, body: bytes, kind: str, status: int = 200) -> None:
        await self._start(status, {"content-type": kind, "content-length": str(len(body))})
        await self._send({"type": "http.response.body", "body": body})

    async def events(self, events: bytes, *, last: bool = False) -> None:
        if self.status is None:
            await self._start(200, _EVENTS)
        await self._send({"type": "http.response.body", "body": events, "more_body": not last})

    async def left(self) -> None:
        """The client has gone. Middleware around the gateway still expects an answer."""
        if self.status is None:
            with suppress(OSError):
                await self.whole(b"", "text/plain", _LEFT)
        self.status = _LEFT

    async def _start(self, status: int, headers: dict[str, str]) -> None:
        self.status = status
        pairs = [(name.encode(), text.encode()) for name, text in (self.headers | headers).items()]
        await self._send({"type": "http.response.start", "status": status, "headers": pairs})

    async def _send(self, message: Json) -> None:
        try:
            await self._asgi_send(message)
        except OSError:
            raise ClientDisconnect from None
