"""Offers a run's waiting lines to the exchange, in waves that fit the providers' free slots."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from ..._core import format_usd
from ...errors import Code, Error
from ...exchange import Exchange, Job
from ...exchange.tasks import until_set
from .attempts import WALLET_IS_SHORT, Attempt
from .folder import Facts, RunFolder
from .journal import ACCOUNT
from .lines import Lane, Lines
from .prices import Prices
from .rows import Rows
from .settings import Settings

_LEAST_WAVE, _MOST_WAVE, _WAVE_BYTES = 64, 4000, 4 << 20
_MOST_OPEN = 25_000
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
# Running jobs give back what they do not use, so these may pass by waiting.
_SHORT_OF_MONEY = (Code.INSUFFICIENT_FUNDS, *WALLET_IS_SHORT)
_NOT_WAITED_FOR = (Code.DEPOSIT_LIMIT, Code.LEDGER_UNAVAILABLE)


@dataclass
class _Pace:
    wave: int = _MOST_WAVE
    pause: float = 0
    not_before: float = 0
    endings: int = 0  # How many jobs had ended when it last had to wait.
    last_key: str | None = None  # Of the newest job, until it is seen to be on its way.
    moved_at: float = field(default_factory=time.monotonic)


class Placer:
    """`open` has the amount of each job that has not ended, by its attempt.

    `unfunded` is the amount of a job that the wallet had no money for, until there is some.
    """

    def __init__(
        self,
        exchange: Exchange,
        folder: RunFolder,
        facts: Facts,
        settings: Settings,
        lines: Lines,
        prices: Prices,
        rows: Rows,
    ) -> None:
        self.open: dict[Attempt, int] = {}
        self.trouble: Error | None = None
        self.unfunded = 0
        self._exchange, self._folder, self._facts = exchange, folder, facts
        self._settings, self._lines, self._prices, self._rows = settings, lines, prices, rows
        self._paces: dict[Lane, _Pace] = defaultdict(_Pace)
        self._endings = 0
        self._news = asyncio.Event()
        self._stopped_jobs = False

    def ended(self, attempt: Attempt) -> None:
        self.open.pop(attempt, None)
        self._endings += 1
        self._news.set()

    def queue(self, lane: Lane, attempts: list[Attempt]) -> None:
        """Behind the lines that have had no try yet, which the budget was checked for."""
        for attempt in attempts:
            self._lines.queues[lane].append(attempt)
        self._news.set()

    async def work(self) -> None:
        while True:
            self._news.clear()
            try:
                placed = await self._round()
            except Error as error:
                if error.kind != "transient" or error.code in _NOT_WAITED_FOR:
                    raise
                self.trouble, placed = error, False
                await asyncio.sleep(self._settings.poll or 1)
            if not placed:
                await until_set(self._news, min(self._settings.poll or 1, _FIRST_PAUSE))

    async def _round(self) -> bool:
        placed = False
        for lane, queue in self._lines.queues.items():
            if self._folder.cancelled:
                await self._cancel()
                return False
            if self.unfunded and not await self._has_money():
                return False
            pace = self._paces[lane]
            is_due = pace.endings != self._endings or time.monotonic() >= pace.not_before
            if queue and is_due and len(self.open) < _MOST_OPEN and await self._has_left(pace):
                placed |= await self._offer(lane, pace)
        return placed

    async def _has_money(self) -> bool:
        """Waits for running jobs to give back what they can. Raises if that is not enough."""
        if not self.open:
            await self._exchange.ensure_balance(self.unfunded)
            self.unfunded = 0
        return not self.unfunded

    async def _has_left(self, pace: _Pace) -> bool:
        """A lane's next wave is signed only once its last is being sent, so none grows stale."""
        if pace.last_key:
            found = await asyncio.to_thread(self._exchange.journal.find, [pace.last_key])
            if found[pace.last_key].stage != "new":
                pace.last_key = None
        return pace.last_key is None

    async def _cancel(self) -> None:
        # A wave may have been stored just after the cancelling process had looked.
        if not self._stopped_jobs:
            await self._exchange.cancel_all()
            self._stopped_jobs = True
        for lane in self._lines.queues:
            await self._fail_all(lane, Error(Code.CANCELLED, "the run was cancelled"))

    async def _fail_all(self, lane: Lane, error: Error) -> None:
        queue = self._lines.queues[lane]
        while queue:
            self._rows.fail(self._lines.members(queue.take()), error, None)
            if len(queue) % _LEAST_WAVE == 0:
                await asyncio.sleep(0)

    async def _offer(self, lane: Lane, pace: _Pace) -> bool:
        """Sends the next wave of a lane. Returns whether that moved the run on."""
        queue, size = self._lines.queues[lane], 0
        wave: list[Attempt] = []
        while queue and len(wave) < pace.wave and size < _WAVE_BYTES:
            wave.append(queue.take())
            size += self._lines.size(wave[-1])
        was_idle, pace.endings = not self.open, self._endings
        left: list[Attempt] = []
        obstacle = None
        jobs = await self._submit(lane, wave)
        is_idle = was_idle and all(isinstance(job, Error) for job in jobs)
        for attempt, job in zip(wave, jobs, strict=True):
            if not isinstance(job, Error):
                pace.last_key = job.key
                if attempt in self.open:  # It may have ended already.
                    self.open[attempt] = job.order.amount
                continue
            del self.open[attempt]
            if job.kind == "request" and job.code not in _SHORT_OF_MONEY:
                self._rows.fail(self._lines.members(attempt), job, None)
            elif job.code == Code.INSUFFICIENT_FUNDS and is_idle:
                self._rows.fail(self._lines.members(attempt), self._over_budget(attempt), None)
            else:
                left.append(attempt)
                obstacle = obstacle or job
        queue.put_back(left)
        moved = len(wave) - len(left)
        pace.wave = min(max(2 * moved, _LEAST_WAVE), _MOST_WAVE)
        if moved or not was_idle:
            pace.moved_at = time.monotonic()
        if moved:
            pace.pause, self.trouble = 0, None
        if obstacle:
            await self._wait_out(obstacle, lane, pace, is_idle)
        return moved > 0

    async def _submit(self, lane: Lane, wave: list[Attempt]) -> list[Job | Error]:
        self.open.update(dict.fromkeys(wave, 0))
        try:
            if lane not in self._prices.ceilings:
                await self._prices.follow(lane, anew=True)
            rate_in, rate_out = lane.max_rate_in, lane.max_rate_out
            if ask := self._prices.ceilings.get(lane):
                rates = ask.rates.rate_in, ask.rates.rate_out
                rate_in, rate_out = (format_usd(rate, self._facts.decimals) for rate in rates)
            return await self._exchange.submit_many(
                lane.model,
                self._lines.requests(wave),
                [attempt.key for attempt in wave],
                ACCOUNT,
                self._facts.window,
                endpoint=lane.endpoint,
                overflow=False,
                return_exceptions=True,
                max_rate_in=rate_in,
                max_rate_out=rate_out,
                provider=lane.provider,
                expect=self._prices.shapes.get(lane.model),
                claim_within=self._settings.claim_within,
            )
        except Error as error:
            # The commit may stand, so only a new process, which reads the journal, can go on.
            if error.code == Code.LEDGER_UNAVAILABLE:
                raise
            return [error] * len(wave)

    async def _wait_out(self, obstacle: Error, lane: Lane, pace: _Pace, is_idle: bool) -> None:
        """`is_idle` says that no job is running, whose end could have made room."""
        is_money = obstacle.code in _SHORT_OF_MONEY
        is_hopeless = is_idle if is_money else obstacle.kind != "transient"
        if is_hopeless:
            raise obstacle.replace(index=None)
        now = time.monotonic()
        has_waited = pace.pause > 0 and now >= pace.not_before
        if has_waited or not pace.pause:
            pace.pause = self._settings.poll or min(2 * pace.pause or _FIRST_PAUSE, _LONGEST_PAUSE)
            pace.not_before = now + pace.pause
        if is_idle or not (is_money or obstacle.code == Code.NO_PROVIDER):
            self.trouble = obstacle.replace(index=None)
        if obstacle.code != Code.NO_PROVIDER:
            return
        if now - pace.moved_at > self._facts.window:
            await self._fail_all(lane, obstacle)
        elif has_waited:
            with suppress(Error):  # The next wave meets the same trouble, and says so.
                await self._prices.follow(lane, anew=is_idle)

    def _over_budget(self, attempt: Attempt) -> Error:
        budget = format_usd(self._facts.budget, self._facts.decimals)
        reason = f"what is left of the budget of ${budget} does not cover it"
        earlier = "its last job failed or was not claimed, and " if attempt.failures else ""
        return Error(Code.OVER_BUDGET, earlier + reason)
