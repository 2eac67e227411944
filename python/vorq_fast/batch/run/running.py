"""A run from start to end: checks it, funds it, follows it, and writes its outputs."""

import asyncio
from collections.abc import Coroutine
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import replace
from typing import Any

from ... import _runtime as runtime
from ..._core import WalletSigner, format_usd
from ..._files.staging import taken
from ...errors import Code, Error
from ...exchange import Exchange, Journal
from ...exchange.drafts import read_seconds
from ...exchange.tasks import halt, until_set
from .collecting import Collector
from .failures import FailureWatch
from .folder import RunFolder, require_same_wallet
from .journal import MOST_BUDGET, cancel_open_jobs, read_report, set_budget, store_of
from .loading import load_lines, load_state
from .manifest import RunManifest
from .outputs import Outputs
from .placing import WALLET_IS_SHORT, Placer, cancelled
from .preflight import Preflight
from .prices import Prices, client_for
from .report import RunReport, WorstCase
from .settings import Settings
from .source import Source, open_source
from .state import RunState
from .vault import Vault, job_key

_REPORT_SECONDS, _SAVE_SECONDS, _CHECK_SECONDS = 0.5, 2.0, 0.25
# How long a run waits for jobs that it no longer needs, so that they are cancelled or billed.
_LAST_JOBS_SECONDS = 10


class Run:
    """Made with arguments that it has checked, and then carried out once."""

    _manifest: RunManifest
    _state: RunState

    def __init__(self, folder: RunFolder, signer: WalletSigner, url: str, settings: Settings):
        self._folder, self._signer, self._url, self._settings = folder, signer, url, settings
        self._quoting_client = client_for(signer, url, ":memory:", settings, settings.spread)
        read_seconds("claim_within", settings.claim_within)
        self._vault = Vault(folder, signer)
        self._spread = settings.spread
        self._deposits_saved, self._saved = 0, b""

    async def carry_out(self, source: Source) -> RunReport:
        folder, signer, settings = self._folder, self._signer, self._settings
        async with AsyncExitStack() as stack:
            numbered, inputs = stack.enter_context(open_source(source))
            stack.enter_context(folder.locked())
            stack.enter_context(closing(self._vault))
            found = self._found()
            taken([folder.output, folder.errors], inputs, overwrite=found is not None)
            earlier = None if not found or found.sandbox else found
            lines = await load_lines(
                stack, numbered, signer, folder.path, settings.limit, not earlier
            )
            version = f"{lines.digest}.{lines.wanted}"
            is_changed = not earlier or earlier.input != version
            if earlier and earlier.format_1:  # Its lines were checked when it began.
                is_changed = len(lines) > earlier.lines
            elif earlier and not is_changed and (report := await self._finished_report(earlier)):
                return report
            self._state = await load_state(stack, lines, signer, settings.retries, folder, earlier)
            self._manifest, estimate = await self._check(earlier, is_changed)
            if found and estimate.jobs:
                await self._outputs(found).require_ours([folder.output, folder.errors])
            if not earlier:
                await self._discard(found)
            await self._begin(version, estimate)
            if not self._state.is_done or self._state.open:
                await self._order(estimate, is_new=not earlier, is_changed=is_changed)
            await self._outputs(self._manifest).write(self._state, folder.output, folder.errors)
            self._save(finished=True)
            return self._state.report(folder, self._manifest)

    def _outputs(self, manifest: RunManifest) -> Outputs:
        return Outputs(self._folder, self._vault.hasher, manifest)

    def _found(self) -> RunManifest | None:
        """The folder's manifest, if this call may go on with that run or replace it."""
        found, output = self._folder.manifest(), self._folder.output
        if found and found.sandbox and not self._settings.sandbox and output.exists():
            reason = f"{output} has a sandbox's made-up answers: delete it, or name another output"
            raise Error(Code.OUTPUT_EXISTS, reason)
        if found and not found.sandbox:
            if self._settings.sandbox:
                reason = f"{output} belongs to a real run: name another output"
                raise Error(Code.OUTPUT_EXISTS, reason)
            require_same_wallet(found, self._signer, self._url)
        return found

    async def _discard(self, sandbox_run: RunManifest | None) -> None:
        """Clears the folder for a new run. A sandbox's exchange has gone, with every job."""
        folder = self._folder
        if sandbox_run:
            for path in await self._outputs(sandbox_run).require_ours(
                [folder.output, folder.errors]
            ):
                path.unlink()
        folder.clear()

    async def _finished_report(self, manifest: RunManifest) -> RunReport | None:
        """The report of a run whose outputs are there and lack nothing."""
        if not manifest.tally.finished or manifest.tally.failed or not self._folder.output.exists():
            return None
        report = await runtime.to_thread(read_report, self._folder, manifest, False)
        return None if report.held else report

    async def _check(
        self, earlier: RunManifest | None, is_changed: bool
    ) -> tuple[RunManifest, WorstCase]:
        """Refuses a changed input that has a bad line or is beyond the budget."""
        state, settings = self._state, self._settings
        if self._folder.cancelled and not settings.retry_cancelled:
            for item in state.waiting_items():
                state.give_up(item, cancelled())
        async with AsyncExitStack() as stack:
            prices = Prices(self._quoting_client, settings, stack)
            preflight = Preflight(state, prices, settings)
            await preflight.check(strict=is_changed)
            manifest = earlier or RunManifest(
                url=self._url.rstrip("/"),
                owner=self._signer.address,
                sandbox=settings.sandbox,
                decimals=(await prices.tariff()).network.decimals,
            )
        manifest.budget = min(settings.atomic("budget", manifest.decimals), MOST_BUDGET - 1)
        estimate, left = preflight.estimate(manifest.decimals), state.budget_left(manifest.budget)
        if estimate.amount > left:  # It may fit if only the cheapest providers are used.
            estimate, self._spread = preflight.estimate(manifest.decimals, cheapest=True), 0
        if settings.on_quote:
            settings.on_quote(estimate)
        if is_changed and estimate.jobs:
            _require_within(estimate, manifest.budget, left)
            manifest.dropped_keys = dict(estimate.dropped_keys)
        return manifest, estimate

    async def _begin(self, version: str, estimate: WorstCase) -> None:
        """Saves today's lines and settings, and cancels what has gone before any job is sent."""
        folder, manifest, settings, state = (
            self._folder,
            self._manifest,
            self._settings,
            self._state,
        )
        if settings.retry_cancelled:
            folder.cancelled = False
        with Journal(store_of(folder)) as journal:
            if folder.cancelled:
                cancel_open_jobs(journal)
            journal.cancel(state.removed)
            set_budget(journal.ledger, manifest.budget)
        if manifest.input != version or not folder.input.exists():
            if manifest.input:  # After a crash in between, the manifest must name neither input.
                folder.save(replace(manifest, input=""))
            await self._vault.save_input(state.lines)
        if manifest.format_1:
            self._outputs(manifest).migrate()
            for name in ("answers.draft", "errors.draft"):
                (folder.path / name).unlink(missing_ok=True)
        manifest.input, manifest.lines, manifest.format_1 = version, state.lines.wanted, None
        manifest.storage, manifest.rules = settings.storage, settings.rules
        manifest.retries = settings.retries
        self._save()

    async def _order(self, estimate: WorstCase, is_new: bool, is_changed: bool) -> None:
        manifest, settings, store = self._manifest, self._settings, store_of(self._folder)
        async with client_for(self._signer, self._url, store, settings, self._spread) as exchange:
            manifest.balance = None
            try:
                if estimate.amount and (is_changed or settings.top_up is not None):
                    await self._fund(exchange, estimate)
            except Error as error:
                if is_new and error.code in WALLET_IS_SHORT:  # Nothing has moved, or begun.
                    self._folder.forget()
                raise
            try:
                await self._follow(exchange)
                if manifest.deposited:
                    with suppress(Error):
                        manifest.balance = (await exchange.balance()).available
            finally:
                with suppress(OSError):
                    self._save(exchange)

    async def _fund(self, exchange: Exchange, estimate: WorstCase) -> None:
        left = max(0, self._state.budget_left(self._manifest.budget))
        amount = min(estimate.amount, left)
        await exchange.ensure_balance(amount)
        self._save(exchange)
        # A later deposit is for retries. It covers a whole round, as a wallet has few in a day.
        whole_round = amount + estimate.small_pack_gas + self._state.held
        exchange.extra_top_up = min(whole_round, left - amount)

    async def _follow(self, exchange: Exchange) -> None:
        """Returns when every line has its answer or its error."""
        state = self._state
        placer = Placer(exchange, state, self._vault, self._folder, self._settings)
        watch = FailureWatch(exchange, state, self._settings)
        collector = Collector(exchange, state, placer, watch)
        try:
            await _until_first(
                self._supervise(exchange, placer, collector, watch),
                placer.work(),
                collector.follow_endings(),
                collector.read_results(),
                collector.read_late_results(),
            )
        except Error as error:
            if error.code == Code.TOO_MANY_FAILURES:
                self._manifest.outages.append(
                    (watch.healthy_until, job_key(state.last_serial + 1, 0))
                )
                self._save(exchange)
                await self._cancel_open_jobs(exchange)
                await self._await_last_jobs(exchange)
            raise
        await self._await_last_jobs(exchange)

    async def _supervise(
        self, exchange: Exchange, placer: Placer, collector: Collector, watch: FailureWatch
    ) -> None:
        on_progress = self._settings.on_progress
        report_at = save_at = runtime.monotonic()
        while True:
            collector.news.clear()
            await watch.check()
            if on_progress and runtime.monotonic() >= report_at:
                trouble = placer.trouble or exchange.trouble
                report = self._state.report(self._folder, self._manifest)
                on_progress(replace(report, state="running", trouble=str(trouble or "") or None))
                report_at = runtime.monotonic() + _REPORT_SECONDS
            if self._state.is_done:
                return
            if runtime.monotonic() >= save_at:
                self._save(exchange)
                save_at = runtime.monotonic() + _SAVE_SECONDS
            await until_set(collector.news, _REPORT_SECONDS)

    async def _cancel_open_jobs(self, exchange: Exchange) -> None:
        """Asks the journal, since the run's own list may have jobs that were never stored."""
        await runtime.to_thread(cancel_open_jobs, exchange.journal)
        stored = await runtime.to_thread(exchange.journal.find, list(self._state.open))
        for key in self._state.open.keys() - stored.keys():
            self._state.withdraw(key)

    async def _await_last_jobs(self, exchange: Exchange) -> None:
        """Bills the jobs that no line waits for, if they end soon. A later run bills the others."""
        state, deadline = self._state, runtime.monotonic() + _LAST_JOBS_SECONDS
        while state.open and runtime.monotonic() < deadline:
            await asyncio.sleep(min(self._settings.poll or 1, _CHECK_SECONDS))
            for record in (
                await runtime.to_thread(exchange.journal.find, list(state.open))
            ).values():
                if record.ending is None:
                    state.open[record.key].amount = record.amount
                else:
                    state.end(record)

    def _save(self, exchange: Exchange | None = None, finished: bool = False) -> None:
        manifest = self._manifest
        manifest.tally = self._state.tally(finished)
        if exchange:
            manifest.deposited += exchange.deposited - self._deposits_saved
            self._deposits_saved = exchange.deposited
        if (text := manifest.to_json()) != self._saved:
            self._folder.save(manifest)
            self._saved = text


def _require_within(estimate: WorstCase, budget: int, left: int) -> None:
    if estimate.amount > left:
        amount, whole, rest = (
            format_usd(each, estimate.decimals) for each in (estimate.amount, budget, max(left, 0))
        )
        limit = (
            f"the budget of ${whole}"
            if left == budget
            else f"the ${rest} that is left of the budget of ${whole}"
        )
        raise Error(Code.OVER_BUDGET, f"the estimate is ${amount}, above {limit}")


async def _until_first(*work: Coroutine[Any, Any, None]) -> None:
    """Ends the rest when one returns or raises."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        await next(asyncio.as_completed(tasks))
    finally:
        await halt(*tasks)
