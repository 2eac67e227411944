"""`vorq-fast run`: turns a batch file into answers and a bill, or resumes doing so."""

import argparse
import asyncio
import json
import logging
import signal
import sys
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from operator import attrgetter
from typing import Any, TypeVar

from .._core import WalletSigner
from ..batch import BadLines
from ..batch.run import RunReport, WorstCase, estimate_run, run_file, run_status
from ..errors import Code, Error
from . import _STOP_SIGNALS
from .batches import counted, load_market, source
from .connection import add_exchange_options, exchange_url
from .keyfile import load_signer
from .memory import rare_collections, share_one_heap
from .messages import complain
from .options import add_placement_options, add_shape_option, placement_of
from .progress import Progress
from .runs import (
    describe_estimate,
    estimate_as_json,
    follow_progress,
    how_to_go_on,
    naming_options,
    show_report,
)
from .terminal import occupy_standard_descriptors, tell, work_stands
from .trial import add_sandbox_option, start_sandbox

if sys.platform == "win32":
    from asyncio import run as run_loop
else:
    from uvloop import run as run_loop

_T = TypeVar("_T")

_PASSED_ON = "limit retries pack window claim_within max_amount respell retry_cancelled"
_MOST_BAD_LINES_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="IN", help="OpenAI batch lines; - for standard input")
    add("-o", "--output", metavar="OUT", help="where the answers go")
    add("--budget", metavar="USD", help="the most that the run may pay in all")
    add("--limit", type=int, metavar="N", help="answer only the first N lines")
    add("--dry-run", action="store_true", help="check and price the lines, and order nothing")
    add("--market", metavar="FILE", help="for --dry-run: take the prices from a market file")
    add("--top-up", metavar="USD", help="deposit what the balance is short, plus this much")
    add("--retries", type=int, default=1, metavar="N", help="of a failed line (default 1)")
    add("--pack", type=int, metavar="N", help="texts to embed in one job (default: what works)")
    add("--window", default="batch", help="batch or 24h (the default), or async or 1h")
    add("--claim-within", type=float, metavar="SECONDS", help="give up a job that waits this long")
    add("--max-amount", default="10", metavar="USD", help="the limit of one job (default 10)")
    add_placement_options(parser)
    add_shape_option(parser)
    add("--poll", type=float, metavar="SECONDS", help="between looks at running jobs")
    add("--retry-cancelled", action="store_true", help="order what a cancelled run left undone")
    add("--json", action="store_true", help="report in JSON, in atomic units")
    add_exchange_options(parser)
    add_sandbox_option(parser)
    parser.set_defaults(misused=parser.error)


def run(args: argparse.Namespace) -> int:
    if not args.dry_run:
        needed = {"-o/--output": args.output, "--budget": args.budget}
        if missing := [name for name, value in needed.items() if value is None]:
            args.misused(f"the following arguments are required: {', '.join(missing)}")
        if args.market:
            args.misused("--market goes only with --dry-run")
    elif args.market and (args.exchange or args.sandbox):
        args.misused("--market goes with neither --exchange nor --sandbox")
    options = {name: getattr(args, name) for name in _PASSED_ON.split()} | placement_of(args)
    options |= {"shapes": dict(args.shape), "on_error": _first_errors(args.json)}
    try:
        with ExitStack() as stack, naming_options():
            _tune_process(stack)
            return (_dry_run if args.dry_run else _run)(args, options, stack)
    except BadLines as error:
        is_cut = error.count > _MOST_BAD_LINES_SHOWN
        shown = f", of which the first {_MOST_BAD_LINES_SHOWN} are shown" if is_cut else ""
        reason = f"{counted(error.count, 'bad line')}{shown}; nothing was sent"
        raise Error(Code.BAD_LINES, reason) from None


def _first_errors(as_json: bool) -> Callable[[Error], None]:
    places = iter(range(_MOST_BAD_LINES_SHOWN))

    def show(error: Error) -> None:
        if next(places, None) is not None:
            complain(error, as_json)

    return show


def _run(args: argparse.Namespace, options: dict[str, Any], stack: ExitStack) -> int:
    progress = Progress()
    stack.callback(progress.clear)
    show_progress, has_begun = follow_progress(progress, args.json), False

    def on_quote(estimate: WorstCase) -> None:
        if estimate.jobs or estimate.removed:
            as_json = json.dumps({"worst_case": estimate_as_json(estimate)})
            tell(as_json if args.json else describe_estimate(estimate, args.budget))

    def on_progress(report: RunReport) -> None:
        nonlocal has_begun
        has_begun = True
        show_progress(report)

    options |= {"budget": args.budget, "on_quote": on_quote, "on_progress": on_progress}
    try:
        work = run_file(source(args.source), args.output, **_exchange(args, stack), **options)
        report = run_loop(_until_signalled(work))
    except (KeyboardInterrupt, Error) as stop:
        code = stop.code if isinstance(stop, Error) else None
        if code == Code.INSUFFICIENT_BALANCE and args.top_up is None:
            stop.add_note("--top-up 0 deposits just what is short")
        if not args.sandbox and (has_begun or isinstance(stop, KeyboardInterrupt)):
            is_outage = code == Code.TOO_MANY_FAILURES
            jobs = "The run has stopped ordering." if is_outage else "Jobs that were sent go on."
            stop.add_note(f"{jobs} {how_to_go_on(args.output, may_cancel=not is_outage)}")
        raise
    progress.clear()
    with work_stands():
        show_report(report, args.json)
    return 1 if report.failed else 0


def _dry_run(args: argparse.Namespace, options: dict[str, Any], stack: ExitStack) -> int:
    earlier = None
    if args.output and not args.sandbox:
        with suppress(Error):  # `estimate_run` names any fault but that there is no such run.
            earlier = run_status(args.output)
    signer = load_signer(WalletSigner, args.key_file) if earlier and not earlier.sandbox else None
    if args.sandbox:
        market: Any = start_sandbox(args, stack).url
    else:
        market = load_market(args.market) if args.market else exchange_url(args)
    output = None if args.sandbox else args.output
    work = estimate_run(source(args.source), market, output, signer, rules=args.rules, **options)
    estimate = run_loop(_until_signalled(work))
    if args.json:
        print(json.dumps(estimate_as_json(estimate)))
    else:
        print(describe_estimate(estimate, args.budget))
        print("This was a dry run: nothing was ordered.")
    return 0


def _tune_process(stack: ExitStack) -> None:
    occupy_standard_descriptors()
    stack.enter_context(rare_collections())
    share_one_heap()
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


async def _until_signalled(work: Coroutine[Any, Any, _T]) -> _T:
    """A signal cancels the work, and reaches its own handler once the work has cleaned up."""
    loop, task = asyncio.get_running_loop(), asyncio.create_task(work)
    # Each thread's allocator keeps the memory of the largest call that it has handled.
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
