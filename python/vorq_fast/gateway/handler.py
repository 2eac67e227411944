"""One request that makes or joins a job, from its admission to its answer."""

import asyncio
import itertools
from collections.abc import Mapping

from starlette.types import Receive

from .. import _runtime as runtime
from .._openai import EMBEDDINGS, EventStream, Json, Request, from_body
from ..errors import Code, Error
from ..exchange import Job, Outcome
from ..exchange.records import find
from . import answers, reading, stored
from .context import Context
from .joining import Admission, AttemptEnd
from .refusals import refuse
from .replies import Responder

_KEEP_ALIVE_SECONDS = 5.0
# A job that ends this soon is streamed under a head that has its cost, or refused with a status.
_FIRST_WAIT_SECONDS = 1.0


class RequestHandler:
    """`digests` are what identical requests of this tenant are known by, the current one first."""

    def __init__(
        self,
        context: Context,
        tenant: str,
        request: Request,
        digests: tuple[str, ...],
        headers: Mapping[str, str],
        reply: Responder,
    ) -> None:
        self._context, self._exchange = context, context.exchange
        self._tenant, self._request, self._digests, self._reply = tenant, request, digests, reply
        self._idempotent_key = reading.idempotent_key(headers, tenant)
        self._retries = reading.retries(headers)
        self._read_timeout = reading.read_timeout(headers)
        self._admission: Admission | None = None
        self._job_may_exist = False
        self._outcome: Outcome | None = None
        self._end: AttemptEnd = "left"

    async def serve(self, receive: Receive) -> None:
        try:
            async with self._context.waits.while_connected(receive):
                answer = await self._answer()
            if isinstance(answer, bytes):
                await self._reply.events(answer, last=True)
            else:
                await self._reply.json(answer)
            self._end = "answered"
        except Error as error:
            await self._refuse(from_body(error))
        finally:
            if self._admission:
                self._context.attempts.end(self._admission, self._end)

    async def _answer(self) -> Json | bytes:
        """The whole body, or the rest of the stream."""
        request, reply, store = self._request, self._reply, self._exchange.journal.store
        key = self._idempotent_key or await self._admit(self._digests)
        with self._context.quotas.waiting_request(self._tenant):
            job = await (self._keyed_job(key) if self._idempotent_key else self._joined_job(key))
            self._job_may_exist = True
            self._context.metrics.count_job(job.new)
            reply.headers["x-vorq-job-id"] = reply.headers["x-request-id"] = job.id
            if request.background and not request.stream:
                if job.new:
                    return answers.without_output(job, "queued", request.settings)
                return await answers.poll(job, reply, store)
            if request.stream:
                reply.stream = EventStream(request, job.id, int(job.created_at))
            self._outcome = outcome = self._outcome or await self._wait(job)
        cost = await answers.state_cost(reply, store, job, outcome, polled=False)
        body = await self._body(job, outcome)
        return reply.stream.answer(body, cost) if reply.stream else body

    async def _body(self, job: Job, outcome: Outcome) -> Json:
        route, settings = self._request.route, self._request.settings
        if route == EMBEDDINGS:
            return await runtime.to_thread(answers.answer, job, outcome, route, settings)
        return answers.answer(job, outcome, route, settings)

    async def _admit(self, known_as: tuple[str, ...]) -> str:
        self._admission = admission = await self._context.attempts.begin(
            self._digests[0], known_as, self._retries, self._request.background
        )
        self._job_may_exist = admission.earlier is not None
        return admission.job_key

    async def _keyed_job(self, first_key: str) -> Job:
        """A job that ended at no cost does not use up its key, unless someone cancelled it."""
        key, numbers = first_key, itertools.count(1)
        while await self._exchange.job(key):
            job = await self._submit(key)  # This refuses another request under the same key.
            if await job.status() != "cancelled":
                return job
            if (error := (await job.wait()).error) and error.code == Code.CANCELLED:
                return job
            key = f"{first_key}:{next(numbers)}"
        return await self._new_job(key)

    async def _joined_job(self, key: str) -> Job:
        """An earlier attempt may have ended before its job was stored, and left only a key."""
        admission = self._admission
        if admission and admission.earlier and (job := await self._exchange.job(key)):
            if await self._is_worth_joining(job, admission.earlier.state):
                return job
            self._context.attempts.end(admission, "answered")
            self._admission = self._outcome = None
            key = await self._admit(known_as=())
        return await self._new_job(key)

    async def _is_worth_joining(self, job: Job, earlier_state: str) -> bool:
        """Not if it was cancelled. Nor is a first try told of a failure that nobody heard of."""
        await self._finish_cancelling(job, earlier_state == "expired")
        if await job.status() == "cancelled":
            return False
        if not self._retries and earlier_state != "failed":
            self._outcome = await answers.ready_outcome(job)
            try:
                if self._outcome:
                    await self._body(job, self._outcome)
            except Error:
                return False
        return True

    async def _finish_cancelling(self, job: Job, expired: bool) -> None:
        """A job that is being cancelled may yet be claimed. Wait to see which it is."""
        found = await self._exchange.journal.store.aread(lambda c: find(c, [job.key]))
        asked = any(record.stop for record in found.values())
        if (asked or (expired and not self._request.background)) and await job.status() == "queued":
            try:
                await job.cancel()
            except Error as error:
                if error.code != Code.NOT_CANCELLABLE:
                    raise

    async def _new_job(self, key: str) -> Job:
        if self._request.background and self._request.store is False:
            reason = "cannot be false in the background, since the answer could never be retrieved"
            raise Error(Code.UNSUPPORTED_REQUEST, reason, "store")
        async with self._context.quotas.new_job(self._tenant, self._request.line.model, key):
            return await self._submit(key)

    async def _submit(self, key: str) -> Job:
        settings, line = self._context.settings, self._request.line
        return await self._exchange.submit(
            line.model,
            line,
            key=key,
            account=self._tenant,
            window=settings.window,
            expect=line.expect or settings.shapes.get(line.model),
            claim_within=settings.claim_within,
            respell=settings.respell,
            tries=settings.tries,
            note=stored.note(self._request),
        )

    async def _wait(self, job: Job) -> Outcome:
        """Sends signs of life meanwhile, if the answer is a stream."""
        if (stream := self._reply.stream) is None:
            return await answers.outcome_of(job)
        pause = max(0.05, min(_KEEP_ALIVE_SECONDS, self._read_timeout / 3))
        waiting = asyncio.create_task(answers.outcome_of(job))
        try:
            await asyncio.wait([waiting], timeout=min(pause, _FIRST_WAIT_SECONDS))
            while not waiting.done():
                await self._reply.events(stream.alive())
                if self._request.background:
                    self._end = "answered"  # The client has the id, and may poll.
                await asyncio.wait([waiting], timeout=pause)
            return waiting.result()
        finally:
            waiting.cancel()

    async def _refuse(self, error: Error) -> None:
        outcome, streaming = self._outcome, self._reply.status is not None
        interrupted = error.code in (Code.CLOSED, Code.LEDGER_UNAVAILABLE)
        if interrupted or outcome is None:
            await refuse(self._reply, error)
            if not (interrupted or self._job_may_exist):
                self._end = "answered"
            return
        cancelled_for_good = self._idempotent_key is not None and error.code == Code.CANCELLED
        final = outcome.status != "cancelled" or cancelled_for_good
        await refuse(self._reply, error, final)
        self._end = "failed" if final and streaming else "answered"
