"""Every job that is benchmarked, with its peers."""

import functools
import io
import json
import os
import random
from collections.abc import Callable
from typing import Any

import coincurve
import msgspec
import nacl.bindings
import orjson

import sdk_peer
import shapes
import vorq_fast as vf
from peers import NACL, SDK_COINCURVE, TUNED, nacl_reader, sdk_contenders, tuned_builder
from vorq_fast import batch
from vorq_fast.bench import market, workloads
from vorq_fast.bench.market import Keys
from vorq_fast.bench.orders import SCHEMES, order_trial
from vorq_fast.bench.timing import Contender, Trial
from vorq_fast.bench.workloads import BATCH_SIZES, WORKLOADS, Json

THREADS = (1, 2)


def _requests(workload: str, count: int | None) -> list[Json]:
    return workloads.requests(workload, count or BATCH_SIZES[workload])


def _batches(name: str, call: Callable[..., Any], inputs: list[Any]) -> list[Contender]:
    return [Contender(name, functools.partial(call, threads=n), inputs, n) for n in THREADS]


def orders(workload: str, scheme: str, count: int | None = None) -> Trial:
    """Only the wallet scheme has peers: the SDK knows no other."""
    keys = Keys()
    trial = order_trial(keys, workload, scheme, THREADS, count)
    if scheme == "wallet":
        requests = trial.contenders[0].inputs
        trial.contenders.append(Contender(TUNED, tuned_builder(keys).build, requests))
        trial.contenders += sdk_contenders(sdk_peer.Sdk(keys).build, requests)
    return trial


def recipients(workload: str, count: int | None = None) -> Trial:
    """The same requests to one provider, and to 200 in a shuffled order."""
    keys, requests = Keys(), _requests(workload, count)
    box_keys = [vf.BoxKey.generate().public_key for _ in range(200)]
    asks = [vf.Ask(market.MODEL_ID, market.PROVIDER_ID, key, keys.rates) for key in box_keys]

    def contender(name: str, asks: list[vf.Ask]) -> Contender:
        builder = vf.OrderBuilder(keys.wallet, keys.chain, keys.fees)
        mixed = random.Random(name).choices(asks, k=len(requests))
        return Contender(
            name, lambda all: builder.build_many(all, mixed[: len(all)], threads=1), requests, 1
        )

    contenders = [contender("to 200", asks), contender("to one", asks[:1])]
    return Trial("recipients", workload, contenders, lambda order: order.amount)


def sign_file(workload: str, count: int | None = None) -> Trial:
    """A file's lines from memory to a stream that drops them, beside its requests as values."""
    keys, requests = Keys(), _requests(workload, count)
    prices = batch.Market(keys.chain, keys.fees, {"model": keys.ask})
    builder = vf.OrderBuilder(keys.wallet, keys.chain, keys.fees)
    rows = ({"custom_id": str(n), "body": {"model": "model", **r}} for n, r in enumerate(requests))
    lines = [json.dumps(row).encode() + b"\n" for row in rows]

    def signed(all: list[bytes]) -> list[int]:
        with open(os.devnull, "wb") as output:
            file = io.BytesIO(b"".join(all))
            return [batch.sign_file(file, output, prices, keys.wallet, threads=1).total.amount]

    def built(all: list[Json]) -> list[int]:
        return [sum(order.amount for order in builder.build_many(all, keys.ask, threads=1))]

    contenders = [
        Contender("sign_file", signed, lines, 1),
        Contender("build_many", built, requests, 1),
    ]
    return Trial("signing a file", workload, contenders)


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


def _ed25519_message(keys: Keys, fields: Json) -> bytes:
    owner = keys.ed25519.address
    job_id = vf.Terms(**fields).job_id(owner)
    signed = sdk_peer.terms(fields).to_wire(owner=owner, job_id=job_id, signature="", decimals=6)
    del signed["signature"]
    signed |= {"scheme": "ed25519-v1", "audience": market.AUDIENCE, "rules": "0.2.0", "decimals": 6}
    signed["public_key"] = "0x" + keys.ed25519.public_key.hex()
    return b"vorq-fast order v1\n" + sdk_peer.canonical_json(signed)


def sign_orders(scheme: str, count: int | None = None) -> Trial:
    keys, fields = Keys(), _terms(count)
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
            lambda all, threads: signer.sign_orders(all, network, threads=threads),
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


def _bodies(keys: Keys, workload: str, count: int | None) -> list[bytes]:
    builder = vf.OrderBuilder(keys.wallet, keys.chain, keys.fees)
    return [order.body for order in builder.build_many(_requests(workload, count), keys.ask)]


def verify_order(workload: str, count: int | None = None) -> Trial:
    keys = Keys()
    bodies, chain, fees = _bodies(keys, workload, count), keys.chain, keys.fees

    def many(all: list[bytes], threads: int) -> list[str]:
        return [one.job_id for one in vf.verify_orders(all, chain, fees=fees, threads=threads)]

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


def recoveries(workload: str, count: int | None = None) -> Trial:
    """Whole orders of one owner, beside only the two recoveries that their signatures need."""
    keys = Keys()
    bodies, wallet = _bodies(keys, workload, count), coincurve.PrivateKey(keys.wallet_secret)
    digests = [(os.urandom(32), os.urandom(32)) for _ in bodies]
    pairs = [[(wallet.sign_recoverable(d, hasher=None), d) for d in two] for two in digests]
    recover = coincurve.PublicKey.from_signature_and_message

    def ours(all: list[bytes]) -> list[vf.VerifiedOrder]:
        return vf.verify_orders(all, keys.chain, fees=keys.fees, threads=1)

    def theirs(pair: list[tuple[bytes, bytes]]) -> object:
        return recover(*pair[0], hasher=None), recover(*pair[1], hasher=None)

    def meaning(output: Any) -> bool:
        if isinstance(output, tuple):
            return output == (wallet.public_key, wallet.public_key)
        return output.owner == keys.wallet.address

    contenders = [
        Contender("verify_orders", ours, bodies, 1),
        Contender("coincurve", theirs, pairs),
    ]
    return Trial("verifying one owner", workload, contenders, meaning)


def open_order(workload: str, count: int | None = None) -> Trial:
    """As far as the request in Python objects."""
    keys = Keys()
    bodies, chain, fees, key = _bodies(keys, workload, count), keys.chain, keys.fees, keys.provider
    contenders = [
        Contender(
            "open_order", lambda body: vf.open_order(body, chain, key, fees=fees).input, bodies
        ),
        Contender(
            "open_orders",
            lambda all: [
                one.input for one in vf.open_orders(all, chain, key, fees=fees, threads=1)
            ],
            bodies,
            1,
        ),
        Contender(
            SDK_COINCURVE, sdk_peer.Sdk(keys).open_order, bodies, setting=sdk_peer.with_coincurve
        ),
    ]
    return Trial("opening", workload, contenders)


def read_result(kind: str, count: int | None = None) -> Trial:
    """From JSON bytes as far as the cost, and the text or the decoded image."""
    keys, image = Keys(), kind.endswith("image")
    sdk, rates, key = sdk_peer.Sdk(keys), keys.rates, keys.wallet.result_key
    make, size = (
        (workloads.generated_images, "vision") if image else (workloads.chat_completions, "chat")
    )
    outputs = [json.dumps(output).encode() for output in make(count or BATCH_SIZES[size])]
    if sealed := kind.startswith("sealed"):
        outputs = list(map(sdk.seal_result, outputs))

    def ours(output: bytes) -> object:
        result = vf.read_result(output, rates, key=key if sealed else None)
        return result.cost_usd, result.bytes() if image else result.text

    def theirs(output: bytes) -> object:
        result = sdk.read_result(output)
        return result.cost, result.bytes() if image else result.text

    contenders = [Contender("read_result", ours, outputs), Contender("SDK", theirs, outputs)]
    return Trial("reading a result", kind, contenders)


def _embeddings(count: int) -> list[Json]:
    rng = random.Random("embeddings")
    entries = ({"index": 0, "embedding": shapes.SHAPES["floats"](rng)} for _ in range(count))
    return [{"object": "list", "data": [one], "usage": {"prompt_tokens": 9}} for one in entries]


def read_results(workload: str, count: int | None = None) -> Trial:
    """Sealed chat completions as far as their text, or a vector in each as far as `raw`."""
    secret, rates, chat = os.urandom(32), Keys().rates, workload == "chat"
    key, read = vf.BoxKey(secret), nacl_reader(secret)
    make, size = (workloads.chat_completions, "chat") if chat else (_embeddings, "vision")
    outputs = [vf.seal_result(one, key, os.urandom(32)) for one in make(count or BATCH_SIZES[size])]

    def ours(all: list[bytes]) -> list[object]:
        results = vf.read_results(all, rates, key=key, threads=1)
        return [result.text if chat else result.raw for result in results]

    def theirs(all: list[bytes]) -> list[object]:
        results = map(read, all)
        return [one["choices"][0]["message"]["content"] if chat else one for one in results]

    contenders = [Contender("read_results", ours, outputs, 1), Contender(NACL, theirs, outputs, 1)]
    return Trial("reading results", workload, contenders)


def tool_orders(workload: str, count: int | None = None) -> Trial:
    """Requests that each bring twenty tool schemas."""
    keys, rng = Keys(), random.Random("tools")
    requests = _requests(workload, count or BATCH_SIZES["agent"])
    requests = [one | {"tools": shapes.tools(rng)} for one in requests]
    builder = vf.OrderBuilder(keys.wallet, keys.chain, keys.fees)

    def ours(all: list[Json]) -> list[bytes]:
        return [order.body for order in builder.build_many(all, keys.ask, threads=1)]

    def meaning(body: bytes) -> object:
        return vf.open_order(body, keys.chain, keys.provider).input

    contenders = [
        Contender("build_many", ours, requests, 1),
        Contender(TUNED, tuned_builder(keys).build, requests),
    ]
    return Trial("orders with 20 tools", workload, contenders, meaning)


def whole_job(workload: str, count: int | None = None) -> Trial:
    """Builds each order, reads its sealed answer and works out the charge, with no network.

    The answers and the counts are made ahead, as a provider's are. The SDK has no settlement, so
    it stops at the result's cost.
    """
    keys, requests = Keys(), _requests(workload, count)
    builder, key = vf.OrderBuilder(keys.wallet, keys.chain, keys.fees), keys.wallet.result_key
    sdk, completions = sdk_peer.Sdk(keys), workloads.chat_completions(len(requests))
    outputs = [vf.seal_result(one, key, os.urandom(32)) for one in completions]
    counts = [one["usage"]["completion_tokens"] for one in completions]
    jobs = list(zip(requests, outputs, counts, strict=True))

    def ours(all: list[tuple[Json, bytes, int]]) -> list[object]:
        requests, outputs, counts = zip(*all, strict=True)
        built = builder.build_many(requests, keys.ask, threads=1)
        results = vf.read_results(outputs, keys.rates, key=key, threads=1)
        paid = (
            vf.settle(order.terms, keys.fees, tokens, network=keys.chain).total
            for order, tokens in zip(built, counts, strict=True)
        )
        return list(zip((result.text for result in results), paid, strict=True))

    def theirs(job: tuple[Json, bytes, int]) -> object:
        sdk.build(job[0])
        result = sdk.read_result(job[1])
        return result.text, result.cost

    contenders = [Contender("vorq_fast", ours, jobs, 1), *sdk_contenders(theirs, jobs)]
    return Trial("a whole job", workload, contenders, lambda done: done[0])


# Makers, since the inputs of all trials together would fill the memory. Each takes a `count`.
TRIALS: dict[str, Callable[..., Trial]] = {
    f"{scheme}_orders-{workload}": functools.partial(orders, workload, scheme)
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
        (read_results, ("chat", "vectors")),
        *((make, ["chat"]) for make in (recipients, sign_file, recoveries, tool_orders, whole_job)),
    ]
    for case in cases
}
