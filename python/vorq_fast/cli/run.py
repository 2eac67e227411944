"""`vorq-fast run`: turns a batch file into answers and a bill, or resumes doing so."""

import argparse
import asyncio
import logging
import signal
import sys
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from operator import attrgetter
from typing import Any

from .._core import WalletSigner
from ..batch import BadLines
from ..batch.run import RunReport, run_file
from ..errors import Code, Error
from . import _STOP_SIGNALS
from .batches import counted, source
from .connection import add_exchange_options, exchange_url
from .keyfile import load_signer
from .memory import rare_collections
from .messages import complain
from .options import add_shape_option
from .runs import RunProgress, how_to_go_on, naming_options, show_report, show_worst_case
from .terminal import occupy_standard_descriptors, work_stands
from .trial import add_sandbox_option, start_sandbox

if sys.platform == "win32":
    from asyncio import run as run_loop
else:
    from uvloop import run as run_loop

_PASSED_ON = (
    "budget",
    "retries",
    "pack",
    "window",
    "claim_within",
    "max_amount",
    "retry_cancelled",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="IN", help="OpenAI batch lines; - for standard input")
    add("-o", "--output", required=True, metavar="OUT", help="where the answers go")
    add("--budget", required=True, metavar="USD", help="the most that the run may pay in all")
    add("--top-up", metavar="USD", help="deposit what the balance is short, plus this much")
    add("--retries", type=int, default=1, metavar="N", help="of a failed line (default 1)")
    add("--pack", type=int, default=32, metavar="N", help="embeddings in one job (default 32)")
    add("--window", default="batch", help="batch or 24h (the default), or async or 1h")
    add("--claim-within", type=float, metavar="SECONDS", help="give up a job that waits this long")
    add("--max-amount", default="10", metavar="USD", help="the limit of one job (default 10)")
    add_shape_option(parser)
    add("--poll", type=float, metavar="SECONDS", help="between looks at running jobs")
    add("--retry-cancelled", action="store_true", help="order what a cancelled run left undone")
    add("--json", action="store_true", help="report in JSON, in atomic units")
    add_exchange_options(parser)
    add_sandbox_option(parser)


def run(args: argparse.Namespace) -> int:
    progress = RunProgress(args.json)
    has_begun = False

    def on_progress(report: RunReport) -> None:
        nonlocal has_begun
        has_begun = True
        progress.show(report)

    try:
        with ExitStack() as stack, naming_options():
            stack.callback(progress.clear)
            _tune_process(stack)
            work = run_file(
                source(args.source),
                args.output,
                **_exchange(args, stack),
                **{name: getattr(args, name) for name in _PASSED_ON},
                shapes=dict(args.shape),
                on_error=lambda error: complain(error, args.json),
                on_quote=lambda worst: show_worst_case(worst, args.json),
                on_progress=on_progress,
            )
            report = run_loop(_until_signalled(work))
    except BadLines as error:
        raise Error(
            Code.BAD_LINES, f"{counted(error.count, 'bad line')}; nothing was sent"
        ) from None
    except (KeyboardInterrupt, Error) as stop:
        if not args.sandbox and (has_begun or isinstance(stop, KeyboardInterrupt)):
            stop.add_note(f"Jobs that were sent go on. {how_to_go_on(args.output)}")
        raise
    with work_stands():
        show_report(report, args.json)
    return 1 if report.failed else 0


def _tune_process(stack: ExitStack) -> None:
    occupy_standard_descriptors()
    stack.enter_context(rare_collections())
    # The progress line tells of trouble with the exchange, so only tracebacks are logged.
    log, has_traceback = logging.getLogger("vorq_fast.exchange"), attrgetter("exc_info")
    log.addFilter(has_traceback)
    stack.callback(log.removeFilter, has_traceback)


def _exchange(args: argparse.Namespace, stack: ExitStack) -> dict[str, Any]:
    """The keywords that say where the run goes, and who pays."""
    if not args.sandbox:
        url, signer = exchange_url(args), load_signer(WalletSigner, args.key_file)
        where = {"url": url, "storage": args.storage, "rules": args.rules}
        return {"signer": signer, **where, "top_up": args.top_up, "poll": args.poll}
    sandbox = start_sandbox(args, stack)
    where = {"url": sandbox.url, "storage": sandbox.storage, "sandbox": True}
    pace = {"top_up": args.top_up or "10", "poll": args.poll or 0.05}
    return {"signer": WalletSigner.generate(), **where, **pace}


async def _until_signalled(work: Coroutine[Any, Any, RunReport]) -> RunReport:
    """A signal cancels the work, and reaches its own handler once the work has cleaned up."""
    loop, task = asyncio.get_running_loop(), asyncio.create_task(work)
    # Each thread's allocator keeps the memory of the largest wave that it has handled.
    loop.set_default_executor(ThreadPoolExecutor(2))
    caught: list[int] = []
    handlers = {each: old for each in _STOP_SIGNALS if callable(old := signal.getsignal(each))}

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def stop(number: int, _: object) -> None:
        restore()  # A second signal does not wait.
        caught.append(number)
        loop.call_soon_threadsafe(task.cancel)

    try:
        for number in handlers:
            signal.signal(number, stop)
    except ValueError:  # Only the main thread gets signals.
        return await task
    try:
        return await task
    finally:
        restore()
        if caught:
            signal.raise_signal(caught[0])
