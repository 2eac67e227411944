"""Fetches results from the storage, all at one pace that keeps within its rate limit."""

import asyncio
import math

from .. import _runtime as runtime
from .._protocol import Answer, Coordinator, Lost
from .._protocol.jobs import not_served
from .._protocol.session import retry_after
from .health import Health

_MAX_FETCHES_AT_ONCE, _PACED_FETCHES_AT_ONCE = 32, 8
# Until a result's size is known, and then for large ones, fewer are fetched at once.
_FIRST_FETCHES_AT_ONCE, _MAX_BYTES_IN_FLIGHT = 4, 32 << 20
# The gap between fetches grows at each refusal and shrinks at each success. So it settles where
# about one fetch in fifty is refused, and goes away once the storage refuses none.
_FIRST_GAP_SECONDS, _NO_GAP_SECONDS, _MAX_GAP_SECONDS = 0.02, 0.001, 10
_GAP_GROWTH, _GAP_DECAY = 1.3, 0.995
_FIRST_PAUSE_SECONDS, _MAX_PAUSE_SECONDS, _MAX_RETRY_AFTER_SECONDS = 1, 15, 3600
# A result that is refused again this often, although others were served in between, is itself the
# cause. It then waits alone, and no longer sets the pace.
_REFUSALS_OF_ONE_RESULT = 2
FETCHING = "fetching results"


class Fetcher:
    def __init__(self, coordinator: Coordinator, health: Health) -> None:
        self._exchange, self._health = coordinator.jobs, health
        self._turn, self._place_freed = asyncio.Lock(), asyncio.Event()
        self._in_flight, self._largest = 0, 0.0
        self._gap, self._next_at = 0.0, -math.inf
        # Refusals in a row; and how often, in all, the pace was slowed and a result was served.
        self._refusals = self._pauses = self._served = 0

    async def fetch(self, cid: str) -> bytes:
        """Waits out the rate limit for as long as it takes. Any other failure is raised."""
        singled_out, served_at_last_refusal = 0, math.inf
        while True:
            await self._take_turn()
            pauses = self._pauses
            try:
                answer = await self._exchange.request_result(cid)
            except Lost as lost:
                raise not_served(lost) from None
            finally:
                self._in_flight -= 1
                self._place_freed.set()
            # Fetches that were in flight together are refused together, and count as one.
            is_news = pauses == self._pauses
            if answer.status == 429 or (answer.status == 503 and retry_after(answer)):
                singled_out += self._served > served_at_last_refusal
                served_at_last_refusal = self._served
                self._note_refusal(answer)
                if singled_out >= _REFUSALS_OF_ONE_RESULT:
                    await asyncio.sleep(_asked_wait(answer) or _MAX_PAUSE_SECONDS)
                elif is_news:
                    self._slow_down(answer)
            elif answer.status == 200:
                self._served += 1
                self._largest = max(len(answer.body), self._largest * 0.99, 1)
                if is_news:
                    self._speed_up()
                return answer.body
            else:
                raise not_served(answer)

    async def _take_turn(self) -> None:
        async with self._turn:
            while True:
                if self._in_flight >= self._places():
                    self._place_freed.clear()
                    await self._place_freed.wait()
                elif (wait := self._next_at - runtime.monotonic()) > _NO_GAP_SECONDS:
                    await asyncio.sleep(wait)
                else:
                    break
            self._in_flight += 1
            self._next_at = runtime.monotonic() + self._gap

    def _places(self) -> float:
        if self._refusals:
            return 1
        if not self._largest:
            return _FIRST_FETCHES_AT_ONCE
        most = _PACED_FETCHES_AT_ONCE if self._gap else _MAX_FETCHES_AT_ONCE
        return max(1, min(most, _MAX_BYTES_IN_FLIGHT // self._largest))

    def _slow_down(self, answer: Answer) -> None:
        if not self._refusals:
            self._gap = min(max(self._gap * _GAP_GROWTH, _FIRST_GAP_SECONDS), _MAX_GAP_SECONDS)
        pause = min(_FIRST_PAUSE_SECONDS * 2 ** min(self._refusals, 10), _MAX_PAUSE_SECONDS)
        pause = _asked_wait(answer) or pause
        self._refusals, self._pauses = self._refusals + 1, self._pauses + 1
        self._next_at = runtime.monotonic() + max(pause, self._gap)

    def _note_refusal(self, answer: Answer) -> None:
        error = not_served(answer)
        reason = f"{error.reason}: paid answers are waiting for its rate limit"
        self._health.note("storage", FETCHING, error.replace(reason=reason))

    def _speed_up(self) -> None:
        self._refusals = 0
        self._gap = self._gap * _GAP_DECAY if self._gap > _NO_GAP_SECONDS else 0
        # While fetches still wait for the pace, the trouble has not passed.
        if not (self._gap and self._turn.locked()):
            self._health.clear(FETCHING)


def _asked_wait(answer: Answer) -> float:
    return min(retry_after(answer), _MAX_RETRY_AFTER_SECONDS)
