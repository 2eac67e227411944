"""Prints how many times as fast as a peer each call is on each shape of JSON, in Markdown.

python benches/by_shape.py --calls canonical_json canonicalize --shapes floats
"""

import argparse
import json
import os
import statistics
from collections.abc import Callable
from typing import Any

import orjson

import sdk_peer
import shapes
import vorq_fast as vf
from peers import NACL, nacl_reader, tuned_builder
from vorq_fast.bench.market import Keys
from vorq_fast.bench.timing import Contender, Trial
from vorq_fast.cli.bench import seconds

SORTED = orjson.OPT_SORT_KEYS
ROUNDS = 30
BATCH = 256
Call = Callable[[Any], Any]


def _trial(ours: Call, peer: Call, inputs: list[Any], meaning: Call, batch: bool = False) -> Trial:
    """Both sides are Python functions, so that each pays for one frame."""
    inputs = inputs[:BATCH] if batch else inputs
    rivals = [
        Contender("ours", ours, inputs, 1 if batch else None),
        Contender("peer", peer, inputs),
    ]
    return Trial("by shape", "", rivals, meaning)


def canonical_json(values: list[Any]) -> Trial:
    ours, dumps = vf.canonical_json, orjson.dumps
    return _trial(lambda v: ours(v), lambda v: dumps(v, None, SORTED), values, json.loads)


def canonicalize(values: list[Any], write: Call = orjson.dumps) -> Trial:
    ours, dumps, loads = vf.canonicalize, orjson.dumps, orjson.loads
    texts = [write(value) for value in values]
    return _trial(lambda t: ours(t), lambda t: dumps(loads(t), None, SORTED), texts, json.loads)


def _requests(values: list[Any]) -> list[Any]:
    """Each value stands where a request may hold any JSON."""
    return [
        {
            "input": "Fill in the form.",
            "max_output_tokens": 256,
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "form", "schema": {"examples": [value]}},
            },
        }
        for value in values
    ]


def build(values: list[Any], batch: bool = False, text: bool = False) -> Trial:
    keys = Keys()
    builder, tuned = vf.OrderBuilder(keys.wallet, keys.chain, keys.fees), tuned_builder(keys)

    def ours(given: Any) -> Any:
        if batch:
            return [order.body for order in builder.build_many(given, keys.ask, threads=1)]
        return builder.build(given, keys.ask).body

    def peer(given: Any) -> bytes:
        return tuned.build(orjson.loads(given) if text else given)

    def opened(body: bytes) -> Any:
        return vf.open_order(body, keys.chain, keys.provider).input

    inputs = [orjson.dumps(one) if text else one for one in _requests(values)]
    return _trial(ours, peer, inputs, opened, batch)


def check(values: list[Any], opening: bool) -> Trial:
    keys = Keys()
    builder, sdk = vf.OrderBuilder(keys.wallet, keys.chain, keys.fees), sdk_peer.Sdk(keys)
    bodies = [order.body for order in builder.build_many(_requests(values[:BATCH]), keys.ask)]

    def ours(body: bytes) -> Any:
        if opening:
            return vf.open_order(body, keys.chain, keys.provider, fees=keys.fees).input
        return vf.verify_order(body, keys.chain, fees=keys.fees).job_id

    trial = _trial(ours, sdk.open_order if opening else sdk.verify_order, bodies, lambda same: same)
    trial.contenders[1].setting = sdk_peer.with_coincurve
    return trial


def raw(values: list[Any]) -> Trial:
    secret, rates = os.urandom(32), Keys().rates
    key, read = vf.BoxKey(secret), nacl_reader(secret)
    outputs = [vf.seal_result({"text": "", "extra": one}, key, bytes(32)) for one in values[:BATCH]]

    def ours(given: list[bytes]) -> list[Any]:
        return [result.raw for result in vf.read_results(given, rates, key=key, threads=1)]

    def peer(given: list[bytes]) -> list[Any]:
        return list(map(read, given))

    rivals = [Contender("ours", ours, outputs, 1), Contender("peer", peer, outputs, 1)]
    return Trial("by shape", "", rivals)


# Each call's trial, and its peer.
CALLS: dict[str, tuple[Callable[[list[Any]], Trial], str]] = {
    "canonical_json": (canonical_json, "orjson, sorted"),
    "canonicalize": (canonicalize, "orjson's loads and dumps"),
    "canonicalize-ascii": (
        lambda values: canonicalize(values, lambda value: json.dumps(value).encode()),
        "the same, on text as json.dumps writes it",
    ),
    "build": (build, "tuned Python"),
    "build_many": (lambda values: build(values, batch=True), "tuned Python"),
    "build_many-text": (lambda values: build(values, True, True), "orjson and tuned Python"),
    "verify_order": (lambda values: check(values, False), "the SDK with coincurve"),
    "open_order": (lambda values: check(values, True), "the SDK with coincurve"),
    "raw": (raw, NACL),
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Each call on each shape, beside a peer.")
    parser.add_argument("--calls", nargs="+", choices=CALLS, default=list(CALLS))
    parser.add_argument("--shapes", nargs="+", choices=shapes.SHAPES, default=list(shapes.SHAPES))
    parser.add_argument("--seconds", type=seconds, default=0.1, help="time to spend on each figure")
    parser.add_argument("--times", action="store_true", help="also show our microseconds")
    args = parser.parse_args(arguments)
    print(f"Times as fast, on the {vf.backend()} path.\n")
    print(*(f"- {call}: against {CALLS[call][1]}" for call in args.calls), sep="\n")
    print("\n| Shape |", " | ".join(args.calls), "|\n|---|" + "--:|" * len(args.calls))
    ratios: dict[str, list[float]] = {call: [] for call in args.calls}
    for shape in args.shapes:
        values, cells = shapes.values(shape), []
        for call in args.calls:
            ours, peer = CALLS[call][0](values).rates(args.seconds, ROUNDS, cpu_time=True).values()
            ratios[call].append(ours / peer)
            cells.append(f"{ours / peer:.2f}" + (f" ({1e6 / ours:,.2f})" if args.times else ""))
        print(f"| {shape} |", " | ".join(cells), "|", flush=True)
    for name, summary in [("geometric mean", statistics.geometric_mean), ("worst", min)]:
        print(f"| **{name}** |", " | ".join(f"{summary(one):.2f}" for one in ratios.values()), "|")


if __name__ == "__main__":
    main()
