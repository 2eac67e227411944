"""Asks the exchange who offers a model, at what price, and who of them is live."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from .. import _runtime as runtime
from .._protocol import Coordinator, Demand, Limits, WireError
from ..errors import Code, Error
from .placement import Survey
from .providers import Providers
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
        offers = {ask.provider_id: Offer.of(ask) for ask in asks}
        # A probe names three providers at the most. A plan can ask about each one.
        demands = [
            Demand(model_id, 1, _SOME_UNITS, _SOME_UNITS, Limits(providers=(id,))) for id in offers
        ]
        try:
            plans = await self._catalog.plan(window, demands)
        except WireError as error:
            if error.code != Code.EXCHANGE_REFUSED:  # As for a model that has been disabled.
                raise
            plans = []
        live = {each.ask.provider_id: Offer.of(each.ask) for plan in plans for each in plan}
        offers |= live
        for id, offer in offers.items():
            listing = await self._catalog.listing(id, _LISTING_AGE_SECONDS)
            active_jobs = 0 if id in live else listing.active_jobs
            provider = self._providers.get(model, id)
            provider.surveyed(offer.box_key, id in live, active_jobs, runtime.now())
        for provider in self._providers.of(model):
            provider.live &= provider.id in offers
        return Survey(model, tuple(offers.values()), await self._wallet.last_paid(model))
