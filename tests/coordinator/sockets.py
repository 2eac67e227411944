"""Serves a coordinator, or its storage gateway, on a loopback port."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from .wire import Dropped, Request


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # A client may be killed at any point.
            super().handle()

    def do_GET(self):
        url, node = urlsplit(self.path), self.server.node
        headers = {name.lower(): value for name, value in self.headers.items()}
        parts = unquote(url.path), dict(parse_qsl(url.query)), headers, self._content()
        try:
            answer = node.handle(Request(self.command, *parts, self.server.to_storage))
        except Exception as crash:
            if not isinstance(crash, Dropped):
                node.crashes.append(crash)
            raise ConnectionError from None
        self.send_response_only(answer.status)
        for name, value in {**answer.headers, "content-length": len(answer.content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(answer.content[: len(answer.content) // 2 if answer.cut else None])
        self.close_connection |= answer.cut

    do_POST = do_GET

    def _content(self):
        if self.headers.get("transfer-encoding") != "chunked":
            return self._exactly(int(self.headers.get("content-length", 0)))
        pieces = []
        while size := int(self.rfile.readline() or b"0", 16):
            pieces.append(self._exactly(size + 2)[:-2])
        self._exactly(2)
        return b"".join(pieces)

    def _exactly(self, size):
        content = self.rfile.read(size)
        if len(content) < size:
            raise ConnectionError
        return content


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def listening(node, to_storage):
    """Gives the server's URL."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.node, server.to_storage = node, to_storage
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
