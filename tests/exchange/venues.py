"""The sandbox and the tests' own coordinator behind one set of calls, and helpers for both."""

import asyncio
import time
from collections import Counter

import vorq_fast as vf
from common import WALLET
from coordinator import Coordinator
from vorq_fast.exchange import Exchange
from vorq_fast.sandbox import Sandbox

OWNER = WALLET.address
CREDIT = 10**9


def chat(text="Hi"):
    return {"messages": [{"role": "user", "content": text}], "max_tokens": 64}


class Venue:
    def open(self, store=":memory:", **options):
        options = {"top_up": "5", "poll": 0.02, "storage": self.server.storage, **options}
        return Exchange(WALLET, self.server.url, store, **options)

    def fund(self, usd="100"):
        if self.prepaid:
            self.server.fund(OWNER, usd)


class InSandbox(Venue):
    model = "chat-small"

    def __init__(self, rules):
        self.server, self.prepaid = Sandbox(rules), rules != "0.2.0"

    def pause(self, paused=True):
        self.server.set(paused=paused)

    def set_gas(self, usd):
        self.server.set(gas_fee=usd)

    def script(self, name, fault, times=1):
        """The sandbox tells requests apart only by route, so the questions that come first pass."""
        route, skip = {"submit": ("POST /v1/jobs", 2), "create": ("POST /v1/batches", 1)}[name]
        self.server.script(route, fault, times, skip)

    def paid(self):
        return self.server.report().paid(OWNER)

    def statuses(self):
        return {id: job.status for id, job in self.server.report().jobs.items()}

    def runs(self):
        return self.server.report().runs

    def deposits(self):
        return self.server.report().wallets[OWNER.lower()].deposits


class AtCoordinator(Venue):
    model = "chat"

    def __init__(self, rules):
        self.server, self.prepaid = Coordinator(rules), rules != "0.2.0"
        self.script = self.server.script
        self.server.fate = self._fate

    @staticmethod
    def _fate(envelope):
        text = envelope["input"]["messages"][0]["content"]
        return next((f for f in ("fail", "abandon") if f"[sandbox:{f}]" in text[:99]), "settle")

    def pause(self, paused=True):
        # Its own `paused` would stop the batch worker too.
        self.server.fate = (lambda envelope: "unclaimed") if paused else self._fate

    def set_gas(self, usd):
        self.server.gas_fee = vf.parse_usd(usd)

    def paid(self):
        return self.server.paid(OWNER)

    def statuses(self):
        with self.server.lock:
            return {id: job.status for id, job in self.server.jobs.items()}

    def runs(self):
        claimed = (job for job in self.server.jobs.values() if job.claimed_at)
        return Counter(job.envelope["input"]["messages"][0]["content"] for job in claimed)

    def deposits(self):
        return len(self.server.wallet(OWNER).deposits)


async def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.01)


async def outcomes_of(jobs):
    return await asyncio.gather(*(job.wait() for job in jobs))


def credited(exchange, amount=CREDIT):
    exchange.ledger.credit("opening", "ada", amount)
    return exchange.ledger


def assert_books_agree(ledger, venue, credit=CREDIT):
    assert ledger.check().held == 0
    assert credit - ledger.available("ada") == ledger.available("gateway") == venue.paid()
