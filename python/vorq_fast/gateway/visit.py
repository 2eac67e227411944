"""One request that makes or joins a job, from its admission to its answer."""

import asyncio
import itertools
import time
from collections.abc import Mapping
from typing import NamedTuple

from starlette.types import Receive

from .._openai import EMBEDDINGS, EventStream, from_body
from ..errors import Code, Error
from ..exchange import Exchange, Job, Outcome
from ..market import Shape
from . import answers, reading
from .attempts import Attempts
from .joining import Admission, Parting
from .metrics import Metrics
from .reading import Wish
from .refusals import refuse
from .replies import Json, Responder
from .room import Guest, Room, Watch

_KEEP_ALIVE_SECONDS = 5.0
# A job that ends this soon is streamed under a head that has its cost, or refused with a status.
_FIRST_WAIT_SECONDS = 1.0
_TRAVEL_SECONDS = 0.25


class Desk(NamedTuple):
    """What all visits share."""

    exchange: Exchange
    attempts: Attempts
    room: Room
    metrics: Metrics
    window: str | int
    claim_within: float | None
    shapes: Mapping[str, Shape]


class Visit:
    def __init__(
        self, desk: Desk, guest: Guest, wish: Wish, headers: Mapping[str, str], reply: Responder
    ) -> None:
        self._desk, self._guest, self._wish, self._reply = desk, guest, wish.request, reply
        self._digest = wish.digest
        self._key = reading.idempotent_key(headers, guest.tenant)
        self._retries = reading.retries(headers)
        self._patience = reading.patience(headers)
        self._began = time.monotonic()
        self._admission: Admission | None = None
        self._placed = False
        self._outcome: Outcome | None = None
        self._parting: Parting = "left"

    async def serve(self, receive: Receive) -> None:
        try:
            with Watch(self._desk.room, receive):
                answer = await self._answer()
            if isinstance(answer, bytes):
                await self._reply.events(answer, last=True)
            else:
                await self._reply.json(answer)
            self._parting = self._delivered()
        except Error as error:
            await self._refuse(from_body(error))
        finally:
            if self._admission:
                self._desk.attempts.end(self._admission, self._parting)

    async def _answer(self) -> Json | bytes:
        """The whole body, or the rest of the stream."""
        wish, key = self._wish, self._key
        if key is None:
            self._admission = await self._desk.attempts.begin(self._digest, self._retries)
            key = self._admission.job_key
        with self._guest.seat():
            job = await self._place(key)
            if wish.background and not wish.stream:
                if not job.new:
                    return await answers.now(job, self._reply)
                return answers.pending(job, "queued", True, wish.settings)
            stream = EventStream(wish, job.id, int(job.created_at)) if wish.stream else None
            self._reply.stream = stream
            self._outcome = outcome = await (
                self._keep_alive(job, stream) if stream else job.wait()
            )
        self._reply.headers |= answers.cost_headers(outcome)
        if outcome.result and wish.route == EMBEDDINGS:
            return await asyncio.to_thread(answers.answer, job, outcome, wish.route, wish.settings)
        body = answers.answer(job, outcome, wish.route, wish.settings)
        return stream.answer(body, float(answers.cost(outcome))) if stream else body

    async def _place(self, key: str) -> Job:
        desk = self._desk
        joined = self._admission is not None and self._admission.joined
        # A request that was left before its job was stored has only a key to pass on.
        job = (await desk.exchange.job(key) if joined else None) or await self._submit(key)
        # A job that came to nothing does not use up its `Idempotency-Key`.
        tries = itertools.count(1)
        while self._key and await _came_to_nothing(job):
            job = await self._submit(f"{key}:{next(tries)}")
        self._placed = True
        (desk.metrics.jobs if job.new else desk.metrics.joins).inc()
        self._reply.headers["x-vorq-job-id"] = self._reply.headers["x-request-id"] = job.id
        return job

    async def _submit(self, key: str) -> Job:
        desk, wish = self._desk, self._wish
        return await desk.exchange.submit(
            wish.line.model,
            wish.line,
            key=key,
            account=self._guest.tenant,
            window=desk.window,
            expect=wish.line.expect or desk.shapes.get(wish.line.model),
            claim_within=desk.claim_within,
            note=answers.note(wish.route, wish.background),
        )

    async def _keep_alive(self, job: Job, stream: EventStream) -> Outcome:
        pause = max(0.05, min(_KEEP_ALIVE_SECONDS, self._patience / 3))
        waiting = asyncio.ensure_future(job.wait())
        try:
            await asyncio.wait([waiting], timeout=min(pause, _FIRST_WAIT_SECONDS))
            while not waiting.done():
                await self._reply.events(stream.alive())
                if self._wish.background:
                    self._parting = "answered"
                await asyncio.wait([waiting], timeout=pause)
            return waiting.result()
        finally:
            waiting.cancel()

    def _delivered(self) -> Parting:
        waited = time.monotonic() - self._began
        late = not self._wish.stream and waited > self._patience - _TRAVEL_SECONDS
        return "late" if late else "answered"

    async def _refuse(self, error: Error) -> None:
        outcome, admission = self._outcome, self._admission
        if outcome and error.code != Code.RESULT_UNAVAILABLE:
            job_may_stand, final = (
                False,
                bool(outcome.paid.total or (self._key and error.code == Code.CANCELLED)),
            )
        else:
            unsure = error.code in (Code.CLOSED, Code.LEDGER_UNAVAILABLE)
            unseen = error.code == Code.OVERLOADED and admission is not None and admission.joined
            job_may_stand, final = self._placed or unsure or unseen, False
        streaming = self._reply.status is not None
        refusal = await refuse(self._reply, error, final)
        if final and streaming:
            self._parting = "failed in a stream"
        elif not job_may_stand:
            self._parting = "refused" if refusal.invites_retry else self._delivered()


async def _came_to_nothing(job: Job) -> bool:
    """Whether an earlier job ended at no cost, though its tenant did not cancel it."""
    if job.new or await job.status() != "cancelled":
        return False
    error = (await job.wait()).error
    return error is not None and error.code != Code.CANCELLED
