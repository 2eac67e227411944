"""Small tools for the client's background work."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

from .. import _runtime as runtime

_T = TypeVar("_T")
_FEW_BYTES = 1 << 16

# How many bytes of orders or results are worked on together.
MAX_BYTES_AT_ONCE = 32 << 20


async def for_each(items: Collection[_T], work: Callable[[_T], Awaitable[None]], most: int) -> None:
    """Runs `work` on every item, `most` at a time. The first exception stops the rest."""
    remaining = iter(items)

    async def worker() -> None:
        for item in remaining:
            await work(item)

    if len(items) <= 1:
        return await worker()
    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(min(most, len(items))):
                workers.create_task(worker())
    except ExceptionGroup as group:
        raise first_of(group) from None


def first_of(fault: Exception) -> Exception:
    """The exception that ended a `TaskGroup`."""
    return first_of(fault.exceptions[0]) if isinstance(fault, ExceptionGroup) else fault


async def halt(*tasks: "asyncio.Future[None]") -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def off_loop(size: int, work: Callable[..., _T], *arguments: object) -> _T:
    """Runs `work` on a thread, unless it reads so few bytes that the hop would cost more."""
    return work(*arguments) if size < _FEW_BYTES else await runtime.to_thread(work, *arguments)


async def until_set(event: asyncio.Event, seconds: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def by_size(
    items: Iterable[_T], size: Callable[[_T], int], most: int = MAX_BYTES_AT_ONCE
) -> Iterator[list[_T]]:
    """Runs of items whose sizes add up to `most` at the most. A larger item stands alone."""
    run: list[_T] = []
    total = 0
    for item in items:
        if run and total + size(item) > most:
            yield run
            run, total = [], 0
        run.append(item)
        total += size(item)
    if run:
        yield run


class Backoff:
    """Waits after a failure: a second, and a tenth of the time since the failures began."""

    FIRST_SECONDS, _MAX_SECONDS = 1.0, 30.0

    def __init__(self) -> None:
        self._failing_since: float | None = None

    async def wait(self) -> None:
        now = runtime.monotonic()
        if self._failing_since is None:
            self._failing_since = now
        seconds = self.FIRST_SECONDS + (now - self._failing_since) / 10
        await asyncio.sleep(min(seconds, self._MAX_SECONDS))

    def reset(self) -> None:
        self._failing_since = None
