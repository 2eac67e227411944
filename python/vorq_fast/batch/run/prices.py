"""Which providers a lane may go to, and so the highest rates that it signs."""

from collections.abc import Mapping

from ..._core import Ask, Rates
from ..._protocol import Limits
from ...errors import Code, Error
from ...exchange import Exchange
from ...market import Market, Shape
from .lines import Lane


class Prices:
    """A lane goes to the providers that ask at most `spread` times what the cheapest does."""

    def __init__(self, exchange: Exchange, window: int, shapes: Mapping[str, Shape]) -> None:
        self.spread = 2
        self.shapes = shapes
        self.ceilings: dict[Lane, Ask] = {}
        self._exchange, self._window = exchange, window
        self._asks: dict[str, list[Ask]] = {}
        self._chosen: dict[Lane, set[int]] = {}
        self._market: Market | None = None

    async def market(self) -> Market:
        self._market = self._market or await self._exchange.market(self._window)
        return self._market

    async def choose(self, lane: Lane) -> Ask:
        """Picks the providers anew. Gives an ask with the highest rates among them."""
        listed = await self._listed(lane.model)
        limits = _limits(lane)
        allowed = [ask for ask in listed if limits.allow(ask)]
        if not allowed:
            return listed[0]  # Held against this, a line says which of its limits is in the way.
        # An ask stays listed while its provider is offline, and the market prefers a live one.
        live = (await self.market()).asks.get(lane.model)
        if live and limits.allow(live):
            allowed.insert(0, live)
        best = allowed[0].rates
        near = [
            ask
            for ask in allowed
            if ask.rates.rate_in <= self.spread * best.rate_in
            and ask.rates.rate_out <= self.spread * best.rate_out
        ]
        self._chosen[lane] = {ask.provider_id for ask in near}
        return self._set(lane, near)

    async def follow(self, lane: Lane, anew: bool) -> None:
        """Reads the current prices: of the chosen providers, or `anew` of all."""
        self._asks.pop(lane.model, None)
        if anew or lane not in self._chosen:
            self._market = None
            await self.choose(lane)
            return
        limits = _limits(lane)._replace(providers=tuple(self._chosen[lane]))
        if kept := [ask for ask in await self._listed(lane.model) if limits.allow(ask)]:
            self._set(lane, kept)

    async def _listed(self, model: str) -> list[Ask]:
        if model not in self._asks:
            self._asks[model] = await self._exchange.asks(model, self._window)
        if not self._asks[model]:
            raise Error(Code.NO_PROVIDER, "no provider serves this model in this window", "model")
        return self._asks[model]

    def _set(self, lane: Lane, asks: list[Ask]) -> Ask:
        first = asks[0]
        rates = Rates.from_atomic(
            max(ask.rates.rate_in for ask in asks),
            max(ask.rates.rate_out for ask in asks),
            first.rates.decimals,
        )
        shape = self.shapes.get(lane.model)
        ask = Ask(first.model_id, first.provider_id, first.box_key, rates, self._window, shape)
        self.ceilings[lane] = ask
        return ask


def _limits(lane: Lane) -> Limits:
    providers = None if lane.provider is None else (lane.provider,)
    return Limits(lane.max_rate_in, lane.max_rate_out, providers)
