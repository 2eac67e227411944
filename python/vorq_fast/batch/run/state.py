"""Where each item of a run stands. The journal's jobs decide it, so any process finds the same."""

import asyncio
from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import add
from typing import NamedTuple

from ..._core import BoxKey
from ..._openai import Json, openai_form
from ...errors import Code, Error
from ...exchange import Journal, Outcome, Record
from ...exchange.results import kept_outcomes
from .folder import RunFolder
from .journal import pages_of, saved_report
from .lines import Lane, Lines
from .manifest import RunManifest, Tally
from .report import RunReport
from .rows import Rows, one_for_each_text, shares
from .vault import Vault, serial_of

# A line has the least state of its items. A cut answer ended at its limit of tokens.
WAITING, ORDERED, FAILED, ANSWERED, CUT = range(5)
# Stands in a job for an item that the run does not want today.
OTHER = -1


class RunJob:
    """A job that is open, or whose result has yet to be read. `amount` is its hold."""

    __slots__ = ("amount", "items", "wanted", "weights")

    def __init__(self, items: Sequence[int], weights: Sequence[int], amount: int = 0) -> None:
        self.items, self.weights, self.amount = items, weights, amount
        self.wanted = [item for item in items if item != OTHER] if OTHER in items else items


class Counts(NamedTuple):
    """Of lines."""

    waiting: int
    running: int
    failed: int
    completed: int
    cut: int


class RunState:
    """`removed` has the keys of the open jobs with an item that has left the file."""

    def __init__(self, lines: Lines, rows: Rows, retries: int, outages: list[tuple[int, str]]):
        self.lines, self.rows = lines, rows
        self.open: dict[str, RunJob] = {}
        self.unread: deque[tuple[Record, RunJob]] = deque()
        self.unread_jobs = self.unread_items = 0  # These include the ones that are being fetched.
        self.removed: list[str] = []
        self.paid = [0, 0, 0]  # Charge, fee and gas.
        self.paid_for_others = self.last_serial = self.last_ending = 0
        self.largest_packs: dict[Lane, int] = {}
        self.last_failure: tuple[int, Error] | None = None  # With the number of its line.
        self.failed_in_outage: set[int] = set()
        self._retries, self._outages = retries, outages
        self._states = bytearray(lines.wanted_items)
        self._counted = bytearray(), b""  # The states of items, and of their lines.
        self._given_up = bytearray(lines.wanted_items)
        self._jobs_of = array("I", [0]) * lines.wanted_items
        self._failures = array("I", [0]) * lines.wanted_items

    async def replay(
        self, journal: Journal, vault: Vault, manifest: RunManifest, key: BoxKey
    ) -> None:
        """Reads every job that the run has made, and the results that the journal keeps."""
        missing: list[tuple[Record, RunJob]] = []
        for page in pages_of(journal):
            for record in page:
                self._recall(record, vault)
            completed, self.unread = self.unread, deque()
            records = [record for record, _ in completed]
            outcomes = kept_outcomes(journal, records, key, manifest.decimals)
            for (record, job), outcome in zip(completed, outcomes, strict=True):
                if outcome.result is None:
                    missing.append((record, job))
                else:
                    self.read(job, outcome)
            self.last_serial = serial_of(page[-1].key)
            await asyncio.sleep(0)
        self.unread.extend(missing)

    def _recall(self, record: Record, vault: Vault) -> None:
        members, wanted = vault.members(record.key), self.lines.wanted_items
        found = [self.lines.item_with.get(digest) for digest, _ in members]
        items = [OTHER if item is None or item >= wanted else item for item in found]
        self.add(record.key, RunJob(items, [weight for _, weight in members], record.amount))
        if record.ending is not None:
            self.end(record)
        elif None in found:
            self.removed.append(record.key)

    def add(self, key: str, job: RunJob) -> None:
        self.open[key] = job
        for item in job.wanted:
            self._jobs_of[item] += 1
            self._judge(item)

    def withdraw(self, key: str) -> None:
        """For a job that was refused before it was stored."""
        self._release(self.open.pop(key))

    def end(self, record: Record) -> RunJob:
        """Bills a job. If it completed, its result waits in `unread`."""
        job = self.open.pop(record.key)
        self.last_ending = max(self.last_ending, record.ending or 0)
        self._bill(job, (record.charge or 0, record.fee or 0, record.gas_fee or 0))
        if (error := record.error) is None:
            if job.wanted:
                self.unread.append((record, job))
                self.unread_jobs += 1
                self.unread_items += len(job.items)
            return job
        if error.code == Code.ABANDONED:  # It may have run, and may be charged.
            self._fail(job, error, record)
        elif error.code in (Code.JOB_FAILED, Code.UNCLAIMED):
            self._count_failure(job, error, record)
        self._release(job)
        return job

    def _bill(self, job: RunJob, paid: tuple[int, int, int]) -> None:
        """A pack's texts share its gas equally, and the rest by their length."""
        self.paid = list(map(add, self.paid, paid))
        costs: Sequence[tuple[int, ...]] = [paid]
        if len(job.items) > 1:
            weights = job.weights, job.weights, [1] * len(job.items)
            costs = list(zip(*map(shares, paid, weights), strict=True))
        for item, cost in zip(job.items, costs, strict=True):
            if item == OTHER:
                self.paid_for_others += sum(cost)
            else:
                self.rows.add_cost(item, cost)

    def _count_failure(self, job: RunJob, error: Error, record: Record) -> None:
        self._note_failure(job, error)
        ending = record.ending or 0
        if any(ending > before and record.key <= last for before, last in self._outages):
            self.failed_in_outage.update(job.wanted)
        # A pack that fails does not say which of its texts is at fault.
        elif len(job.items) == 1 or error.code == Code.UNCLAIMED:
            for item in job.wanted:
                self._failures[item] += max(1, record.failures)
                if self._states[item] < ANSWERED:
                    self.rows.put(item, error, *_origin(record))

    def read(self, job: RunJob, outcome: Outcome) -> Error | None:
        """Takes in a paid job's result, or returns why it is no answer.

        Such a job is not ordered again, unless it is a pack whose result opened: a backend may
        answer only as many texts as it takes.
        """
        self.unread_jobs -= 1
        self.unread_items -= len(job.items)
        error = outcome.error
        if outcome.result is not None:
            try:
                self._answer(job, outcome.result.raw, outcome.record)
            except Error as refusal:
                error = refusal
        if error:
            self._note_failure(job, error)
            if outcome.result is None or len(job.items) == 1:
                self._fail(job, error, outcome.record)
        self._release(job)
        return error

    def _answer(self, job: RunJob, result: Json, record: Record) -> None:
        first = job.wanted[0]
        lane, (job_id, provider) = self.lines.lane(first), _origin(record)
        route, request = self.lines.form_of(first, len(job.items))
        created = int(record.created_at)
        body = openai_form(
            result, route, lane.model, job_id=job_id, request=request, created=created
        )
        bodies: Iterator[Json] = iter([body])
        if lane.options is not None:
            bodies = one_for_each_text(body, job.weights)
            self.largest_packs[lane] = max(self.largest_packs.get(lane, 0), len(job.items))
        for item, each in zip(job.items, bodies, strict=True):
            if item != OTHER and self._states[item] < ANSWERED:
                self.rows.put(item, each, job_id, provider)
                self._states[item] = CUT if _is_cut(each) else ANSWERED

    def _note_failure(self, job: RunJob, error: Error) -> None:
        for item in job.wanted[:1]:
            self.last_failure = self.lines.numbers[self.lines.first_line[item]], error.replace()

    def _fail(self, job: RunJob, error: Error, record: Record) -> None:
        for item in job.wanted:
            self.give_up(item, error, record)

    def give_up(self, item: int, error: Error, record: Record | None = None) -> None:
        """Fails an item for the rest of this process, whatever retries it has left."""
        if self._states[item] < ANSWERED:
            self.rows.put(item, error, *(_origin(record) if record else (None, None)))
            self._states[item], self._given_up[item] = FAILED, True

    def _release(self, job: RunJob) -> None:
        for item in job.wanted:
            self._jobs_of[item] -= 1
            self._judge(item)

    def _judge(self, item: int) -> None:
        if self._states[item] < ANSWERED and not self._given_up[item]:
            is_spent = self._failures[item] > self._retries
            self._states[item] = ORDERED if self._jobs_of[item] else FAILED if is_spent else WAITING

    def tries_left(self, item: int) -> int:
        return self._retries + 1 - self._failures[item]

    def is_waiting(self, item: int) -> bool:
        return self._states[item] == WAITING

    def first_waiting_item(self, line: int) -> int | None:
        for item in self.lines.items_of(line):
            if self._states[item] == WAITING:
                return item
        return None

    def waiting_items(self) -> Iterator[int]:
        """Those that were in an outage come last, in case they were its cause."""
        waiting = (item for item, state in enumerate(self._states) if state == WAITING)
        yield from (item for item in waiting if item not in self.failed_in_outage)
        yield from filter(self.is_waiting, sorted(self.failed_in_outage))

    def unfinished_items(self) -> int:
        return self._states.count(WAITING) + self._states.count(ORDERED)

    @property
    def is_done(self) -> bool:
        return WAITING not in self._states and ORDERED not in self._states

    @property
    def held(self) -> int:
        return sum(job.amount for job in self.open.values())

    def budget_left(self, budget: int) -> int:
        """The holds of removed jobs are not taken off, since most are about to be cancelled."""
        removed = sum(self.open[key].amount for key in self.removed if key in self.open)
        return budget - sum(self.paid) - self.held + removed

    def counts(self) -> Counts:
        # Counting is slow, and a run is mostly idle.
        if self._counted[0] != self._states or not self._counted[1]:
            self._counted = self._states.copy(), bytes(self.lines.least_of_each(self._states))
        waiting, running, failed, answered, cut = map(self._counted[1].count, range(CUT + 1))
        return Counts(waiting, running, failed, answered + cut, cut)

    def tally(self, finished: bool) -> Tally:
        counts = self.counts()
        completed = counts.completed + min(self.unread_items, counts.running)
        others = self.paid_for_others
        return Tally(self.last_ending, completed, counts.failed, counts.cut, others, finished)

    def report(self, folder: RunFolder, manifest: RunManifest) -> RunReport:
        counts, (charge, fee, gas_fee) = self.counts(), self.paid
        return replace(
            saved_report(folder, manifest),
            running=counts.running,
            completed=counts.completed,
            failed=counts.failed,
            cut=counts.cut,
            charge=charge,
            fee=fee,
            gas_fee=gas_fee,
            held=self.held,
            paid_for_others=self.paid_for_others,
        )

    def ended_lines(self) -> Iterator[tuple[int, int | None]]:
        """Each line that has ended, with its first failed item if it has one."""
        for index, state in enumerate(self.lines.least_of_each(self._states)):
            if state == FAILED:
                items = self.lines.items_of(index)
                yield index, next(item for item in items if self._states[item] == FAILED)
            elif state > FAILED:
                yield index, None


def _origin(record: Record) -> tuple[str, int | None]:
    """A job's last order, and its provider if one claimed it."""
    return record.order_id, record.ran_by


def _is_cut(body: Json) -> bool:
    if "choices" in body:
        return any(choice["finish_reason"] == "length" for choice in body["choices"])
    return body.get("incomplete_details") == {"reason": "max_output_tokens"}
