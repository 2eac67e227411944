"""An event loop whose clock jumps to the next timer whenever nothing is ready to run."""

import asyncio
import heapq
import itertools

from vorq_fast._runtime import CURRENT

# Each turn of the loop takes this long, so that code which spins on the clock comes to an end.
_TURN = 1e-6


class OutOfTime(AssertionError):
    """The simulation hangs: it has passed its limit, or nothing is left that could wake it."""


class _Task(asyncio.Task):
    """Hashes by its age and not by its address, so that sets of tasks replay in the same order."""

    def __init__(self, number, *arguments, **options):
        self._number = number
        super().__init__(*arguments, **options)

    def __hash__(self):
        return self._number


class VirtualLoop(asyncio.BaseEventLoop):
    """`held` maps each paused process to the callbacks that have come due since it was paused."""

    def __init__(self, limit):
        super().__init__()
        self.limit, self.held = limit, {}
        self._now, self._numbers = 0.0, itertools.count()
        self._timers = []
        self.set_task_factory(self._new_task)

    def _new_task(self, loop, coroutine, context=None, **options):
        task = _Task(next(self._numbers), coroutine, loop=loop, context=context, **options)
        runtime = CURRENT.get() if context is None else context.get(CURRENT)
        if hasattr(runtime, "adopt"):
            runtime.adopt(task)
        return task

    def time(self):
        return self._now

    def call_at(self, when, callback, *arguments, context=None):
        """Timers that are due together run in the order in which they were set."""
        timer = asyncio.TimerHandle(when, callback, arguments, self, context)
        heapq.heappush(self._timers, (when, next(self._numbers), timer))
        return timer

    def release(self, process):
        self._ready.extend(self.held.pop(process, ()))

    def run_in_executor(self, executor, work, *arguments):
        future = self.create_future()
        try:
            future.set_result(work(*arguments))
        except BaseException as error:
            future.set_exception(error)
        return future

    def _write_to_self(self):
        pass

    def _timer_handle_cancelled(self, handle):
        pass

    def _run_once(self):
        ready, timers = self._ready, self._timers
        self._now += _TURN
        while timers and timers[0][2].cancelled():
            heapq.heappop(timers)
        if not ready and not self._stopping:
            if not timers or timers[0][0] > self.limit:
                raise OutOfTime(f"still waiting after {self._now:,.0f} simulated seconds")
            self._now = max(self._now, timers[0][0])
        while timers and timers[0][0] <= self._now:
            ready.append(heapq.heappop(timers)[2])
        for _ in range(len(ready)):
            handle = ready.popleft()
            if handle.cancelled():
                continue
            if self.held and (held := self.held.get(handle._context.get(CURRENT))) is not None:
                held.append(handle)
            else:
                handle._run()
