"""What `run`, `status` and `cancel` share: how a run is shown, and the names of its options."""

import argparse
import json
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict

from .._core import format_usd
from ..batch.run import RunReport, WorstCase
from ..errors import Error
from .batches import counted
from .terminal import printable

_OPTIONS = {"url": "--exchange", "output": "OUT", "signer": "the wallet's key", "shapes": "--shape"}
_SAME_NAME = "budget top_up retries pack window claim_within max_amount poll storage rules"


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", metavar="OUT", help="the run's output, as given to run -o")
    parser.add_argument("--json", action="store_true", help="report in JSON, in atomic units")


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


def show_worst_case(worst: WorstCase, as_json: bool) -> None:
    if as_json:
        text = json.dumps({"worst_case": {**asdict(worst), "amount": worst.amount}})
    else:
        work = f"{counted(worst.lines, 'line')} in {counted(worst.jobs, 'job')}"
        text = f"To send: {work}, for at most {_bill(worst, worst.amount)}."
    if worst.jobs:
        tell(text)


def tell(text: str, end: str = "\n") -> None:
    """On standard error. A terminal that has gone must not stop a run."""
    with suppress(OSError):
        print(text, end=end, file=sys.stderr, flush=True)


def _counts(report: RunReport) -> str:
    sent = f"{report.sent:,} of {report.lines:,} sent"
    return (
        f"{sent}, {report.running:,} running, {report.completed:,} done, {report.failed:,} failed"
    )


class RunProgress:
    """One line that is drawn again and again on a terminal. A log gets only new trouble."""

    def __init__(self, as_json: bool) -> None:
        self._on_terminal, self._as_json = sys.stderr.isatty(), as_json
        self._drawn = 0
        self._told: set[str] = set()

    def show(self, report: RunReport) -> None:
        if report.trouble and report.trouble not in self._told and len(self._told) < 20:
            self._told.add(report.trouble)
            self.clear()
            as_text = f"Waiting: {printable(report.trouble)}"
            tell(json.dumps({"waiting": report.trouble}) if self._as_json else as_text)
        if self._on_terminal:
            text = f"{_counts(report)}, ${format_usd(report.paid, report.decimals)} spent"
            text = text[: shutil.get_terminal_size().columns - 1]
            tell("\r" + text.ljust(self._drawn), end="")
            self._drawn = len(text)

    def clear(self) -> None:
        if self._drawn:
            tell("\r" + " " * self._drawn + "\r", end="")
            self._drawn = 0


def how_to_go_on(output: object) -> str:
    name = printable(shlex.quote(str(output)))
    return f"Run the same command to resume, or stop the jobs with: vorq-fast cancel {name}"


def show_report(report: RunReport, as_json: bool) -> None:
    if as_json:
        files = {"output": str(report.output), "errors": str(report.errors)}
        sums = {"sent": report.sent, "waiting": report.waiting, "paid": report.paid}
        usd = format_usd(report.paid, report.decimals)
        print(json.dumps(asdict(report) | files | sums | {"paid_usd": usd}))
        return
    if report.state == "finished":
        print(f"{counted(report.completed, 'answer')} in {printable(str(report.output))}")
        if not report.output.exists():
            print("That file is gone. The same run command writes it again.")
        if report.failed:
            print(f"{counted(report.failed, 'failed line')} in {printable(str(report.errors))}")
    else:
        print(f"{report.state.capitalize()}: {_counts(report)}")
    budget, held = (format_usd(each, report.decimals) for each in (report.budget, report.held))
    print(f"Paid {_bill(report, report.paid)} of a budget of ${budget}.")
    if report.held:
        print(f"Running jobs can cost ${held} more.")
    if report.sandbox:
        print("This was a sandbox: the answers are made up, and no money was spent.")
    elif report.cancelled and report.completed < report.lines:
        collect = " Run it again to collect what is paid for." if report.state == "stopped" else ""
        print(f"The run is cancelled.{collect} With --retry-cancelled it orders the rest.")
    elif report.state == "stopped":
        print(f"Jobs may have ended since it was stopped. {how_to_go_on(report.output)}")
