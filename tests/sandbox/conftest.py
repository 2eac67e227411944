"""A bare HTTP client for the sandbox, which mends and retries nothing."""

import json
import os
import time
from contextlib import closing

import httpx
import pytest

import vorq_fast as vf
from common import FEES, RATES, WALLET
from vorq_fast.sandbox import Sandbox


class Bare:
    def __init__(self, sandbox, rules):
        self.sandbox = sandbox
        self.http = httpx.Client(base_url=sandbox.url, trust_env=False, verify=False, timeout=60)
        self.network = vf.Network.from_wire(self.get("/evm/chain").json(), rules)
        self.builder = vf.OrderBuilder(WALLET, self.network, FEES)
        self.ask = self.ask_for(3, 7, RATES)
        nonce = self.get("/auth/nonce", address=WALLET.address).json()["nonce"]
        login = {"nonce": nonce, "signature": WALLET.sign_login(nonce, self.network.chain_id)}
        self.login = login | {"address": WALLET.address}
        token = self.post("/auth/session", self.login).json()["token"]
        self.http.headers["authorization"] = f"Bearer {token}"

    def get(self, path, **query):
        return self.http.get(path, params=query)

    def post(self, path, body=b""):
        return self.http.post(path, content=body if type(body) is bytes else json.dumps(body))

    def ask_for(self, model, provider, rates):
        key = self.get(f"/evm/providers/{provider}").json()["box_key"]
        return vf.Ask(model, provider, key, rates)

    def order(self, request="Hello?", ask=None, **options):
        return self.builder.build(request, ask or self.ask, **options)

    def submit(self, *request, **options):
        order = self.order(*request, **options)
        assert self.post("/v1/jobs", order.body).status_code in (201, 202)
        return order

    def until(self, path, *statuses):
        deadline = time.monotonic() + 60
        while (body := self.get(path).json())["status"] not in statuses:
            assert time.monotonic() < deadline, body
            time.sleep(0.01)
        return body

    def job(self, order, *statuses):
        return self.until(f"/v1/jobs/{order.job_id}", *statuses or ["completed"])

    def result(self, order):
        sealed = self.get("/ipfs/" + self.job(order)["result_cid"]).content
        return vf.read_result(sealed, self.ask.rates, WALLET.result_key, order.job_id)

    def cancel(self, order, signer=WALLET, late=0):
        now = int(time.time()) - late
        body = {"issued_at": now, "signature": signer.sign_cancel(order.job_id, now, self.network)}
        return self.post(f"/v1/jobs/{order.job_id}/cancel", body)

    def deposit_body(self, usd):
        nonce, before = "0x" + os.urandom(32).hex(), int(time.time()) + 3600
        signature = WALLET.sign_deposit(vf.parse_usd(usd), before, nonce, self.network)
        body = {"value": usd, "valid_before": before, "nonce": nonce, "auth_sig": signature}
        return body | {"owner": WALLET.address}

    def upload(self, purpose, data):
        return self.http.post("/v1/files", data={"purpose": purpose}, files={"file": ("f", data)})

    def create(self, file_id):
        body = {"input_file_id": file_id, "endpoint": "/v1/responses", "completion_window": "24h"}
        return self.post("/v1/batches", body)

    def batch(self, lines):
        file_id = self.upload("batch", b"\n".join(lines)).json()["id"]
        return "/v1/batches/" + self.create(file_id).json()["id"]

    def rows(self, batch, name):
        content = self.get(f"/v1/files/{batch[name + '_file_id']}/content").content
        return [json.loads(line) for line in content.splitlines()]

    @property
    def wallet(self):
        return self.sandbox.report().wallets[WALLET.address.lower()]


@pytest.fixture
def rules():
    return "0.3.1"


@pytest.fixture
def bare(rules):
    with Sandbox(rules) as sandbox:
        sandbox.fund(WALLET.address, "10")
        client = Bare(sandbox, rules)
        with closing(client.http):
            yield client
