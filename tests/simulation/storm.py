"""Everything that goes wrong in a simulation, within the assumptions that the client states.

- A late request arrives within 300 s, and a host's clock is within 150 s of the truth.
- No copy of a request arrives after the client has heard it refused, unless an answer was lost.
- When the store falls back, no request is late in the network. Either every process has been down
  for a minute, or one of them runs for the next minute.
- A provider still has any box key that the store has forgotten by falling back.
- `fee_bps` does not move while a job is claimed.
"""

import asyncio
from collections import Counter
from contextlib import suppress

from vorq_fast import format_usd
from vorq_fast._protocol import Answer, Lost
from vorq_fast.sandbox.book import EndCause

from .hosts import MOST_SKEW

_MOST_LATE = 299
_SANDBOX_FAULTS = (
    *("drop_before", "drop_after", "bad_gateway", "timeout", "cut_body"),
    *("unavailable", "expire_session", "leased"),
)
_PAGE = b"<html>Try again later</html>"


class Storm:
    """`happened` counts the faults. `vanished` has the prompts of orders that the exchange lost."""

    def __init__(self, world, hosts, requests, faults):
        self.world, self.draw, self.hosts = world, world.random, hosts
        self.requests, self.faults = requests, faults
        self.happened, self.vanished, self.fell_back_at = Counter(), set(), None
        self._raging, self._late, self._punctual, self._spared = True, 0, False, None
        self._remembered, self._jammed = None, ()
        self._share = self.draw.choice([0.02, 0.1, 0.3])

    async def rage(self, seconds):
        """Returns when the last fault is over and the last late request has arrived."""
        world = self.world
        world.intercept(lambda sent: self._raging, self._carry)
        if "errors" in self.faults:
            share = self._share / 3
            world.sandbox.set(**{name: share for name in _SANDBOX_FAULTS if self._chance(0.5)})
        async with asyncio.TaskGroup() as tasks:
            for name, fault in EVENTS.items():
                if name in self.faults:
                    tasks.create_task(self._repeat(name, fault, seconds))
            await asyncio.sleep(seconds)
        self._raging = False
        world.sandbox.set(**dict.fromkeys(_SANDBOX_FAULTS, 0))
        for provider in world.sandbox.book.providers:
            world.sandbox.provider(provider, gone=False, fail=0)
        for host in self.hosts:
            host.process.spare()
        await world.until(lambda: not self._late, step=5)

    async def _repeat(self, name, fault, seconds):
        ends_at, gap = self.world.elapsed + seconds, seconds / self.draw.choice([2, 4, 10])
        # Callers are often busiest at the start.
        wait = self.draw.uniform(0, self.draw.choice([1, 3, gap]))
        while self.world.elapsed + wait < ends_at:
            await asyncio.sleep(wait)
            self.happened[name] += 1
            await fault(self)
            wait = self.draw.expovariate(1 / gap)

    def _chance(self, share):
        return self.draw.random() < share

    def _strikes(self, fault):
        strikes = fault in self.faults and self._chance(self._share)
        self.happened[fault] += strikes
        return strikes

    async def _carry(self, sent, deliver):
        draw = self.draw
        if sent.name == "fetch" and self._strikes("storage"):
            await asyncio.sleep(0.05)
            status = draw.choice([200, 404, 429, 500])
            return Answer(status, draw.choice([{}, {"retry-after": "3"}]), _PAGE)
        if sent.request.method == "POST" and not self._punctual:
            is_jammed = sent.name in self._jammed
            if not is_jammed and self._strikes("repeated"):
                return await self._repeat_request(sent, deliver)
            if is_jammed or self._strikes("late"):
                lateness = draw.uniform(60, _MOST_LATE) if is_jammed else self._lateness()
                self._deliver_late(sent, deliver, lateness)
                await asyncio.sleep(draw.choice([0.05, 5]))
                raise Lost("ServerDisconnectedError")
        if self._strikes("lost"):
            if reached := self._chance(0.7):
                await deliver(sent)
            await asyncio.sleep(0.05)
            raise Lost("ServerDisconnectedError", reached or self._chance(0.5))
        answer = await deliver(sent)
        if self._strikes("slow answers"):
            await asyncio.sleep(draw.choice([0.5, 5, 40]))
        return answer

    async def _repeat_request(self, sent, deliver):
        """Two copies arrive, and the client hears the answer to only one of them."""
        self._late += 1
        try:
            answer = await deliver(sent)
            if answer.status < 300 and self._chance(0.7):
                self._deliver_late(sent, deliver, min(self._lateness(), _MOST_LATE - 30))
                return answer
            return await deliver(sent)
        finally:
            self._late -= 1

    def _lateness(self):
        return self.draw.uniform(0, self.draw.choice([1, 30, _MOST_LATE]))

    def _deliver_late(self, sent, deliver, seconds):
        async def travel():
            await asyncio.sleep(seconds)
            with suppress(Lost):
                await deliver(sent)
            self._late -= 1

        self._late += 1
        self.world.spawn(travel())

    def _victim(self):
        return self.draw.choice(self.hosts).process

    async def _crash(self):
        if (process := self._victim()) is self._spared:
            return
        if self._chance(0.25):
            process.crash()
        else:
            process.crash_at_commit(self.draw.randint(1, 6), after=self._chance(0.5))

    async def _pause(self):
        if (process := self._victim()) is self._spared:
            return
        if self._chance(0.25):
            process.pause()
        else:
            process.pause_after_commit(self.draw.randint(1, 4))
        for _ in range(20):
            await asyncio.sleep(0.5)
            if process.paused:
                await asyncio.sleep(self.draw.choice([1, 15, 60, 700]))
                break
        process.spare()
        process.resume()

    async def _jam(self):
        """Every copy of some kinds of request is late, so that no retry gets through."""
        self._jammed = self.draw.choice([("submit", "create"), ("submit", "cancel", "deposit")])
        await asyncio.sleep(self.draw.choice([30, 100]))
        self._jammed = ()

    async def _set_clock(self):
        self._victim().skew = self.draw.uniform(-MOST_SKEW, MOST_SKEW)

    async def _store_outage(self):
        if not self._spared:
            self.world.store.down = True
            await asyncio.sleep(self.draw.choice([0.5, 5, 30]))
            self.world.store.down = False

    async def _fall_back(self):
        world, draw = self.world, self.draw
        await asyncio.sleep(draw.uniform(0, 5))
        if not world.store.rows("SELECT key FROM vorq_jobs LIMIT 1"):
            return
        wallets = world.store.rows("SELECT report FROM vorq_wallets")
        snapshot, self._remembered = world.store.snapshot(), repr(wallets)
        await asyncio.sleep(draw.choice([0.5, 5, 30, 120]))
        self._punctual = True
        await world.until(lambda: not self._late, step=1)
        running = [host.process for host in self.hosts if host.is_running]
        if running and not world.store.down and self._chance(0.6):
            self._spared = draw.choice(running)
            self._spared.spare()
            self._restore(snapshot)
            self._punctual = False
            await asyncio.sleep(60)
            self._spared = None
            return
        for host in self.hosts:
            host.off = True
            host.process.crash()
        await asyncio.sleep(draw.choice([60, 60, 600, 3 * 3600]))
        self._restore(snapshot)
        self._punctual = False
        for host in self.hosts:
            host.off = False

    def _restore(self, snapshot):
        store, sql = self.world.store, "SELECT key FROM vorq_jobs"
        before = set(store.rows(sql))
        store.restore(snapshot)
        for (key,) in before - set(store.rows(sql)):
            self.requests[key].lost = True
        self.fell_back_at = self.world.elapsed

    async def _move_fees(self):
        sandbox = self.world.sandbox
        if self._chance(0.3) and not sandbox.book.claimed:
            sandbox.set(fee_bps=self.draw.choice([0, 100, 150]))
        else:
            sandbox.set(gas_fee=format_usd(self.draw.choice([2900, 3000, 3001, 3600])))

    async def _move_ask(self):
        sandbox, draw = self.world.sandbox, self.draw
        provider = draw.choice(list(sandbox.book.providers))
        sandbox.provider(provider, price=draw.choice([0.9, 1, 1.1, 1.5]))

    async def _upset_provider(self):
        changes = [{"gone": True}, {"fail": 1}, {"fail": 0.3}, {"gone": False, "fail": 0}]
        provider = self.draw.choice(list(self.world.sandbox.book.providers.values()))
        if self._remembered is None or provider.box_key.public_key in self._remembered:
            changes.append({"key": self.draw.randrange(3)})
        self.world.sandbox.provider(provider.id, **self.draw.choice(changes))

    async def _lose_claimed_job(self):
        """The exchange forgets a job that the client knows to be claimed, and never charges it."""
        book = self.world.sandbox.book
        known = self.world.store.rows("SELECT key FROM vorq_jobs WHERE stage = 'in_progress'")
        if job := next((job for job in book.claimed.values() if job.marks in known), None):
            job.gas_fee = 0
            book.end(job, EndCause.CANCELLED)
            book.wallets[job.owner].ended[job.state].remove(book.jobs.pop(job.job_id))
            self.vanished.update(job.marks)


# Faults that come at moments of their own.
EVENTS = {
    "jams": Storm._jam,
    "crashes": Storm._crash,
    "pauses": Storm._pause,
    "clocks": Storm._set_clock,
    "store outages": Storm._store_outage,
    "fall-backs": Storm._fall_back,
    "fees": Storm._move_fees,
    "asks": Storm._move_ask,
    "providers": Storm._upset_provider,
    "forgotten jobs": Storm._lose_claimed_job,
}
FAULTS = (
    *EVENTS,
    *("lost", "late", "repeated", "slow answers", "errors", "storage", "index lag"),
    *("second process", "bad jobs", "cancels", "tries", "limits"),
)
