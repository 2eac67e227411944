"""The httpx transport that lets the `openai` package order sealed jobs."""

import asyncio
import inspect
import json
import os
import re
import threading
from functools import partial
from typing import Any

import httpx
import vorq

from .._openai import GenerationFailed, parse_body
from .._protocol import MAX_FILE
from . import openai_routes
from ._private import DEFAULT_BASE_URL
from .blocking import ClientThread
from .client import Client
from .keys import AnyCipher, AnySigner, sdk_cipher, sdk_signer
from .refusals import carrying, hiding_arguments, invalid, sdk_errors

_ORDERS = re.compile(r"POST /v1/(responses|chat/completions|embeddings)")
_RESPONSE = re.compile(r"GET /v1/responses/(\w+)|POST /v1/responses/(\w+)/cancel")
# These carry no prompt in the clear, so they go to the coordinator as they are.
_FORWARDED = re.compile(
    r"GET /v1/(models|batches|(batches|jobs|files)/[\w-]+|files/[\w-]+/content)"
    r"|POST /v1/(batches|jobs)/[\w-]+/cancel"
)
_NOT_SEALED = (
    "this route is not sealed, so nothing was sent. Use responses, chat.completions or "
    "embeddings, and client.batches.submit for a batch"
)


class SealingTransport(vorq.SealingTransport):
    """Turns OpenAI's calls into sealed jobs. It also takes the other keywords of `Client`."""

    @hiding_arguments
    def __init__(
        self,
        *,
        base_url: str = DEFAULT_BASE_URL,
        signer: AnySigner | None = None,
        cipher: AnyCipher | None = None,
        verifier: vorq.Verifier | None = None,
        timeout: float = 30.0,
        inner_transport: httpx.AsyncBaseTransport | None = None,
        **options: Any,
    ) -> None:
        inspect.signature(Client).bind(**options)
        self._new_client = partial(
            Client,
            base_url=base_url,
            signer=sdk_signer(signer),
            cipher=None if cipher is None else sdk_cipher(cipher, None),
            verifier=verifier,
            timeout=timeout,
            transport=inner_transport,
            **options,
        )
        self._thread: ClientThread | None = None
        self._starting = threading.Lock()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        thread, route = self._started(), f"{request.method} {request.url.path}"
        creates = route == "POST /v1/batches" or _ORDERS.fullmatch(route) is not None
        try:
            if _ORDERS.fullmatch(route):
                return _json(200, _order(thread, request))
            if creates:
                body = _body(request)
                return _json(200, thread.run(lambda client: openai_routes.batch(client, body)))
            if named := _RESPONSE.fullmatch(route):
                act = openai_routes.retrieve if named[1] else openai_routes.cancel
                return _json(200, thread.run(lambda client: act(client, named[1] or named[2])))
            if _FORWARDED.fullmatch(route):
                request.read()
                return thread.run(lambda client: _forward(client, request))
            raise invalid(_NOT_SEALED)
        except Exception as error:
            # The `openai` package sends a call again after any exception, and would pay again.
            if not (creates or isinstance(error, vorq.VorqError)):
                raise
            return _refusal(error, may_repeat=not creates)

    def close(self) -> None:
        if self._thread:
            self._thread.stop()
            self._thread = None

    def _started(self) -> ClientThread:
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            raise RuntimeError("this transport blocks: inside an event loop, use Client")
        with self._starting:
            if self._thread is None or self._thread.pid != os.getpid():
                if self._thread:  # A fork has copied the loop, but not the thread that runs it.
                    self._thread.stop.detach()
                self._thread = ClientThread(self._new_client())
            return self._thread


@hiding_arguments
def sealing_http_client(
    *, base_url: str = DEFAULT_BASE_URL, timeout: float = 30.0, **options: Any
) -> httpx.Client:
    """For `OpenAI(http_client=...)`. It takes the keywords of `SealingTransport`."""
    transport = SealingTransport(base_url=base_url, timeout=timeout, **options)
    return httpx.Client(base_url=base_url, transport=transport, timeout=timeout)


def _body(request: httpx.Request) -> dict[str, Any]:
    with sdk_errors():
        return parse_body(request.read())


def _order(thread: ClientThread, request: httpx.Request) -> dict[str, Any]:
    call, steering = openai_routes.read(request.url.path, _body(request))
    handle = thread.run(lambda client: openai_routes.submit(client, call, steering))
    with carrying(f"Job {handle.id} was accepted.", job_id=handle.id):
        return thread.run(lambda _: openai_routes.answer(handle, call))


async def _forward(client: Client, request: httpx.Request) -> httpx.Response:
    call = partial(client.coordinator.session.call, request.method, request.url.raw_path.decode())
    with sdk_errors():
        reply = await call(request.content or None, auth=True, limit=MAX_FILE, parse=False)
    kept = [name for name in ("content-type", "x-request-id") if name in reply.headers]
    headers = {name: reply.headers[name] for name in kept}
    return httpx.Response(reply.status, headers=headers, content=reply.body)


def _refusal(error: Exception, may_repeat: bool) -> httpx.Response:
    # Another exception's text is not ours, so it could hold a key or a prompt.
    known = error if isinstance(error, vorq.VorqError) else vorq.VorqError(type(error).__name__)
    stated: dict[str, Any] = {"message": str(known), "type": known.type or "api_error"}
    if job_id := getattr(error, "job_id", None):
        stated["job_id"] = job_id
    if isinstance(error.__cause__, GenerationFailed):
        stated["answer"] = error.__cause__.answer
    headers = {} if may_repeat else {"x-should-retry": "false"}
    if known.request_id:
        headers["x-request-id"] = known.request_id.encode("ascii", "replace").decode()
    ours = isinstance(known, vorq.ValidationError | vorq.VerificationError)
    status = known.status_code if (known.status_code or 0) >= 400 else None
    return _json(status or (400 if ours else 502), {"error": stated}, headers)


def _json(status: int, body: object, headers: dict[str, str] | None = None) -> httpx.Response:
    """httpx's own `json=` fails on a lone surrogate or an infinity, and a result may have one."""
    headers = {"content-type": "application/json", **(headers or {})}
    return httpx.Response(status, headers=headers, content=json.dumps(body))
