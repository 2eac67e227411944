"""The HTTP server of `vorq-fast serve`: uvicorn, with limits on connections, and a drain."""

import asyncio
import json
import signal
import socket
from types import FrameType
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ..errors import Code, Error
from .app import Gateway
from .refusals import refusal_of

MAX_HEAD_BYTES = 64 << 10
HEAD_SECONDS = 30.0
# Longer than the usual 60 s of a proxy, which should be the one to close an idle connection.
IDLE_SECONDS = 75
_CLOSING_SECONDS = 5

# A waiting request is silent for minutes. Probes keep a NAT from forgetting its connection, and
# find a client that has vanished. The user timeout also ends one that has stopped reading.
_TCP_OPTIONS = {
    "TCP_KEEPIDLE": 30,
    "TCP_KEEPALIVE": 30,  # The name of TCP_KEEPIDLE on macOS.
    "TCP_KEEPINTVL": 15,
    "TCP_KEEPCNT": 4,
    "TCP_USER_TIMEOUT": 90_000,
}


class LimitedProtocol(HttpToolsProtocol):
    """uvicorn's own takes a request's head at any size, and waits for it for ever."""

    _bytes_outside_body = 0
    _head_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        connection = transport.get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _TCP_OPTIONS.items():
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        self._expect_head(HEAD_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        self._expect_head(None)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        """Gives the parser no more than the limit at a time. A body's trailers count as a head."""
        while data and not self.transport.is_closing():
            room = MAX_HEAD_BYTES - self._bytes_outside_body
            if not room:
                return self._refuse_head()
            piece, data = data[:room], data[room:]
            self._bytes_outside_body += len(piece)
            super().data_received(piece)

    def on_headers_complete(self) -> None:
        self._bytes_outside_body = 0
        self._expect_head(None)
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._bytes_outside_body = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        if not (self.pipeline or self.transport.is_closing()):
            self._expect_head(IDLE_SECONDS + HEAD_SECONDS)
        super().on_response_complete()

    def _expect_head(self, within: float | None) -> None:
        if self._head_timer:
            self._head_timer.cancel()
        self._head_timer = self.loop.call_later(within, self.transport.close) if within else None

    def _refuse_head(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            reason = f"a request's headers may have at most {MAX_HEAD_BYTES:,} bytes"
            body = json.dumps({"error": refusal_of(Error(Code.TOO_LARGE, reason)).error})
            head = "HTTP/1.1 431 Request Header Fields Too Large\r\nconnection: close\r\n"
            head += f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
            self.transport.write((head + body).encode())
        self.transport.close()


class Server(uvicorn.Server):
    """On SIGTERM it stops listening, and goes on answering those who wait for `drain` seconds.

    Ctrl-C, or a second signal, sends them away at once.
    """

    def __init__(self, gateway: Gateway, drain: float) -> None:
        self._gateway, self._drain = gateway, drain
        self._loop: asyncio.AbstractEventLoop | None = None
        settings: dict[str, Any] = {
            "http": LimitedProtocol,
            "lifespan": "off",
            "ws": "none",
            "log_config": None,
            "access_log": False,  # A URL may hold anything.
            "proxy_headers": False,
            "server_header": False,
            "timeout_keep_alive": IDLE_SECONDS,
            "timeout_graceful_shutdown": drain + _CLOSING_SECONDS,
        }
        super().__init__(uvicorn.Config(gateway, **settings))

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        self._loop = asyncio.get_running_loop()
        await super().serve(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self._loop and (self.should_exit or sig != signal.SIGTERM):
            self._loop.call_soon_threadsafe(self._gateway.stop_waiting)
        super().handle_exit(sig, frame)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        timer = asyncio.get_running_loop().call_later(self._drain, self._gateway.stop_waiting)
        try:
            await super().shutdown(sockets)
        finally:
            timer.cancel()
