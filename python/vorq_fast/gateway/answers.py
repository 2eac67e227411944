"""What a tenant is told about a job: its answer, its state and its cost."""

import asyncio
from contextlib import suppress

from .. import _runtime as runtime
from .._core import format_usd
from .._openai import (
    RESPONSES,
    GenerationFailed,
    Json,
    empty_response,
    failed_response,
    openai_form,
)
from .._store import Store
from ..errors import Code, Error
from ..exchange import Job, Outcome
from . import stored
from .refusals import refusal_of
from .replies import Responder

# The result storage deletes its objects after this long.
STORAGE_SECONDS = 30 * 86400
_REFETCH_SECONDS = 5.0
# Long enough for the client's tries at one result, after which bad bytes count as a failure.
_FETCH_SECONDS = 25.0


async def outcome_of(job: Job) -> Outcome:
    """Waits for the job's end, and for a paid result for as long as the storage may have it."""
    while (outcome := await _unless_unavailable(job)) is None:
        await asyncio.sleep(_REFETCH_SECONDS)
    return outcome


async def ready_outcome(job: Job) -> Outcome | None:
    """The outcome, if the job has ended and its result can be had now."""
    if await job.status() not in ("queued", "in_progress"):
        with suppress(TimeoutError):
            return await _unless_unavailable(job, _FETCH_SECONDS)
    return None


async def _unless_unavailable(job: Job, timeout: float | None = None) -> Outcome | None:
    outcome = await job.wait(timeout)
    if outcome.error is None or outcome.error.code != Code.RESULT_UNAVAILABLE:
        return outcome
    if runtime.now() - (outcome.record.ended_at or 0) > STORAGE_SECONDS:
        raise Error(Code.RESULT_EXPIRED, "this job ended long ago, and its answer is gone")
    return None


async def state_cost(
    reply: Responder, store: Store, job: Job, outcome: Outcome, *, polled: bool
) -> float:
    """Sets the headers of cost, and returns the USD that a proxy should add to its books.

    LiteLLM adds up what each answer states, so of all the polls of a job only one may state it.
    """
    if job.note["background"]:
        counts = await store.awrite(lambda connection: stored.first_report(connection, job.id))
    else:
        counts = not polled
    cost = format_usd(outcome.charged)
    reply.headers |= {"x-vorq-cost": cost, "x-litellm-response-cost": cost if counts else "0"}
    return float(cost) if counts else 0.0


def answer(job: Job, outcome: Outcome, route: str, request: Json | None) -> Json:
    """The result in the route's form. Raises why there is none."""
    if outcome.result is None:
        raise (outcome.error or Error(Code.JOB_FAILED, "the job gave no result")).replace()
    result, created = outcome.result.raw, int(job.created_at)
    body = openai_form(result, route, job.model, job_id=job.id, request=request, created=created)
    return body | {"background": job.note["background"]} if route == RESPONSES else body


def without_output(job: Job, status: str, request: Json | None = None) -> Json:
    created, background = int(job.created_at), job.note["background"]
    return empty_response(job.model, job.id, created, request, status, background)


async def poll(job: Job, reply: Responder, store: Store) -> Json:
    """A Responses object for the job as it stands. It is in progress until its result is here."""
    outcome = await ready_outcome(job)
    if outcome is None:
        return without_output(job, "queued" if await job.status() == "queued" else "in_progress")
    await state_cost(reply, store, job, outcome, polled=True)
    try:
        return answer(job, outcome, RESPONSES, None)
    except GenerationFailed as failure:
        return failure.answer | {"background": job.note["background"]}
    except Error as error:
        if error.code == Code.CANCELLED:
            return without_output(job, "cancelled")
        message = f"{error.code}: {refusal_of(error).error['message']}"
        return failed_response(without_output(job, "failed"), message)
