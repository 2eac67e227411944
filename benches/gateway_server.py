"""Runs the gateway example under gunicorn on loopback, for its test and its benchmark."""

import hashlib
import http.client
import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORKERS = 2


@contextmanager
def serve(
    app: str, folder: Path, market: Path, wallet_key: str, tenants: dict[str, str]
) -> Iterator[int]:
    """Gives the port. `tenants` goes by API key. `folder` gets ledger.db and server.log."""
    hashed = {hashlib.sha256(key.encode()).hexdigest(): name for key, name in tenants.items()}
    (folder / "tenants.json").write_text(json.dumps(hashed))
    settings = {
        "VORQ_WALLET_KEY": wallet_key,
        "GATEWAY_MARKET": str(market),
        "GATEWAY_TENANTS": str(folder / "tenants.json"),
        "GATEWAY_LEDGER": str(folder / "ledger.db"),
    }
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        open(folder / "server.log", "w") as log,
    ):
        port = listener.getsockname()[1]
        server = subprocess.Popen(
            [
                *(sys.executable, "-m", "gunicorn", "--preload", "--no-control-socket"),
                *("--workers", str(WORKERS), "--worker-class", "asgi", "--graceful-timeout", "2"),
                *("--pythonpath", f"{ROOT / 'examples'},{ROOT / 'benches'}"),
                *("--bind", f"fd://{listener.fileno()}", app),
            ],
            env=os.environ | settings,
            pass_fds=[listener.fileno()],
            stderr=log,
        )
    try:
        try:
            with connect(port) as connection:
                post(connection, "", "", b"")
        except OSError as error:
            raise RuntimeError((folder / "server.log").read_text()) from error
        yield port
    finally:
        server.terminate()
        server.wait()


def connect(port: int) -> closing[http.client.HTTPConnection]:
    return closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60))


def post(
    connection: http.client.HTTPConnection, key: str, model: str, body: bytes
) -> tuple[int, bytes]:
    connection.request("POST", f"/orders/{model}", body, {"Authorization": f"Bearer {key}"})
    response = connection.getresponse()
    return response.status, response.read()
