"""Runs `vorq-fast serve` against a sandbox, and looks at both as an operator would."""

import socket
import time
import uuid
from contextlib import ExitStack, contextmanager

import httpx
import openai

import command
from common import WALLET
from vorq_fast.gateway import Tenants
from vorq_fast.metering import Ledger
from vorq_fast.sandbox import Sandbox

BUDGET = 10_000_000
CHAT = "/v1/chat/completions"


def until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def chat(text=None, **more):
    messages = [{"role": "user", "content": text or uuid.uuid4().hex}]
    return {"model": "chat-small", "messages": messages, "max_tokens": 64, **more}


def text_of(request):
    return request["messages"][0]["content"]


class Server:
    def __init__(self, words, log):
        with log.open("ab") as errors:
            self.process = command.start(f"serve --poll 0.05 {words}", stderr=errors)
        self.url = self.process.stdout.readline().decode().rpartition(" ")[2].strip()
        assert self.url.startswith("http://127.0.0.1:"), log.read_text()
        self.port = httpx.URL(self.url).port
        self.http = httpx.Client(base_url=self.url.removesuffix("/v1"), timeout=60, trust_env=False)

    def client(self, key, **options):
        return openai.OpenAI(base_url=self.url, api_key=key, http_client=self.http, **options)

    def post(self, key, request, route=CHAT, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers["authorization"] = f"Bearer {key}"
        return self.http.post(route, json=request, headers=headers)

    @contextmanager
    def caller(self, key, request):
        """Sends what `post` would, and hangs up at the end of the block."""
        body = httpx.Request("POST", self.url, json=request).content
        head = f"POST {CHAT} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {key}\r\n"
        with socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            yield

    def measure(self, name):
        lines = self.http.get("/metrics").text.splitlines()
        return sum(
            float(line.split()[-1]) for line in lines if line.startswith(f"vorq_gateway_{name}")
        )

    def waits_for(self, count):
        until(lambda: self.measure("waiting_clients") == count)

    def listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        with self.process:
            self.process.kill()

    def close(self):
        self.kill()
        self.http.close()


class Rig(ExitStack):
    """A sandbox and a store, with any number of servers on them."""

    def __init__(self, place, folder):
        super().__init__()
        self.place, self.log = place, folder / "server.log"
        self.box = self.enter_context(Sandbox())
        self.box.fund(WALLET.address, "1000")
        self.ledger = self.enter_context(Ledger(place))
        self.tenants = Tenants(self.ledger)

    def serve(self, words="", port=0):
        where = f"--exchange {self.box.url} --storage {self.box.storage} --store {self.place}"
        server = Server(f"{where} --port {port} {words}", self.log)
        self.callback(server.close)
        return server

    def tenant(self, credit=BUDGET):
        """A new tenant's name and key."""
        return (name := uuid.uuid4().hex), self.tenants.add(name, credit)

    def jobs(self):
        return self.box.report().jobs

    def assert_square(self, markup_bps=0):
        """Once all jobs have ended, tenants have paid what the wallet did, and the markup."""
        self.box.set(paused=False)
        until(lambda: not self.ledger.open_holds())
        paid = [job.paid for job in self.jobs().values()]
        assert sum(paid) == self.box.report().paid(WALLET.address)
        assert self.ledger.available("gateway") == sum(n + n * markup_bps // 10_000 for n in paid)
        self.ledger.check()

    def runs(self, request):
        """How many jobs ran this request, once all have ended."""
        self.box.set(paused=False)
        until(lambda: not self.ledger.open_holds())
        return self.box.report().runs[text_of(request)]
