"""The three public calls. Each imports what it needs, so that signing a file stays light."""

from collections.abc import Callable, Mapping

from ..._core import WalletSigner
from ...errors import Code, Error, WrongType
from ...market import Shape, read_shapes
from ..chunks import File, OnError, StrPath
from .report import RunReport, WorstCase
from .settings import Settings, Usd


async def run_file(
    source: File,
    output: StrPath,
    signer: WalletSigner,
    url: str,
    *,
    budget: Usd,
    storage: str | None = None,
    rules: str | None = None,
    top_up: Usd | None = None,
    retries: int = 1,
    pack: int = 32,
    window: str | int = "batch",
    claim_within: float | None = None,
    max_amount: Usd = "10",
    shapes: Mapping[str, Shape] | None = None,
    poll: float | None = None,
    retry_cancelled: bool = False,
    sandbox: bool = False,
    on_error: OnError = None,
    on_quote: Callable[[WorstCase], object] | None = None,
    on_progress: Callable[[RunReport], object] | None = None,
) -> RunReport:
    """Answers each line of an OpenAI batch file, for at most `budget` USD. Call it again to resume.

        report = await run_file("in.jsonl", "answers.jsonl", signer, url, budget="5", top_up="1")

    Failed lines go to `answers.errors.jsonl`. Cancelling the call stops no job: `cancel_run` does.
    Before any money moves, `on_error` hears of each bad line and `on_quote` of the worst case.
    `sandbox=True` says that the exchange is a throwaway one, so each row is marked as made up
    and the run is never resumed. docs/runs.md has the other options.
    """
    if not isinstance(signer, WalletSigner):
        del signer  # It may be a raw key.
        raise _no_wallet()
    from .folder import RunFolder
    from .running import Run

    settings = Settings(
        budget=budget,
        retries=retries,
        pack=pack,
        window=window,
        claim_within=claim_within,
        max_amount=max_amount,
        top_up=top_up,
        shapes=read_shapes(shapes),
        poll=poll,
        retry_cancelled=retry_cancelled,
        sandbox=sandbox,
        on_error=on_error,
        on_quote=on_quote,
        on_progress=on_progress,
    )
    return await Run(RunFolder(output), signer, (url, storage, rules), settings).carry_out(source)


def run_status(output: StrPath) -> RunReport:
    """The run of this output, as it was last seen. It needs no key, and no network."""
    from .folder import RunFolder
    from .journal import read_report

    folder = RunFolder(output)
    return read_report(folder, folder.known_facts(), folder.watched)


async def cancel_run(output: StrPath, signer: WalletSigner, url: str | None = None) -> RunReport:
    """Stops each job that no provider has claimed, and keeps the run from ordering more.

    Claimed jobs go on and are paid for: they are the report's `running`. `run_file` then collects
    them, and writes the outputs. The exchange is the run's own, and a `url` must be that one.
    """
    if not isinstance(signer, WalletSigner):
        del signer  # It may be a raw key.
        raise _no_wallet()
    import asyncio

    from ...exchange import Exchange
    from .folder import RunFolder
    from .running import require_same_wallet

    folder = RunFolder(output)
    facts = folder.known_facts()
    if facts.sandbox:
        raise Error(Code.NOT_CANCELLABLE, "a sandbox's jobs are made up, and end with its process")
    require_same_wallet(facts, signer, url or facts.url)
    if (await asyncio.to_thread(run_status, output)).state != "finished":
        folder.cancelled = True
        where = facts.url, folder.journal, facts.storage
        async with Exchange(signer, *where, rules=facts.rules) as exchange:
            await exchange.cancel_all()
    return await asyncio.to_thread(run_status, output)


def _no_wallet() -> Error:
    return WrongType(Code.INVALID_FIELD, "must be a vorq_fast.WalletSigner", "signer")
