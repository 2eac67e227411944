"""A run from start to end: checks it, funds it, follows it, and writes its outputs."""

import asyncio
import os
import time
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import replace
from typing import Any

from ..._core import WalletSigner, format_usd
from ..._store import StoreLocation
from ...errors import Code, Error
from ...exchange import Exchange
from ...exchange.drafts import read_seconds, read_usd
from ...exchange.tasks import halt
from ..chunks import File, opened
from .attempts import WALLET_IS_SHORT, Attempt
from .collecting import Collector
from .folder import Facts, RunFolder
from .journal import MOST_BUDGET, PARTS, blank_report, read_report, records_of, set_budget
from .lines import Lines
from .placing import Placer
from .preflight import Preflight
from .prices import Prices
from .report import RunReport, WorstCase
from .rows import Rows
from .settings import Settings

_SECONDS_BETWEEN_REPORTS = 0.5


def require_same_wallet(facts: Facts, signer: WalletSigner, url: str) -> None:
    if url.rstrip("/") != facts.url:
        raise Error(Code.WRONG_NETWORK, "is not the exchange that this run began on", "url")
    if signer.address != facts.owner:
        raise Error(
            Code.UNKNOWN_OWNER, f"is not the key of {facts.owner}, whose run this is", "signer"
        )


class Run:
    """Made with arguments that it has checked, and then carried out once."""

    _facts: Facts

    def __init__(
        self,
        folder: RunFolder,
        signer: WalletSigner,
        where: tuple[str, str | None, str | None],
        settings: Settings,
    ) -> None:
        url, storage, rules = where
        limits = settings.max_amount, settings.top_up, settings.poll
        journal = StoreLocation(folder.journal, bulk=True)
        self._exchange = Exchange(signer, url, journal, storage, *limits, rules=rules)
        read_seconds("claim_within", settings.claim_within)
        self._folder, self._signer, self._where, self._settings = folder, signer, where, settings
        self._placed: set[str] = set()
        self._open: dict[Attempt, int] = {}
        self._first_round = 0

    async def carry_out(self, source: File) -> RunReport:
        folder, settings = self._folder, self._settings
        async with AsyncExitStack() as stack:
            file = stack.enter_context(opened(source))
            stack.enter_context(folder.locked())
            earlier = self._earlier()
            status = None
            with suppress(OSError, AttributeError):  # A stream need not be a file.
                status = os.fstat(file.fileno())
            folder.require_outputs(status, ours=bool(earlier and earlier.outputs))
            lines = stack.enter_context(closing(Lines(folder.path, settings.pack)))
            digest = await lines.copy(file)
            if not lines:
                raise Error(Code.EMPTY_FILE, "the file has no lines")
            if earlier and earlier.sandbox:  # Its exchange has gone, with every job.
                folder.discard(earlier)
                earlier = None
            if earlier:
                self._require_same(earlier, digest)
                if earlier.written and earlier.written[2] == 0 and folder.output.exists():
                    return await asyncio.to_thread(read_report, folder, earlier, False)
            else:
                folder.clear_journal()
            exchange = await stack.enter_async_context(self._exchange)
            if settings.retry_cancelled:
                folder.cancelled = False
            elif folder.cancelled:
                await exchange.cancel_all()
            self._facts = self._new_facts(earlier, digest, len(lines))
            prices = Prices(exchange, self._facts.window, settings.shapes)
            weights = await self._prepare(lines, prices, is_new=not earlier)
            rows = Rows(folder.path, lines, self._facts.decimals, settings.sandbox)
            stack.callback(rows.close)
            return await self._follow(lines, prices, rows, weights)

    def _earlier(self) -> Facts | None:
        facts, output = self._folder.facts(), self._folder.output
        if facts and facts.sandbox and not self._settings.sandbox and output.exists():
            reason = f"{output} has a sandbox's made-up answers: delete it, or name another output"
            raise Error(Code.OUTPUT_EXISTS, reason)
        if facts and self._settings.sandbox and not facts.sandbox:
            raise Error(Code.OUTPUT_EXISTS, f"{output} belongs to a real run: name another output")
        return facts

    def _require_same(self, facts: Facts, digest: str) -> None:
        if digest != facts.digest:
            reason = f"the input is not the one that {self._folder.output} was begun with"
            raise Error(Code.INPUT_CHANGED, f"{reason}: restore it, or name another output")
        require_same_wallet(facts, self._signer, self._where[0])
        if self._settings.pack != facts.pack:
            raise Error(Code.INPUT_CHANGED, f"must stay {facts.pack}, as the run began", "pack")

    def _new_facts(self, earlier: Facts | None, digest: str, lines: int) -> Facts:
        network, settings = self._exchange.network, self._settings
        try:
            window = network.window(settings.window)
        except Error as error:
            raise error.replace(path="window") from None
        url, storage, rules = self._where
        today: dict[str, Any] = {
            "storage": storage,
            "rules": rules,
            "window": window,
            "budget": min(read_usd("budget", settings.budget, network), MOST_BUDGET - 1),
            "retries": settings.retries,
        }
        if earlier:
            return replace(earlier, **today)
        return Facts(
            digest=digest,
            lines=lines,
            url=url.rstrip("/"),
            owner=self._signer.address,
            pack=settings.pack,
            sandbox=settings.sandbox,
            decimals=network.decimals,
            **today,
        )

    async def _prepare(self, lines: Lines, prices: Prices, is_new: bool) -> dict[str, int]:
        """All that comes before the first order. Gives the weight of each model's results."""
        exchange, facts, settings = self._exchange, self._facts, self._settings
        await asyncio.to_thread(self._read_journal)
        most = read_usd("max_amount", settings.max_amount, exchange.network)
        preflight = Preflight(lines, prices, await prices.market(), most, self._placed)
        prices.spread = facts.spread
        worst = await preflight.check(settings.on_error, strict=is_new)
        if is_new and worst.amount > facts.budget:  # It may fit by waiting for the cheapest.
            prices.spread = facts.spread = 1
            worst = await preflight.again()
        if settings.on_quote and not self._folder.cancelled:
            settings.on_quote(worst)
        if is_new:
            _require_within(worst, facts.budget)
            if settings.top_up is None:
                await exchange.ensure_balance(worst.amount)
        await asyncio.to_thread(set_budget, exchange.ledger, facts.budget)
        self._folder.save(facts)
        if settings.top_up is not None and worst.amount and not self._folder.cancelled:
            await self._fund(min(worst.amount, facts.budget), is_new)
        # A later deposit is for retries. It covers a whole round, as a wallet has few in a day.
        round = self._first_round + worst.amount
        exchange.extra_top_up = max(0, min(round, facts.budget - round))
        return preflight.weights

    async def _fund(self, amount: int, is_new: bool) -> None:
        try:
            await self._exchange.ensure_balance(amount)
        except Error as error:
            if is_new and error.code in WALLET_IS_SHORT:  # Nothing has moved, so nothing has begun.
                self._folder.discard(self._facts)
            raise

    def _read_journal(self) -> None:
        for record in records_of(self._exchange.journal):
            self._placed.add(record.key)
            attempt = Attempt.from_key(record.key)
            if not (attempt.failures or attempt.free):
                self._first_round += record.amount
            if record.ending is None:
                self._open[attempt] = record.amount

    async def _follow(
        self, lines: Lines, prices: Prices, rows: Rows, weights: dict[str, int]
    ) -> RunReport:
        exchange, folder, facts = self._exchange, self._folder, self._facts
        placer = Placer(exchange, folder, facts, self._settings, lines, prices, rows)
        placer.open = self._open
        collector = Collector(exchange, lines, rows, placer, facts.retries, self._placed, weights)
        due = 0.0

        def report() -> RunReport:
            trouble = placer.trouble or exchange.trouble
            paid: dict[str, Any] = dict(zip(PARTS, rows.paid, strict=True))
            return replace(
                blank_report(folder, facts),
                running=sum(attempt.size for attempt, amount in placer.open.items() if amount),
                completed=rows.completed,
                failed=rows.failed,
                held=sum(placer.open.values()),
                trouble=str(trouble) if trouble else None,
                **paid,
            )

        def on_step() -> None:
            nonlocal due
            if self._settings.on_progress and time.monotonic() >= due:
                self._settings.on_progress(report())
                due = time.monotonic() + _SECONDS_BETWEEN_REPORTS

        tasks = [asyncio.create_task(work) for work in (placer.work(), collector.work(on_step))]
        try:
            await next(asyncio.as_completed(tasks))
        finally:
            await halt(*tasks)
        written = [collector.jobs, rows.completed, rows.failed]
        if written != facts.written or not folder.output.exists():
            await folder.publish(facts, rows.in_order(failed=False), rows.in_order(failed=True))
            facts.written = written
            folder.save(facts)
        return replace(report(), state="finished", trouble=None)


def _require_within(worst: WorstCase, budget: int) -> None:
    if worst.amount > budget:
        amount, most = (format_usd(each, worst.decimals) for each in (worst.amount, budget))
        raise Error(Code.OVER_BUDGET, f"the worst case is ${amount}, above the budget of ${most}")
