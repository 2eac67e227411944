"""What the HTTP server does about large heads, silent peers and long waits."""

import asyncio
import json
import socket

import pytest

from vorq_fast.gateway import server


class App:
    """Stands in for the gateway, and answers `/slow` only after the limit on a head has passed."""

    async def __call__(self, scope, receive, send):
        while (await receive()).get("more_body"):
            pass
        await asyncio.sleep(0.5 * (scope["path"] == "/slow"))
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    def stop_waiting(self):
        pass


@pytest.fixture
def talk(monkeypatch):
    """Runs `script(reader, writer, server)` on a new connection."""
    monkeypatch.setattr(server, "HEAD_SECONDS", 0.3)
    monkeypatch.setattr(server, "IDLE_SECONDS", 0.1)

    async def run(script):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            running = server.Server(App(), drain=0)
            serving = asyncio.create_task(running.serve([listener]))
            reader, writer = await asyncio.open_connection(*listener.getsockname())
            try:
                return await asyncio.wait_for(script(reader, writer, running), 30)
            finally:
                writer.transport.abort()
                running.should_exit = True
                await serving

    return lambda script: asyncio.run(run(script))


def answer_to(talk, sent):
    """All that the server says until it closes the connection."""

    async def script(reader, writer, _):
        writer.write(sent)
        return await reader.read()

    return talk(script)


def test_a_head_at_the_limit_is_served_and_one_past_it_is_refused(talk):
    head = b"GET / HTTP/1.1\r\nA: ".ljust(server.MAX_HEAD_BYTES - 4, b"a")
    assert answer_to(talk, head + b"\r\n\r\n").startswith(b"HTTP/1.1 204")
    refusal = answer_to(talk, head + b"a\r\n\r\n")
    assert refusal.startswith(b"HTTP/1.1 431")
    assert json.loads(refusal.partition(b"\r\n\r\n")[2])["error"]["code"] == "too_large"


@pytest.mark.parametrize(
    "start",
    [b"GET / HTTP/1.1\r\nA: ", b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nA: "],
    ids=["headers", "trailers"],
)
def test_endless_headers_are_cut_off(talk, monkeypatch, start):
    monkeypatch.setattr(server, "HEAD_SECONDS", 60)

    async def script(reader, writer, _):
        writer.write(start)
        for _ in range(100):
            writer.write(b"a" * (1 << 20))
            await writer.drain()

    with pytest.raises(ConnectionError):
        talk(script)


def test_a_large_body_does_not_count_as_a_head(talk):
    sent = b"POST / HTTP/1.1\r\nContent-Length: 500000\r\n\r\n" + b"a" * 500_000
    assert answer_to(talk, sent * 2).count(b"HTTP/1.1 204") == 2


@pytest.mark.parametrize("sent", [b"", b"GET / HTTP/1.1\r\nA: b"], ids=["silent", "unfinished"])
def test_a_connection_with_no_request_is_closed(talk, sent):
    assert answer_to(talk, sent) == b""


def test_so_is_one_that_stalls_in_its_second_request_but_not_one_that_waits(talk):
    async def script(reader, writer, _):
        writer.write(b"GET /slow HTTP/1.1\r\n\r\n")
        first = await reader.readuntil(b"\r\n\r\n")
        writer.write(b"GET /")
        return first[:12], await reader.read()

    assert talk(script) == (b"HTTP/1.1 204", b"")


@pytest.mark.skipif(not hasattr(socket, "TCP_KEEPIDLE"), reason="the option has another name")
def test_a_waiting_connection_is_probed_before_a_nat_forgets_it(talk):
    async def script(reader, writer, running):
        writer.write(b"GET /slow HTTP/1.1\r\n\r\n")
        while not running.server_state.tasks:
            await asyncio.sleep(0.01)
        [connection] = running.server_state.connections
        option = connection.transport.get_extra_info("socket").getsockopt
        enabled = option(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        return enabled, option(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE)

    assert talk(script) == (1, 30)
