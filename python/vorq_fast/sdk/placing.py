"""Chooses whom an order is sealed to, and at what rates, as the SDK chooses."""

from collections.abc import Sequence

import vorq

from .. import Ask, Error, Rates, Units
from .._protocol import Coordinator, Demand, Limits, Offer, reading
from ..errors import Code
from .refusals import invalid

_OPEN = 0
"""The provider of an order that rests until any provider takes it."""


def provider_ids(providers: object, name: str) -> tuple[int, ...] | None:
    if providers is None:
        return None
    ids = tuple(providers) if isinstance(providers, list | tuple) else ()
    fit = all(type(each) is int and 0 < each < 2**32 for each in ids)
    if not (ids and fit and len(set(ids)) == len(ids)):
        raise Error(
            Code.INVALID_FIELD, "a provider's id is a whole number from 1, given once", name
        )
    return tuple(sorted(ids))


class Placer:
    """Places the orders of one call."""

    def __init__(self, coordinator: Coordinator, verifier: vorq.Verifier | None, window: int):
        self._catalog, self._session = coordinator.catalog, coordinator.session
        self._verifier, self._window = verifier, window
        self._escrow_key: str | None = None

    async def job(self, model_id: int, units: Units, limits: Limits, confidential: bool) -> Ask:
        """The cheapest taker. With none, the order rests at its ceilings."""
        offers = await self._catalog.probe(model_id, self._window, units, limits)
        if offers:
            return (await self._attested(offers) if confidential else offers[0]).ask
        unbounded = Limits(providers=limits.providers)
        if len(limits.ceilings()) == 1:
            offers = await self._catalog.probe(model_id, self._window, units, unbounded)
        rates = await self._resting_rates(limits, offers)
        if rates is None:
            raise invalid(
                "no provider serves this model in this window now, so nothing was signed. Give "
                "both max_rate_in and max_rate_out for an order that waits for one"
            )
        if limits.providers:
            [provider] = limits.providers
            key = await self._provider_key(provider, confidential)
        elif confidential:
            raise vorq.VerificationError(
                "no provider is within the ceilings, and an open order cannot be confidential"
            )
        else:
            provider, key = _OPEN, await self._verified_escrow_key()
        return Ask(model_id, provider, key, rates, self._window)

    async def lines(self, demands: Sequence[Demand]) -> list[list[Ask]]:
        """For each demand, the ask of each of its lines."""
        plans = await self._catalog.plan(self._window, demands)
        placed = [[offer.ask for offer in plan for _ in range(offer.lines)] for plan in plans]
        resting = []
        for demand, asks in zip(demands, placed, strict=True):
            if left := demand.lines - len(asks):
                resting.append((demand, asks, await self._rates_of_the_rest(demand, left)))
        for demand, asks, rates in resting:
            key = await self._verified_escrow_key()
            ask = Ask(demand.model_id, _OPEN, key, rates, self._window)
            asks += [ask] * (demand.lines - len(asks))
        return placed

    async def _rates_of_the_rest(self, demand: Demand, left: int) -> Rates:
        limits, offers = demand.limits, list[Offer]()
        if limits.providers is None:
            if len(limits.ceilings()) == 1:
                unbounded = demand._replace(lines=left, limits=Limits())
                [offers] = await self._catalog.plan(self._window, [unbounded])
            if rates := await self._resting_rates(limits, offers):
                return rates
            remedy = "Give them both max_rate_in and max_rate_out, so that they can wait for one"
        else:
            allowed = ", ".join(map(str, limits.providers))
            remedy = f"Raise their ceilings, or allow more providers than {allowed}"
        raise invalid(
            f"{left} of {demand.lines} lines for model {demand.model_id} find no provider in this "
            f"window, so nothing was signed. {remedy}"
        )

    async def _resting_rates(self, limits: Limits, market: list[Offer]) -> Rates | None:
        """The ceilings. A side without one rests at the cheapest live rate."""
        live = market[0].raw if market else {}
        rate_in = limits.max_rate_in or live.get("rate_in")
        rate_out = limits.max_rate_out or live.get("rate_out")
        decimals = (await self._catalog.network()).decimals
        return Rates(rate_in, rate_out, decimals) if rate_in and rate_out else None

    async def _attested(self, offers: list[Offer]) -> Offer:
        assert self._verifier is not None
        verified = await self._verifier.verify_candidates([offer.raw for offer in offers])
        for offer in offers:
            if offer.raw in verified:
                return offer
        raise vorq.VerificationError(f"none of the {len(offers)} providers on offer is attested")

    async def _provider_key(self, provider: int, confidential: bool) -> str:
        # One reading, so that the key that is sealed to is the key that was attested.
        record = await self._catalog.provider(provider)
        if confidential and self._verifier:
            await self._verifier.verify_record(record)
        if not record.get("box_key"):
            raise vorq.VerificationError(f"provider {provider} publishes no key to seal to")
        with reading("provider"):
            return str.__str__(record["box_key"])

    async def _verified_escrow_key(self) -> str:
        """The user's verifier judges the key, since it may be one for development."""
        if self._verifier is None:
            raise vorq.EscrowKeyUnverified(
                "no provider is within the ceilings, so the order would be sealed to the "
                "coordinator's escrow key. Checking that key needs verifier=vorq.Verifier(...)"
            )
        if self._escrow_key is None:
            announcement = (await self._session.call("GET", "/key")).data
            try:
                self._escrow_key = await self._verifier.verify_escrow_key(announcement)
            except vorq.VerificationError as error:
                raise vorq.EscrowKeyUnverified(f"the escrow key is not sound: {error}") from error
        return self._escrow_key
