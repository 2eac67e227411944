"""OpenAI's calls, each as a sealed job."""

import json
import time

from .._answers import openai_form
from ..errors import Code, Error
from .client import Client
from .handles import JobHandle, Row, cause_of
from .lines import parse_line
from .orders import window_of
from .refusals import sdk_errors

RESPONSES = "/v1/responses"

_STEERING = ("max_rate_in", "max_rate_out", "provider", "units_out")
_OPTIONS = ("sla", "expect", "respell")
_REFUSED = {
    "stream": "a sealed result arrives whole: leave it out, or use background=True and poll",
    "metadata": "is not carried, as it would link your jobs: keep it under the answer's id",
}


async def submit(client: Client, url: str, body: Row) -> JobHandle:
    """The order is steered by the body's `vorq` member. Its window is an hour, unless that says."""
    with sdk_errors():
        for name, reason in _REFUSED.items():
            if body.get(name):
                raise Error(Code.UNSUPPORTED_REQUEST, reason, name)
        steering = body.get("vorq") or {}
        if not (isinstance(steering, dict) and steering.keys() <= {*_STEERING, *_OPTIONS}):
            reason = f"must be an object of {', '.join(_STEERING + _OPTIONS)}"
            raise Error(Code.INVALID_FIELD, reason, "vorq")
        request = {k: v for k, v in body.items() if k not in ("background", "vorq", "metadata")}
        request |= {name: steering[name] for name in _STEERING if name in steering}
        line = parse_line({"url": url, "body": request})
    return await client.submit(
        line.model,
        json.loads(line.request),
        steering.get("sla") or "1h",
        expect=steering.get("expect") or line.expect,
        respell=steering.get("respell") is not False,
        **{name: getattr(line, name) for name in _STEERING},
    )


async def answer(handle: JobHandle, url: str, body: Row) -> Row:
    """Waits for the job, unless it is a Responses call in the background."""
    if url == RESPONSES and body.get("background") is True:
        return _bare(handle.id, "queued", body["model"]) | {"background": True}
    return await _form(handle, await handle.wait(), url, body)


async def retrieve(client: Client, job_id: str) -> Row:
    handle = client.job(job_id)
    job = await handle.row()
    return await _form(handle, job, RESPONSES, {"model": job.get("model"), "background": True})


async def cancel(client: Client, job_id: str) -> Row:
    await client.job(job_id).cancel()
    return _bare(job_id, "cancelled", None) | {"background": True}


async def batch(client: Client, body: Row) -> Row:
    """Makes a batch of a file of sealed orders that has been uploaded."""
    coordinator = client.coordinator
    with sdk_errors():
        network = await coordinator.catalog.network()
        window = window_of(body.get("completion_window", ""), "completion_window", network)
        file_id, endpoint = str(body.get("input_file_id")), str(body.get("endpoint"))
        return await coordinator.batches.create(file_id, endpoint, window, body.get("metadata"))


async def _form(handle: JobHandle, job: Row, url: str, body: Row) -> Row:
    """A Responses object can say that there is no result. The other forms raise `JobFailed`."""
    status = job.get("status")
    ours: Row = {"vorq": job["vorq"]}
    if url == RESPONSES:
        ours |= {"id": handle.id, "background": body.get("background") is True}
    with sdk_errors():
        if url == RESPONSES and status != "completed":
            if status in ("failed", "cancelled"):
                cause = cause_of(job)
                ours["error"] = {"code": cause, "message": f"the job has no result: {cause}"}
            return _bare(handle.id, status, body["model"]) | ours
        result = await handle.read(job)
        return openai_form(result.raw, url, body["model"], job_id=handle.id, request=body) | ours


def _bare(job_id: str, status: object, model: object) -> Row:
    """A Responses object with no output."""
    about = {"id": job_id, "object": "response", "status": status, "model": model}
    empty: Row = {"output": [], "incomplete_details": None, "metadata": {}, "vorq": {}}
    return {**about, "created_at": int(time.time()), **empty}
