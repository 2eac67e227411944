"""OpenAI's calls, each as a sealed job."""

import json
import time

from .._openai import (
    RESPONSES,
    GenerationFailed,
    Request,
    empty_response,
    failed_response,
    openai_form,
    read_request,
)
from ..errors import Code, Error
from .client import Client
from .handles import JobHandle, Row, cause_of
from .orders import window_of
from .refusals import sdk_errors

_STEERING = ("max_rate_in", "max_rate_out", "provider", "units_out")
_OPTIONS = ("sla", "expect", "respell")
_REFUSED = {
    "stream": "a sealed result arrives whole: leave it out, or use background=True and poll",
    "metadata": "is not carried, as it would link your jobs: keep it under the answer's id",
}


def read(url: str, body: Row) -> tuple[Request, Row]:
    """The request, and the body's `vorq` member, which steers its order."""
    with sdk_errors():
        for name, reason in _REFUSED.items():
            if body.get(name):
                raise Error(Code.UNSUPPORTED_REQUEST, reason, name)
        steering = body.get("vorq") or {}
        if not (isinstance(steering, dict) and steering.keys() <= {*_STEERING, *_OPTIONS}):
            reason = f"must be an object of {', '.join(_STEERING + _OPTIONS)}"
            raise Error(Code.INVALID_FIELD, reason, "vorq")
        rest = {name: value for name, value in body.items() if name not in ("vorq", "metadata")}
        rest |= {name: steering[name] for name in _STEERING if name in steering}
        return read_request(url, rest), steering


async def submit(client: Client, request: Request, steering: Row) -> JobHandle:
    """The order's window is an hour, unless `steering` names another."""
    line = request.line
    return await client.submit(
        line.model,
        json.loads(line.ordered),
        steering.get("sla") or "1h",
        expect=steering.get("expect") or line.expect,
        respell=steering.get("respell") is not False,
        **{name: getattr(line, name) for name in _STEERING},
    )


async def answer(handle: JobHandle, request: Request) -> Row:
    """Waits for the job, unless it is a Responses call in the background."""
    model, settings = request.line.model, request.settings
    if request.background:
        return _without_output(handle.id, "queued", model, settings) | {"background": True}
    body = await _form(handle, await handle.wait(), request.route, model, settings)
    return body | {"background": False} if request.route == RESPONSES else body


async def retrieve(client: Client, job_id: str) -> Row:
    handle = client.job(job_id)
    job = await handle.row()
    return await _form(handle, job, RESPONSES, job.get("model") or "", {}) | {"background": True}


async def cancel(client: Client, job_id: str) -> Row:
    await client.job(job_id).cancel()
    return _without_output(job_id, "cancelled", "", {}) | {"background": True}


async def batch(client: Client, body: Row) -> Row:
    """Makes a batch of a file of sealed orders that has been uploaded."""
    coordinator = client.coordinator
    with sdk_errors():
        network = await coordinator.catalog.network()
        window = window_of(body.get("completion_window", ""), "completion_window", network)
        file_id, endpoint = str(body.get("input_file_id")), str(body.get("endpoint"))
        return await coordinator.batches.create(file_id, endpoint, window, body.get("metadata"))


async def _form(handle: JobHandle, job: Row, url: str, model: str, settings: Row) -> Row:
    """A Responses object can say that it failed. The other forms raise."""
    status = str(job.get("status"))
    ours: Row = {"vorq": job["vorq"]} | ({"id": handle.id} if url == RESPONSES else {})
    with sdk_errors():
        if url == RESPONSES and status != "completed":
            response = _without_output(handle.id, status, model, settings)
            if status in ("failed", "cancelled"):
                cause = cause_of(job)
                response = failed_response(response, f"the job has no result: {cause}", cause)
            return response | ours | {"status": status}
        result = await handle.read(job)
        try:
            return openai_form(result.raw, url, model, job_id=handle.id, request=settings) | ours
        except GenerationFailed as failure:
            if url == RESPONSES:
                return failure.answer | ours
            raise


def _without_output(job_id: str, status: str, model: str, settings: Row) -> Row:
    """As in the SDK, a response's id is its job's."""
    response = empty_response(model, job_id, int(time.time()), settings, status)
    return {"metadata": {}} | response | {"id": job_id, "vorq": {}}
