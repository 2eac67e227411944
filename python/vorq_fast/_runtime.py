"""Where the client gets its clock, randomness, threads, transport and store.

A simulation replaces all five, so that the real client runs in virtual time and a seed replays
exactly. Sleeping needs no replacement here, since it follows the clock of the event loop.
"""

import secrets
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

_T = TypeVar("_T")


class Runtime:
    """The real machine. A simulation subclasses it, and puts an instance in `CURRENT`."""

    def now(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def random_bytes(self, size: int) -> bytes:
        return secrets.token_bytes(size)

    async def to_thread(self, work: Callable[..., _T], *arguments: Any) -> _T:
        import asyncio  # The ledger uses this module too, and needs no event loop.

        return await asyncio.to_thread(work, *arguments)

    def transport(self, real: Callable[[], _T]) -> _T:
        """What sends the client's HTTP requests. `real` makes the usual one."""
        return real()

    def store(self, real: Callable[[], _T]) -> _T:
        """The database of the journal and the ledger. `real` opens the usual one."""
        return real()


CURRENT = ContextVar("vorq_fast runtime", default=Runtime())  # noqa: B039  It has no state.


def now() -> float:
    """Unix time by this machine's clock, which may be wrong and may jump."""
    return CURRENT.get().now()


def monotonic() -> float:
    return CURRENT.get().monotonic()


def random_bytes(size: int) -> bytes:
    return CURRENT.get().random_bytes(size)


async def to_thread(work: Callable[..., _T], *arguments: Any) -> _T:
    return await CURRENT.get().to_thread(work, *arguments)
