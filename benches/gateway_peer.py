"""The peer of `gateway_load.py`: a FastAPI service that builds with the SDK and holds the amount.

It does less than the gateway: it answers with the order, and neither stores nor sends it.
"""

import json
import os

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool

import sdk_peer
import vorq_fast as vf
from vorq_fast.bench.market import Keys
from vorq_fast.metering import Ledger

sdk_peer.with_coincurve().__enter__()
sdk = sdk_peer.Sdk(Keys())
ledger = Ledger(os.environ["PEER_LEDGER"])
app = FastAPI(openapi_url=None)


def place(request: bytes) -> bytes:
    body = sdk.build(json.loads(request))
    order = json.loads(body)
    ledger.reserve(order["job_id"], "tenant", vf.parse_usd(order["amount"]))
    return body


@app.post("/v1/responses")
async def create(request: Request) -> Response:
    body = await run_in_threadpool(place, await request.body())
    return Response(body, media_type="application/json")
