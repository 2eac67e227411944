"""A gateway in a simulated process, and clients that call it with no sockets."""

import asyncio
import json

from prometheus_client.parser import text_string_to_metric_families

from gateway.rig import BUDGET, CHAT, text_of
from vorq_fast.gateway import Gateway, Tenants

RESPONSES = "/v1/responses"


def background(text):
    return {"model": "chat-small", "input": text, "max_output_tokens": 64, "background": True}


class Call:
    """One request, which starts at once. Awaiting it gives itself, once the gateway is done."""

    def __init__(self, replica, method, path, pieces, headers):
        self.status, self.headers, self.chunks = None, {}, []
        self._world, self._incoming = replica.world, asyncio.Queue()
        for piece in pieces:
            self.upload(piece)
        pairs = [(name.replace("_", "-").encode(), text.encode()) for name, text in headers.items()]
        scope = {"type": "http", "method": method, "path": path, "query_string": b""}
        serving = replica.gateway(scope | {"headers": pairs}, self._incoming.get, self._send)
        self.task = replica.process.spawn(serving)

    def upload(self, piece):
        """`None` ends the body."""
        message = {"type": "http.request", "body": piece or b"", "more_body": piece is not None}
        self._incoming.put_nowait(message)

    async def hang_up(self, after=0):
        await asyncio.sleep(after)
        self._incoming.put_nowait({"type": "http.disconnect"})
        return await self

    async def _send(self, message):
        if message["type"] == "http.response.start":
            self.status = message["status"]
            self.headers = {name.decode(): text.decode() for name, text in message["headers"]}
        else:
            self.chunks.append((self._world.elapsed, message["body"]))

    def __await__(self):
        yield from self.task.__await__()
        return self

    @property
    def text(self):
        return b"".join(chunk for _, chunk in self.chunks).decode()

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def events(self):
        lines = self.text.splitlines()
        return [json.loads(line[6:]) for line in lines if line.startswith("data: {")]

    @property
    def job(self):
        assert self.status == 200, self.text
        return self.headers["x-vorq-job-id"]

    @property
    def refusal(self):
        return self.status, self.json["error"]["code"]


class Replica:
    """`client` has the keywords of its `Exchange`. Calls bear `key` unless they name another."""

    def __init__(self, world, client=None, key=None, **options):
        self.world, self.process, self.key = world, world.process(), key
        self.exchange = world.exchange(**client or {})
        self.gateway = Gateway(self.exchange, **options)

    async def __aenter__(self):
        await self.process.run(self.gateway.__aenter__())
        self.ledger = self.exchange.ledger
        self.tenants = Tenants(self.ledger)
        self.key = self.key or self.tenants.add("acme", 100 * BUDGET)
        return self

    async def __aexit__(self, *_):
        if self.process.alive:
            await self.process.run(self.gateway.aclose())

    def call(self, method, path, pieces=(None,), key=None, **headers):
        headers["authorization"] = f"Bearer {key or self.key}"
        return Call(self, method, path, pieces, headers)

    def post(self, request, retries=0, **headers):
        route = CHAT if "messages" in request else RESPONSES
        pieces = [json.dumps(request).encode(), None]
        return self.call("POST", route, pieces, x_stainless_retry_count=str(retries), **headers)

    def poll(self, created, **headers):
        return self.call("GET", f"{RESPONSES}/resp_{created.job[2:]}", **headers)

    async def troubles(self):
        health = await self.call("GET", "/healthz")
        assert health.status == 200
        assert (health.json["trouble"] is None) == (not health.json["troubles"])
        return health.json["troubles"]

    async def measure(self, name, /, **labels):
        families = text_string_to_metric_families((await self.call("GET", "/metrics")).text)
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == f"vorq_gateway_{name}" and labels.items() <= sample.labels.items()
        )

    async def settle(self):
        """Lets every job end, and checks that tenants have paid what the wallet did."""
        self.world.sandbox.set(paused=False)
        await self.world.until(lambda: not self.ledger.open_holds(), step=1)
        assert self.ledger.available("gateway") == self.world.paid()

    async def runs(self, request):
        await self.settle()
        return self.world.report().runs[request.get("input") or text_of(request)]
