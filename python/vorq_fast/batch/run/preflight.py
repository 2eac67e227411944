"""Reads every line before any money moves: names what is wrong, and prices what is to order."""

import asyncio
from collections import Counter, defaultdict
from functools import lru_cache
from itertools import islice
from math import ceil

from ..._core import Ask, BatchLine, Quote, Units, dropped_keys, format_usd, quote
from ...errors import Code, Error
from ...exchange.placement import USUAL_CLAIM_RATE, within_spread
from ..seen import Seen
from ..summary import Refusals
from .lines import Lane
from .packs import FIRST_PACK, Packer
from .prices import Prices, Tariff
from .report import WorstCase
from .settings import Settings
from .source import in_chunks, parse_all
from .state import RunState

# One relayer sends the transactions of the whole exchange, however many providers there are.
_EXCHANGE_JOBS_A_SECOND = 3
_MOST_DROPPED_KEYS, _LONGEST_KEY = 20, 64


def _rounded_down(units: int) -> int:
    """To four binary digits, so that lines of about one size share a choice of providers."""
    spare = max(0, units.bit_length() - 4)
    return units >> spare << spare


class _Sum:
    def __init__(self) -> None:
        self.jobs = self.charge = self.fee = self.gas_fee = 0

    def add(self, cost: Quote) -> None:
        self.jobs += 1
        self.charge += cost.cap
        self.fee += cost.fee
        self.gas_fee += cost.gas_fee


class Preflight:
    # Both are read when the first line needs a price.
    _tariff: Tariff
    _max_amount: int

    def __init__(self, state: RunState, prices: Prices, settings: Settings) -> None:
        self._state, self._lines, self._prices = state, state.lines, prices
        self._settings = settings
        self._asks: dict[Lane, list[Ask] | Error] = {}
        self._near = lru_cache(4096)(self._within_spread)
        self._dearest, self._cheapest = _Sum(), _Sum()
        self._small_pack_gas = 0
        self._jobs_for: Counter[tuple[int, ...]] = Counter()  # By the providers that share them.
        self._dropped: Counter[str] = Counter()

    async def check(self, strict: bool) -> None:
        """Raises `BadLines` if `strict`. Otherwise a bad line is left to fail when it is sent."""
        lines, refusals = self._lines, Refusals(self._settings.on_error)
        waiting = (self._state.first_waiting_item(index) for index in range(lines.wanted))
        chosen = (each for each in enumerate(waiting) if strict or each[1] is not None)
        for first_item in islice(self._state.waiting_items(), 1):
            await self._read_asks(lines.lane(first_item))
        with Seen() as seen:
            for places, texts in in_chunks((each, lines.text(each[0])) for each in chosen):
                for (index, item), (custom_id, line) in zip(places, parse_all(texts), strict=True):
                    lane, number = None if item is None else lines.lane(item), lines.numbers[index]
                    if lane and lane not in self._asks:
                        await self._read_asks(lane)
                    try:
                        if isinstance(line, Error):
                            raise line
                        if custom_id is not None and (
                            first := seen.earlier(ascii(custom_id), number)
                        ):
                            raise Error(
                                Code.DUPLICATE_CUSTOM_ID, f"is also on line {first}", "custom_id"
                            )
                        if lane:
                            self._price(line, lane, is_job=lane.options is None)
                        if self._asks:
                            self._note_dropped_keys(line)
                    except Error as error:
                        if strict:
                            refusals.add(error.at_line(number))
                await asyncio.sleep(0)
        refusals.raise_any()
        await self._price_packs()

    async def _read_asks(self, lane: Lane) -> None:
        self._tariff = await self._prices.tariff()
        self._max_amount = self._settings.atomic("max_amount", self._tariff.network.decimals)
        self._asks[lane] = await self._prices.asks_for(lane)

    def _note_dropped_keys(self, line: BatchLine) -> None:
        shape, respell = self._settings.shape_of(line.model), self._settings.respell
        try:
            keys = dropped_keys(line, self._tariff.network, None, shape, respell=respell)
        except Error:  # An earlier release has ordered a line that this one would refuse.
            return
        for key in keys:
            key = key[:_LONGEST_KEY]
            if key in self._dropped or len(self._dropped) < _MOST_DROPPED_KEYS:
                self._dropped[key] += 1

    def _price(self, line: BatchLine, lane: Lane, is_job: bool) -> Quote:
        if isinstance(asks := self._asks[lane], Error):
            raise asks.replace()
        (network, fees), respell = self._tariff, self._settings.respell
        least = most = quote(line, asks[0], network, fees, respell=respell)
        units = least.units
        providers, cheapest, dearest = self._near(
            lane, _rounded_down(units.units_in), _rounded_down(units.units_out)
        )
        if dearest is not asks[0]:
            most = quote(line, dearest, network, fees, respell=respell)
        if cheapest is not asks[0]:
            least = quote(line, cheapest, network, fees, respell=respell)
        if least.amount > self._max_amount:
            usd = (format_usd(each, network.decimals) for each in (least.amount, self._max_amount))
            reason = "the worst case is ${}, above the limit of ${} for a job".format(*usd)
            raise Error(Code.OVER_MAX_AMOUNT, reason)
        if is_job:
            self._cheapest.add(least)
            self._dearest.add(most)
            self._jobs_for[providers] += 1
        return most

    def _within_spread(
        self, lane: Lane, units_in: int, units_out: int
    ) -> tuple[tuple[int, ...], Ask, Ask]:
        """The providers that may get a job of this size, with the cheapest and the dearest ask."""
        asks, units = self._asks[lane], Units("text", units_in, units_out)
        assert not isinstance(asks, Error)
        near = within_spread(asks, units, self._tariff.fees, self._settings.spread)
        near.sort(key=lambda ask: ask.rates.rate_in * units_in + ask.rates.rate_out * units_out)
        return tuple(ask.provider_id for ask in near), near[0], near[-1]

    async def _price_packs(self) -> None:
        """Packs the texts as the run will if every probe works."""
        lines, most = self._lines, self._settings.pack
        texts: dict[Lane, list[int]] = defaultdict(list)
        for item in self._state.waiting_items():
            if (lane := lines.lane(item)).options is not None:
                texts[lane].append(item)
        for lane, items in texts.items():
            if lane not in self._asks:
                await self._read_asks(lane)
            packer = Packer(lines, most, self._state.largest_packs.get(lane, 0))
            packer.items.extend(items)
            while pack := packer.take():
                packer.open = 0
                packer.worked(pack)
                if isinstance(line := lines.requests([pack.items])[0], Error):
                    continue
                try:
                    cost = self._price(line, lane, is_job=True)
                except Error:  # The run will halve it, at no cost.
                    continue
                if most is None:
                    self._small_pack_gas += (ceil(len(pack.items) / FIRST_PACK) - 1) * cost.gas_fee
                await asyncio.sleep(0)

    def estimate(self, decimals: int, cheapest: bool = False) -> WorstCase:
        """At the dearest provider within the spread, or else at the cheapest."""
        total, counts = self._cheapest if cheapest else self._dearest, self._state.counts()
        load: dict[int, float] = defaultdict(float)
        for providers, jobs in self._jobs_for.items():
            for provider in providers[:1] if cheapest else providers:
                load[provider] += jobs / (1 if cheapest else len(providers))
        seconds = max(load.values(), default=0) / USUAL_CLAIM_RATE
        return WorstCase(
            *(counts.waiting, total.jobs, total.charge, total.fee, total.gas_fee, decimals),
            small_pack_gas=self._small_pack_gas,
            seconds=ceil(max(seconds, total.jobs / _EXCHANGE_JOBS_A_SECOND)),
            kept=counts.running + counts.completed,
            removed=len(self._state.removed),
            dropped_keys=dict(self._dropped.most_common()),
        )
