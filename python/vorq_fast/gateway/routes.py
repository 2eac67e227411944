"""The routes that need a tenant's key."""

import re

from starlette.requests import Request

from .._openai import RESPONSES, Json
from ..errors import Code, Error
from ..exchange import Job
from ..exchange.tasks import off_loop
from . import answers, joining, reading
from .context import Context
from .handler import RequestHandler
from .quotas import BodyQuota
from .replies import Responder
from .stored import KEY_PREFIX

_RESPONSE_ID = re.compile(r"resp_([0-9a-f]{64})")


async def create(context: Context, http: Request, reply: Responder, route: str) -> None:
    # A dict is quicker to search than Starlette's list. Of equal names, the first wins.
    headers = dict(reversed(http.headers.items()))
    key = reading.bearer(headers)
    tenant = await context.authenticator.tenant(key)
    gzipped, most = reading.is_gzipped(headers), context.settings.limits.max_body
    with BodyQuota(context.quotas, tenant) as quota:
        body = await quota.read(http.receive, headers.get("content-length", ""))
        if gzipped:
            body = await off_loop(most, reading.gunzip, body, most)
            quota.resize(len(body))
        secrets = context.digest_secrets(tenant, key)
        request, digests = await off_loop(len(body), reading.read, route, body, secrets)
        del body, key, secrets
        await RequestHandler(context, tenant, request, digests, headers, reply).serve(http.receive)


async def retrieve(context: Context, http: Request, reply: Responder, id: str) -> None:
    job, store = await _own_job(context, http, id), context.exchange.journal.store
    if job.note.get("store") is False:
        raise Error(Code.UNKNOWN_JOB, "this response was made with `store: false`")
    if http.query_params.get("stream", "false").lower() != "false":
        raise Error(Code.UNSUPPORTED_REQUEST, "a stream cannot be resumed: poll", "stream")
    response = await answers.poll(job, reply, store)
    if response["status"] == "queued" and not job.note["background"]:
        await store.awrite(lambda connection: joining.still_wanted(connection, job.key))
    await reply.json(response)


async def cancel(context: Context, http: Request, reply: Responder, id: str) -> None:
    job = await _own_job(context, http, id)
    if await job.status() in ("queued", "in_progress"):
        await job.cancel()
    elif job.note.get("store") is False:
        raise Error(Code.UNKNOWN_JOB, "this response was made with `store: false`")
    await reply.json(await answers.poll(job, reply, context.exchange.journal.store))


async def models(context: Context, http: Request, reply: Responder, name: str) -> None:
    await context.authenticator.tenant(reading.bearer(http.headers))
    known: dict[str, Json] = {
        id: {"id": id, "object": "model", "created": 0, "owned_by": "vorq"}
        for id in await context.exchange.models()
    }
    if name and name not in known:
        raise Error(Code.UNKNOWN_MODEL, "the exchange has no such model", "model")
    await reply.json(known[name] if name else {"object": "list", "data": [*known.values()]})


async def _own_job(context: Context, http: Request, id: str) -> Job:
    """Another tenant's job gets the same answer as one that does not exist."""
    tenant = await context.authenticator.tenant(reading.bearer(http.headers))
    named = _RESPONSE_ID.fullmatch(id)
    job = await context.exchange.job("0x" + named[1]) if named else None
    own = job is not None and job.account == tenant and job.key.startswith(KEY_PREFIX)
    if job and own and job.note["route"] == RESPONSES:
        return job
    raise Error(Code.UNKNOWN_JOB, "this key has no response with that id")
