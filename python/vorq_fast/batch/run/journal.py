"""Reads a run's state from its journal, and keeps its budget in the ledger."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...errors import Code, Error
from ...exchange import Journal, Record
from ...metering import Ledger
from .attempts import Attempt
from .folder import Facts, RunFolder
from .report import RunReport, State

ACCOUNT = "run"
MOST_BUDGET = 2**60
PARTS = "charge", "fee", "gas_fee"

_BEYOND = "beyond the budget"


def set_budget(ledger: Ledger, budget: int) -> None:
    """Leaves the run's account that much in all. Every job's hold and charge come out of it.

    A ledger has no debit, so the account gets all that any run may have, and a hold keeps back the
    rest. Resizing it raises or lowers the budget in one step.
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


def records_of(journal: Journal) -> Iterator[Record]:
    after = ""
    while page := journal.records(after):
        yield from page
        after = page[-1].key


def paid_for(record: Record) -> tuple[int, int, int]:
    return record.charge or 0, record.fee or 0, record.gas_fee or 0


def blank_report(folder: RunFolder, facts: Facts) -> RunReport:
    return RunReport(
        state="running",
        output=folder.output,
        errors=folder.errors,
        lines=facts.lines,
        budget=facts.budget,
        decimals=facts.decimals,
        cancelled=folder.cancelled,
        sandbox=facts.sandbox,
    )


def read_report(folder: RunFolder, facts: Facts, watched: bool) -> RunReport:
    sums: Counter[str] = Counter()
    jobs = 0
    with Journal(folder.journal) as journal:
        for record in records_of(journal):
            attempt, jobs = Attempt.from_key(record.key), jobs + 1
            if record.ending is None:
                sums["running"] += attempt.size
                sums["held"] += record.amount
                continue
            for part, amount in zip(PARTS, paid_for(record), strict=True):
                sums[part] += amount
            if (error := record.error) is None:
                sums["completed"] += attempt.size
            elif not (
                attempt.is_split_by(error.code)
                or attempt.after(error.code).may_follow(error.code, facts.retries)
            ):
                sums["failed"] += attempt.size
    # Only the outputs know which results could be read, and which lines were never sent.
    written = facts.written if facts.written and facts.written[0] == jobs else None
    if written:
        _, sums["completed"], sums["failed"] = written
    counts: dict[str, Any] = dict(sums)
    state: State = "running" if watched else "finished" if written else "stopped"
    return replace(blank_report(folder, facts), state=state, **counts)
