"""Follows a run's jobs to their ends, and reads their results."""

import asyncio
from collections import deque
from contextlib import aclosing

from ...errors import Code
from ...exchange import Exchange, Record
from ...exchange.tasks import until_set
from .failures import FailureWatch
from .placing import Placer
from .state import RunJob, RunState

_RESULTS_IN_A_CALL = 1000
_FETCH_AGAIN_SECONDS = 1


class Collector:
    """Each of its three coroutines runs until it is cancelled. `news` is set at each step."""

    def __init__(
        self, exchange: Exchange, state: RunState, placer: Placer, watch: FailureWatch
    ) -> None:
        self.news = asyncio.Event()
        self._exchange, self._state, self._placer, self._watch = exchange, state, placer, watch
        self._has_results = asyncio.Event()
        self._unavailable: deque[tuple[Record, RunJob]] = deque()
        # Another process may have ended an open job while the journal was being read.
        self._after = 0 if state.open else state.last_ending

    async def follow_endings(self) -> None:
        state = self._state
        async for page in self._exchange.endings(self._after):
            for record in page:
                if record.key not in state.open:
                    continue
                job, error = state.end(record), record.error
                if error or not job.wanted:
                    self._placer.ended(record.key, job, error)
            if page:
                self._has_results.set()
                self.news.set()

    async def read_results(self) -> None:
        while True:
            self._has_results.clear()
            while self._state.unread:
                await self._read_some(self._state.unread)
            await until_set(self._has_results, None)

    async def read_late_results(self) -> None:
        """A paid answer is never given up. It is asked for apart, so that it delays no other."""
        while True:
            await asyncio.sleep(_FETCH_AGAIN_SECONDS)
            if self._unavailable:
                await self._read_some(self._unavailable)

    async def _read_some(self, queue: deque[tuple[Record, RunJob]]) -> None:
        some = [queue.popleft() for _ in range(min(len(queue), _RESULTS_IN_A_CALL))]
        jobs = {record.key: job for record, job in some}
        stream = self._exchange.stream_outcomes([record for record, _ in some])
        async with aclosing(stream):
            async for outcomes in stream:
                for outcome in outcomes:
                    job = jobs[outcome.key]
                    if outcome.error and outcome.error.code == Code.RESULT_UNAVAILABLE:
                        self._unavailable.append((outcome.record, job))
                        continue
                    error = self._state.read(job, outcome)
                    self._watch.note_result(outcome.record.model, error is None)
                    self._placer.ended(outcome.key, job, error)
                self.news.set()
