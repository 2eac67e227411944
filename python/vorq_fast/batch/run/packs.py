"""The items of a lane that wait to be ordered, and how texts to embed are packed into jobs.

Gas is paid for each job, so larger packs are cheaper, but no backend says how many texts it takes.
A pack larger than any that has worked is a probe, and the lane waits for its answer.
"""

from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ... import _runtime as runtime
from .lines import Lines

FIRST_PACK, LARGEST_PACK = 32, 512

_PACK_BYTES = 256 << 10
# After this long the next probe is sent, so that one hung job does not hold the lane.
_PROBE_SECONDS = 300
# A size is given up when this many probes have failed at it. One may have had a bad text.
_FAILURES_OF_A_SIZE = 2
# While nothing has worked, the provider is a likelier cause than a limit below this.
_SMALLEST_GUESS = 4


class Pack(NamedTuple):
    """The items of one job. A piece is a part of a pack that failed."""

    items: Sequence[int]
    is_probe: bool = False
    is_piece: bool = False


class _Numbers:
    """A queue of numbers in four bytes each, where a deque would take forty."""

    def __init__(self) -> None:
        self._numbers, self._head = array("I"), 0
        self.append, self.extend = self._numbers.append, self._numbers.extend

    def __len__(self) -> int:
        return len(self._numbers) - self._head

    def first(self) -> int:
        return self._numbers[self._head]

    def popleft(self) -> int:
        self._head += 1
        return self._numbers[self._head - 1]


class Queue:
    """Whole lines, which go one to a job. `open` counts the jobs taken and not yet ended."""

    def __init__(self) -> None:
        self.items = _Numbers()
        self.open = 0
        self._next: deque[Pack] = deque()

    def __bool__(self) -> bool:
        return bool(self.items or self._next)

    def take(self) -> Pack | None:
        """`None` if nothing is to be ordered now."""
        pack = self._next.popleft() if self._next else self._fresh() if self.items else None
        self.open += pack is not None
        return pack

    def _fresh(self) -> Pack | None:
        return Pack((self.items.popleft(),))

    def put_back(self, pack: Pack) -> None:
        self._next.appendleft(pack)

    def drain(self) -> Iterator[int]:
        while self._next:
            yield from self._next.popleft().items
        while self.items:
            yield self.items.popleft()

    def worked(self, pack: Pack) -> None:
        """Only the size of a pack of texts teaches anything."""

    def failed(self, pack: Pack) -> None:
        self.halve(pack)

    def halve(self, pack: Pack) -> None:
        """Done again and again, it leaves a bad text alone in its job."""
        self._split(pack.items, (len(pack.items) + 1) // 2)

    def _split(self, items: Sequence[int], size: int) -> None:
        for start in range(0, len(items), size):
            self._next.append(Pack(items[start : start + size], is_piece=True))


class Packer(Queue):
    """`most` is the caller's limit on a pack. `worked_before` is the largest of an earlier run."""

    def __init__(self, lines: Lines, most: int | None, worked_before: int = 0) -> None:
        super().__init__()
        self._lines, self._keeps_lines_whole = lines, most is not None
        self._most = most or LARGEST_PACK
        self._proven = 1 if most == 1 else 0
        # The size of the next probe, or 0 once the size has settled.
        self._trial = 0 if most == 1 else most or min(max(FIRST_PACK, worked_before), LARGEST_PACK)
        self._failed_sizes: list[int] = []
        self._hold_until = float("-inf")
        self._not_awaited = 0  # Open jobs that have outlasted a wait for a probe.

    def _fresh(self) -> Pack | None:
        if not self._trial:
            return Pack(self._fill(self._proven))
        if runtime.monotonic() >= self._hold_until:
            self._not_awaited = self.open
        elif self.open > self._not_awaited:
            return None
        self._not_awaited = min(self._not_awaited, self.open)
        items = self._fill(self._trial)
        is_probe = self._is_larger(len(items))
        self._hold_until = runtime.monotonic() + _PROBE_SECONDS * is_probe
        return Pack(items, is_probe)

    def _fill(self, most: int) -> list[int]:
        waiting, first_line = self.items, self._lines.first_line
        items = [waiting.popleft()]
        size = self._lines.size(items[0])
        while waiting:
            size += self._lines.size(waiting.first())
            same_line = (
                self._keeps_lines_whole and first_line[waiting.first()] == first_line[items[0]]
            )
            if not same_line and (len(items) >= most or size > _PACK_BYTES):
                break
            items.append(waiting.popleft())
        return items

    def _is_larger(self, size: int) -> bool:
        """Whether enough is gained to be worth a probe."""
        return size > self._proven * 5 // 4

    def worked(self, pack: Pack) -> None:
        if (size := min(len(pack.items), self._most)) > self._proven:
            self._proven = size
            self._choose_trial()

    def failed(self, pack: Pack) -> None:
        size = len(pack.items)
        if not pack.is_probe or not self._is_larger(size) or size > self._most:
            self.halve(pack)
        elif self._proven:
            self._failed_sizes.append(size)
            self._choose_trial()
            self._split(pack.items, self._proven)
        else:  # The next probe has other texts, in case one of these was the cause.
            self.items.extend(pack.items)
            self._trial = max(size // 4, min(_SMALLEST_GUESS, len(self.items) // 2), 1)

    def _choose_trial(self) -> None:
        """Four times the proven size, or twice where a failure lies on the way."""
        for factor, failures in ((4, 1), (2, _FAILURES_OF_A_SIZE)):
            size = min(factor * self._proven, self._most)
            if self._is_larger(size) and sum(n <= size for n in self._failed_sizes) < failures:
                self._trial = size
                return
        self._trial = 0
