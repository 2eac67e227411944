"""The gateway example with another builder or no ledger, as factories for gunicorn."""

import json
import os
from types import SimpleNamespace

import gateway
from fastapi import FastAPI

import vorq_fast as vf

BACKENDS = {"coincurve": "CoinCurveECCBackend", "stock": "NativeECCBackend"}


def on_the_sdk(backend: str) -> FastAPI:
    """The SDK counts, seals and signs as for a line of a batch, with no look-up to wait for."""
    from vorq_fast.bench import market, sdk_peer

    os.environ["ECC_BACKEND_CLASS"] = f"eth_keys.backends.{BACKENDS[backend]}"
    sdk = sdk_peer.Sdk(market.Market())

    def build(request: bytes, *ask: object, **options: object) -> SimpleNamespace:
        body = sdk.build(json.loads(request))
        order = json.loads(body)
        amount = vf.parse_usd(order["amount"])
        return SimpleNamespace(body=body, job_id=order["job_id"], amount=amount, needs_upload=False)

    gateway.builder = SimpleNamespace(build=build)
    return gateway.app


def without_a_ledger() -> FastAPI:
    """Shows how much of the time is the ledger's."""
    gateway.ledger = SimpleNamespace(reserve=lambda *hold: True)
    return gateway.app
