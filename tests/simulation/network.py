"""Carries the client's requests to the sandbox's node, past whatever a test puts in their way."""

import asyncio
import json
import re
from dataclasses import dataclass
from functools import partial
from urllib.parse import parse_qsl, unquote, urlsplit

from vorq_fast._protocol import Answer, Lost
from vorq_fast.sandbox.routing import Incoming, read_json, serve

_TIMEOUT = 90
_FORM_FIELD = re.compile(rb' name="(\w+)"(; filename="(.*)")?')
_NAMES = {
    "POST /v1/files": "upload",
    "POST /v1/deposits": "deposit",
    "POST /v1/withdrawals": "withdraw",
    "POST /v1/jobs/{id}/cancel": "cancel",
    "GET /v1/jobs/{id}": "job",
    "GET /evm/jobs/{id}": "job",
    "GET /evm/jobs": "list",
    "GET /v1/batches/{id}": "batch",
    "GET /ipfs/{cid}": "fetch",
}


@dataclass
class Sent:
    """A request on its way. `name` is one of `_NAMES`, or submit, quote, probe, create or plan.

    Any other request is named by its route, such as "GET /evm/asks".
    """

    name: str
    request: object
    process: object
    at: float

    @property
    def json(self):
        return json.loads(self.request.body)


def named(*names):
    """A test of whether a request has one of these names."""
    return lambda sent: sent.name in names


def json_answer(body, status=200, **headers):
    """An answer for an interceptor to give. `retry_after="5"` is the header `retry-after`."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Answer(status, headers, json.dumps(body).encode())


class Network:
    def __init__(self, world):
        self._world = world
        self.interceptors, self.log = [], []

    async def send(self, process, request):
        process.require_alive()
        sent = Sent(self._name(request), request, process, self._world.elapsed)
        self.log.append(sent)
        deliver = self.deliver
        for matches, interceptor in self.interceptors:
            if matches(sent):
                deliver = partial(interceptor, deliver=deliver)
        # The request goes on when its sender has stopped waiting for it, or has died.
        travel = self._world.spawn(deliver(sent))
        try:
            async with asyncio.timeout(_TIMEOUT):
                return await asyncio.shield(travel)
        except TimeoutError:
            raise Lost("TimeoutError") from None

    async def deliver(self, sent):
        """Gives a request to the node, and returns its answer. It may be done more than once."""
        request, world = sent.request, self._world
        await asyncio.sleep(world.latency())
        url = urlsplit(request.url)
        query, authorization = dict(parse_qsl(url.query)), request.headers.get("authorization", "")
        read = partial(_read, request)
        incoming = Incoming(request.method, unquote(url.path), query, authorization, read)
        answer, loss = await serve(world.sandbox, incoming)
        body = answer.encoded()
        await asyncio.sleep(_TIMEOUT if loss == "stall" else world.latency())
        if loss:
            raise Lost("ServerDisconnectedError")
        return Answer(answer.status, answer.headers, body)

    def _name(self, request):
        route, _ = self._world.sandbox.find_route(request.method, urlsplit(request.url).path)
        name, body = route.name if route else "unknown", request.body or b""
        if name == "POST /v1/jobs":
            return "submit" if b'"amount"' in body else "quote" if b'"c"' in body else "probe"
        if name == "POST /v1/batches":
            return "create" if b'"input_file_id"' in body else "plan"
        return _NAMES.get(name, name)


async def _read(request, route):
    if route.name != "POST /v1/files":
        return read_json(request.body or b"", route.most_bytes)
    boundary = request.headers["content-type"].partition("boundary=")[2].encode()
    form = {}
    for part in (b"\r\n" + request.body).split(b"\r\n--" + boundary)[1:-1]:
        head, _, data = part.partition(b"\r\n\r\n")
        name, _, filename = _FORM_FIELD.search(head).groups()
        if filename:
            form |= {"file": data, "filename": filename.decode()}
        else:
            form[name.decode()] = data.decode()
    return form
