"""Keeps this process's attempts in the store, many to a commit, and shows that it is alive."""

import asyncio
import time
from typing import TypeAlias

from .._store import Connection, Store
from ..errors import Error
from ..exchange.tasks import until_set
from . import joining
from .joining import Admission, Arrival, Beats, Parting

_BEAT_SECONDS = 0.25
_DEAD_AFTER_SECONDS = 5.0
_SWEEP_SECONDS = 600.0

_Verdict: TypeAlias = "asyncio.Future[Admission | Beats]"


class Attempts:
    def __init__(self, store: Store, lifetime: float) -> None:
        self._store = store
        self._lifetime = lifetime
        self._id = joining.new_id()
        self._arrivals: list[tuple[Arrival, _Verdict]] = []
        self._partings: dict[str, Parting] = {}
        self._open: set[str] = set()
        self._dead: set[str] = set()
        self._heard: dict[str, tuple[float, float]] = {}
        self._next_beat = self._next_sweep = 0.0
        self._closing = False
        self._news = asyncio.Event()
        self._writer = asyncio.create_task(self._keep_writing())

    async def begin(self, digest: str, retries: int) -> Admission:
        """The caller must `end` what it gets."""
        first: Beats = {}
        alive: set[str] = set()
        while True:
            verdict = await self._ask(Arrival(digest, retries, frozenset(alive)))
            if isinstance(verdict, Admission):
                return verdict
            for gateway, beat in verdict.items():
                if first.setdefault(gateway, beat) != beat:
                    alive.add(gateway)
                elif self._silence(gateway, beat) > _DEAD_AFTER_SECONDS:
                    self._dead.add(gateway)
            if not verdict.keys() <= alive | self._dead:
                await asyncio.sleep(_BEAT_SECONDS / 2)

    def end(self, admission: Admission, parting: Parting) -> None:
        self._open.discard(admission.id)
        self._partings[admission.id] = parting
        self._news.set()

    async def close(self) -> None:
        self._closing = True
        self._news.set()
        await self._writer

    async def _ask(self, arrival: Arrival) -> Admission | Beats:
        verdict: _Verdict = asyncio.get_running_loop().create_future()
        self._arrivals.append((arrival, verdict))
        self._news.set()
        try:
            return await verdict
        except asyncio.CancelledError:
            if not verdict.cancelled() and not verdict.exception():
                self._unwanted(verdict.result())
            raise

    def _unwanted(self, verdict: Admission | Beats) -> None:
        if isinstance(verdict, Admission):
            self.end(verdict, "left" if verdict.joined else "refused")

    def _silence(self, gateway: str, beat: float) -> float:
        """How long its beat has stood still, by our own clock, since hosts' clocks differ."""
        now = time.monotonic()
        if gateway not in self._heard or self._heard[gateway][0] != beat:
            self._heard[gateway] = (beat, now)
        return now - self._heard[gateway][1]

    async def _keep_writing(self) -> None:
        while not self._closing or self._partings:
            await until_set(self._news, _BEAT_SECONDS if self._open or self._partings else None)
            self._news.clear()
            if not await self._write() and self._closing:
                return

    async def _write(self) -> bool:
        asked = [(arrival, verdict) for arrival, verdict in self._arrivals if not verdict.done()]
        partings, dead, now = self._partings, self._dead, time.monotonic()
        self._arrivals, self._partings, self._dead = [], {}, set()
        beats, sweeps = now >= self._next_beat, now >= self._next_sweep
        arrivals = [arrival for arrival, _ in asked]

        def work(connection: Connection) -> list[Admission | Beats]:
            if sweeps:
                joining.sweep(connection)
            if beats:
                joining.beat(connection, self._id)
            joining.end(connection, partings, dead)
            return joining.admit(connection, self._id, arrivals, self._lifetime)

        try:
            verdicts = await self._store.awrite(work)
        except Error as error:
            self._partings |= partings
            for _, waiter in asked:
                if not waiter.done():
                    waiter.set_exception(error.replace())
            return False
        if beats:
            self._next_beat = now + _BEAT_SECONDS
        if sweeps:
            self._next_sweep = now + _SWEEP_SECONDS
        for (_, waiter), verdict in zip(asked, verdicts, strict=True):
            if isinstance(verdict, Admission):
                self._open.add(verdict.id)
            if waiter.done():
                self._unwanted(verdict)
            else:
                waiter.set_result(verdict)
        return True
