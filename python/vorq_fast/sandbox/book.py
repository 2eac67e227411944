"""Wallets and jobs, and how money moves as a job is held, claimed and ended."""

import asyncio
import random
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from math import inf
from operator import attrgetter
from typing import Any

from .. import _runtime as runtime
from .._core import BoxKey, Fees, Network, OpenedOrder, Terms, format_usd, parse_usd, settle
from .catalogue import DAY, ESCROW, box_key, chain_body
from .made_up import Reply
from .pace import Turns
from .provider import Provider
from .storage import Storage
from .switches import Switches
from .wire import Refusal

_BLOCK_SECONDS = 2
_MOST_IN_FLIGHT = 8


class State(IntEnum):
    Open = 0
    Claimed = 1
    Settled = 2
    Cancelled = 3


class EndCause(IntEnum):
    NONE = 0
    SETTLED = 1
    CANCELLED = 2
    PROVIDER_FAIL = 3
    RECLAIM = 4
    EXPIRED = 5


_STATUS = ("queued", "completed", "cancelled", "failed", "failed", "cancelled")


@dataclass(slots=True)
class Wallet:
    """Atomic amounts. `balance` is the prepaid one, net of what claimed jobs lock."""

    usdc: int
    balance: int = 0
    reserved: int = 0
    locked: int = 0
    paid: int = 0
    deposits: int = 0
    deposit_fees: int = 0
    last_withdrawal: int = 0
    in_flight: int = 0
    queue: Turns = field(default_factory=Turns)
    spent_nonces: set[str] = field(default_factory=set)
    ended: "dict[State, list[Job]]" = field(default_factory=lambda: defaultdict(list))

    @property
    def available(self) -> int:
        return max(0, self.balance - self.reserved)


@dataclass(slots=True)
class Job:
    """Times that are floats are on the book's clock. `opened` is dropped when the job ends."""

    job_id: str
    owner: str
    terms: Terms
    cap: int
    opened: OpenedOrder | None
    sealed_to: BoxKey
    fate: str
    marks: tuple[str, ...]
    gas_fee: int = 0
    amount: int = 0
    block: int = 0
    since: float = 0
    deadline: float = 0
    leased_by: int = 0
    leased_until: float = 0
    relayed_at: float = 0
    indexed_at: float = 0
    state: State = State.Open
    ending: EndCause = EndCause.NONE
    provider: int = 0
    claimed_at: int = 0
    counts: tuple[int, int, int] = (0, 0, 0)  # Prompt, cached and completion.
    rate_in_cached: int = 0
    charge: int = 0
    fee: int = 0
    result_cid: str | None = None

    @property
    def status(self) -> str:
        return "in_progress" if self.state is State.Claimed else _STATUS[self.ending]

    @property
    def gas_paid(self) -> int:
        return self.gas_fee if self.claimed_at and self.ending else 0


in_list_order = attrgetter("block", "job_id")


class Book:
    def __init__(self, rules: str, seed: int, switches: Switches) -> None:
        self.rules, self.prepaid = rules, rules != "0.2.0"
        self.random = random.Random(seed)
        self.jobs: dict[str, Job] = {}
        self.open: dict[str, Job] = {}
        self.claimed: dict[str, Job] = {}
        self.providers: dict[int, Provider] = {}
        self.relayer = Turns()
        self.load: Counter[int] = Counter()  # By provider: claimed jobs, and open ones for it.
        self.wallets: dict[str, Wallet] = defaultdict(lambda: Wallet(parse_usd(self.switches.usdc)))
        self.faults: Counter[str] = Counter()
        self.most_in_flight = 0
        self.changed = asyncio.Event()
        self.rounds = 0
        self.next_round_at = self.first_deadline = inf
        self._skew = 0.0
        self._uses: dict[tuple[Any, ...], list[float]] = defaultdict(list)
        self.set(switches)
        self.set_fees(switches.fee_bps, parse_usd(switches.gas_fee))
        self.storage = Storage()

    def set(self, switches: Switches) -> None:
        self.chain = chain_body(self.rules, switches.unknown_registry)
        self.network = Network.from_wire(self.chain, self.rules)
        self.switches, self.pace = switches, switches.timing()
        self.changed.set()

    def set_fees(self, fee_bps: int, gas_fee: int) -> None:
        self.fee_bps, self.gas_fee = fee_bps, gas_fee
        for job in self.open.values() if self.prepaid else ():
            amount = job.cap + self.fee_of(job.cap) + job.gas_fee
            self.wallets[job.owner].reserved += amount - job.amount
            job.amount = amount
        self.changed.set()

    def capacity(self, provider: int) -> int:
        own = self.providers[provider].switches.capacity
        return self.switches.capacity if own is None else own

    def keys_of(self, holder: int) -> list[BoxKey]:
        """The keys that an order for a provider or the escrow may be sealed to, newest first."""
        provider = self.providers.get(holder)
        return [provider.box_key, *provider.old_keys] if provider else [box_key(ESCROW)]

    def happens(self, fault: str) -> bool:
        """Draws by the share that the switch of that name gives."""
        share: float = getattr(self.switches, fault)
        drawn = share > 0 and self.random.random() < share
        if drawn:
            self.faults[fault] += 1
        return drawn

    def now(self) -> float:
        """The clock that ages things. Signed times are held against the real one."""
        return runtime.now() + self._skew

    def advance(self, seconds: float) -> None:
        self._skew += seconds
        self.changed.set()

    def wake_at(self, time: float) -> None:
        """Asks for another round of work by then."""
        self.next_round_at = min(self.next_round_at, time)

    @property
    def block(self) -> int:
        """Each round of work adds one, so that a block holds few jobs, as a real one does."""
        return int(self.now()) // _BLOCK_SECONDS + self.rounds

    def fee_of(self, cap: int) -> int:
        return cap * self.fee_bps // 10_000

    def amount_of(self, cap: int) -> int:
        return cap + self.fee_of(cap) + self.gas_fee

    def daily_uses(self, limit: int, *who: Any) -> list[float]:
        """The times of the last day's uses, to add to. Refuses once they reach the limit."""
        uses = self._uses[who]
        uses[:] = [used for used in uses if used > self.now() - DAY]
        if len(uses) >= limit:
            raise Refusal(429, f"the wallet has reached its limit of {limit} in 24 hours")
        return uses

    @asynccontextmanager
    async def turn_of(self, owner: str, on_chain: bool) -> AsyncIterator[Wallet]:
        """A wallet's writes queue, and the queue is short. A transaction waits for its receipt."""
        wallet = self.wallets[owner]
        self.most_in_flight = max(self.most_in_flight, wallet.in_flight + 1)
        if self.prepaid and wallet.in_flight >= _MOST_IN_FLIGHT:
            raise Refusal(429, "too many operations of this wallet are waiting", kind="busy")
        wallet.in_flight += 1
        try:
            pace = self.pace
            await asyncio.sleep(self.switches.write_time + pace.checks)
            if pace.turn:
                await self._sleep_until(wallet.queue.take(self.now(), pace.turn))
            if pace.relay and on_chain:
                relayed_at = self.relayer.take(self.now(), pace.relay)
                await self._sleep_until(relayed_at + pace.claim - pace.relay)
            yield wallet
        finally:
            wallet.in_flight -= 1
            self.changed.set()

    async def _sleep_until(self, time: float) -> None:
        await asyncio.sleep(time - self.now())

    def hold(self, job: Job) -> None:
        wallet = self.wallets[job.owner]
        job.gas_fee, job.amount = self.gas_fee, self.amount_of(job.cap)
        job.since, job.deadline = self.now(), job.terms.expires_at + 1 + self._skew
        job.block, self.first_deadline = self.block, min(self.first_deadline, job.deadline)
        self.jobs[job.job_id] = self.open[job.job_id] = job
        wallet.reserved += job.amount if self.prepaid else 0
        self.load[job.terms.designated] += 1
        self.changed.set()

    def can_claim(self, job: Job) -> bool:
        wallet = self.wallets[job.owner]
        if self.prepaid:
            return job.gas_fee == self.gas_fee and wallet.balance >= job.amount
        return wallet.usdc >= job.amount

    def claim(self, job: Job, provider: Provider) -> None:
        if job.terms.designated != ESCROW and job.sealed_to is not provider.box_key:
            job.fate = "fail"
        self._leave_open(job)
        self._credit(job, -job.amount)
        self.wallets[job.owner].locked += job.amount
        job.state, job.provider = State.Claimed, provider.id
        job.since, job.claimed_at = self.now(), int(runtime.now())
        if self.prepaid:  # Only now does the order reach the chain.
            job.block = self.block
        self.claimed[job.job_id] = job
        self.load[provider.id] += 1
        provider.running += 1

    def settle(self, job: Job, reply: Reply, result: bytes) -> None:
        terms = job.terms
        prompt = min(reply.prompt, terms.units_in)
        cached, completion = min(reply.cached, prompt), min(reply.completion, terms.units_out)
        job.counts, job.rate_in_cached = (prompt, cached, completion), terms.rate_in // 2
        fees = Fees(self.fee_bps, format_usd(job.gas_fee))
        paid = settle(
            terms, fees, completion, prompt, cached, job.rate_in_cached, network=self.network
        )
        job.charge, job.fee = paid.charge, paid.fee
        job.result_cid = self.storage.put(result)
        job.indexed_at = self.now() + self.pace.indexing if self.pace.indexing else 0
        self.end(job, EndCause.SETTLED)

    def end(self, job: Job, ending: EndCause) -> None:
        job.ending, job.opened = ending, None
        if job.state is State.Open:
            self._leave_open(job)
        else:
            del self.claimed[job.job_id]
            self.load[job.provider] -= 1
            self.providers[job.provider].running -= 1
            wallet, paid = self.wallets[job.owner], job.charge + job.fee + job.gas_fee
            wallet.locked -= job.amount
            wallet.paid += paid
            self._credit(job, job.amount - paid)
        job.state = State.Settled if ending is EndCause.SETTLED else State.Cancelled
        insort(self.wallets[job.owner].ended[job.state], job, key=in_list_order)
        self.changed.set()

    def _leave_open(self, job: Job) -> None:
        del self.open[job.job_id]
        self.load[job.terms.designated] -= 1
        self.wallets[job.owner].reserved -= job.amount if self.prepaid else 0

    def _credit(self, job: Job, amount: int) -> None:
        wallet = self.wallets[job.owner]
        if self.prepaid:
            wallet.balance += amount
        else:
            wallet.usdc += amount
