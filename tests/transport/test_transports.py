"""Both HTTP transports, against proxies and origins on loopback that misbehave."""

import asyncio
import gzip
import os
import tracemalloc
from contextlib import asynccontextmanager

import pytest

from vorq_fast._protocol import Lost, Request
from vorq_fast.exchange import transport
from vorq_fast.sdk.http import Http

LIMIT = 1 << 20
REFUSED = b"HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\n\r\n"


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    transport._proxy.cache_clear()
    yield
    transport._proxy.cache_clear()


@pytest.fixture(params=["aiohttp", "httpx"])
def make(request):
    if request.param == "httpx":
        return lambda: Http(5, None)
    return lambda: transport.Transport(5)


@asynccontextmanager
async def listening(*pieces, pause=0):
    """Gives its address, and the heads of the requests that it has answered with `pieces`."""
    heads = []

    async def serve(reader, writer):
        try:
            heads.append(await reader.readuntil(b"\r\n\r\n"))
            for piece in pieces:
                writer.write(piece)
                await asyncio.sleep(pause)
        finally:
            writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", heads


async def send(client, url):
    try:
        return await client.send(Request("POST", url + "/v1/jobs", {}, b"{}", LIMIT))
    finally:
        await client.close()


def packed_answer(body, layers):
    for _ in range(layers):
        body = gzip.compress(body, 1)
    encoding = ", ".join(["gzip"] * layers)
    head = f"HTTP/1.1 200 OK\r\nContent-Encoding: {encoding}\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "ALL_PROXY"])
@pytest.mark.parametrize("prefix", ["", "http://ada:secret@"])
def test_a_proxy_is_used_and_its_407_means_not_sent(make, monkeypatch, variable, prefix):
    async def main():
        async with listening(REFUSED) as (proxy, asked), listening() as (origin, reached):
            monkeypatch.setenv(variable, prefix + proxy)
            with pytest.raises(Lost) as lost:
                await send(make(), f"https://{origin}")
        assert asked[0].startswith(f"CONNECT {origin} ".encode())
        assert (b"proxy-authorization" in asked[0].lower()) == bool(prefix)
        assert (reached, lost.value.reached, "secret" in str(lost.value)) == ([], False, False)

    asyncio.run(main())


def test_a_407_for_a_plain_request_means_not_sent_too(monkeypatch):
    async def main():
        async with listening(REFUSED) as (proxy, _), listening() as (origin, _):
            monkeypatch.setenv("HTTP_PROXY", proxy)
            with pytest.raises(Lost, match="407") as lost:
                await send(Http(5, None), f"http://{origin}")
        assert not lost.value.reached

    asyncio.run(main())


def test_a_proxy_of_another_kind_is_named_and_not_bypassed(monkeypatch):
    async def main():
        async with listening() as (proxy, _), listening() as (origin, _):
            monkeypatch.setenv("ALL_PROXY", f"socks5://ada:secret@{proxy}")
            with pytest.raises(Lost, match="ALL_PROXY must name") as lost:
                await send(transport.Transport(5), f"https://{origin}")
        assert (lost.value.reached, "secret" in str(lost.value)) == (False, False)

    asyncio.run(main())


def test_a_gzipped_answer_is_unpacked(make):
    async def main():
        async with listening(packed_answer(b'{"a": 1}', 1)) as (origin, _):
            assert (await send(make(), f"http://{origin}")).body == b'{"a": 1}'

    asyncio.run(main())


@pytest.mark.parametrize("layers", [1, 2])
def test_a_gzip_bomb_costs_little_more_memory_than_the_limit(make, layers):
    bomb = packed_answer(bytes(64 * LIMIT), layers)

    async def main():
        async with listening(bomb) as (origin, _):
            client = make()
            tracemalloc.start()
            try:
                body = (await send(client, f"http://{origin}")).body
                return body, tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

    body, peak = asyncio.run(main())
    # aiohttp leaves two layers packed, and then the answer is refused for not being JSON.
    assert len(body) > LIMIT or bomb.endswith(body)
    assert peak < 8 * LIMIT


def test_an_answer_may_be_slow_but_not_silent():
    head = b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n"

    async def main():
        async with listening(head, *[b"a"] * 6, pause=0.1) as (origin, _):
            assert (await send(transport.Transport(0.5), f"http://{origin}")).body == b"a" * 6
        async with listening(head + b"a", pause=0.3) as (origin, _):
            with pytest.raises(Lost, match="TimeoutError") as lost:
                await send(transport.Transport(0.05), f"http://{origin}")
        assert lost.value.reached

    asyncio.run(main())
