"""A simulated process: it has a clock of its own, and it can be paused or killed."""

import asyncio
import contextvars
import random

from vorq_fast._runtime import CURRENT, Runtime

from .store import InlineStore


class Crashed(Exception):
    """The process died before the work that it was given had ended."""


class Process(Runtime):
    """`skew` is how many seconds its clock is fast. `commits` counts those that it has made."""

    def __init__(self, world, skew=0.0):
        self.world, self.skew = world, skew
        self.alive, self.commits = True, 0
        self._random = random.Random(world.random.getrandbits(64))
        self._tasks, self._at_commit = {}, {}
        self._context = contextvars.Context()
        self._context.run(CURRENT.set, self)

    def spawn(self, coroutine):
        """Starts a task in this process."""
        return self.world.loop.create_task(coroutine, context=self._context.copy())

    async def run(self, coroutine):
        """Runs a coroutine in this process, and gives its result or raises `Crashed`."""
        task = self.spawn(coroutine)
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
        if not self.alive:
            task.cancelled() or task.exception()
            raise Crashed
        return task.result()

    async def open(self, **options):
        """An open `Exchange` of this process. Give its calls to `run` or `spawn`."""
        return await self.run(self.world.exchange(**options).__aenter__())

    def pause(self):
        """Stops it, as SIGSTOP does. Its requests that are on their way still arrive."""
        if self.alive:
            self.world.loop.held.setdefault(self, [])

    def resume(self):
        self.world.loop.release(self)

    def crash(self):
        """Ends it, as SIGKILL does: its tasks unwind, but can reach neither store nor network."""
        self.alive = False
        self.resume()
        self._cancel_tasks()

    def crash_at_commit(self, number=1, after=False):
        """Makes it crash just before, or just after, its `number`th commit from now."""
        self._at_commit[self.commits + number, after] = self.crash

    def pause_after_commit(self, number=1):
        self._at_commit[self.commits + number, True] = self.pause

    def spare(self):
        """Takes back every crash and pause that waits for a commit."""
        self._at_commit.clear()

    @property
    def paused(self):
        return self in self.world.loop.held

    def _cancel_tasks(self):
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            self.world.loop.call_later(0.01, self._cancel_tasks)

    def adopt(self, task):
        self._tasks[task] = None
        task.add_done_callback(self._tasks.pop)

    def require_alive(self):
        if not self.alive:
            raise asyncio.CancelledError

    def on_commit(self, after):
        self.commits += not after
        if action := self._at_commit.pop((self.commits, after), None):
            action()
        self.require_alive()

    def store_delay(self):
        return self._random.uniform(0, self.world.store_time)

    def now(self):
        return self.world.now + self.skew

    def monotonic(self):
        return self.world.loop.time()

    def random_bytes(self, size):
        return self._random.randbytes(size)

    async def to_thread(self, work, *arguments):
        await asyncio.sleep(0)
        return work(*arguments)

    def transport(self, real):
        return _Transport(self)

    def store(self, real):
        # Opening the real store checks its location and names it, which takes some time.
        world = self.world
        return InlineStore(world.store if world.one_store else world.database(real().name), self)


class _Transport:
    def __init__(self, process):
        self._process = process

    async def send(self, request):
        return await self._process.world.network.send(self._process, request)

    async def close(self):
        pass
