"""Times rivals in turn on distinct inputs, once they have shown that they do the same work."""

import contextlib
import itertools
import math
import statistics
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

ROUNDS = 5
FEWEST_CALLS = 200


@dataclass
class Contender:
    """One way to do a job.

    With `threads`, `call` takes all of `inputs` as a batch. Without, it takes one at a time, and
    each output is dropped at once, which spares it the fresh memory that a batch pays for.
    """

    name: str
    call: Callable[[Any], Any]
    inputs: Sequence[Any]
    threads: int | None = None
    setting: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext
    _next: Iterator[Any] = field(init=False)

    def __post_init__(self) -> None:
        self._next = itertools.cycle(self.inputs)

    @property
    def label(self) -> str:
        if self.threads is None:
            return self.name
        return f"{self.name}, {self.threads} thread{'' if self.threads == 1 else 's'}"

    def first_outputs(self, count: int) -> list[Any]:
        inputs = self.inputs[:count]
        with self.setting():
            return list(self.call(inputs) if self.threads else map(self.call, inputs))

    def step(self, calls: int = 1) -> int:
        """Makes `calls` calls, inside `setting`, and returns how many inputs they took."""
        if self.threads:
            deque(map(self.call, itertools.repeat(self.inputs, calls)), maxlen=0)
            return calls * len(self.inputs)
        deque(map(self.call, itertools.islice(self._next, calls)), maxlen=0)
        return calls

    def rate(self, seconds: float, cpu_time: bool = False) -> float:
        """Inputs a second, over at least one call and about `seconds`.

        `cpu_time` leaves out the time that other processes take from a single thread.
        """
        clock = time.thread_time if cpu_time and self.threads in (None, 1) else time.perf_counter
        with self.setting():
            start = clock()
            done, calls = self.step(), 1
            # The clock is read a few times in all, since reading it costs as much as a fast call.
            while (elapsed := clock() - start) < seconds:
                more = min(4 * calls + 1, math.ceil(calls * (seconds / max(elapsed, 1e-9) - 1)))
                done += self.step(more)
                calls += more
        return done / elapsed

    def latencies(self, seconds: float) -> dict[str, float]:
        """Percentiles of single calls, in microseconds, over `FEWEST_CALLS` or more."""
        took: list[float] = []
        with self.setting():
            deadline = time.perf_counter() + seconds
            for one in self._next:
                start = time.perf_counter()
                self.call(one)
                end = time.perf_counter()
                took.append((end - start) * 1e6)
                if end > deadline and len(took) >= FEWEST_CALLS:
                    break
        cuts = statistics.quantiles(took, n=100, method="inclusive")
        return {"calls": len(took), **{f"p{rank}": cuts[rank - 1] for rank in (50, 90, 99)}}


@dataclass
class Trial:
    """Contenders for one job. `meaning` turns an output into what all of them must agree on."""

    job: str
    workload: str
    contenders: list[Contender]
    meaning: Callable[[Any], object] = lambda output: output

    def check(self) -> None:
        """Raises unless all agree. It takes enough inputs to fill the lanes of a batch."""
        first, *others = (
            [self.meaning(output) for output in contender.first_outputs(9)]
            for contender in self.contenders
        )
        for contender, meanings in zip(self.contenders[1:], others, strict=True):
            if meanings != first:
                raise RuntimeError(f"{self.job}, {self.workload}: {contender.label} disagrees")

    def rates(
        self, seconds: float, rounds: int | None = None, cpu_time: bool = False
    ) -> dict[str, float]:
        """Each contender's best rate of several rounds, by label. A round gives each one turn."""
        self.check()
        best = dict.fromkeys((contender.label for contender in self.contenders), 0.0)
        rounds = rounds or ROUNDS
        for _ in range(rounds):
            for contender in self.contenders:
                best[contender.label] = max(
                    best[contender.label], contender.rate(seconds / rounds, cpu_time)
                )
        return best
