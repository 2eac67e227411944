"""Sends the protocol's requests with aiohttp."""

import io
from functools import lru_cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from .._core import __version__
from .protocol import Answer, Lost, Request

_CONNECTIONS_TO_A_HOST = 64
# A whole exchange, such as an upload of 200 MiB, may take this many times the wait for one read.
_WHOLE = 10
_STREAMED_FROM = 1 << 18


class Transport:
    def __init__(self, timeout: float) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, limit_per_host=_CONNECTIONS_TO_A_HOST),
            timeout=aiohttp.ClientTimeout(
                timeout * _WHOLE, sock_connect=timeout, sock_read=timeout
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"user-agent": f"vorq-fast/{__version__}"},
        )

    async def send(self, request: Request) -> Answer:
        method, address, headers, body, limit, follow = request
        try:
            url = URL(address, encoded=True)
            async with self._session.request(
                method,
                url,
                headers=headers,
                data=io.BytesIO(body) if body and len(body) > _STREAMED_FROM else body,
                allow_redirects=follow,
                proxy=_proxy(url.host) if url.scheme == "https" else None,
            ) as response:
                pieces, size = [], 0
                while size <= limit and (piece := await response.content.readany()):
                    pieces.append(piece)
                    size += len(piece)
                return Answer(response.status, response.headers, b"".join(pieces))
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as fault:
            raise Lost(f"could not connect ({type(fault).__name__})", reached=False) from None
        except (aiohttp.ClientError, OSError, ValueError) as fault:
            raise Lost(type(fault).__name__) from None

    async def close(self) -> None:
        await self._session.close()


@lru_cache(16)
def _proxy(host: str) -> str | None:
    """aiohttp's own `trust_env` would look this up on a thread for every request."""
    return None if proxy_bypass(host) else getproxies().get("https")
