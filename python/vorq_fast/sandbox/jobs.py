"""The routes that quote, take, show and cancel single jobs."""

import heapq
from dataclasses import replace

from .. import _runtime as runtime
from .._core import format_usd, parse_usd, wallet_signed
from .accounts import require_fresh
from .book import Book, EndCause, Job, State, in_list_order
from .catalogue import CHAIN_ID, DAY, MODELS, WINDOWS
from .files import Files
from .orders import Submission
from .providers import Offer, available, offers, show_candidate, within
from .wire import MAX_TIME, Answer, Call, Fields, Json, Refusal, page

_FINAL = {"x-vorq-retryable": "false"}
_MOST_CANDIDATES = 3
_TX_HASH = "0x" + "00" * 32


class Jobs:
    def __init__(self, book: Book, files: Files) -> None:
        self._book, self._files = book, files

    async def post(self, call: Call) -> Answer:
        if "rate_in" not in call.body and "rate_out" not in call.body:
            return self._probe(call.body)
        book = self._book
        order = Submission(book, call.body)
        if fault := order.time_fault():
            name = "sla_secs" if fault == "sla_too_long" else "expires_at"
            raise Refusal(400, f"{name} must be within a day from now", name)
        order.check_cap()
        order.check_signature()
        limit = book.switches.job_limit
        uses = book.daily_uses(limit, order.owner, order.terms.model_id) if limit else []
        if not order.is_paid:
            if order.has_container:
                name = "amount" if book.prepaid else "auth_sig"
                raise Refusal(400, f"a container needs {name}", name, "container_without_payment")
            return self._quote(order, 402)
        order.require_container()
        order.check_payment()
        if order.terms.model_id not in MODELS:
            raise Refusal(400, "no such model is enabled", "model_id")
        if order.terms.sla_secs not in WINDOWS.values():
            raise Refusal(400, "no such window is allowed", "sla_secs")
        async with book.turn_of(order.owner, on_chain=not book.prepaid) as wallet:
            if order.job_id in book.jobs:
                raise Refusal(409, "this job id has been used", "job_id", "DuplicateJob")
            short = book.prepaid and order.amount > wallet.available
            if short or order.amount != book.amount_of(order.cap):
                return self._quote(order, 409)
            order.check_container(self._files, order.owner)
            book.hold(order.job())
        uses.append(book.now())
        held = {"job_id": order.job_id, "task_cid": _task_cid(order.job_id)}
        return Answer(held, 202) if book.prepaid else Answer(held | {"tx_hash": _TX_HASH}, 201)

    def _probe(self, body: Fields) -> Answer:
        asked = offers(self._book, body.whole("model_id"), body.whole("sla_secs", most=DAY))
        body.whole("units_in")
        body.whole("units_out")
        designated = body.whole("designated") if "designated" in body else 0
        fitting = within(asked, body.ceilings(), [designated] if designated else None)
        return Answer({"candidates": self._candidates(fitting)}, 402, _FINAL)

    def _candidates(self, fitting: list[Offer]) -> list[Json]:
        book = self._book
        best = available(book, fitting)[:_MOST_CANDIDATES]
        if best:
            book.providers[best[0].provider].named_at = book.now()
        return [show_candidate(book, offer) for offer in best]

    def _quote(self, order: Submission, status: int) -> Answer:
        book, terms = self._book, order.terms
        amount = book.amount_of(order.cap)
        sums = {"cap": order.cap, "fee": book.fee_of(order.cap), "gas_fee": book.gas_fee}
        if book.prepaid:
            balance, fee = book.wallets[order.owner].available, parse_usd(book.switches.deposit_fee)
            deposit = amount - balance + fee if amount > balance else 0
            sums |= {"balance": balance, "deposit": deposit, "deposit_fee": fee}
        quote: Json = {name: format_usd(value) for name, value in sums.items()}
        quote |= {"fee_bps": book.fee_bps, "amount": format_usd(amount)}
        if not book.prepaid:
            contracts = book.chain["contracts"]
            token = {"chainId": CHAIN_ID, "verifyingContract": contracts["usdc"]}
            quote["authorization"] = {
                "domain": book.chain["token_domain"] | token,
                "to": contracts["job_registry"],
                "value": amount,
                "valid_after": 0,
                "valid_before": terms.expires_at + 1,
                "nonce": order.job_id,
            }
        asked = offers(book, terms.model_id, terms.sla_secs)
        named = [terms.designated] if terms.designated else None
        body = {
            "quote": quote,
            "candidates": self._candidates(within(asked, (terms.rate_in, terms.rate_out), named)),
            "accepts": [{"scheme": "eip3009", "network": f"eip155:{CHAIN_ID}"}],
        }
        return Answer(body, status, _FINAL)

    async def cancel(self, call: Call) -> Answer:
        book, job_id = self._book, call.path.hex("id", 32)
        issued_at = call.body.whole("issued_at", most=MAX_TIME)
        signature = call.body.hex("signature", 65)
        require_fresh(issued_at, runtime.now())
        job = self._find(call) if book.prepaid else book.jobs.get(job_id)
        message = "cancel", job_id, issued_at
        if not job or not wallet_signed(job.owner, signature, book.network, message):
            raise Refusal(409, "is not the owner's", "signature", "NotTheOwner")
        if not book.prepaid and job.state is State.Claimed:
            raise Refusal(409, "the job is claimed", code="NotCancellable")
        if book.prepaid and job.state is not State.Open:
            raise Refusal(409, "the job is no longer open", code="NotOpen")
        if book.prepaid and (book.now() < job.leased_until or book.happens("leased")):
            raise Refusal(409, "a provider may be claiming the job", code="order_leased")
        if job.state is State.Open:
            book.end(job, EndCause.CANCELLED)
        return Answer({"job_id": job_id} | ({} if book.prepaid else {"tx_hash": _TX_HASH}))

    async def get(self, call: Call) -> Answer:
        job = self._as_indexed(self._find(call))
        body = {
            "id": job.job_id,
            "object": "job",
            "model": MODELS[job.terms.model_id].name,
            "status": job.status,
            "in_progress_at": job.claimed_at or None,
            "result_cid": job.result_cid,
            "vorq": self._members(job),
        }
        return Answer(body)

    async def get_flat(self, call: Call) -> Answer:
        return Answer(self._flat(self._find(call)))

    async def list_flat(self, call: Call) -> Answer:
        book, query = self._book, call.query
        owner = query.hex("owner", 20) if "owner" in query else None
        state = State[query.one_of("state", State.__members__)] if "state" in query else None
        newest = "order" in query and query.one_of("order", ("oldest", "newest")) == "newest"
        lists = [
            each for kind in State if state in (None, kind) for each in self._sorted(kind, owner)
        ]
        ordered = (reversed(each) if newest else each for each in lists)
        rows = heapq.merge(*ordered, key=in_list_order, reverse=newest)
        model, provider, before = (
            query.whole(name) if name in query else None
            for name in ("model", "provider", "posted_before")
        )
        least_in, least_out = (
            query.usd(name) if name in query else 0 for name in ("min_rate_in", "min_rate_out")
        )
        chosen = (
            job
            for job in rows
            if provider in (None, job.provider)
            and (model is None or job.terms.model_id == model)
            and (before is None or job.block <= before)
            and (not least_in or job.terms.rate_in >= least_in)
            and (not least_out or job.terms.rate_out >= least_out)
        )
        return page("jobs", chosen, self._flat, call, book.switches.page_rows)

    def _sorted(self, state: State, owner: str | None) -> list[list[Job]]:
        """The jobs in a state, as lists that are each in order."""
        book = self._book
        if state in (State.Open, State.Claimed):
            live = (book.open if state is State.Open else book.claimed).values()
            return [sorted((job for job in live if owner in (None, job.owner)), key=in_list_order)]
        return [each.ended[state] for key, each in book.wallets.items() if owner in (None, key)]

    def _find(self, call: Call) -> Job:
        job = self._book.jobs.get(call.path.hex("id", 32))
        if job is None:
            raise Refusal(404, "no such job", "id")
        return job

    def _as_indexed(self, job: Job) -> Job:
        """A settlement shows at once, and the indexer fills in its figures later."""
        if self._book.now() >= job.indexed_at:
            return job
        return replace(job, counts=(0, 0, 0), rate_in_cached=0, fee=0, result_cid=None)

    def _flat(self, job: Job) -> Json:
        job = self._as_indexed(job)
        return self._members(job) | {
            "c": "0x" + job.terms.c.hex(),
            "claimed_at": job.claimed_at,
            "result_cid": job.result_cid,
            "posted_block": job.block,
        }

    def _members(self, job: Job) -> Json:
        terms = job.terms
        return show_bill(self._book, job) | {
            "owner": job.owner,
            "model_id": terms.model_id,
            "sla_secs": terms.sla_secs,
            "units_in": terms.units_in,
            "units_out": terms.units_out,
            "designated": terms.designated,
            "provider_id": job.provider,
            "expires_at": terms.expires_at,
            "task_cid": _task_cid(job.job_id),
            "state": job.state,
            "ended_because": job.ending,
        }


def show_bill(book: Book, job: Job) -> Json:
    """The members that every row about a job has, and that a client works out the charge from."""
    prompt, cached, completion = job.counts
    bill = {
        "job_id": job.job_id,
        "rate_in": format_usd(job.terms.rate_in),
        "rate_out": format_usd(job.terms.rate_out),
        "completion_tok": completion,
        "gas_fee": format_usd(job.gas_fee),
        "fee": format_usd(job.fee),
    }
    if book.prepaid:
        rate = format_usd(job.rate_in_cached)
        bill |= {"prompt_tok": prompt, "cached_tok": cached, "rate_in_cached": rate}
    return bill


def _task_cid(job_id: str) -> str:
    return "task-" + job_id[2:42]
