"""Sends the protocol's requests with aiohttp."""

import asyncio
import io
import time
from functools import lru_cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from .._core import __version__
from .._protocol import Answer, Lost, Request
from .tasks import Cutoff, halt

_CONNECTIONS_TO_A_HOST = 64
# A slow answer, such as a result of 200 MiB, may take this many timeouts in all.
_MOST_TIMEOUTS = 10
# Bytes a second. The wait for an answer is longer by what an upload takes at this speed.
_SLOWEST_UPLOAD = 100_000
_STREAMED_FROM = 1 << 18
_LOOKS_A_TIMEOUT = 20


class Transport:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        # One task keeps the time for all requests. Timers would cost a tenth of a small one.
        self._due: dict[Cutoff, float] = {}
        self._timekeeper = asyncio.create_task(self._keep_time())
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, limit_per_host=_CONNECTIONS_TO_A_HOST),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=timeout / 2),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"user-agent": f"vorq-fast/{__version__}"},
        )

    async def send(self, request: Request) -> Answer:
        method, address, headers, body, limit, follow = request
        cutoff, now = Cutoff(), time.monotonic
        self._due[cutoff] = due = now() + self._timeout + len(body or b"") / _SLOWEST_UPLOAD
        try:
            url = _url(address)
            with cutoff:
                async with self._session.request(
                    method,
                    url,
                    headers=headers or None,
                    data=io.BytesIO(body) if body and len(body) > _STREAMED_FROM else body,
                    allow_redirects=follow,
                    proxy=_proxy(url.host) if url.scheme == "https" else None,
                ) as response:
                    pieces = [await response.content.readany()]
                    size, last = len(pieces[0]), due + self._timeout * (_MOST_TIMEOUTS - 1)
                    while size <= limit and not response.content.at_eof():
                        self._due[cutoff] = min(now() + self._timeout, last)
                        pieces.append(await response.content.readany())
                        size += len(pieces[-1])
                    return Answer(response.status, response.headers, b"".join(pieces))
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as fault:
            raise Lost(f"could not connect ({type(fault).__name__})", reached=False) from None
        except (aiohttp.ClientError, OSError, ValueError) as fault:
            raise Lost(type(fault).__name__) from None
        finally:
            del self._due[cutoff]

    async def _keep_time(self) -> None:
        while True:
            await asyncio.sleep(self._timeout / _LOOKS_A_TIMEOUT)
            now = time.monotonic()
            for cutoff, due in self._due.items():
                if due < now:
                    cutoff.cut(TimeoutError)

    async def close(self) -> None:
        await halt(self._timekeeper)
        await self._session.close()


def _url(address: str) -> URL:
    """`address` has a path, and is already encoded. `URL` itself takes much longer to split it."""
    scheme, _, authority, rest = address.split("/", 3)
    path, _, query = rest.partition("?")
    return URL.build(
        scheme=scheme[:-1].lower(),
        authority=authority,
        path="/" + path,
        query_string=query,
        encoded=True,
    )


@lru_cache(16)
def _proxy(host: str) -> str | None:
    """aiohttp's own `trust_env` would look this up on a thread for every request."""
    return None if proxy_bypass(host) else getproxies().get("https")
