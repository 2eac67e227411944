"""Reads every line before any money moves: queues it, prices it, or names what is wrong."""

import asyncio
from collections.abc import Container
from contextlib import suppress
from itertools import islice

from ..._core import Ask, BatchLine, Quote, format_usd, quote
from ...errors import Code, Error
from ...market import Market
from ..chunks import OnError
from ..seen import Seen
from ..summary import Refusals
from .attempts import Attempt, Queue
from .lines import EMBEDDINGS, Lane, Lines
from .prices import Prices
from .report import WorstCase

# How large a job's result may be, in text results.
_EMBEDDINGS_WEIGHT, _MEDIA_WEIGHT = 16, 128
_JOBS_A_STEP = 64


class Preflight:
    """`placed` has the keys of the jobs that an earlier process made."""

    def __init__(
        self, lines: Lines, prices: Prices, market: Market, max_amount: int, placed: Container[str]
    ) -> None:
        self.weights: dict[str, int] = {}
        self._lines, self._prices, self._market = lines, prices, market
        self._max_amount, self._placed = max_amount, placed
        self._asks: dict[Lane, Ask | Error] = {}
        self._sums = [0] * 5

    async def check(self, on_error: OnError, strict: bool) -> WorstCase:
        """Unless `strict`, a line that today's market refuses is left to fail when it is sent."""
        refusals, lines = Refusals(on_error), self._lines
        packed: set[Lane] = set()
        with Seen() as seen:
            for chunk in lines.chunks():
                for index, line in chunk:
                    number = lines.numbers[index]
                    if isinstance(line, Error):
                        refusals.add(line.at_line(number))
                        continue
                    lane = Lane.of(line)
                    if lane not in self._asks:
                        await self._choose(lane)
                    if lane.endpoint == EMBEDDINGS:
                        packed.add(lane)
                    lines.queue(index, line, lane)
                    try:
                        _require_new_id(seen, line, number)
                        cost = self._quote(line, lane)
                    except Error as error:
                        if strict:
                            refusals.add(error.at_line(number))
                        continue
                    if lane.endpoint != EMBEDDINGS:
                        self._add(Attempt(index), cost)
                await asyncio.sleep(0)
        refusals.raise_any()
        lines.close_packs()
        for lane, queue in lines.queues.items() if self._placed else ():
            lines.queues[lane] = Queue(each for each in queue if each.key not in self._placed)
        return await self._with(packed)

    async def again(self) -> WorstCase:
        """The worst case after a change to the choice of providers."""
        self._sums = [0] * 5
        for lane in self._lines.queues:
            await self._choose(lane)
        return await self._with(set(self._lines.queues))

    async def _with(self, lanes: set[Lane]) -> WorstCase:
        """Adds the jobs of these lanes, as they will be sent."""
        for lane in lanes:
            queue = iter(self._lines.queues[lane])
            while some := list(islice(queue, _JOBS_A_STEP)):
                for attempt, line in zip(some, self._lines.requests(some), strict=True):
                    with suppress(Error):  # It will be refused again, and cost nothing.
                        self._add(attempt, self._quote(line, lane))
                await asyncio.sleep(0)
        lines, jobs, charge, fee, gas_fee = self._sums
        return WorstCase(lines, jobs, charge, fee, gas_fee, self._market.network.decimals)

    async def _choose(self, lane: Lane) -> None:
        try:
            self._asks[lane] = await self._prices.choose(lane)
        except Error as error:
            if error.kind != "request" and error.code != Code.NO_PROVIDER:
                raise
            self._asks[lane] = error.under("body")
        if lane.endpoint == EMBEDDINGS:
            self.weights.setdefault(lane.model, _EMBEDDINGS_WEIGHT)

    def _quote(self, line: BatchLine, lane: Lane) -> Quote:
        ask, network = self._asks[lane], self._market.network
        if isinstance(ask, Error):
            raise ask.replace()
        cost = quote(line, ask, network, self._market.fees)
        if cost.amount > self._max_amount:
            usd = (format_usd(each, network.decimals) for each in (cost.amount, self._max_amount))
            reason = "the worst case is ${}, above the limit of ${} for a job".format(*usd)
            raise Error(Code.OVER_MAX_AMOUNT, reason)
        if cost.units.shape != "text":
            self.weights[lane.model] = _MEDIA_WEIGHT
        return cost

    def _add(self, attempt: Attempt, cost: Quote) -> None:
        if not (self._placed and attempt.key in self._placed):
            for at, more in enumerate((attempt.size, 1, cost.cap, cost.fee, cost.gas_fee)):
                self._sums[at] += more


def _require_new_id(seen: Seen, line: BatchLine, number: int) -> None:
    if (custom_id := line.custom_id) is not None and (first := seen.earlier(custom_id, number)):
        raise Error(Code.DUPLICATE_CUSTOM_ID, f"is also on line {first}", "custom_id")
