"""What the commands of a run share: how a run is shown, and the names of its options."""

import argparse
import json
import shlex
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from .._core import WalletSigner, format_usd
from ..batch.run import RunReport, WorstCase, run_status
from ..errors import Error
from .batches import counted
from .keyfile import load_signer
from .progress import Progress
from .terminal import printable, tell

_OPTIONS = {
    "url": "--exchange",
    "output": "OUT",
    "file": "-o",
    "signer": "the wallet's key",
    "shapes": "--shape",
    "providers": "--provider",
}
_SAME_NAME = (
    "budget top_up limit retries pack window claim_within max_amount poll storage rules "
    "spread max_rate_in max_rate_out"
)
_RATE_SECONDS = 600  # The rate is that of about this long.
_FIRST_LOG_SECONDS, _LOG_SECONDS = 5, 60
_MOST_TROUBLES_TOLD = 20


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", metavar="OUT", help="the run's output, as given to run -o")
    parser.add_argument("--json", action="store_true", help="report in JSON, in atomic units")


def signer_of_run(args: argparse.Namespace) -> WalletSigner:
    """A sandbox's key was thrown away, so asking for one would hide the real answer."""
    keyless = run_status(args.output).sandbox
    return WalletSigner.generate() if keyless else load_signer(WalletSigner, args.key_file)


@contextmanager
def naming_options() -> Iterator[None]:
    """Turns the keyword in a refusal into the option that gave it."""
    options = _OPTIONS | {name: "--" + name.replace("_", "-") for name in _SAME_NAME.split()}
    try:
        yield
    except Error as error:
        if error.line is not None or error.path not in options:
            raise
        raise error.replace(path=options[error.path]) from None


def _bill(bill: RunReport | WorstCase, total: int) -> str:
    parts = total, bill.charge, bill.fee, bill.gas_fee
    usd = (format_usd(part, bill.decimals) for part in parts)
    return "${} (charge ${}, fee ${}, gas ${})".format(*usd)


def _duration(seconds: float) -> str:
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return counted(round(seconds / size), unit)
    return counted(max(1, round(seconds)), "second")


def _dropped(keys: Mapping[str, int]) -> str:
    return ", ".join(f"{printable(key)} ({counted(count, 'line')})" for key, count in keys.items())


def estimate_as_json(estimate: WorstCase) -> dict[str, Any]:
    amount = estimate.amount
    return asdict(estimate) | {
        "amount": amount,
        "amount_usd": format_usd(amount, estimate.decimals),
    }


def describe_estimate(estimate: WorstCase, budget: str | None) -> str:
    told = []
    if estimate.kept:
        told.append(f"Already answered or on order: {counted(estimate.kept, 'line')}.")
    if estimate.removed:
        jobs = counted(estimate.removed, "open job")
        told.append(f"To cancel, unless claimed: {jobs} for lines that have changed or gone.")
    if not estimate.jobs:
        return "\n".join([*told, "Nothing is left to order."])
    work = f"{counted(estimate.lines, 'line')} in {counted(estimate.jobs, 'job')}"
    cost = _bill(estimate, estimate.amount)
    told.append(f"To send: {work}, for about {cost} if each uses all of its tokens.")
    if estimate.small_pack_gas:
        gas = format_usd(estimate.small_pack_gas, estimate.decimals)
        told.append(f"If the backend takes only small packs of texts, gas is about ${gas} more.")
    told.append(
        f"At their usual pace, providers need roughly {_duration(estimate.seconds)} to claim them."
    )
    limit = "the budget" if budget is None else f"the budget of ${printable(budget)}"
    told.append(f"Retries and changes of price cost more. The only limit is {limit}.")
    if estimate.dropped_keys:
        told.append(f"Providers will drop these keys: {_dropped(estimate.dropped_keys)}.")
    return "\n".join(told)


def _counts(report: RunReport) -> str:
    done = f"{report.completed:,} of {report.lines:,} done"
    return f"{done}, {report.failed:,} failed, {report.running:,} running"


def follow_progress(progress: Progress, as_json: bool) -> Callable[[RunReport], None]:
    """A terminal shows each report, and a log gets a line now and then. Both get new trouble."""
    troubles: set[str] = set()
    samples: deque[tuple[float, int]] = deque()  # A time, and the lines that had ended by then.
    log_at = time.monotonic() + _FIRST_LOG_SECONDS

    def show(report: RunReport) -> None:
        nonlocal log_at
        if (
            (trouble := report.trouble)
            and trouble not in troubles
            and len(troubles) < _MOST_TROUBLES_TOLD
        ):
            troubles.add(trouble)
            progress.clear()
            tell(json.dumps({"waiting": trouble}) if as_json else f"Waiting: {printable(trouble)}")
        now, ended = time.monotonic(), report.completed + report.failed
        samples.append((now, ended))
        while samples[0][0] < now - _RATE_SECONDS:
            samples.popleft()
        since, ended_then = samples[0]
        rate = (ended - ended_then) / (now - since) if ended > ended_then else 0
        left = (report.lines - ended) / rate if rate else None
        pace = f", {rate * 60:,.0f} a minute, {_duration(left)} left" if left else ""
        text = f"{_counts(report)}, ${format_usd(report.paid, report.decimals)} spent{pace}"
        progress.draw(text)
        if not progress.on_terminal and now >= log_at:
            log_at = now + _LOG_SECONDS
            figures = _as_json(report) | {"rate": rate, "seconds_left": left and round(left)}
            tell(json.dumps({"progress": figures}) if as_json else text)

    return show


def how_to_go_on(output: object, may_cancel: bool = True) -> str:
    name = printable(shlex.quote(str(output)))
    cancel = f", or stop the jobs with: vorq-fast cancel {name}" if may_cancel else ""
    export = f"For the answers so far: vorq-fast export {name} -o FILE"
    return f"Repeat the run command to resume{cancel}. {export}"


def _as_json(report: RunReport) -> dict[str, Any]:
    files = {"output": str(report.output), "errors": str(report.errors)}
    sums = {"sent": report.sent, "waiting": report.waiting, "paid": report.paid}
    return asdict(report) | files | sums | {"paid_usd": format_usd(report.paid, report.decimals)}


def _show_files(report: RunReport) -> None:
    print(f"{counted(report.completed, 'answer')} in {printable(str(report.output))}")
    if report.failed:
        print(f"{counted(report.failed, 'failed line')} in {printable(str(report.errors))}")


def _show_cut(report: RunReport) -> None:
    if report.cut:
        print(f"Cut off at max_tokens: {counted(report.cut, 'answer')}.")


def show_export(report: RunReport, as_json: bool) -> None:
    if as_json:
        return print(json.dumps(_as_json(report)))
    _show_files(report)
    _show_cut(report)
    if rest := report.lines - report.completed - report.failed:
        later = "" if report.state == "running" else " Resume the run to collect or order them."
        print(f"No answer yet: {counted(rest, 'line')}.{later}")


def show_report(report: RunReport, as_json: bool) -> None:
    if as_json:
        return print(json.dumps(_as_json(report)))

    def usd(amount: int) -> str:
        return "$" + format_usd(amount, report.decimals)

    if report.state == "finished":
        _show_files(report)
        if not report.output.exists():
            print("The file of answers is gone. The same run command writes it again.")
    else:
        print(f"{report.state.capitalize()}: {_counts(report)}")
    _show_cut(report)
    if report.dropped_keys:
        print(f"Providers drop these keys: {_dropped(report.dropped_keys)}.")
    print(f"Paid {_bill(report, report.paid)} of a budget of {usd(report.budget)}.")
    if report.paid_for_others:
        print(f"Of that, {usd(report.paid_for_others)} was for lines that are not in the run now.")
    if report.held:
        print(f"Open jobs can cost {usd(report.held)} more.")
    if report.deposited and not report.sandbox:
        left = (
            ""
            if report.balance is None
            else f" {usd(report.balance)} was left, which vorq-fast withdraw takes back."
        )
        print(f"Deposited {usd(report.deposited)} on the exchange.{left}")
    if report.sandbox:
        print("This was a sandbox: the answers are made up, and no money was spent.")
    elif report.cancelled and report.completed < report.lines:
        collect = " Run it again to collect what is paid for." if report.state == "stopped" else ""
        print(f"The run is cancelled.{collect} With --retry-cancelled it orders the rest.")
    elif report.state == "stopped":
        print(f"Jobs may have ended since it was stopped. {how_to_go_on(report.output)}")
