"""A client that calls the sandbox's routes in virtual time, and retries nothing."""

import asyncio
import json

import vorq_fast as vf
from common import FEES, WALLET
from vorq_fast._protocol import Request
from vorq_fast.sandbox.catalogue import CHAIN_ID, MODELS, box_key

from .world import OWNER, URL

PROBE = {"model_id": 3, "sla_secs": 86400, "units_in": 10, "units_out": 10}


class BareClient:
    def __init__(self, world):
        self.world, self.headers = world, {}
        self.network = world.sandbox.book.network
        self.builder = vf.OrderBuilder(WALLET, self.network, FEES)
        world.sandbox.fund(OWNER, "100")

    async def call(self, path, body=None, **headers):
        data = body if body is None or type(body) is bytes else json.dumps(body).encode()
        method = "GET" if data is None else "POST"
        request = Request(method, URL + path, self.headers | headers, data, 1 << 30)
        return await self.world.network.send(self.world.main, request)

    async def json(self, path, body=None, **headers):
        return json.loads((await self.call(path, body, **headers)).body)

    async def log_in(self):
        nonce = (await self.json(f"/auth/nonce?address={OWNER}"))["nonce"]
        login = {"address": OWNER, "nonce": nonce, "signature": WALLET.sign_login(nonce, CHAIN_ID)}
        token = (await self.json("/auth/session", login))["token"]
        self.headers = {"authorization": f"Bearer {token}"}

    def order(self, provider=7, request="Hi", model=3, rates=None, **options):
        ask = vf.Ask(model, provider, box_key(provider), rates or MODELS[model].rates)
        return self.builder.build(request, ask, expires_at=int(self.world.now) + 80_000, **options)

    async def submit(self, *about, **options):
        order = self.order(*about, **options)
        assert (await self.call("/v1/jobs", order.body)).status == 202
        return order

    async def submit_many(self, providers):
        for start in range(0, len(providers), 8):
            await asyncio.gather(*map(self.submit, providers[start : start + 8]))

    async def batch(self, orders):
        part = b"--x\r\nContent-Disposition: form-data; name="
        form = part + b'"purpose"\r\n\r\nbatch\r\n' + part + b'"file"; filename="f"\r\n\r\n'
        form += b"\n".join(order.body for order in orders) + b"\r\n--x--\r\n"
        headers = {"content-type": "multipart/form-data; boundary=x"}
        file = await self.json("/v1/files", form, **headers)
        about = {"endpoint": "/v1/responses", "completion_window": "24h"}
        await self.json("/v1/batches", about | {"input_file_id": file["id"]})

    async def cancel(self, order):
        now = int(self.world.now)
        body = {"issued_at": now, "signature": WALLET.sign_cancel(order.job_id, now, self.network)}
        return await self.json(f"/v1/jobs/{order.job_id}/cancel", body)

    async def candidates(self):
        return [row["provider_id"] for row in (await self.json("/v1/jobs", PROBE))["candidates"]]

    async def plan(self, **entry):
        body = {"completion_window": "24h", "models": [PROBE | entry]}
        (plan,) = (await self.json("/v1/batches", body))["plan"]
        return {row["provider_id"]: row["lines"] for row in plan["allocation"]}

    def status(self, order):
        return self.world.sandbox.book.jobs[order.job_id].status
