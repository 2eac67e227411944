"""A gateway that turns a tenant's request into a signed order, within the tenant's budget.

    gunicorn --preload --workers 2 --worker-class asgi --pythonpath examples gateway:app

It reads VORQ_WALLET_KEY, GATEWAY_MARKET, GATEWAY_TENANTS and GATEWAY_LEDGER: see docs/gateway.md.
"""

import hashlib
import json
import logging
import os
from pathlib import Path
from typing import Literal

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

import vorq_fast as vf
from vorq_fast.market import Market
from vorq_fast.metering import Ledger

MAX_BODY = 8 << 20
MAX_ORDER_USD = "5"

# Each model's shape, and its output units where they are fixed. The tenant must not pick the meter.
MODELS: dict[str, tuple[Literal["text", "image", "video"], int | None]] = {
    "chat-small": ("text", None),
    "chat-large": ("text", None),
    "embed": ("text", 0),
    "image": ("image", None),
    "video": ("video", None),
}

# Any other refusal is a fault in the request.
STATUSES = {
    "unknown_key": 401,
    "insufficient_funds": 402,
    "unknown_model": 404,
    "too_large": 413,
    "ledger_unavailable": 503,
}

# All of these may be made before the server forks.
market = Market.load(os.environ["GATEWAY_MARKET"])
tenants: dict[str, str] = json.loads(Path(os.environ["GATEWAY_TENANTS"]).read_bytes())
ledger = Ledger(os.environ["GATEWAY_LEDGER"], timeout=5)
builder = vf.OrderBuilder(vf.WalletSigner.from_env(), market.network, market.fees, MAX_ORDER_USD)
app = FastAPI(openapi_url=None)


@app.post("/orders/{model}")
async def create_order(model: str, request: Request) -> Response:
    tenant = tenant_of(request)
    if model not in MODELS or model not in market.asks:
        raise vf.Error("unknown_model", "this gateway has no such model")
    # Sealing a large request and waiting for the ledger would each hold up the event loop.
    order = await run_in_threadpool(place, tenant, model, await read_body(request))
    return Response(order.body, media_type="application/json")


def tenant_of(request: Request) -> str:
    """Only an API key says who pays. The gateway keeps each key's SHA-256, and not the key."""
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    tenant = tenants.get(hashlib.sha256(key.encode()).hexdigest())
    if scheme.lower() != "bearer" or not key or tenant is None:
        raise vf.Error("unknown_key", "send a tenant's API key as `Authorization: Bearer KEY`")
    return tenant


async def read_body(request: Request) -> bytes:
    """Counts the bytes as they come, since a chunked request states no length."""
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MAX_BODY:
            raise vf.Error("too_large", f"a request holds at most {MAX_BODY >> 20} MiB")
    return bytes(body)


def place(tenant: str, model: str, body: bytes) -> vf.Order:
    """The order can spend the gateway's money, so it leaves only once its whole amount is held."""
    shape, units_out = MODELS[model]
    order = builder.build(body, market.asks[model], units_out=units_out, expect=shape)
    if order.needs_upload:
        raise vf.Error("too_large", "the request is too large for a job once it is sealed")
    try:
        ledger.reserve(order.job_id, tenant, order.amount)
    except vf.Error as error:
        if error.code == "insufficient_funds":
            raise
        # The fault is the gateway's, and its message may say where the ledger is.
        logging.getLogger("gateway").error("%s", error)
        raise vf.Error("ledger_unavailable", "budgets cannot be reached just now") from error
    return order


@app.exception_handler(vf.Error)
async def refuse(request: Request, error: vf.Error) -> Response:
    status = STATUSES.get(error.code, 400)
    body = {"error": {"code": error.code, "path": error.path, "message": str(error)}}
    return JSONResponse(body, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


@app.exception_handler(ClientDisconnect)
async def hung_up(request: Request, error: ClientDisconnect) -> Response:
    return Response(status_code=400)
