"""What a tenant is told about a job: its answer, its state and its cost."""

from .._core import format_usd
from .._openai import RESPONSES, GenerationFailed, empty_response, failed_response, openai_form
from ..errors import Code, Error
from ..exchange import Job, Outcome
from .refusals import refusal_of
from .replies import Json, Responder


def cost(outcome: Outcome) -> str:
    return format_usd(outcome.charged)


def cost_headers(outcome: Outcome) -> dict[str, str]:
    return dict.fromkeys(("x-vorq-cost", "x-litellm-response-cost"), cost(outcome))


def note(route: str, background: bool) -> Json:
    """What is stored with a job, so that it can be retrieved."""
    return {"route": route, "background": background}


def answer(job: Job, outcome: Outcome, route: str, request: Json | None) -> Json:
    """The result in the route's form. Raises why there is none."""
    if outcome.result is None:
        raise (outcome.error or Error(Code.JOB_FAILED, "the job gave no result")).replace()
    result, created = outcome.result.raw, int(job.created_at)
    body = openai_form(result, route, job.model, job_id=job.id, request=request, created=created)
    return body | {"background": job.note["background"]} if route == RESPONSES else body


def pending(job: Job, status: str, background: bool, request: Json | None = None) -> Json:
    """A Responses object with no output."""
    return empty_response(job.model, job.id, int(job.created_at), request, status, background)


async def now(job: Job, reply: Responder) -> Json:
    """A Responses object for the job as it stands. One that has ended has its cost stated."""
    status = await job.status()
    if status in ("queued", "in_progress"):
        return pending(job, status, job.note["background"])
    outcome = await job.wait()
    reply.headers |= cost_headers(outcome)
    return _ended(job, outcome)


def _ended(job: Job, outcome: Outcome) -> Json:
    """A Responses object for any end. Raises only if the result may be had later."""
    try:
        return answer(job, outcome, RESPONSES, None)
    except GenerationFailed as failure:
        return failure.answer | {"background": job.note["background"]}
    except Error as error:
        background = job.note["background"]
        if error.code == Code.CANCELLED:
            return pending(job, "cancelled", background)
        if error.code == Code.RESULT_UNAVAILABLE:
            raise
        message = f"{error.code}: {refusal_of(error).error['message']}"
        return failed_response(pending(job, "failed", background), message)
