"""Checks an order, quotes it and accepts it, in the order of checks that the coordinator has."""

import base64
import time
from collections import Counter

from vorq import _client, _container, _crypto, _terms

from .jobs import Job
from .market import WINDOWS
from .wire import address, error, money, octets, reply, require, signed_by, usd, whole

_COUNTS = ("model_id", "sla_secs", "units_in", "units_out", "designated")


class Orders:
    def __init__(self):
        super().__init__()
        self.fee_bps, self.gas_fee = 100, 3000
        self.later_gas_fees = []  # Each comes into force as a paid order arrives.
        self.job_limit = float("inf")  # Single jobs of a wallet and model.
        self._singles = Counter()
        self.quotes, self.payments = [], []

    def read_order(self, body):
        """The job that the body describes. Nothing but its fields is checked yet."""
        terms = _terms.OrderTerms(
            c=octets(body, "c", 32),
            rate_in=money(body, "rate_in"),
            rate_out=money(body, "rate_out"),
            expires_at=whole(body, "expires_at", 2**53 - 1),
            **{name: whole(body, name) for name in _COUNTS},
        )
        owner, job_id = address(body), "0x" + octets(body, "job_id", 32).hex()
        require(job_id == _crypto.content_job_id(owner, terms.c), 400, param="job_id")
        require(not {"container", "container_cid"} <= {*body}, 400, "container_ambiguous")
        return Job(job_id, owner, terms, _client._cap(terms), self.gas_fee, body)

    def check_terms(self, job, in_batch=False):
        now, terms = int(time.time()), job.terms
        for holds, code, param in [
            (now < terms.expires_at, "order_expired", "expires_at"),
            (terms.expires_at <= now + 86_400, "expiry_too_far", "expires_at"),
            (terms.sla_secs <= 86_400, "sla_too_long", "sla_secs"),
        ]:
            require(holds, 400, code if in_batch else None, param)
        require(job.cap < 2**53, 400, "cap_overflow", "rate_in")
        signature, domain = octets(job.body, "signature", 65), _terms.order_domain(self.ctx)
        genuine = signed_by(job.owner, signature, domain, _crypto.ORDER_TYPES, terms.message())
        require(genuine, 400, "invalid_order_signature", "signature")

    def check_payment(self, job):
        if not self.prepaid:
            nonce, amount = bytes.fromhex(job.id[2:]), money(job.body, "amount")
            genuine = self.authorized(job.body, amount, job.terms.expires_at + 1, nonce)
            require(genuine, 400, "invalid_payment_signature", "auth_sig")

    def check_container(self, job, uploader):
        if "container_cid" in job.body:
            upload = self.find_file(job.body["container_cid"], uploader, "input")
            require(upload, 400, "unknown_container", "container_cid")
            job.container = upload.content
        else:
            job.container = base64.b64decode(job.body["container"], validate=True)
        require(len(job.container) > 80, 400, "too_short", "container")
        require(job.container[0] == 1, 400, "bad_version", "container")
        try:
            _container.assert_commitment(job.container, job.terms.c)
        except Exception:
            raise error(400, "commitment_mismatch", "container") from None

    def post_job(self, body):
        if "amount" in body and self.later_gas_fees:
            self.gas_fee = self.later_gas_fees.pop(0)
        job = self.read_order(body)
        self.check_terms(job)
        whose = job.owner, job.terms.model_id
        require(self._singles[whose] < self.job_limit, 429, kind="rate_limit_exceeded")
        has_container = "container" in body or "container_cid" in body
        if "amount" not in body:
            require(not has_container, 400, "container_without_payment", "amount")
            self.quotes.append(job)
            return self.quote(402, job)
        self.payments.append(body)
        require(has_container, 400, "container_required", "container")
        self.check_payment(job)
        require(job.terms.model_id in self.models.values(), 400, param="model_id")
        require(job.terms.sla_secs in WINDOWS.values(), 400, param="sla_secs")
        require(job.id not in self.jobs, 409, "DuplicateJob", "job_id")
        if money(body, "amount") != job.amount(self.fee_bps) or self.is_short(job):
            return self.quote(409, job)
        self.check_container(job, job.owner)
        self.hold(job)
        self._singles[whose] += 1
        held = {"job_id": job.id, "task_cid": "task"}
        return reply(202, held) if self.prepaid else reply(201, {**held, "tx_hash": job.id})

    def is_short(self, job):
        return self.prepaid and self.available(job.owner) < job.amount(self.fee_bps)

    def quote(self, status, job):
        amount, available = job.amount(self.fee_bps), self.available(job.owner)
        fee = amount - job.cap - job.gas_fee
        sums = {"cap": job.cap, "fee": fee, "gas_fee": job.gas_fee, "amount": amount}
        if self.prepaid:
            deposit = amount - available + self.deposit_fee if amount > available else 0
            sums |= {"balance": available, "deposit": deposit, "deposit_fee": self.deposit_fee}
        quote = {"fee_bps": self.fee_bps, **{name: usd(n) for name, n in sums.items()}}
        if not self.prepaid:
            quote["authorization"] = {
                "domain": _terms.payment_domain(self.ctx),
                "to": self.ctx.job_registry,
                "nonce": job.id,
                "value": amount,
                "valid_after": 0,
                "valid_before": job.terms.expires_at + 1,
            }
        accepts = [{"scheme": "eip3009", "network": f"eip155:{self.ctx.chain_id}"}]
        body = {"quote": quote, "candidates": [], "accepts": accepts}
        return reply(status, body, **{"x-vorq-retryable": "false"})
