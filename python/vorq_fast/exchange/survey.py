"""Asks the exchange who offers a model, at what price, and who of them is live."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from .. import _runtime as runtime
from .._protocol import MAX_LINES, Coordinator, Demand, Limits, WireError
from ..errors import Code, Error
from .placement import Survey
from .providers import Provider, Providers
from .state import Offer, OpenJob
from .tasks import halt
from .wallet import WalletStore

# How old a survey may be when stored jobs are placed by it.
_AGE_SECONDS = 5
# A live provider's key comes with each survey, so this age matters only for the others.
_LISTING_AGE_SECONDS = 20
_SOME_UNITS = 1000


@dataclass
class _Latest:
    survey: Survey | None = None
    asked_at: float = float("-inf")
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)
    refresh: "asyncio.Task[None] | None" = None


class Surveyor:
    def __init__(self, coordinator: Coordinator, wallet: WalletStore, providers: Providers) -> None:
        self._catalog, self._wallet, self._providers = coordinator.catalog, wallet, providers
        self._latest: dict[tuple[str, int], _Latest] = {}

    async def survey(self, model: str, model_id: int, window: int, max_age: float) -> Survey:
        """The market for a model, as of at most `max_age` seconds ago."""
        if (latest := self._latest.get((model, window))) is None:
            latest = self._latest[model, window] = _Latest()
        oldest = runtime.monotonic() - max_age
        if latest.survey and latest.asked_at > oldest:
            return latest.survey
        async with latest.asking:
            if latest.survey is None or latest.asked_at <= oldest:
                asked_at = runtime.monotonic()
                latest.survey, latest.asked_at = await self._ask(model, model_id, window), asked_at
            return latest.survey

    async def for_jobs(self, jobs: Iterable[OpenJob]) -> dict[tuple[str, int], Survey]:
        """A survey for each model and window of these jobs. One that fails holds up no other."""
        markets = {(job.terms.model, job.terms.sla_secs): job.order.model_id for job in jobs}
        surveys, faults = {}, []
        for (model, window), model_id in markets.items():
            try:
                surveys[model, window] = await self.survey(model, model_id, window, _AGE_SECONDS)
            except Error as error:
                faults.append(error)
        if faults and not surveys:
            raise faults[0]
        return surveys

    def refresh_ahead(self, model: str, model_id: int, window: int, max_age: float) -> None:
        """Has a survey and the fees renewed before they are too old, so that nobody waits."""

        async def refresh() -> None:
            with suppress(Error):  # The next caller asks for itself, and is told why.
                await self.survey(model, model_id, window, max_age)
                await self._catalog.fees(2 * max_age)

        latest = self._latest[model, window]
        is_due = runtime.monotonic() > latest.asked_at + max_age
        if is_due and (latest.refresh is None or latest.refresh.done()):
            latest.refresh = asyncio.create_task(refresh())

    async def close(self) -> None:
        await halt(*(each.refresh for each in self._latest.values() if each.refresh))

    async def _ask(self, model: str, model_id: int, window: int) -> Survey:
        asks = await self._catalog.asks(window, model_id, _LISTING_AGE_SECONDS)
        listed = {ask.provider_id: Offer.of(ask) for ask in asks}
        live = await self._live_offers(model_id, window, listed)
        offers = listed | live
        for id, offer in offers.items():
            provider = self._providers.get(model, id)
            if id not in live:
                await self._look_for_work(provider)
            elif id in listed and listed[id].box_key != offer.box_key:
                # Otherwise the old key would come back as soon as the provider looked absent.
                await self._catalog.listing(id)
            provider.surveyed(offer.box_key, id in live, runtime.now())
        earlier = self._latest[model, window].survey
        for offer in earlier.offers if earlier else ():
            self._providers.get(model, offer.provider).live &= offer.provider in offers
        return Survey(model, tuple(offers.values()), await self._wallet.last_paid(model))

    async def _live_offers(
        self, model_id: int, window: int, ids: Iterable[int]
    ) -> dict[int, Offer]:
        """A probe names three providers at the most, and a plan names all that it has lines for."""
        live: dict[int, Offer] = {}
        demand = Demand(model_id, MAX_LINES, _SOME_UNITS, _SOME_UNITS)
        try:
            (shares,) = await self._catalog.plan(window, [demand])
            live |= {each.ask.provider_id: Offer.of(each.ask) for each in shares}
            if sum(each.lines for each in shares) == MAX_LINES:
                # The cheapest have room for every line, so each other one is asked about alone.
                others = [Limits(providers=(id,)) for id in ids if id not in live]
                demands = [demand._replace(lines=1, limits=limits) for limits in others]
                for shares in await self._catalog.plan(window, demands):
                    live |= {each.ask.provider_id: Offer.of(each.ask) for each in shares}
        except WireError as error:
            if error.code != Code.EXCHANGE_REFUSED:  # As for a model that has been disabled.
                raise
        return live

    async def _look_for_work(self, provider: Provider) -> None:
        """A provider that is not live may be busy, or may have left with jobs unfinished."""
        listing = await self._catalog.listing(provider.id, _LISTING_AGE_SECONDS)
        latest_claim = 0
        if listing.active_jobs and provider.may_have_left(runtime.now()):
            with suppress(WireError):
                latest_claim = await self._catalog.latest_claim(provider.id)
        provider.saw_jobs(listing.active_jobs, listing.capacity, latest_claim, runtime.now())
