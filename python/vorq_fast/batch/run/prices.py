"""The asks that an estimate is made from: an exchange's, or those of a market file."""

from contextlib import AsyncExitStack, suppress
from typing import NamedTuple

from ..._core import Ask, Fees, Network, WalletSigner, format_usd
from ..._protocol import Limits
from ..._store import StoreLocation
from ...errors import Code, Error
from ...exchange import Exchange
from ...market import Market
from .lines import Lane
from .settings import Settings


def client_for(
    signer: WalletSigner, url: str, store: StoreLocation | str, settings: Settings, spread: int
) -> Exchange:
    return Exchange(
        *(
            signer,
            url,
            store,
            settings.storage,
            settings.max_amount,
            settings.top_up,
            settings.poll,
        ),
        rules=settings.rules,
        spread=spread,
        max_rate_in=settings.max_rate_in,
        max_rate_out=settings.max_rate_out,
        providers=settings.providers,
        send_ahead=True,
    )


class Tariff(NamedTuple):
    network: Network
    fees: Fees


class Prices:
    """Asks an exchange only when a price is needed, with a client that has no jobs to send."""

    def __init__(
        self, market: Market | Exchange, settings: Settings, stack: AsyncExitStack
    ) -> None:
        self._market, self._settings, self._stack = market, settings, stack
        self._tariff: Tariff | None = None
        self._asks: dict[str, tuple[list[Ask], list[Ask]] | Error] = {}

    async def tariff(self) -> Tariff:
        market = self._market
        if self._tariff is None and isinstance(market, Market):
            self._tariff = Tariff(market.network, market.fees)
        elif self._tariff is None and isinstance(market, Exchange):
            await self._stack.enter_async_context(market)
            self._tariff = Tariff(market.network, await market.fees())
        assert self._tariff is not None
        try:
            self._tariff.network.window(self._settings.window)
        except Error as error:
            raise error.replace(path="window") from None
        return self._tariff

    async def asks_for(self, lane: Lane) -> list[Ask] | Error:
        """The asks that a lane may take, or else one that a line's own limits will refuse."""
        if lane.model not in self._asks:
            await self.tariff()
            try:
                self._asks[lane.model] = await self._read(lane.model)
            except Error as error:
                if error.kind != "request" and error.code != Code.NO_PROVIDER:
                    raise
                self._asks[lane.model] = error.replace(path="body.model")
        if isinstance(found := self._asks[lane.model], Error):
            return found
        providers = None if lane.provider is None else (lane.provider,)
        allows = Limits(lane.max_rate_in, lane.max_rate_out, providers).allow
        live, listed = found
        asks = list(filter(allows, live)) or list(filter(allows, listed)) or listed[:1]
        shape = self._settings.shape_of(lane.model)
        return [
            Ask(
                ask.model_id,
                ask.provider_id,
                ask.box_key,
                ask.rates,
                ask.sla_secs,
                shape or ask.shape,
            )
            for ask in asks
        ]

    async def _read(self, model: str) -> tuple[list[Ask], list[Ask]]:
        """Those of the live providers, and all. A provider that is busy looks absent."""
        market, settings = self._market, self._settings
        live: list[Ask] = []
        if isinstance(market, Exchange):
            listed = await market.asks(model, settings.window)
            with suppress(Error):
                live = (await market.outlook(model, settings.window)).asks
        elif model in market.asks:
            listed = [market.asks[model]]
        else:
            raise Error(Code.UNKNOWN_MODEL, "the market has no ask for it")
        ceilings = [
            None if getattr(settings, side) is None else format_usd(settings.atomic(side))
            for side in ("max_rate_in", "max_rate_out")
        ]
        providers = None if settings.providers is None else tuple(settings.providers)
        if allowed := list(filter(Limits(ceilings[0], ceilings[1], providers).allow, listed)):
            return live, allowed
        within = ", within the run's ceilings and providers" if listed else ""
        raise Error(Code.NO_PROVIDER, f"no provider serves this model in this window{within}")
