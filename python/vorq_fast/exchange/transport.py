"""Sends the protocol's requests with aiohttp."""

import asyncio
import io
from contextlib import suppress
from functools import lru_cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from .._core import __version__
from .._protocol import Answer, Lost, Request

_CONNECTIONS_TO_A_HOST = 64
# A slow answer, such as a result of 200 MiB, may take this many timeouts in all.
_MOST_TIMEOUTS = 10
# Bytes a second. The wait for an answer is longer by what an upload takes at this speed.
_SLOWEST_UPLOAD = 100_000
_STREAMED_FROM = 1 << 18


class Transport:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, limit_per_host=_CONNECTIONS_TO_A_HOST),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=timeout / 2),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"user-agent": f"vorq-fast/{__version__}"},
        )

    async def send(self, request: Request) -> Answer:
        method, address, headers, body, limit, follow = request
        now, timeout = asyncio.get_running_loop().time, self._timeout
        due = now() + timeout + len(body or b"") / _SLOWEST_UPLOAD
        try:
            url = URL(address, encoded=True)
            async with (
                asyncio.timeout_at(due) as timer,
                self._session.request(
                    method,
                    url,
                    headers=headers or None,
                    data=io.BytesIO(body) if body and len(body) > _STREAMED_FROM else body,
                    allow_redirects=follow,
                    proxy=_proxy(url.host) if url.scheme == "https" else None,
                ) as response,
            ):
                pieces = [await response.content.readany()]
                size, last = len(pieces[0]), due + timeout * (_MOST_TIMEOUTS - 1)
                while size <= limit and not response.content.at_eof():
                    timer.reschedule(min(now() + timeout, last))
                    pieces.append(await response.content.readany())
                    size += len(pieces[-1])
                return Answer(response.status, response.headers, b"".join(pieces))
        except aiohttp.ClientHttpProxyError as fault:
            raise Lost(f"the proxy answered {fault.status}", reached=False) from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as fault:
            raise Lost(f"could not connect ({type(fault).__name__})", reached=False) from None
        except (aiohttp.ClientError, OSError, ValueError) as fault:
            raise Lost(type(fault).__name__) from None

    async def close(self) -> None:
        await self._session.close()


@lru_cache(16)
def _proxy(host: str) -> URL | None:
    """aiohttp's own `trust_env` would look this up on a thread for every request."""
    proxies = {} if proxy_bypass(host) else getproxies()
    if not (address := proxies.get("https") or proxies.get("all")):
        return None
    with suppress(ValueError):
        url = URL(address if "://" in address else f"http://{address}")
        if url.scheme in ("http", "https") and url.host:
            return url
    # The address is not shown, since it may hold a password.
    raise Lost("HTTPS_PROXY or ALL_PROXY must name an http:// or https:// proxy", reached=False)
