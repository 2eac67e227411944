"""Reads a run's journal with no key, and keeps its budget in the ledger."""

from collections.abc import Iterator
from dataclasses import replace

from ..._store import StoreLocation
from ...errors import Code, Error
from ...exchange import Journal, Record
from ...metering import Ledger
from .folder import RunFolder
from .manifest import RunManifest
from .report import RunReport
from .vault import size_of

ACCOUNT = "run"
MOST_BUDGET = 2**60

_BEYOND = "beyond the budget"


def store_of(folder: RunFolder) -> StoreLocation:
    return StoreLocation(folder.journal, bulk=True)


def set_budget(ledger: Ledger, budget: int) -> None:
    """Leaves the run's account that much in all. Every job's hold and charge come out of it.

    A ledger has no debit, so the account gets all that any run may have, and a hold keeps back the
    rest. Resizing that hold raises or lowers the budget in one step.
    """
    ledger.credit(ACCOUNT, ACCOUNT, MOST_BUDGET)
    ledger.reserve(_BEYOND, ACCOUNT, 1)
    try:
        ledger.resize(_BEYOND, MOST_BUDGET - budget)
    except Error as error:
        if error.code != Code.INSUFFICIENT_FUNDS:
            raise
        reason = "is below what the run has already paid and holds"
        raise Error(Code.OVER_BUDGET, reason, "budget") from None


def pages_of(journal: Journal) -> Iterator[list[Record]]:
    after = ""
    while page := journal.records(after):
        yield page
        after = page[-1].key


def cancel_open_jobs(journal: Journal) -> None:
    """Asks for it in the store, so that the next client to open the store sends none of them."""
    after = ""
    while page := journal.open_records(after=after):
        journal.cancel([record.key for record in page])
        after = page[-1].key


def saved_report(folder: RunFolder, manifest: RunManifest) -> RunReport:
    """What the manifest knows. The caller adds the bill and the open jobs."""
    tally = manifest.tally
    return RunReport(
        state="finished" if tally.finished else "stopped",
        output=folder.output,
        errors=folder.errors,
        lines=manifest.lines,
        completed=tally.completed,
        failed=tally.failed,
        cut=tally.cut,
        paid_for_others=tally.paid_for_others,
        deposited=manifest.deposited,
        balance=manifest.balance,
        budget=manifest.budget,
        decimals=manifest.decimals,
        dropped_keys=manifest.dropped_keys,
        cancelled=folder.cancelled,
        sandbox=manifest.sandbox,
    )


def read_report(folder: RunFolder, manifest: RunManifest, is_running: bool) -> RunReport:
    """The saved counts, brought up to date with the jobs that are open or have completed since."""
    report = saved_report(folder, manifest)
    charge = fee = gas_fee = held = running = completed = 0
    with Journal(store_of(folder)) as journal:
        for page in pages_of(journal):
            for record in page:
                if record.ending is None:
                    running += size_of(record.key)
                    held += record.amount
                    continue
                charge += record.charge or 0
                fee += record.fee or 0
                gas_fee += record.gas_fee or 0
                if record.ending > manifest.tally.ending and record.status == "completed":
                    completed += size_of(record.key)
    if manifest.format_1 and running:  # It may have been resumed after it wrote its outputs.
        report = replace(report, state="stopped", failed=0)
    # A pack's texts stand for its lines here, and may outnumber them.
    completed = min(completed, report.waiting)
    return replace(
        report,
        state="running" if is_running else report.state,
        running=min(running, report.waiting - completed),
        completed=report.completed + completed,
        charge=charge,
        fee=fee,
        gas_fee=gas_fee,
        held=held,
    )
