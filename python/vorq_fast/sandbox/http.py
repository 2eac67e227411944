"""Serves a node over aiohttp."""

import asyncio
import secrets
from functools import partial
from typing import Any

from aiohttp import BodyPartReader, web

from ..errors import Error
from .node import Node, Route
from .routing import Incoming, read_json, serve
from .wire import Answer, Fields, Json, Refusal

_CONTROLS = "set|provider|script|expire_sessions|advance|fund"


def application(node: Node) -> web.Application:
    app = web.Application()
    app.router.add_get("/sandbox/report", partial(_report, node))
    app.router.add_post(f"/sandbox/{{name:{_CONTROLS}}}", partial(_control, node))
    app.router.add_route("*", "/{rest:.*}", partial(_serve, node))
    return app


async def _serve(node: Node, request: web.Request) -> web.Response:
    async def read(route: Route) -> Any:
        reader = _read_form if route.name == "POST /v1/files" else _read_json
        return await reader(request, route.most_bytes)

    authorization = request.headers.get("authorization", "")
    incoming = Incoming(request.method, request.path, request.query, authorization, read)
    answer, loss = await serve(node, incoming)
    if loss is None:
        return _response(answer)
    if loss == "cut" and request.transport:
        data = answer.encoded()
        head = f"HTTP/1.1 {answer.status} Cut\r\nContent-Length: {len(data)}\r\n\r\n"
        request.transport.write(head.encode() + data[: len(data) // 2])
    while loss == "stall" and request.transport:
        await asyncio.sleep(0.1)
    if request.transport:
        request.transport.close()
    return web.Response()


def _response(answer: Answer) -> web.Response:
    kind = "application/octet-stream" if isinstance(answer.body, bytes) else "application/json"
    headers = {"x-request-id": secrets.token_hex(8), "content-type": kind, **answer.headers}
    return web.Response(body=answer.encoded(), status=answer.status, headers=headers)


async def _read_json(request: web.Request, most: int) -> Any:
    data = bytearray()
    async for chunk in request.content.iter_any():
        data += chunk
        if len(data) > most:
            break
    return read_json(data, most)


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
