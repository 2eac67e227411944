"""Follows a run's jobs to their ends: bills each, and writes its rows or tries its lines again."""

import asyncio
from collections.abc import Callable, Container, Iterator, Mapping

from ..._core import BatchLine
from ...errors import Code, Error
from ...exchange import Exchange, Outcome, Record
from .attempts import WALLET_IS_SHORT, Attempt
from .journal import paid_for
from .lines import Lane, Lines
from .placing import Placer
from .rows import Rows

_WEIGHT_AT_ONCE = 1024
_FETCH_ROUNDS = 3


class Collector:
    """It reads the journal's endings from the first, so a resumed run comes to the same state.

    `placed` has the keys of the jobs that earlier processes made.
    """

    def __init__(
        self,
        exchange: Exchange,
        lines: Lines,
        rows: Rows,
        placer: Placer,
        retries: int,
        placed: Container[str],
        weights: Mapping[str, int],
    ) -> None:
        self.jobs = 0
        self._exchange, self._lines, self._rows, self._placer = exchange, lines, rows, placer
        self._retries, self._placed, self._weights = retries, placed, weights

    async def work(self, on_step: Callable[[], None]) -> None:
        """Returns once every line has its row."""
        async for page in self._exchange.endings():
            # The files are read and written in order. The jobs of one line keep theirs.
            page.sort(key=lambda record: int(record.key.partition(".")[0]))
            for records in self._groups(page):
                await self._collect(records)
                on_step()
            if self._rows.completed + self._rows.failed == len(self._lines):
                return
            on_step()

    def _groups(self, page: list[Record]) -> Iterator[list[Record]]:
        """As many as can have their results in memory together."""
        start = weight = 0
        for end, record in enumerate(page, 1):
            weight += self._weights.get(record.model, 1)
            if weight >= _WEIGHT_AT_ONCE or end == len(page):
                yield page[start:end]
                start, weight = end, 0

    async def _collect(self, records: list[Record]) -> None:
        outcomes = await self._exchange.outcomes(records)
        for _ in range(_FETCH_ROUNDS - 1):
            missed = [at for at, each in enumerate(outcomes) if _is_unavailable(each)]
            again = await self._exchange.outcomes(records[at] for at in missed) if missed else []
            for at, outcome in zip(missed, again, strict=True):
                outcomes[at] = outcome
        attempts = [Attempt.from_key(record.key) for record in records]
        firsts = self._lines.parsed(attempt.first for attempt in attempts)
        for attempt, first, outcome in zip(attempts, firsts, outcomes, strict=True):
            members = self._lines.members(attempt)
            lines = [first] if attempt.size == 1 else self._lines.parsed(members)
            self._rows.bill(members, lines, paid_for(outcome.record))
            self._settle(attempt, members, lines, outcome)
            self._placer.ended(attempt)
            self.jobs += 1
            if attempt.size > 1:
                await asyncio.sleep(0)

    def _settle(
        self, attempt: Attempt, members: list[int], lines: list[BatchLine], outcome: Outcome
    ) -> None:
        halves = self._lines.halves(attempt) if attempt.size > 1 else []
        # What an earlier process made of this job stands, whatever its result reads as today.
        if any(half.key in self._placed for half in halves):
            self._queue(lines[0], halves)
            return
        error = outcome.error
        if outcome.result is not None:
            created = int(outcome.record.created_at)
            try:
                self._rows.answer(members, lines, outcome.result.raw, outcome.id, created)
                return
            except Error as refusal:
                error = refusal
        assert error is not None
        again = attempt.after(error.code)
        if attempt.is_split_by(error.code):
            self._queue(lines[0], halves)
        elif outcome.status != "completed" and (
            again.may_follow(error.code, self._retries) or again.key in self._placed
        ):
            self._queue(lines[0], [again])
            if error.code in WALLET_IS_SHORT and again.key not in self._placed:
                self._placer.unfunded = outcome.record.amount
        else:  # A job that completed is paid for, so it is not ordered again.
            self._rows.fail(members, error, outcome.id)

    def _queue(self, line: BatchLine, attempts: list[Attempt]) -> None:
        new = [attempt for attempt in attempts if attempt.key not in self._placed]
        self._placer.queue(Lane.of(line), new)


def _is_unavailable(outcome: Outcome) -> bool:
    return outcome.error is not None and outcome.error.code == Code.RESULT_UNAVAILABLE
