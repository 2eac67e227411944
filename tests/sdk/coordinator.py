"""A coordinator, its providers and a storage gateway, behind an httpx mock transport.

It checks every order with the SDK's primitives, and uses nothing of vorq_fast.
"""

import base64
import json
import time

import httpx
import vorq
from eth_account import Account
from eth_account.messages import encode_typed_data
from vorq import _client, _container, _crypto, _terms
from vorq._money import format_usd, parse_usd

from common import CHAIN_BODY

BASE_URL, GATEWAY = "http://coordinator.invalid", "http://storage.invalid"
MODELS = {"chat": 3, "painter": 4, "embedder": 5}
ASKS = {7: ("0.05", "0.4"), 8: ("0.06", "0.5")}
KEYS = {pid: vorq.SealedBoxCipher.from_seed(bytes([pid + 1]) * 32) for pid in (0, *ASKS)}

_PLAIN_TERMS = ("model_id", "sla_secs", "units_in", "units_out", "designated", "expires_at")


def recover(domain, types, message, signature):
    return Account.recover_message(encode_typed_data(domain, types, message), signature=signature)


def chat_reply(text="Hello.", **changes):
    usage = {"prompt_tokens": 12, "completion_tokens": 3, "total_tokens": 15}
    return {"choices": [{"message": {"content": text}}], "usage": usage, **changes}


def reply(status, body):
    return httpx.Response(status, json=body)


class Coordinator:
    def __init__(self):
        self.chain = CHAIN_BODY
        self.fee_bps, self.gas_fee = 100, 3000
        self.later_gas_fees = []  # Each comes into force as a paid order arrives.
        self.capacity = dict.fromkeys(ASKS, 10**6)
        self.schema = None
        self.answer = lambda envelope: chat_reply()
        self.intercept = lambda request: None
        self.jobs, self.blobs, self.files = {}, {}, {}
        self.requests, self.payments, self.plans, self.rows = [], [], [], []
        self.batch = None
        self.transport = httpx.MockTransport(self.handle)

    @property
    def ctx(self):
        return _terms.ChainContext.from_wire(self.chain)

    @property
    def options(self):
        return {"base_url": BASE_URL, "gateway": GATEWAY, "transport": self.transport}

    def handle(self, request):
        self.requests.append((request.method, request.url.path))
        if (intercepted := self.intercept(request)) is not None:
            return intercepted
        assert f"http://{request.url.host}" in (BASE_URL, GATEWAY)
        match request.method, *request.url.path.strip("/").split("/"):
            case "GET", "ipfs", cid:
                found = cid in self.blobs
                return httpx.Response(200 if found else 403, content=self.blobs.get(cid, b""))
            case "GET", "auth", "nonce":
                return reply(200, {"nonce": "n-1", "chain_id": self.ctx.chain_id})
            case "POST", "auth", "session":
                return self.login(json.loads(request.content))
        assert request.headers["authorization"] == "Bearer vorq_sess_test"
        match request.method, *request.url.path.strip("/").split("/"):
            case "GET", "evm", "chain":
                return reply(200, self.chain)
            case "GET", "evm", "providers", pid:
                return reply(200, {"box_key": "0x" + KEYS[int(pid)].public_key})
            case "GET", "key":
                return reply(200, {"key": KEYS[0].public_key})
            case "GET", "v1", "models":
                data = [
                    {"id": name, "vorq": {"model_id": number, "params_schema": self.schema}}
                    for name, number in MODELS.items()
                ]
                return reply(200, {"data": data})
            case "POST", "v1", "jobs":
                return self.post_job(json.loads(request.content))
            case "GET", "v1", "jobs", job_id:
                found = job_id in self.jobs
                return reply(200, self.jobs[job_id]["row"]) if found else reply(404, {})
            case "POST", "v1", "jobs", job_id, "cancel":
                return self.cancel(job_id, json.loads(request.content))
            case "POST", "v1", "files":
                return self.upload(request)
            case "POST", "v1", "batches":
                body = json.loads(request.content)
                return self.plan(body) if "models" in body else self.create_batch(body)
            case "GET", "v1", "batches", _:
                return reply(200, {"id": "b", "status": "completed", "output_file_id": "out"})
            case "GET", "v1", "files", "out", "content":
                lines = (row if isinstance(row, str) else json.dumps(row) for row in self.rows)
                return httpx.Response(200, text="\n".join(lines))
        raise AssertionError(f"no such route: {request.url}")

    def login(self, body):
        message = {"address": body["address"], "nonce": "n-1"}
        domain = _crypto.vorq_domain(self.ctx.chain_id)
        assert recover(domain, _crypto.SESSION_TYPES, message, body["signature"]) == body["address"]
        return reply(200, {"token": "vorq_sess_test"})

    def cancel(self, job_id, body):
        message = {"jobId": bytes.fromhex(job_id[2:]), "issuedAt": body["issued_at"]}
        domain = _terms.order_domain(self.ctx)
        signer = recover(domain, _crypto.CANCEL_TYPES, message, body["signature"])
        assert signer == self.jobs[job_id]["body"]["owner"]
        self.jobs[job_id]["row"]["status"] = "cancelled"
        return reply(200, {"job_id": job_id})

    def upload(self, request):
        boundary = request.headers["content-type"].split("boundary=")[1].encode()
        _, purpose, file, _ = request.content.split(b"--" + boundary)
        assert b'name="purpose"' in purpose
        name = f"file-{len(self.files)}"
        self.files[name] = file.split(b"\r\n\r\n", 1)[1].removesuffix(b"\r\n")
        return reply(200, {"id": name, "vorq": {"cid": name}})

    def asks_within(self, asked, allowed):
        for pid, (rate_in, rate_out) in ASKS.items():
            sides = (rate_in, asked.get("max_rate_in")), (rate_out, asked.get("max_rate_out"))
            clears = all(parse_usd(r, 6) <= parse_usd(most or r, 6) for r, most in sides)
            if clears and pid in (allowed or ASKS):
                yield {"provider_id": pid, "rate_in": rate_in, "rate_out": rate_out}

    def plan(self, body):
        self.plans.append(body)
        plan = []
        for entry in body["models"]:
            left, allocation = entry["lines"], []
            for ask in self.asks_within(entry, entry.get("providers")):
                if lines := min(left, self.capacity[ask["provider_id"]]):
                    allocation.append({**ask, "lines": lines})
                    left -= lines
            plan.append({"allocation": allocation})
        return reply(402, {"plan": plan})

    def post_job(self, body):
        if "signature" not in body:
            asks = self.asks_within(body, body["designated"] and [body["designated"]])
            found = [{**ask, "box_key": KEYS[ask["provider_id"]].public_key} for ask in asks]
            return reply(402, {"candidates": found})
        terms = self.signed_terms(body)
        if "auth_sig" not in body:
            assert len(body) == 12
            return reply(402, self.quote(body, terms))
        self.payments.append(body)
        if self.later_gas_fees:
            self.gas_fee = self.later_gas_fees.pop(0)
            return reply(409, self.quote(body, terms))
        self.accept(body, terms)
        return reply(201, {"job_id": body["job_id"], "task_cid": "task"})

    def create_batch(self, body):
        self.batch = body
        for line in map(json.loads, self.files[body["input_file_id"]].splitlines()):
            assert line["url"] == body["endpoint"]
            self.payments.append(line)
            row = self.accept(line, self.signed_terms(line))
            named = {"job_id": row["id"], "result_cid": row["result_cid"]}
            paid = {**row["vorq"], **named, "provider": row["vorq"]["provider_id"]}
            self.rows.append({"id": f"row-{len(self.rows)}", "error": None, "vorq": paid})
        return reply(200, {"id": "b", "completion_window": body["completion_window"]})

    def signed_terms(self, body):
        terms = _terms.OrderTerms(
            c=bytes.fromhex(body["c"][2:]),
            rate_in=parse_usd(body["rate_in"], 6),
            rate_out=parse_usd(body["rate_out"], 6),
            **{name: body[name] for name in _PLAIN_TERMS},
        )
        domain = _terms.order_domain(self.ctx)
        signer = recover(domain, _crypto.ORDER_TYPES, terms.message(), body["signature"])
        assert signer == body["owner"]
        assert body["job_id"] == _crypto.content_job_id(signer, terms.c)
        assert time.time() < terms.expires_at <= time.time() + 86_400
        return terms

    def amount(self, terms):
        cap = _client._cap(terms)
        return cap + cap * self.fee_bps // 10_000 + self.gas_fee

    def quote(self, body, terms):
        authorization = {
            "domain": _terms.payment_domain(self.ctx),
            "to": self.ctx.job_registry,
            "nonce": body["job_id"],
            "value": self.amount(terms),
            "valid_after": 0,
            "valid_before": terms.expires_at + 1,
        }
        fees = {"fee_bps": self.fee_bps, "gas_fee": format_usd(self.gas_fee, 6)}
        amount = format_usd(self.amount(terms), 6)
        return {"quote": {"amount": amount, "authorization": authorization, **fees}}

    def accept(self, body, terms):
        """Checks the payment and the container, and does the job at once."""
        owner, job_id = body["owner"], body["job_id"]
        assert job_id not in self.jobs
        assert body["amount"] == format_usd(self.amount(terms), 6)
        payment = {
            "from": owner,
            "to": self.ctx.job_registry,
            "value": self.amount(terms),
            "validAfter": 0,
            "validBefore": terms.expires_at + 1,
            "nonce": bytes.fromhex(job_id[2:]),
        }
        domain, types = _terms.payment_domain(self.ctx), _crypto.RECEIVE_AUTHORIZATION_TYPES
        assert recover(domain, types, payment, body["auth_sig"]) == owner

        if "container_cid" in body:
            container = self.files[body["container_cid"]]
        else:
            container = base64.b64decode(body["container"], validate=True)
        _container.assert_commitment(container, terms.c)
        wrap, ciphertext = _container.split_container(container)
        dek = _container.derive_dek(KEYS[terms.designated].decrypt(wrap), owner)
        envelope = json.loads(_container.open_dek(ciphertext, dek))
        assert (envelope["v"], envelope["owner"]) == (_crypto.ENVELOPE_VERSION, owner)
        assert terms.units_in == _client._declare_units(envelope["input"])[0]

        stamp = {"job_id": job_id, "custom_id": envelope.get("custom_id")}
        cid = f"result-{len(self.jobs)}"
        self.store(
            cid, json.dumps({**self.answer(envelope), "vorq": stamp}), envelope["result_key"]
        )
        paid = {name: body[name] for name in ("rate_in", "rate_out", "sla_secs")}
        paid |= {"gas_fee": "0.003", "fee": "0.000001", "provider_id": terms.designated or 7}
        row = {"id": job_id, "status": "completed", "result_cid": cid, "vorq": paid}
        self.jobs[job_id] = {"body": body, "terms": terms, "envelope": envelope, "row": row}
        return row

    def store(self, cid, text, result_key):
        sealed = base64.b64encode(_crypto.seal_to(result_key, text.encode())).decode()
        self.blobs[cid] = json.dumps({"enc": "vorq-sealed-v1", "ciphertext": sealed}).encode()
