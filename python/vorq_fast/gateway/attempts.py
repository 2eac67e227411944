"""Keeps this process's attempts in the store, many to a commit, and shows that it is alive."""

import asyncio
from contextlib import suppress
from typing import TypeAlias

from .. import _runtime as runtime
from .._store import Connection
from ..errors import Error
from ..exchange import Exchange
from ..exchange.tasks import until_set
from . import joining
from .joining import Admission, Arrival, AttemptEnd, Heartbeats

_BEAT_SECONDS = 1.0
_DEAD_AFTER_SECONDS = 5.0
_SWEEP_SECONDS = 15.0

_Verdict: TypeAlias = "asyncio.Future[Admission | Heartbeats]"


class Attempts:
    """Also cancels the jobs that nobody waits for. Attempts are kept for `lifetime` seconds."""

    def __init__(self, exchange: Exchange, lifetime: float) -> None:
        self._exchange, self._store = exchange, exchange.journal.store
        self._lifetime = lifetime
        self._id = joining.new_id()
        self._arrivals: list[tuple[Arrival, _Verdict]] = []
        self._ends: dict[str, AttemptEnd] = {}
        self._open: set[str] = set()
        self._unwanted: list[str] = []
        self._next_beat = self._next_sweep = runtime.monotonic()
        self._closing = False
        self._changed = asyncio.Event()
        self._writer = asyncio.create_task(self._keep_writing())

    async def begin(
        self, digest: str, known_as: tuple[str, ...], retries: int, background: bool
    ) -> Admission:
        """The caller must `end` what it gets.

        An identical request may seem to wait at a gateway that has died. Its heartbeat tells,
        and is timed by our own clock, since hosts' clocks differ.
        """
        first_seen: dict[str, tuple[float, float]] = {}
        alive: dict[str, bool] = {}
        while True:
            verdict = await self._ask(Arrival(digest, known_as, retries, background, alive))
            if isinstance(verdict, Admission):
                return verdict
            for gateway, beat in verdict.items():
                first_beat, at = first_seen.setdefault(gateway, (beat, runtime.monotonic()))
                if beat != first_beat or runtime.monotonic() - at > _DEAD_AFTER_SECONDS:
                    alive[gateway] = beat != first_beat
            if not verdict.keys() <= alive.keys():
                await asyncio.sleep(_BEAT_SECONDS / 4)

    def end(self, admission: Admission, how: AttemptEnd) -> None:
        self._open.discard(admission.id)
        self._ends[admission.id] = how
        self._changed.set()

    async def close(self) -> None:
        self._closing = True
        self._changed.set()
        await self._writer

    async def _ask(self, arrival: Arrival) -> Admission | Heartbeats:
        verdict: _Verdict = asyncio.get_running_loop().create_future()
        self._arrivals.append((arrival, verdict))
        self._changed.set()
        try:
            return await verdict
        except asyncio.CancelledError:
            if not verdict.cancelled() and not verdict.exception():
                self._end_unused(verdict.result())
            raise

    def _end_unused(self, verdict: Admission | Heartbeats) -> None:
        if isinstance(verdict, Admission):
            self.end(verdict, "left")

    async def _keep_writing(self) -> None:
        while True:
            self._changed.clear()
            written = await self._write()
            if self._unwanted:
                with suppress(Error):
                    await self._exchange.request_cancel(self._unwanted)
                    self._unwanted = []
            if self._closing and not (written and self._ends):
                return
            busy = self._open or self._ends
            await until_set(self._changed, _BEAT_SECONDS if busy else _SWEEP_SECONDS)

    async def _write(self) -> bool:
        asked = [(arrival, verdict) for arrival, verdict in self._arrivals if not verdict.done()]
        ends, now = self._ends, runtime.monotonic()
        self._arrivals, self._ends = [], {}
        beats, sweeps = now >= self._next_beat, now >= self._next_sweep
        arrivals = [arrival for arrival, _ in asked]

        def work(connection: Connection) -> tuple[list[str], list[Admission | Heartbeats]]:
            if beats:
                joining.beat(connection, self._id)
            joining.end(connection, ends)
            unwanted = joining.sweep(connection, self._lifetime) if sweeps else []
            return unwanted, joining.admit(connection, self._id, arrivals)

        try:
            unwanted, verdicts = await self._store.awrite(work)
        except Error as error:
            self._ends |= ends
            # After an outage, the other gateways need time to show that they are alive.
            self._next_sweep = runtime.monotonic() + _SWEEP_SECONDS
            for _, waiter in asked:
                if not waiter.done():
                    waiter.set_exception(error.replace())
            return False
        self._unwanted += unwanted
        if beats:
            self._next_beat = now + _BEAT_SECONDS / 2
        if sweeps:
            self._next_sweep = now + _SWEEP_SECONDS
        for (_, waiter), verdict in zip(asked, verdicts, strict=True):
            if isinstance(verdict, Admission):
                self._open.add(verdict.id)
            if waiter.done():
                self._end_unused(verdict)
            else:
                waiter.set_result(verdict)
        return True
