"""The limits on what tenants may have waiting, so that no one of them can shut out the others."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from ..errors import Code, Error

_BYTES_A_TENANT = 256 << 20


class Capacity(NamedTuple):
    max_body: int
    max_waiting: int
    max_waiting_each: int


class Room:
    def __init__(self, limits: Capacity) -> None:
        self.limits = limits
        self.bytes: Counter[str] = Counter()
        self.seats: Counter[str] = Counter()
        self.watches: set[Watch] = set()
        self.waiting = 0
        self.closing = False

    def close(self) -> None:
        self.closing = True
        for watch in self.watches:
            watch.cut(_stopping)

    async def emptied(self) -> None:
        self.close()
        while self.watches:
            await asyncio.sleep(0.01)


class Guest:
    """One request's share of the room, which it gives back at the end of a `with` block."""

    def __init__(self, room: Room, tenant: str) -> None:
        self._room, self.tenant = room, tenant
        self._size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._room.bytes[self.tenant] -= self._size

    async def read_body(self, receive: Receive, stated_size: str) -> bytes:
        """Counts the bytes as they come, since a chunked request states no size."""
        room, most = self._room, self._room.limits.max_body
        pieces: list[bytes] = []
        fits = not (stated_size.isdecimal() and len(stated_size) < 20 and int(stated_size) > most)
        while fits:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            pieces.append(piece := message.get("body", b""))
            self._size += len(piece)
            room.bytes[self.tenant] += len(piece)
            fits = self._size <= most
            if fits and room.bytes[self.tenant] > max(_BYTES_A_TENANT, most):
                raise Error(Code.OVERLOADED, "this key has too many large requests waiting")
            if fits and not message.get("more_body"):
                return b"".join(pieces)
        raise Error(Code.TOO_LARGE, f"a request may have at most {most:,} bytes")

    @contextmanager
    def seat(self) -> Iterator[None]:
        room = self._room
        if room.waiting >= room.limits.max_waiting:
            raise Error(Code.OVERLOADED, "too many requests are waiting: try again later")
        if room.seats[self.tenant] >= room.limits.max_waiting_each:
            raise Error(Code.OVERLOADED, "this key has too many requests waiting")
        room.waiting += 1
        room.seats[self.tenant] += 1
        try:
            yield
        finally:
            room.waiting -= 1
            room.seats[self.tenant] -= 1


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


class Watch(Cutoff):
    """Ends a `with` block when the client hangs up, or when the gateway is stopping."""

    def __init__(self, room: Room, receive: Receive) -> None:
        self._room, self._receive = room, receive

    def __enter__(self) -> Self:
        if self._room.closing:
            raise _stopping()
        self._listener = asyncio.get_running_loop().create_task(self._listen())
        self._room.watches.add(self)
        return super().__enter__()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._room.watches.discard(self)
        self._listener.cancel()
        super().__exit__(kind)

    async def _listen(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        if self in self._room.watches:
            self.cut(ClientDisconnect)


def _stopping() -> Error:
    return Error(Code.CLOSED, "the gateway is stopping")
