"""Small tools for the client's background work."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import Self, TypeVar

from .. import _runtime as runtime
from ..errors import Code, Error

_T = TypeVar("_T")
_FEW_BYTES = 1 << 16
_LOG = logging.getLogger("vorq_fast.exchange")


async def for_each(items: Collection[_T], work: Callable[[_T], Awaitable[None]], most: int) -> None:
    """Runs `work` on every item, `most` at a time. The first exception stops the rest."""
    remaining = iter(items)

    async def worker() -> None:
        for item in remaining:
            await work(item)

    if len(items) <= 1:
        return await worker()
    await together(*(worker() for _ in range(min(most, len(items)))))


async def together(*work: Awaitable[None]) -> None:
    """As `asyncio.gather`, but nothing is left running after an exception."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        await asyncio.gather(*tasks)
    finally:
        await halt(*tasks)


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


class Cutoff:
    """A `with` block that another task can end, for much less than `asyncio.timeout` costs."""

    _why: Callable[[], Exception] | None = None

    def __enter__(self) -> Self:
        task = asyncio.current_task()
        assert task is not None
        self._task, self._cancelling = task, task.cancelling()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # If the task was cancelled for another reason too, that goes on.
        why = self._why
        if why and self._task.uncancel() <= self._cancelling and kind is asyncio.CancelledError:
            raise why() from None

    def cut(self, why: Callable[[], Exception]) -> None:
        """Makes the block, which must not have ended, raise what `why` makes.

        An exception that was kept here would form a cycle, with every frame that it passes.
        """
        if self._why is None:
            self._why = why
            self._task.cancel()


class Troubles:
    """What keeps each part of the background work from going on. A new trouble is logged once."""

    def __init__(self) -> None:
        self._of: dict[str, Error] = {}

    def note(self, part: str, fault: Exception) -> None:
        known = isinstance(fault, Error)
        error = fault if isinstance(fault, Error) else Error(Code.INTERNAL, type(fault).__name__)
        earlier = self._of.pop(part, None)
        if earlier is None or earlier.code != error.code:
            _LOG.warning("%s, and will be tried again: %s", part, error, exc_info=not known)
        self._of[part] = error.replace()

    def clear(self, part: str) -> None:
        self._of.pop(part, None)

    def clear_all_but(self, kept: str) -> None:
        self._of = {part: error for part, error in self._of.items() if part == kept}

    def latest(self) -> Error | None:
        return next(reversed(self._of.values()), None)
