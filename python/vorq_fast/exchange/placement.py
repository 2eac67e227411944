"""Which provider gets a job, and when. It is pure: what is known goes in, and choices come out.

A provider claims its oldest orders first, and an order is hard to take back. So jobs wait in our
store, and each provider is sent only as many as keep it busy.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .._core import Ask, Fees, Units, parse_usd
from ..errors import Code, Error
from .providers import USUAL_CLAIM_RATE, Provider, Providers
from .state import Offer, OpenJob, OrderTerms, Policy

__all__ = ["USUAL_CLAIM_RATE", "Outlook", "Placer", "Survey", "within_spread"]

# Orders that wait at one provider. It rests between sweeps, so with 16 it claims 93% of the time,
# and a newcomer's job is still behind few others. With 48 that is 97%.
_QUEUE, _QUEUE_AHEAD, _MIN_QUEUE = 16, 48, 8
# A fast provider is sent this many seconds of its work instead.
_QUEUE_SECONDS, _QUEUE_SECONDS_AHEAD = 2, 10
# Orders that a provider may have before it has answered any, and all such providers together.
_UNPROVEN, _UNPROVEN_IN_ALL, _MIN_UNPROVEN = 8, 32, 2
_MORE_FOR_EACH_ANSWER = 4
# A job that has run for this long without failing also earns its provider some more.
_SLOW_JOB_SECONDS = 30
# No job costs more than this many times what it would at the cheapest provider that works.
_MAX_COST_FACTOR = 2
# With no ceiling, no rate is more than this many times what was last paid.
_MAX_RATE_FACTOR = 10
# An order that is moved loses its place in the queue. So after each move a job waits about twice as
# long before the next: 1, 3, 7 and so on times this, up to about an hour.
_MOVE_PAUSE_SECONDS, _MAX_DOUBLINGS = 60, 6
_MIN_DEPTH, _MAX_DEPTH = 256, 25_000


class Survey(NamedTuple):
    """The asks for one model and window, and the rates that the wallet last paid for the model."""

    model: str
    offers: tuple[Offer, ...]
    last_paid: tuple[int, int] | None


class Outlook(NamedTuple):
    """What the market can do for one model now.

    `asks` are those of the providers that are there, cheapest first, and `claim_rate` is the jobs
    a second that they can claim together. `waiting` counts the wallet's unclaimed jobs. `depth` is
    how many open jobs keep the providers full, and `failing` says that they all fail their jobs.
    """

    asks: list[Ask]
    claim_rate: float
    waiting: int
    depth: int
    failing: bool


@dataclass(slots=True, eq=False)
class _Supply:
    """A provider in one round of placing: it has a `queue` of our orders, and `room` for more."""

    provider: Provider
    claim_rate: float
    stalled: bool
    room: float
    queue: int

    def wait(self) -> float:
        """Seconds until it would claim one more order."""
        return self.queue / self.claim_rate


_Candidate = tuple[Offer, _Supply]


class _Candidates(NamedTuple):
    """The providers within a job's limits."""

    # Those that are there and not failing. If there are none, the best that there is.
    working: list[_Candidate]
    # Those that have not been seen lately, but have jobs. They still set the price to beat.
    busy: list[_Candidate]
    # Failing ones that have rested, and may have one job to show that they are well again.
    on_trial: list[_Candidate]
    anyone_there: bool


class _Pricing:
    """The worst case of a whole job at an offer, gas included. It ranks, and bills nothing."""

    def __init__(self, fees: Fees) -> None:
        self._scale, self._gas_fee = (1 + fees.fee_bps / 10_000) / 1e6, parse_usd(fees.gas_fee)

    def cost(self, offer: Offer, units_in: int, units_out: int) -> float:
        return (offer.rate_in * units_in + offer.rate_out * units_out) * self._scale + self._gas_fee


def _above(cost: float, percent: float) -> float:
    return cost * (1 + percent / 100) + 1e-6


def within_spread(asks: Sequence[Ask], units: Units, fees: Fees, spread: float) -> list[Ask]:
    """The asks at which the whole job costs at most `spread` percent more than at the cheapest."""
    pricing = _Pricing(fees)
    costs = [pricing.cost(Offer.of(ask), units.units_in, units.units_out) for ask in asks]
    most = _above(min(costs, default=0), spread)
    return [ask for ask, cost in zip(asks, costs, strict=True) if cost <= most]


def _within_limits(survey: Survey, policy: Policy, usual: tuple[int, int] | None) -> list[Offer]:
    """The offers that a job may take. If there are none, it raises why."""
    offers = [
        offer
        for offer in survey.offers
        if (policy.providers is None or offer.provider in policy.providers)
        and (policy.max_rate_in is None or offer.rate_in <= policy.max_rate_in)
        and (policy.max_rate_out is None or offer.rate_out <= policy.max_rate_out)
    ]
    if not offers:
        reason = "no provider has an ask for this model and window, within the limits given"
        raise Error(Code.NO_PROVIDER, reason)
    for side, paid in zip(("rate_in", "rate_out"), usual or (), strict=False):
        # Ten times a rate of zero would refuse any price, so the other side's stands in for it.
        most = _MAX_RATE_FACTOR * (paid or max(usual or ()))
        if most and getattr(policy, f"max_{side}") is None:
            offers = [offer for offer in offers if getattr(offer, side) <= most]
        if not offers:
            reason = f"every provider asks over {_MAX_RATE_FACTOR} times the last {side} for this"
            raise Error(Code.RATE_TOO_HIGH, f"{reason} model: set max_{side} to allow that")
    return offers


def nobody_there() -> Error:
    reason = "no provider for this model and window has been live lately, within the limits given"
    return Error(Code.NO_PROVIDER, reason)


class Placer:
    """One round of choices, at one moment. It counts what it has given each provider."""

    def __init__(self, providers: Providers, fees: Fees, now: float, send_ahead: bool) -> None:
        self._providers, self._now, self._send_ahead = providers, now, send_ahead
        self._pricing = _Pricing(fees)
        self._supplies: dict[Provider, _Supply] = {}
        self._known: dict[tuple[int, Policy, tuple[int, int] | None], _Candidates] = {}

    def first(self, survey: Survey, policy: Policy, units: Units) -> Offer:
        """The offer for a new job's first order: where the job is likeliest to go in its turn."""
        candidates = self._candidates(survey, policy, survey.last_paid)
        if not candidates.anyone_there:
            raise nobody_there()
        eligible = self._eligible(candidates._replace(on_trial=[]), units, policy.spread)
        offer, supply = min(
            eligible,
            key=lambda each: each[1].wait() + each[1].provider.drafted / each[1].claim_rate,
        )
        supply.queue += 1
        return offer

    def next(self, survey: Survey, job: OpenJob) -> Offer | Error | None:
        """The offer to send a waiting job to now, why it cannot be placed, or `None` to wait."""
        try:
            eligible = self._eligible_for(survey, job)
        except Error as error:
            # A provider that has merely withdrawn its ask may come back.
            has_raised = any(offer.provider == job.order.provider for offer in survey.offers)
            return error if has_raised else None
        if not (free := [each for each in eligible if each[1].room >= 1]):
            return None
        offer, supply = min(free, key=lambda each: each[1].wait())
        if not (job.order_has_ended or offer.fits(job.order) or supply.provider.failing):
            # The order that the job already has will do, unless it would wait much longer.
            soon = supply.wait() + max(2, 2 / supply.claim_rate)
            kept = (each for each in free if each[0].fits(job.order) and each[1].wait() < soon)
            offer, supply = next(kept, (offer, supply))
        supply.room -= 1
        supply.queue += 1
        return offer

    def is_stranded(self, survey: Survey, job: OpenJob) -> bool:
        """Whether a queued order should be cancelled, so that its job can be ordered again."""
        order, provider = job.order, self._providers.get(survey.model, job.order.provider)
        offer = next((each for each in survey.offers if each.provider == order.provider), None)
        if offer and (offer.rate_in > order.rate_in or offer.rate_out > order.rate_out):
            return True
        if offer and order.box_key not in (None, offer.box_key):
            return True
        moves = len(job.progress.past_orders) - len(job.progress.failed_at)
        pause = _MOVE_PAUSE_SECONDS * (2 ** min(moves, _MAX_DOUBLINGS) - 1)
        may_move = provider.order_age(job.key, self._now) >= pause
        is_stalled = may_move and provider.is_stalled(self._now)
        is_failing = provider.failing and provider.had_order_before_failing(job.key)
        if job.terms.policy is None or not (is_stalled or is_failing or offer is None):
            return False
        try:
            others = [each for _, each in self._eligible_for(survey, job)]
        except Error:
            return False
        return any(
            each.provider.is_there(self._now) and not (each.stalled or each.provider.failing)
            for each in others
            if each.provider is not provider
        )

    def outlook(self, survey: Survey, policy: Policy) -> Outlook:
        candidates = self._candidates(survey, policy, survey.last_paid)
        if not candidates.anyone_there:
            raise nobody_there()
        working = sorted(candidates.working, key=lambda each: each[0].rate_in + each[0].rate_out)
        providers = [supply.provider for _, supply in working]
        depth = sum(each.running + 2 * self._queue_limit(each) for each in providers)
        return Outlook(
            [offer.ask for offer, _ in working],
            sum(each.claim_rate for each in providers),
            self._providers.backlog[survey.model]
            + sum(each.unclaimed for each in self._providers.of(survey.model)),
            min(max(int(depth), _MIN_DEPTH), _MAX_DEPTH),
            all(each.failing for each in providers),
        )

    def _eligible_for(self, survey: Survey, job: OpenJob) -> list[_Candidate]:
        order, policy = job.order, job.terms.policy or Policy()
        usual = survey.last_paid or (order.rate_in, order.rate_out)
        candidates = self._candidates(survey, policy, usual)
        if job.capped:
            no_dearer = [
                (offer, supply)
                for offer, supply in candidates.working
                if offer.rate_in <= order.rate_in and offer.rate_out <= order.rate_out
            ]
            candidates = candidates._replace(working=no_dearer or candidates.working, on_trial=[])
        seconds_left = job.progress.claim_by - self._now
        return self._eligible(
            candidates, order, policy.spread, job.progress.failed_at, seconds_left
        )

    def _eligible(
        self,
        candidates: _Candidates,
        units: Units | OrderTerms,
        spread: float,
        failed_at: tuple[int, ...] = (),
        seconds_left: float = math.inf,
    ) -> list[_Candidate]:
        """The providers that this job may go to, cheapest first."""
        working, busy, on_trial, _ = candidates
        if len(working) == 1 and not (busy or on_trial):
            return working
        units_in, units_out, cost = units.units_in, units.units_out, self._pricing.cost
        costs = {s: cost(offer, units_in, units_out) for offer, s in working + busy + on_trial}
        cheapest = min(costs[supply] for _, supply in working + busy)
        limit = max(cheapest * _MAX_COST_FACTOR, _above(cheapest, spread))
        pool = [each for each in working if costs[each[1]] <= limit] or list(busy)
        if failed_at:
            pool = [each for each in pool if each[0].provider not in failed_at] or pool
        pool.sort(key=lambda each: costs[each[1]])
        most = _above(costs[pool[0][1]], spread)
        near = [each for each in pool if costs[each[1]] <= most]
        if len(near) < len(pool) and self._would_expire(near, seconds_left):
            near = pool
        near = [each for each in near if not each[1].stalled] or near
        trials = [each for each in on_trial if costs[each[1]] <= most and not failed_at]
        return trials + near

    def _would_expire(self, candidates: list[_Candidate], seconds_left: float) -> bool:
        """Whether these providers alone would be too slow for the jobs that wait for the model."""
        providers, now = [supply.provider for _, supply in candidates], self._now
        if all(each.ignores_us(now) or each.waited(now) > seconds_left for each in providers):
            return True
        if not all(each.claims for each in providers):
            return False
        jobs = self._providers.backlog[providers[0].model] + sum(p.unclaimed for p in providers)
        return jobs / sum(each.claim_rate for each in providers) > seconds_left

    def _candidates(
        self, survey: Survey, policy: Policy, usual: tuple[int, int] | None
    ) -> _Candidates:
        if known := self._known.get(key := (id(survey), policy, usual)):
            return known
        offers, now = _within_limits(survey, policy, usual), self._now
        everyone = [(offer, self._supply(survey.model, offer.provider)) for offer in offers]

        def those(
            candidates: list[_Candidate], test: Callable[[Provider], bool]
        ) -> list[_Candidate]:
            return [(offer, supply) for offer, supply in candidates if test(supply.provider)]

        there = those(everyone, lambda each: each.is_there(now))
        busy = those(everyone, lambda each: each.is_busy() and not each.is_there(now))
        rested = those(there, lambda each: each.failing and now >= each.rest_until)
        if sound := those(there, lambda each: not each.failing):
            busy = those(busy, lambda each: not (each.failing or each.has_left(now)))
            found = _Candidates(sound, busy, rested, True)
        else:
            # Those that have rested come first, or only the cheapest would ever be tried again.
            due = those(rested, lambda each: not each.is_stalled(now))
            found = _Candidates(due or there or busy or everyone, [], [], bool(there or busy))
        self._known[key] = found
        return found

    def _supply(self, model: str, id: int) -> _Supply:
        provider, now = self._providers.get(model, id), self._now
        if provider not in self._supplies:
            stalled = provider.is_stalled(now)
            room = min(self._queue_limit(provider), self._trust(provider) - provider.running)
            room -= provider.unclaimed
            # It may be ignoring just the orders that it has, so now and then it gets another.
            if stalled and provider.live and provider.since_last_order(now) > _SLOW_JOB_SECONDS:
                room = max(room, 1)
            supply = _Supply(provider, provider.claim_rate, stalled, room, provider.unclaimed)
            self._supplies[provider] = supply
        return self._supplies[provider]

    def _queue_limit(self, provider: Provider) -> float:
        """How many of our orders should wait at a provider. A slower one gets fewer."""
        orders, seconds = _QUEUE, _QUEUE_SECONDS
        if self._send_ahead:
            orders, seconds = _QUEUE_AHEAD, _QUEUE_SECONDS_AHEAD
        fastest = max(each.claim_rate for each in self._providers.of(provider.model))
        share = min(1, 1.25 * provider.claim_rate / fastest)
        return max(_MIN_QUEUE, orders * share, seconds * provider.claim_rate, provider.appetite)

    def _trust(self, provider: Provider) -> float:
        """How many orders a provider may have, claimed or not. Each one that it fails costs gas."""
        patience = 2 * math.sqrt(max(0, provider.longest_run(self._now) - _SLOW_JOB_SECONDS))
        if provider.failing:
            return 1 + patience
        there = sum(each.is_there(self._now) for each in self._providers.of(provider.model))
        start = min(_UNPROVEN, max(_MIN_UNPROVEN, _UNPROVEN_IN_ALL // max(there, 1)))
        earned = _MORE_FOR_EACH_ANSWER * provider.successes - provider.failures
        return max(1, start + earned + patience)
