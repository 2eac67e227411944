"""Accepted jobs: their rows, their cancelling, and the providers who claim and settle them."""

import base64
import json
import time
from dataclasses import dataclass

from vorq import _client, _container, _crypto, _terms

from .market import KEYS
from .wire import octets, page, reply, require, signed_by, usd, whole

OPEN, CLAIMED, SETTLED, ENDED = range(4)
CAUSES = {2: "cancelled", 3: "provider_fail", 4: "reclaim", 5: "expired"}
_STATES = {"Open": OPEN, "Claimed": CLAIMED, "Settled": SETTLED, "Cancelled": ENDED}
_SIGNED = ("model_id", "sla_secs", "designated", "units_in", "units_out", "expires_at")
# The official provider leaves an order whose container outweighs its input units by more.
_ENVELOPE_ALLOWANCE = 761


def chat_reply(text="Hello.", **changes):
    usage = {"prompt_tokens": 12, "completion_tokens": 3, "total_tokens": 15}
    return {"choices": [{"message": {"content": text}}], "usage": usage, **changes}


@dataclass
class Job:
    """Money is in atomic units. `paid` is what the owner has lost for good."""

    id: str
    owner: str
    terms: _terms.OrderTerms
    cap: int
    gas_fee: int
    body: dict
    container: bytes = b""
    envelope: dict | None = None
    state: int = OPEN
    ended_because: int = 0
    leased: bool = False
    posted_block: int = 0
    provider: int = 0
    claimed_at: int = 0
    locked: int = 0
    counts: tuple = (0, 0, 0)
    rate_in_cached: int = 0
    result_cid: str | None = None
    charge: int = 0
    fee: int = 0
    paid: int = 0

    def amount(self, fee_bps):
        return self.cap + self.cap * fee_bps // 10_000 + self.gas_fee

    @property
    def status(self):
        if self.state == ENDED:
            return "failed" if self.ended_because in (3, 4) else "cancelled"
        return ("queued", "in_progress", "completed")[self.state]


class Jobs:
    def __init__(self):
        super().__init__()
        self.jobs, self.unfinished, self.blobs = {}, {}, {}
        self.answer = lambda envelope: chat_reply()
        # What providers do with a job: "settle", "fail", "abandon" (claim only) or "unclaimed".
        self.fate = lambda envelope: "settle"
        self._block = 0

    def hold(self, job):
        wrap, ciphertext = _container.split_container(job.container)
        dek = _container.derive_dek(KEYS[job.terms.designated].decrypt(wrap), job.owner)
        job.envelope = json.loads(_container.open_dek(ciphertext, dek))
        assert job.envelope["v"] == _crypto.ENVELOPE_VERSION
        assert job.envelope["owner"].lower() == job.owner
        if not self.prepaid:
            assert job.terms.units_in == _client._declare_units(job.envelope["input"])[0]
        job.posted_block = self._next_block()
        self.jobs[job.id] = self.unfinished[job.id] = job

    def _next_block(self):
        """Several jobs share a block, where their ids decide their order in a list."""
        self._block += 1
        return 1 + self._block // 4

    def run_providers(self):
        for job in list(self.unfinished.values()):
            fate = self.fate(job.envelope)
            if job.state == OPEN and fate != "unclaimed" and self._claimable(job):
                self.claim(job.id)
            if job.state == CLAIMED and fate == "settle":
                self.settle(job.id)
            elif job.state == CLAIMED and fate == "fail":
                self.end(job.id, 3)

    def _claimable(self, job):
        if not self.prepaid:
            return True
        is_text = _client._media.shape(job.envelope["input"]) == "text"
        underweight = is_text and job.terms.units_in < len(job.container) - _ENVELOPE_ALLOWANCE
        funded = self.wallet(job.owner).balance >= job.amount(self.fee_bps)
        return funded and job.gas_fee == self.gas_fee and not underweight

    def claim(self, job_id):
        with self.lock:
            job = self.jobs[job_id]
            assert job.state == OPEN
            job.state, job.provider = CLAIMED, job.terms.designated or 7
            job.claimed_at, job.locked = int(self.now()), job.amount(self.fee_bps)
            self._move(job, -job.locked)
            if self.prepaid:  # The order reaches the chain only now.
                job.posted_block = self._next_block()

    def settle(self, job_id):
        with self.lock:
            job, terms = self.jobs[job_id], self.jobs[job_id].terms
            assert job.state == CLAIMED
            answer = self.answer(job.envelope)
            prompt, cached, completion = job.counts = self._counts(answer, terms)
            job.rate_in_cached = terms.rate_in // 2 if self.prepaid else 0
            scaled = terms.rate_in * (prompt - cached) + job.rate_in_cached * cached
            job.charge = min(job.cap, max(1, -(-(scaled + terms.rate_out * completion) // 10**6)))
            job.fee = job.charge * self.fee_bps // 10_000
            job.result_cid = f"result-{len(self.blobs)}"
            stamp = {"job_id": job.id, "custom_id": job.envelope.get("custom_id")}
            text = json.dumps({**answer, "vorq": stamp})
            self.store(job.result_cid, text, job.envelope["result_key"])
            self._finish(job, SETTLED, 1, job.charge + job.fee + job.gas_fee)

    def _counts(self, answer, terms):
        """Prompt, cached and completion units, clamped as the registry clamps them."""

        def count(within, *names, otherwise=0):
            found = (within.get(name) for name in names if isinstance(within, dict))
            return next((n for n in found if type(n) is int), otherwise)

        usage = answer.get("usage")
        is_media = "images" in answer or "video" in answer
        out = count(answer, "units", otherwise=terms.units_out) if is_media else 0
        out = min(
            terms.units_out, count(usage, "completion_tokens", "output_tokens", otherwise=out)
        )
        if not self.prepaid:
            return terms.units_in, 0, out
        prompt = count(usage, "prompt_tokens", "input_tokens", otherwise=terms.units_in)
        prompt = min(prompt, terms.units_in)
        details = usage.get("prompt_tokens_details") if isinstance(usage, dict) else None
        return prompt, min(prompt, count(details, "cached_tokens")), out

    def end(self, job_id, because):
        """Ends a job undelivered, for one of `CAUSES`. A claimed job pays its gas."""
        with self.lock:
            job = self.jobs[job_id]
            assert job.state == (CLAIMED if because in (3, 4) else OPEN)
            self._finish(job, ENDED, because, job.gas_fee if job.locked else 0)

    def end_overdue(self):
        for job in list(self.unfinished.values()):
            if job.state == OPEN and job.terms.expires_at < int(self.now()):
                self.end(job.id, 5)
            elif job.state == CLAIMED and job.claimed_at + job.terms.sla_secs < self.now():
                self.end(job.id, 4)

    def _finish(self, job, state, because, paid):
        job.state, job.ended_because, job.paid = state, because, paid
        self._move(job, job.locked - paid)
        self.wallet(job.owner).paid += paid
        del self.unfinished[job.id]

    def _move(self, job, amount):
        wallet = self.wallet(job.owner)
        if self.prepaid:
            wallet.balance += amount
        else:
            wallet.usdc += amount

    def store(self, cid, text, result_key):
        sealed = base64.b64encode(_crypto.seal_to(result_key, text.encode())).decode()
        self.blobs[cid] = json.dumps({"enc": "vorq-sealed-v1", "ciphertext": sealed}).encode()

    def cancel(self, job_id, body):
        issued_at, job = whole(body, "issued_at", 2**53 - 1), self.jobs.get(job_id.lower())
        require(abs(issued_at - time.time()) <= 600, 409, "StaleOp", "issued_at")
        require(job or not self.prepaid, 404, param="id")
        message = {"jobId": octets({"id": job_id}, "id", 32), "issuedAt": issued_at}
        signature, domain = octets(body, "signature", 65), _terms.order_domain(self.ctx)
        owns = job and signed_by(job.owner, signature, domain, _crypto.CANCEL_TYPES, message)
        require(owns, 409, "NotTheOwner", "signature")
        if self.prepaid:
            require(job.state == OPEN, 409, "NotOpen")
            require(not job.leased, 409, "order_leased")
        require(job.state != CLAIMED, 409, "NotCancellable")
        if job.state == OPEN:
            self.end(job.id, 2)
        return reply(200, {"job_id": job.id})

    def find_job(self, job_id):
        job_id = "0x" + octets({"id": job_id}, "id", 32).hex()
        require(job_id in self.jobs, 404, param="id")
        return self.jobs[job_id]

    def bill(self, job):
        """The members that every form of a job's row has."""
        prompt, cached, completion = job.counts
        sums = {"rate_in": job.terms.rate_in, "rate_out": job.terms.rate_out}
        sums |= {"gas_fee": job.gas_fee, "fee": job.fee}
        row = {"job_id": job.id, "completion_tok": completion}
        if self.prepaid:
            sums["rate_in_cached"] = job.rate_in_cached
            row |= {"prompt_tok": prompt, "cached_tok": cached}
        return row | {name: usd(n) for name, n in sums.items()}

    def _terms_row(self, job):
        return {
            **self.bill(job),
            **{name: getattr(job.terms, name) for name in _SIGNED},
            "owner": job.owner,
            "provider_id": job.provider,
            "task_cid": "task",
            "state": job.state,
            "ended_because": job.ended_because,
        }

    def job_row(self, job):
        names = {number: name for name, number in self.models.items()}
        return {
            "id": job.id,
            "object": "job",
            "model": names.get(job.terms.model_id),
            "status": job.status,
            "in_progress_at": job.claimed_at or None,
            "result_cid": job.result_cid,
            "vorq": self._terms_row(job),
            "as_of_block": 1,
        }

    def flat_row(self, job):
        more = {name: getattr(job, name) for name in ("claimed_at", "result_cid", "posted_block")}
        return {**self._terms_row(job), "c": "0x" + job.terms.c.hex(), **more}

    def list_jobs(self, request):
        asked = request.query
        require(asked.get("state", "Open") in _STATES, 400, param="state")
        require(asked.get("order", "oldest") in ("oldest", "newest"), 400, param="order")
        found = [
            job
            for job in self.jobs.values()
            if job.owner == asked.get("owner", job.owner).lower()
            and job.state == _STATES.get(asked.get("state"), job.state)
            and job.terms.model_id == int(asked.get("model", job.terms.model_id))
            and job.provider == int(asked.get("provider", job.provider))
            and job.posted_block <= int(asked.get("posted_before", job.posted_block))
        ]
        found.sort(
            key=lambda job: (job.posted_block, job.id), reverse=asked.get("order") == "newest"
        )
        return page(request, "jobs", found, self.page_rows, self.flat_row)
