"""Answers one request, over any transport, and breaks it if a fault is chosen for it."""

import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal, NamedTuple

from .node import Node, Route
from .wire import Answer, Call, Fields, Query, Refusal

_TRANSACTIONS = ("POST /v1/deposits", "POST /v1/withdrawals")


class Incoming(NamedTuple):
    """`read` gives the body of a POST, as JSON or as the fields of a form."""

    method: str
    path: str
    query: Mapping[str, str]
    authorization: str
    read: Callable[[Route], Awaitable[Any]]


class Delivery(NamedTuple):
    """An answer, and what becomes of it: the connection may drop, stop halfway or go silent."""

    answer: Answer
    loss: Literal[None, "drop", "cut", "stall"] = None


_DROPPED = Delivery(Answer(b""), "drop")


async def serve(node: Node, request: Incoming) -> Delivery:
    route, parameters = node.find_route(request.method, request.path)
    if route is None:
        return Delivery(Refusal(404, "no such route").answer)
    node.requests[route.name] += 1
    fault = node.faults.choose(f"{request.method} {request.path}")
    token = request.authorization.removeprefix("Bearer ")
    match fault:
        case "expire_session":
            node.accounts.sessions.live.pop(token, None)
        case "drop_before":
            return _DROPPED
        case "bad_gateway_before":
            return _web_page(502)
        case "not_found":
            return _web_page(404)
        case "error_page":
            return _web_page(200)
        case "unavailable":
            return Delivery(Refusal(503, "the chain did not answer").answer)
    try:
        session = node.accounts.sessions.holder(token)
        if "S" in route.needs and session is None:
            raise Refusal(401, "a session is needed", code="invalid_session")
        body = await request.read(route) if request.method == "POST" else {}
        call = Call(Fields(parameters), Query(request.query), Fields(body), session or "")
        answer = await route.handler(call)
        if "X" in route.needs and isinstance(answer.body, dict):
            answer.body["as_of_block"] = node.book.block
    except Refusal as refusal:
        answer = refusal.answer
    except ConnectionError:
        return _DROPPED
    return _spoil(node, route, answer, fault)


def _spoil(node: Node, route: Route, answer: Answer, fault: str | None) -> Delivery:
    """The work is done, and its answer may now be lost."""
    match fault:
        case "bad_gateway":
            return _web_page(502)
        case "timeout":
            on_chain = route.name in _TRANSACTIONS or (
                route.name.startswith("POST /v1/jobs") and not node.book.prepaid
            )
            if not on_chain or answer.status >= 300:
                return _web_page(504)
            return Delivery(Refusal(504, "no receipt came in time", code="0x" + "00" * 32).answer)
        case "cut_body":
            return Delivery(answer, "cut")
        case "stall":
            return Delivery(answer, "stall")
        case "drop_after":
            return _DROPPED
    return Delivery(answer)


def _web_page(status: int) -> Delivery:
    """What a proxy in front of the exchange or the storage sends."""
    page = b"<html><h1>Something went wrong</h1></html>"
    return Delivery(Answer(page, status, {"content-type": "text/html"}))


def read_json(data: bytes | bytearray, most: int) -> Any:
    if len(data) > most:
        raise Refusal(413, f"the body is over {most} bytes", code="body_too_large")
    try:
        return json.loads(data) if data else {}
    except (ValueError, RecursionError):
        raise Refusal(400, "the body is not JSON") from None
