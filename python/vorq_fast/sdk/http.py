"""Sends the protocol's requests with httpx."""

import io
from collections.abc import AsyncIterator

import httpx

from .._protocol import Answer, Lost, Request

# The coordinator waits up to a minute for the chain, and longer while it files a large upload.
_ANSWER_SECONDS, _UPLOAD_SECONDS = 90, 900
_PIECE = 1 << 20


class Http:
    def __init__(self, timeout: float, transport: httpx.AsyncBaseTransport | None) -> None:
        self._client, self._timeout = httpx.AsyncClient(transport=transport), timeout

    async def send(self, request: Request) -> Answer:
        body, headers = request.body, request.headers
        content: bytes | AsyncIterator[bytes] | None = body
        patience = _ANSWER_SECONDS
        if body and len(body) > _PIECE:
            content, patience = _pieces(body), _UPLOAD_SECONDS
            headers = {**headers, "content-length": str(len(body))}
        try:
            async with self._client.stream(
                request.method,
                request.url,
                content=content,
                headers=headers,
                follow_redirects=request.follow,
                timeout=httpx.Timeout(patience, connect=self._timeout, pool=None),
            ) as response:
                received = io.BytesIO()
                async for piece in response.aiter_bytes():
                    received.write(piece)
                    if received.tell() > request.limit:
                        break
        except (httpx.RequestError, httpx.InvalidURL) as error:
            reached = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            raise Lost(type(error).__name__, reached) from None
        return Answer(response.status_code, response.headers, received.getvalue())

    async def close(self) -> None:
        await self._client.aclose()


async def _pieces(body: bytes) -> AsyncIterator[bytes]:
    """httpx would copy the whole body at once, on the event loop."""
    for start in range(0, len(body), _PIECE):
        yield body[start : start + _PIECE]
