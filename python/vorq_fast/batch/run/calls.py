"""The public calls. Each imports what it needs, so that signing a file stays light."""

from contextlib import AsyncExitStack
from typing import Unpack

from ... import _runtime as runtime
from ..._core import WalletSigner
from ...errors import Code, Error, WrongType
from ...market import Market
from ..chunks import StrPath
from .folder import RunFolder, require_same_wallet
from .report import RunReport, WorstCase
from .settings import Options, Settings, Usd
from .source import Source, open_source


async def run_file(
    source: Source,
    output: StrPath,
    signer: WalletSigner,
    url: str,
    *,
    budget: Usd,
    **options: Unpack[Options],
) -> RunReport:
    """Answers each line of an OpenAI batch file or an iterable, for at most `budget` USD in all.

        report = await run_file("in.jsonl", "answers.jsonl", signer, url, budget="5", top_up="1")

    Calling it again orders only the lines that are new, changed or unanswered. Failed lines go to
    `answers.errors.jsonl`. Cancelling the call stops no job: `cancel_run` does. Before any money
    moves, `on_error` hears of each bad line and `on_quote` of the estimate. `sandbox=True` says
    that the exchange is a throwaway one, so each row is marked as made up and the run is never
    resumed. docs/runs.md has the other options.
    """
    if not isinstance(signer, WalletSigner):
        del signer  # It may be a raw key.
        raise _no_wallet()
    from .running import Run

    settings = Settings(budget=budget, **options)
    return await Run(RunFolder(output), signer, url, settings).carry_out(source)


async def estimate_run(
    source: Source,
    market: str | Market,
    output: StrPath | None = None,
    signer: WalletSigner | None = None,
    **options: Unpack[Options],
) -> WorstCase:
    """Checks every line as `run_file` would, and prices it. It needs no key, and orders nothing.

    `market` is an exchange's URL or a `Market`. Given the `output` of a run and its `signer`, it
    prices only what that run still has to order.
    """
    if not isinstance(signer, WalletSigner | None):
        del signer
        raise _no_wallet()
    from .loading import load_lines, load_state
    from .preflight import Preflight
    from .prices import Prices, client_for

    settings = Settings(budget="0", **options)
    folder = None if output is None else RunFolder(output)
    manifest = folder.manifest() if folder else None
    if manifest is None or manifest.sandbox:
        folder = manifest = None
    elif signer is None:
        raise Error(Code.KEY_REQUIRED, "is needed to tell what this run has ordered", "signer")
    else:
        require_same_wallet(manifest, signer, None if isinstance(market, Market) else market)
    signer = signer or WalletSigner.generate()
    async with AsyncExitStack() as stack:
        if isinstance(market, Market):
            prices = Prices(market, settings, stack)
        else:
            client = client_for(signer, market, ":memory:", settings, settings.spread)
            prices = Prices(client, settings, stack)
        numbered, _ = stack.enter_context(open_source(source))
        scratch = folder.path if folder else None
        lines = await load_lines(stack, numbered, signer, scratch, settings.limit, not manifest)
        state = await load_state(stack, lines, signer, settings.retries, folder, manifest)
        preflight = Preflight(state, prices, settings)
        await preflight.check(strict=True)
        decimals = manifest.decimals if manifest else (await prices.tariff()).network.decimals
        return preflight.estimate(decimals)


def run_status(output: StrPath) -> RunReport:
    """The run of this output, as it was last seen. It needs no key, and no network."""
    from .journal import read_report

    folder = RunFolder(output)
    return read_report(folder, folder.known_manifest(), folder.is_running)


async def export_run(output: StrPath, file: StrPath, signer: WalletSigner) -> RunReport:
    """Writes the lines that have ended so far to `file`, and the failed ones beside it.

    The run may be going on, or may have died. Only results that it has not kept need the network.
    The report's `output` and `errors` are the new files.
    """
    if not isinstance(signer, WalletSigner):
        del signer
        raise _no_wallet()
    from .exporting import export

    return await export(RunFolder(output), file, signer)


async def cancel_run(output: StrPath, signer: WalletSigner, url: str | None = None) -> RunReport:
    """Stops each job that no provider has claimed, and keeps the run from ordering more.

    Claimed jobs go on and are paid for: they are the report's `running`. `run_file` then collects
    them, and writes the outputs. The exchange is the run's own, and a `url` must be that one.
    """
    if not isinstance(signer, WalletSigner):
        del signer
        raise _no_wallet()
    from ...exchange import Exchange, Journal
    from .journal import cancel_open_jobs, store_of

    folder = RunFolder(output)
    manifest = folder.known_manifest()
    if manifest.sandbox:
        raise Error(Code.NOT_CANCELLABLE, "a sandbox's jobs are made up, and end with its process")
    require_same_wallet(manifest, signer, url)

    def ask_in_store() -> None:
        with Journal(store_of(folder)) as journal:
            cancel_open_jobs(journal)

    report = await runtime.to_thread(run_status, output)
    if report.state != "finished" or report.held:
        folder.cancelled = True
        await runtime.to_thread(ask_in_store)
        where = manifest.url, store_of(folder), manifest.storage
        async with Exchange(signer, *where, rules=manifest.rules) as exchange:
            await exchange.cancel_all()
    return await runtime.to_thread(run_status, output)


def _no_wallet() -> Error:
    return WrongType(Code.INVALID_FIELD, "must be a vorq_fast.WalletSigner", "signer")
