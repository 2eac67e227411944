"""Serves a node over aiohttp, and breaks the requests that its faults choose."""

import asyncio
import json
import secrets
from functools import partial
from typing import Any

from aiohttp import BodyPartReader, web

from ..errors import Error
from .node import Node, Route
from .wire import Answer, Call, Fields, Json, Query, Refusal, compact

_CONTROLS = "set|script|expire_sessions|advance|fund"
_TRANSACTIONS = ("POST /v1/deposits", "POST /v1/withdrawals")


def application(node: Node) -> web.Application:
    app = web.Application()
    for route in node.routes():
        method, path = route.name.split()
        app.router.add_route(method, path, partial(_serve, node, route))
    app.router.add_get("/sandbox/report", partial(_report, node))
    app.router.add_post(f"/sandbox/{{name:{_CONTROLS}}}", partial(_control, node))
    app.router.add_route("*", "/{rest:.*}", _unknown)
    return app


async def _serve(node: Node, route: Route, request: web.Request) -> web.StreamResponse:
    node.requests[route.name] += 1
    fault = node.faults.choose(f"{request.method} {request.path}")
    token = request.headers.get("authorization", "").removeprefix("Bearer ")
    if fault == "expire_session":
        node.accounts.sessions.live.pop(token, None)
    try:
        if fault == "drop_before":
            return _drop(request)
        if fault == "bad_gateway_before":
            return _from_proxy(502)
        if fault == "unavailable":
            raise Refusal(503, "the chain did not answer")
        session = node.accounts.sessions.holder(token)
        if "S" in route.needs and session is None:
            raise Refusal(401, "a session is needed", code="invalid_session")
        read = _read_form if route.name == "POST /v1/files" else _read_json
        body = await read(request, route.most_bytes) if request.method == "POST" else {}
        call = Call(Fields(request.match_info), Query(request.query), Fields(body), session or "")
        answer = await route.handler(call)
        if "X" in route.needs and isinstance(answer.body, dict):
            answer.body["as_of_block"] = node.book.block
    except Refusal as refusal:
        answer = refusal.answer
    except ConnectionError:
        return _drop(request)
    return await _spoil(node, route, request, answer, fault) if fault else _response(answer)


async def _spoil(
    node: Node, route: Route, request: web.Request, answer: Answer, fault: str
) -> web.StreamResponse:
    """The work is done, and its answer may now be lost."""
    match fault:
        case "bad_gateway":
            return _from_proxy(502)
        case "timeout":
            on_chain = route.name in _TRANSACTIONS or (
                route.name.startswith("POST /v1/jobs") and not node.book.prepaid
            )
            if not on_chain or answer.status >= 300:
                return _from_proxy(504)
            return _response(Refusal(504, "no receipt came in time", code="0x" + "00" * 32).answer)
        case "cut_body":
            data = _encoded(answer)
            head = f"HTTP/1.1 {answer.status} Cut\r\nContent-Length: {len(data)}\r\n\r\n"
            if request.transport:
                request.transport.write(head.encode() + data[: len(data) // 2])
            return _drop(request)
        case "stall":
            while request.transport:
                await asyncio.sleep(0.1)
            return _drop(request)
        case "drop_after":
            return _drop(request)
    return _response(answer)


def _drop(request: web.Request) -> web.Response:
    if request.transport:
        request.transport.close()
    return web.Response()


def _from_proxy(status: int) -> web.Response:
    return web.Response(status=status, text=f"<h1>{status}</h1>", content_type="text/html")


def _encoded(answer: Answer) -> bytes:
    return answer.body if isinstance(answer.body, bytes) else compact(answer.body).encode()


def _response(answer: Answer) -> web.Response:
    kind = "application/octet-stream" if isinstance(answer.body, bytes) else "application/json"
    headers = {**answer.headers, "x-request-id": secrets.token_hex(8), "content-type": kind}
    return web.Response(body=_encoded(answer), status=answer.status, headers=headers)


async def _read_json(request: web.Request, most: int) -> Any:
    data = bytearray()
    async for chunk in request.content.iter_any():
        data += chunk
        if len(data) > most:
            raise Refusal(413, f"the body is over {most} bytes", code="body_too_large")
    try:
        return json.loads(data) if data else {}
    except (ValueError, RecursionError):
        raise Refusal(400, "the body is not JSON") from None


async def _read_form(request: web.Request, most: int) -> Json:
    """The fields up to the file, so that one which comes after it is missed."""
    form: Json = {}
    try:
        if request.content_type != "multipart/form-data":
            raise ValueError
        parts = await request.multipart()
        while isinstance(part := await parts.next(), BodyPartReader):
            data = bytearray()
            while chunk := await part.read_chunk(1 << 20):
                data += chunk
                if len(data) > most:
                    raise Refusal(413, f"the file is over {most} bytes", "file", "file_too_large")
            if part.filename is not None:
                return form | {"file": bytes(data), "filename": part.filename}
            form[part.name or ""] = data.decode()
    except ValueError:
        raise Refusal(400, "the body is no multipart form", "file") from None
    return form


async def _report(node: Node, request: web.Request) -> web.Response:
    return _response(Answer(node.report(request.query.get("jobs") != "0")))


async def _control(node: Node, request: web.Request) -> web.Response:
    try:
        arguments = Fields(await _read_json(request, 1 << 16)).members
        getattr(node, request.match_info["name"])(**arguments)
    except Refusal as refusal:
        return _response(refusal.answer)
    except (Error, TypeError) as error:
        return _response(Refusal(400, str(error)).answer)
    return _response(Answer({}))


async def _unknown(_: web.Request) -> web.Response:
    return _response(Refusal(404, "no such route").answer)
