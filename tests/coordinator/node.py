"""The coordinator as a whole: its sessions, its routes, and its form as an httpx transport."""

import secrets
import threading
import time
from contextlib import ExitStack

import httpx
from vorq import _crypto, _terms

from .batches import Batches
from .faults import Faults
from .funds import Funds
from .jobs import Jobs
from .market import Market
from .orders import Orders
from .sockets import listening
from .wire import (
    REGISTRIES,
    Dropped,
    Reply,
    Request,
    address,
    chain_of,
    error,
    octets,
    page,
    reply,
    require,
    signed_by,
)

BASE_URL, GATEWAY = "http://coordinator.invalid", "http://storage.invalid"


class Coordinator(Market, Funds, Orders, Jobs, Batches, Faults):
    """Unless `paused`, providers and the batch worker do all that they can before each request."""

    def __init__(self, rules="0.2.0"):
        super().__init__()
        self.prepaid = rules != "0.2.0"
        self.chain = chain_of(*REGISTRIES[rules])
        self.url, self.storage = BASE_URL, GATEWAY
        self.transport = httpx.MockTransport(self._over_httpx)
        self.lock = threading.RLock()
        self.paused = False
        self.page_rows = 1000
        self.requests, self.logins = [], 0
        self.crashes = []
        self._nonces, self._sessions, self._skew = {}, {}, 0
        self._servers = ExitStack()

    def __enter__(self):
        self.url = self._servers.enter_context(listening(self, to_storage=False))
        self.storage = self._servers.enter_context(listening(self, to_storage=True))
        return self

    def __exit__(self, *_):
        self._servers.close()
        if self.crashes:
            raise self.crashes[0]

    @property
    def ctx(self):
        return _terms.ChainContext.from_wire(self.chain)

    @property
    def options(self):
        """What points an SDK client at this coordinator, and at nothing else."""
        return {"base_url": BASE_URL, "gateway": GATEWAY, "transport": self.transport}

    def now(self):
        return time.time() + self._skew

    def advance(self, seconds):
        """Ages jobs, batches and uploads. Signatures are still checked by the real clock."""
        self._skew += seconds

    def expire_sessions(self):
        self._sessions.clear()

    def work(self):
        with self.lock:
            self.hold_batches()
            self.end_overdue()
            self.run_providers()
            self.freeze_batches()

    def _over_httpx(self, sent):
        origin = f"{sent.url.scheme}://{sent.url.host}"
        assert origin in (BASE_URL, GATEWAY)
        parts = sent.url.path, dict(sent.url.params), dict(sent.headers), sent.content
        try:
            answer = self.handle(Request(sent.method, *parts, origin == GATEWAY))
        except Dropped:
            raise httpx.ReadError("the connection was dropped") from None
        if answer.cut:
            raise httpx.RemoteProtocolError("the connection closed in the middle of the body")
        return httpx.Response(answer.status, headers=answer.headers, content=answer.content)

    def handle(self, request):
        with self.lock:
            self.end_overdue() if self.paused else self.work()
            try:
                self.requests.append(request.name)
                return self.with_faults(request, self._serve)
            except Reply as refusal:
                return refusal

    def _serve(self, request):
        try:
            if request.to_storage:
                return self._blob(request)
            return self._public(request) or self._in_session(request)
        except Reply as refusal:
            return refusal

    def _blob(self, request):
        assert "authorization" not in request.headers, "the session's token went to the storage"
        cid = request.path.removeprefix("/ipfs/")
        return Reply(200, self.blobs[cid]) if cid in self.blobs else Reply(404)

    def _public(self, request):
        match request.method, *request.path.strip("/").split("/"):
            case "GET", "auth", "nonce":
                nonce, ends = secrets.token_hex(8), int(time.time()) + 300
                self._nonces[nonce] = address(request.query, "address")
                return reply(
                    200, {"nonce": nonce, "expires_at": ends, "chain_id": self.ctx.chain_id}
                )
            case "POST", "auth", "session":
                return self._login(request.json)
            case "GET", "evm", "chain":
                return reply(200, {**self.chain, "fee_bps": self.fee_bps, "block_time_ms": 2000})
            case "GET", "v1" | "evm", "models":
                return self.list_models(request)
            case "GET", "v1", "models", *name:
                return reply(200, self.model("/".join(name)))
            case "GET", "evm", "asks":
                return self.list_asks(request)
            case "GET", "evm", "providers":
                return page(request, "providers", list(self.asks), self.page_rows, self.provider)
            case "GET", "evm", "providers", pid:
                return reply(200, self.provider(int(pid)))
            case "GET", ("key"):
                return reply(200, self.escrow_key())
            case "POST", "v1", "jobs":
                require(len(request.content) <= 20 << 20, 413, "body_too_large")
                return (self.probe if request.name == "probe" else self.post_job)(request.json)
            case "GET", "v1", "jobs", job_id:
                return reply(200, self.job_row(self.find_job(job_id)))
            case "GET", "evm", "jobs", job_id:
                return reply(200, self.flat_row(self.find_job(job_id)))
            case "GET", "evm", "jobs":
                return self.list_jobs(request)
            case "POST", "v1", "jobs", job_id, "cancel":
                return self.cancel(job_id, request.json)
        return None

    def _in_session(self, request):
        owner = self._sessions.get(request.headers.get("authorization", "").removeprefix("Bearer "))
        require(owner, 401, "invalid_session")
        match request.method, *request.path.strip("/").split("/"):
            case "GET", "v1", "balance" if self.prepaid:
                return self.balance(address(request.query))
            case "POST", "v1", "deposits" if self.prepaid:
                return self.deposit(request.json)
            case "POST", "v1", "withdrawals" if self.prepaid:
                return self.withdraw(request.json)
            case "POST", "v1", "files":
                return self.upload(request, owner)
            case "GET", "v1", "files", name, *content:
                return self.read_file(name, owner, content)
            case "POST", "v1", "batches":
                if request.name == "plan":
                    return self.plan(request.json)
                return self.create_batch(request.json, owner)
            case "GET", "v1", "batches":
                return self.list_batches(request, owner)
            case "GET", "v1", "batches", batch_id:
                return reply(200, self.batch_row(self.find_batch(batch_id, owner)))
            case "POST", "v1", "batches", batch_id, "cancel":
                return self.cancel_batch(self.find_batch(batch_id, owner))
        return error(404)

    def _login(self, body):
        owner = address(body, "address")
        require(self._nonces.pop(body.get("nonce"), None) == owner, 400, param="nonce")
        message, domain = (
            {"address": owner, "nonce": body["nonce"]},
            _crypto.vorq_domain(self.ctx.chain_id),
        )
        genuine = signed_by(
            owner, octets(body, "signature", 65), domain, _crypto.SESSION_TYPES, message
        )
        require(genuine, 401, "invalid_signature")
        token = f"vorq_sess_{secrets.token_hex(16)}"
        self._sessions[token] = owner
        self.logins += 1
        return reply(200, {"token": token, "expires_at": int(time.time()) + 86_400})
