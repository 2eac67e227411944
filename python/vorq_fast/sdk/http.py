"""Sends the protocol's requests with httpx."""

import io
import zlib
from collections.abc import AsyncIterator

import httpx

from .._protocol import Answer, Lost, Request

# The coordinator waits up to a minute for the chain, and longer while it files a large upload.
_ANSWER_SECONDS, _UPLOAD_SECONDS = 90, 900
_PIECE = 1 << 20
_MOST_GZIP_LAYERS = 2


class Http:
    def __init__(self, timeout: float, transport: httpx.AsyncBaseTransport | None) -> None:
        self._client, self._timeout = httpx.AsyncClient(transport=transport), timeout

    async def send(self, request: Request) -> Answer:
        body, headers = request.body, {**request.headers, "accept-encoding": "gzip"}
        content: bytes | AsyncIterator[bytes] | None = body
        patience = _ANSWER_SECONDS
        if body and len(body) > _PIECE:
            content, patience = _pieces(body), _UPLOAD_SECONDS
            headers["content-length"] = str(len(body))
        try:
            async with self._client.stream(
                request.method,
                request.url,
                content=content,
                headers=headers,
                follow_redirects=request.follow,
                timeout=httpx.Timeout(patience, connect=self._timeout, pool=None),
            ) as response:
                # httpx would unpack each piece whole, however large it grew.
                packed = not response.is_stream_consumed
                encoding = response.headers.pop("content-encoding", "") if packed else ""
                received = io.BytesIO()
                async for piece in response.aiter_bytes():
                    received.write(piece)
                    if received.tell() > request.limit:
                        break
        except (httpx.RequestError, httpx.InvalidURL) as error:
            unsent = httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError
            raise Lost(type(error).__name__, not isinstance(error, unsent)) from None
        if response.status_code == httpx.codes.PROXY_AUTHENTICATION_REQUIRED:
            raise Lost("the proxy answered 407", reached=False)
        data = _unpacked(received.getvalue(), encoding, request.limit)
        return Answer(response.status_code, response.headers, data)

    async def close(self) -> None:
        await self._client.aclose()


def _unpacked(data: bytes, encoding: str, limit: int) -> bytes:
    """Stops one byte past the limit, which is enough for the caller to refuse it."""
    for _ in range(min(encoding.lower().count("gzip"), _MOST_GZIP_LAYERS)):
        if not 0 < len(data) <= limit:
            break
        unpacker = zlib.decompressobj(zlib.MAX_WBITS | 16)
        try:
            data = unpacker.decompress(data, limit + 1)
        except zlib.error:
            raise Lost("the answer's gzip is damaged") from None
        if len(data) <= limit and not unpacker.eof:
            raise Lost("the answer's gzip is cut short")
    return data


async def _pieces(body: bytes) -> AsyncIterator[bytes]:
    """httpx would copy the whole body at once, on the event loop."""
    for start in range(0, len(body), _PIECE):
        yield body[start : start + _PIECE]
