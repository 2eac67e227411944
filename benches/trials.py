"""Every job that is benchmarked, with its peers. Unlike `vorq-fast bench`, this needs them all."""

import functools
import json
import random
from collections.abc import Callable
from typing import Any

import msgspec
import nacl.bindings
import orjson

import vorq_fast as vf
from vorq_fast.bench import WORKLOADS, market, sdk_peer, workloads
from vorq_fast.bench.market import Market
from vorq_fast.bench.orders import (
    SCHEMES,
    SDK_COINCURVE,
    TUNED,
    order_trial,
    sdk_contenders,
    tuned_builder,
)
from vorq_fast.bench.timing import Contender, Trial
from vorq_fast.bench.workloads import BATCH_SIZES, Json

THREADS = (1, 2)


def _requests(workload: str, count: int | None) -> list[Json]:
    return workloads.requests(workload, count or BATCH_SIZES[workload])


def _batches(name: str, call: Callable[..., Any], inputs: list[Any]) -> list[Contender]:
    return [Contender(name, functools.partial(call, threads=n), inputs, n) for n in THREADS]


def _terms(count: int | None) -> list[Json]:
    rng = random.Random("terms")
    return [
        {
            "c": rng.randbytes(32),
            "model_id": market.MODEL_ID,
            "sla_secs": 86400,
            "rate_in": market.RATE_IN,
            "rate_out": market.RATE_OUT,
            "units_in": rng.randint(100, 400),
            "units_out": rng.randint(256, 2048),
            "designated": market.PROVIDER_ID,
            "expires_at": 1_800_000_000 + number,
        }
        for number in range(count or BATCH_SIZES["chat"])
    ]


def _ed25519_message(keys: Market, fields: Json) -> bytes:
    owner = keys.ed25519.address
    job_id = vf.Terms(**fields).job_id(owner)
    signed = sdk_peer.terms(fields).to_wire(owner=owner, job_id=job_id, signature="", decimals=6)
    del signed["signature"]
    signed |= {"scheme": "ed25519-v1", "audience": market.AUDIENCE, "rules": "0.2.0", "decimals": 6}
    signed["public_key"] = "0x" + keys.ed25519.public_key.hex()
    return b"vorq-fast order v1\n" + sdk_peer.canonical_json(signed)


def sign_orders(scheme: str, count: int | None = None) -> Trial:
    keys, fields = Market(), _terms(count)
    if scheme == "wallet":
        signer, network, tuned = keys.wallet, keys.chain, tuned_builder(keys)
        varying = [(f["c"], f["units_in"], f["units_out"], f["expires_at"]) for f in fields]
        peers = [
            Contender(TUNED, lambda terms: tuned.sign_order(*terms), varying),
            *sdk_contenders(sdk_peer.Sdk(keys).sign_order, list(map(sdk_peer.terms, fields))),
        ]
    else:
        signer, network = keys.ed25519, keys.private
        _, secret = nacl.bindings.crypto_sign_seed_keypair(keys.ed25519_secret)
        messages = [_ed25519_message(keys, one) for one in fields]
        # PyNaCl's lowest level, given the finished message. Its output starts with the signature.
        peers = [
            Contender("PyNaCl", lambda text: nacl.bindings.crypto_sign(text, secret), messages)
        ]
    terms = [vf.Terms(**one) for one in fields]
    ours = [
        Contender("sign_order", lambda one: signer.sign_order(one, network), terms),
        *_batches(
            "sign_orders",
            lambda batch, threads: signer.sign_orders(batch, network, threads=threads),
            terms,
        ),
    ]
    return Trial(
        "signing terms",
        scheme,
        ours + peers,
        lambda signed: signed if isinstance(signed, str) else "0x" + signed[:64].hex(),
    )


def canonical_json(workload: str, count: int | None = None) -> Trial:
    calls = {
        "canonical_json": vf.canonical_json,
        "orjson": functools.partial(orjson.dumps, option=orjson.OPT_SORT_KEYS),
        "msgspec": msgspec.json.Encoder(order="sorted").encode,
        "SDK": sdk_peer.canonical_json,
    }
    requests = _requests(workload, count)
    return Trial(
        "canonical JSON", workload, [Contender(*named, requests) for named in calls.items()]
    )


def count_units(workload: str, count: int | None = None) -> Trial:
    requests = _requests(workload, count)
    contenders = [
        Contender("count_units", vf.count_units, requests),
        Contender("SDK", sdk_peer.count_units, requests),
    ]

    def meaning(units: Any) -> object:
        return units if isinstance(units, tuple) else (units.units_in, units.units_out)

    return Trial("counting units", workload, contenders, meaning)


def _bodies(keys: Market, workload: str, count: int | None) -> list[bytes]:
    builder = vf.OrderBuilder(keys.wallet, keys.chain, keys.fees)
    return [order.body for order in builder.build_many(_requests(workload, count), keys.ask)]


def verify_order(workload: str, count: int | None = None) -> Trial:
    keys = Market()
    bodies, chain, fees = _bodies(keys, workload, count), keys.chain, keys.fees

    def many(batch: list[bytes], threads: int) -> list[str]:
        return [one.job_id for one in vf.verify_orders(batch, chain, fees=fees, threads=threads)]

    contenders = [
        Contender(
            "verify_order", lambda body: vf.verify_order(body, chain, fees=fees).job_id, bodies
        ),
        *_batches("verify_orders", many, bodies),
        Contender(
            SDK_COINCURVE, sdk_peer.Sdk(keys).verify_order, bodies, setting=sdk_peer.with_coincurve
        ),
    ]
    return Trial("verifying", workload, contenders)


def open_order(workload: str, count: int | None = None) -> Trial:
    """As far as the request in Python objects."""
    keys = Market()
    bodies, chain, fees, key = _bodies(keys, workload, count), keys.chain, keys.fees, keys.provider
    contenders = [
        Contender(
            "open_order", lambda body: vf.open_order(body, chain, key, fees=fees).input, bodies
        ),
        Contender(
            SDK_COINCURVE, sdk_peer.Sdk(keys).open_order, bodies, setting=sdk_peer.with_coincurve
        ),
    ]
    return Trial("opening", workload, contenders)


def read_result(kind: str, count: int | None = None) -> Trial:
    """From JSON bytes as far as the cost, and the text or the decoded image."""
    keys, image = Market(), kind.endswith("image")
    sdk, rates, key = sdk_peer.Sdk(keys), keys.rates, keys.wallet.result_key
    make, size = (
        (workloads.generated_images, "vision") if image else (workloads.chat_completions, "chat")
    )
    outputs = [json.dumps(output).encode() for output in make(count or BATCH_SIZES[size])]
    if kind.startswith("sealed"):
        outputs = list(map(sdk.seal_result, outputs))

    def ours(output: bytes) -> object:
        result = vf.read_result(output, rates, key=key)
        return result.cost_usd, result.bytes() if image else result.text

    def theirs(output: bytes) -> object:
        result = sdk.read_result(output)
        return result.cost, result.bytes() if image else result.text

    contenders = [Contender("read_result", ours, outputs), Contender("SDK", theirs, outputs)]
    return Trial("reading a result", kind, contenders)


# Makers, since the inputs of all trials together would fill the memory. Each takes a `count`.
TRIALS: dict[str, Callable[..., Trial]] = {
    f"{scheme}_orders-{workload}": functools.partial(order_trial, workload, scheme, THREADS)
    for scheme in SCHEMES
    for workload in WORKLOADS
} | {
    f"{make.__name__}-{case.replace(' ', '_')}": functools.partial(make, case)
    for make, cases in [
        (sign_orders, SCHEMES),
        (canonical_json, WORKLOADS),
        (count_units, WORKLOADS),
        (verify_order, WORKLOADS),
        (open_order, WORKLOADS),
        (read_result, ("plain text", "sealed text", "sealed image")),
    ]
    for case in cases
}
