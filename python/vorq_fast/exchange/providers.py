"""What the client has learnt of each provider: whether it is there, how fast, and how sound.

It is pure: the driver tells it what happened and when.
"""

import math
from collections import Counter, OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from .state import OpenJob

# Jobs a second of VORQ's own provider, which claims one at a time and waits for each receipt.
USUAL_CLAIM_RATE = 0.23

# A provider looks absent while it claims, so one that was seen this lately is still there.
_PRESENT_SECONDS = 600
# The claim rate is an average over about this many of the latest claims.
_CLAIMS_REMEMBERED = 32
# A provider is stalled when our orders have waited for this many of its usual claims.
_STALL_CLAIMS, _MIN_STALL_SECONDS, _MAX_STALL_SECONDS = 24, 10, 120
_FIRST_STALL_SECONDS = 30
# One with room for more is silent when it has neither polled nor claimed anybody's job in this
# time, nor in the time of this many of its usual claims.
_SILENT_SECONDS, _SILENT_CLAIMS = 45, 4
# Orders are claimed oldest first. One that is this much older than a claimed one was passed over.
_PASSED_OVER_SECONDS = 30
# Failures in a row that make a provider rest: one that has answered nothing yet, and any other.
_FAILURES_OF_NEW, _FAILURES_OF_PROVEN = 3, 5
_FIRST_REST_SECONDS, _MAX_REST_SECONDS = 30, 1800

_UNCLAIMED_STAGES = ("sent", "filed", "queued")


class ProviderStats(NamedTuple):
    """A provider of one model. `claim_rate` is in jobs a second, and the counts are of orders."""

    model: str
    provider: int
    claim_rate: float
    unclaimed: int
    running: int
    completed: int
    failed: int
    failing: bool


@dataclass(slots=True, eq=False)
class Provider:
    """Fields that start with an underscore are the driver's own. It shares the others."""

    model: str
    id: int
    # Its latest keys, under which a restored store may have lost orders.
    box_keys: list[str] = field(default_factory=list)
    seen_at: float = 0
    live: bool = False
    # Known while it does not look live: its claimed jobs of all wallets, how many it may have, and
    # the time of its latest claim by the exchange's clock.
    active_jobs: int = 0
    capacity: int = 0
    latest_claim: int = 0
    shunned_until: float = 0
    # Our orders: not yet sent, waiting on the exchange, and claimed.
    drafted: int = 0
    unclaimed: int = 0
    running: int = 0
    # Recent claims, and the time in which it had orders of ours to claim.
    claims: float = 0
    claim_seconds: float = 0
    # How many waiting orders it seems to need, after it has taken all that we had sent.
    appetite: float = 0
    completed: int = 0
    failed: int = 0
    # Answers since it was last failing, and failures since its last answer.
    successes: int = 0
    failures: int = 0
    failing_since: float = 0
    rests: int = 0
    rest_until: float = 0
    _sent_at: OrderedDict[str, float] = field(default_factory=OrderedDict)
    _claimed_at: OrderedDict[str, float] = field(default_factory=OrderedDict)
    _waiting_since: float | None = None
    _new_claims: int = 0
    _ran_dry: bool = False

    @property
    def claim_rate(self) -> float:
        return self.claims / self.claim_seconds if self.claims else USUAL_CLAIM_RATE

    @property
    def failing(self) -> bool:
        return self.failing_since > 0

    def waited(self, now: float) -> float:
        """How long it has had orders of ours without claiming any."""
        return 0 if self._waiting_since is None else now - self._waiting_since

    def stall_seconds(self) -> float:
        """A provider that looks live is polling for work, so it is given the longest."""
        if self.live:
            return _MAX_STALL_SECONDS
        usual = _STALL_CLAIMS / self.claim_rate if self.claims else _FIRST_STALL_SECONDS
        return min(max(usual, _MIN_STALL_SECONDS), _MAX_STALL_SECONDS)

    def is_stalled(self, now: float) -> bool:
        """Whether our orders have waited for too long, whatever the cause."""
        limit = self.stall_seconds()
        if self._is_silent(now):
            limit = min(limit, _SILENT_SECONDS)
        return now < self.shunned_until or self.waited(now) > limit

    def _is_silent(self, now: float) -> bool:
        # Plans leave out a provider that has no free slot, even if it polls.
        if self.live or self.active_jobs + self.unclaimed >= self.capacity:
            return False
        return now - self.seen_at > max(_SILENT_SECONDS, _SILENT_CLAIMS / self.claim_rate)

    def may_have_left(self, now: float) -> bool:
        """Whether it is worth a request to learn if it is claiming other wallets' jobs."""
        return now < self.shunned_until or self.waited(now) > _SILENT_SECONDS / 3

    def has_left(self, now: float) -> bool:
        if not self.is_stalled(now):
            return False
        is_unseen = now - self.seen_at > min(self.stall_seconds(), _FIRST_STALL_SECONDS)
        return self._is_silent(now) or (is_unseen and not self.is_busy())

    def ignores_us(self, now: float) -> bool:
        """Whether it polls for work and has room, and yet has long left our orders unclaimed."""
        return self.live and (now < self.shunned_until or self.waited(now) > _PRESENT_SECONDS)

    def is_busy(self) -> bool:
        return bool(self.running or self.active_jobs)

    def is_there(self, now: float) -> bool:
        return self.live or (now - self.seen_at < _PRESENT_SECONDS and not self.has_left(now))

    def longest_run(self, now: float) -> float:
        return now - next(iter(self._claimed_at.values()), now)

    def since_last_order(self, now: float) -> float:
        return now - next(reversed(self._sent_at.values()), -math.inf)

    def order_age(self, key: str, now: float) -> float:
        return now - self._sent_at.get(key, -math.inf)

    def had_order_before_failing(self, key: str) -> bool:
        return self._sent_at.get(key, 0) <= self.failing_since

    def surveyed(self, box_key: str, live: bool, now: float) -> None:
        if live and not self.live:
            self.shunned_until = 0
        if live:
            self.seen_at, self.active_jobs = now, 0
        if box_key not in self.box_keys:
            self.box_keys = [*self.box_keys[-2:], box_key]
        self.live = live

    def saw_jobs(self, active_jobs: int, capacity: int, latest_claim: int, now: float) -> None:
        """Any change in the jobs that it runs is a sign of life."""
        has_claimed = 0 < self.latest_claim < latest_claim
        if has_claimed or (active_jobs and active_jobs != self.active_jobs):
            self.seen_at = now
        self.active_jobs, self.capacity, self.latest_claim = active_jobs, capacity, latest_claim

    def shun(self, now: float) -> None:
        """Keeps it stalled after its orders have been taken away, until it shows life."""
        self.shunned_until = now + _PRESENT_SECONDS

    def track(self, job: OpenJob, now: float) -> None:
        stage = job.stage
        if stage in _UNCLAIMED_STAGES:
            self._sent_at.setdefault(job.key, now)
            self._waiting_since = self._waiting_since or now
        elif stage == "in_progress":
            self._claimed_at.setdefault(job.key, now)
        elif stage == "new":
            self.drafted += 1
        self.unclaimed, self.running = len(self._sent_at), len(self._claimed_at)

    def untrack(self, job: OpenJob) -> None:
        self.drafted -= job.stage == "new"
        self._sent_at.pop(job.key, None)
        self._claimed_at.pop(job.key, None)
        if not (self._sent_at or self._new_claims):
            self._waiting_since = None
        self.unclaimed, self.running = len(self._sent_at), len(self._claimed_at)

    def claimed(self, key: str, now: float) -> None:
        self.seen_at, self.shunned_until = now, 0
        self._new_claims += 1
        before = self._sent_at.pop(key, -math.inf) - _PASSED_OVER_SECONDS
        while next(iter(self._sent_at.values()), before) < before:
            self._sent_at.popitem(last=False)
        self._ran_dry |= not self._sent_at

    def answered(self, now: float) -> None:
        self.completed, self.successes, self.seen_at = self.completed + 1, self.successes + 1, now
        self.failures = self.rests = self.failing_since = self.rest_until = 0

    def gave_up(self, now: float) -> None:
        self.failed, self.failures = self.failed + 1, self.failures + 1
        enough = _FAILURES_OF_PROVEN if self.successes else _FAILURES_OF_NEW
        if self.failures >= enough and now >= self.rest_until:
            self.failing_since, self.successes = self.failing_since or now, 0
            rest = _FIRST_REST_SECONDS * 2 ** min(self.rests, 10)
            self.rests, self.rest_until = self.rests + 1, now + min(rest, _MAX_REST_SECONDS)

    def end_look(self, now: float) -> None:
        """Takes the claims that one look at the exchange has shown into the claim rate."""
        if claims := self._new_claims:
            kept = min(1, _CLAIMS_REMEMBERED / self.claims) if self.claims else 0
            seconds = min(max(self.waited(now), 0.01), _MAX_STALL_SECONDS)
            self.claims = self.claims * kept + claims
            self.claim_seconds = self.claim_seconds * kept + seconds
            self.appetite = max(self.appetite * 0.9, 3 * claims if self._ran_dry else 0)
            self._waiting_since, self._new_claims, self._ran_dry = now, 0, False
        if not self._sent_at:
            self._waiting_since = None


_SHARED = [each.name for each in fields(Provider) if not each.name.startswith("_")]
# What each process sees for itself.
_SURVEYED = ("live", "active_jobs", "capacity", "latest_claim")


class Providers:
    """Every provider that the client knows of, for each model."""

    def __init__(self) -> None:
        self._by_model: dict[str, dict[int, Provider]] = {}
        # The jobs that wait in our store, by model.
        self.backlog: Counter[str] = Counter()

    def __iter__(self) -> Iterator[Provider]:
        return (each for providers in self._by_model.values() for each in providers.values())

    def of(self, model: str) -> list[Provider]:
        return list(self._by_model.get(model, {}).values())

    def get(self, model: str, id: int) -> Provider:
        try:
            return self._by_model[model][id]
        except KeyError:
            seen_at = max((each.seen_at for each in self if each.id == id), default=0)
            provider = Provider(model, id, seen_at=seen_at)
            return self._by_model.setdefault(model, {}).setdefault(id, provider)

    def observe(self, before: OpenJob | None, after: OpenJob, now: float) -> None:
        """Follows a job from one stage to another. `before` is `None` when it is first read."""
        model, stage = after.terms.model, after.stage
        provider = self.get(model, after.order.provider)
        self.backlog[model] += stage in ("new", "recovering")
        if before:
            was = before.stage
            self.backlog[model] -= was in ("new", "recovering")
            if was in _UNCLAIMED_STAGES and stage in _UNCLAIMED_STAGES:
                return
            failed = len(after.progress.failed_at) > len(before.progress.failed_at)
            is_claimed = failed or stage in ("in_progress", "completed")
            # An inherited order may have been claimed long ago, which says nothing of speed.
            if is_claimed and was != "in_progress" and not before.unverified:
                provider.claimed(after.key, now)
                # All of a provider's models share one loop, so it looks absent for the others too.
                for providers in self._by_model.values():
                    if same := providers.get(provider.id):
                        same.seen_at = now
            self.get(model, before.order.provider).untrack(before)
            if stage == "completed":
                provider.answered(now)
            elif failed:
                provider.gave_up(now)
        provider.track(after, now)

    def forget_orders(self) -> None:
        """For a driver that is about to read every open job from the store."""
        self.backlog.clear()
        for each in list(self):
            shared = {name: getattr(each, name) for name in _SHARED}
            shared |= {"drafted": 0, "unclaimed": 0, "running": 0}
            self._by_model[each.model][each.id] = Provider(**shared)

    def stats(self) -> list[ProviderStats]:
        return [
            ProviderStats(
                *(p.model, p.id, p.claim_rate, p.unclaimed, p.running),
                *(p.completed, p.failed, p.failing),
            )
            for p in self
        ]

    def dump(self) -> dict[str, Any]:
        """As JSON, for the other processes of the store and for the next driver."""
        shared = [name for name in _SHARED if name not in _SURVEYED]
        providers = [{name: getattr(each, name) for name in shared} for each in self]
        return {"providers": providers, "backlog": self.backlog}

    def load(self, dumped: dict[str, Any]) -> None:
        self.backlog = Counter(dumped.get("backlog", {}))
        for shared in dumped.get("providers", ()):
            provider = self.get(shared["model"], shared["id"])
            shared["seen_at"] = max(shared["seen_at"], provider.seen_at)
            for name in shared.keys() & _SHARED:
                setattr(provider, name, shared[name])
