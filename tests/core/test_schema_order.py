"""A model writes a schema's properties in the order that it reads them, so that order is kept."""

import json
import random

import pytest

import vorq_fast as vf
from common import ASK, BUILDER, CHAIN, FEES, PRIVATE, PROVIDER, WALLET
from law.market import network
from vorq_fast import _core, reference

SCHEMA = {
    "type": "object",
    "properties": {"reasoning": {"type": "string"}, "answer": {"type": "integer"}},
}
FUNCTION = {"name": "add", "parameters": SCHEMA}
SPELLINGS = [
    {"response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": SCHEMA}}},
    {"text": {"format": {"type": "json_schema", "name": "s", "schema": SCHEMA}}},
    {"tools": [{"type": "function", "function": FUNCTION}]},
    {"tools": [{"type": "function", **FUNCTION}]},
    {"functions": [FUNCTION]},
    {"guided_json": SCHEMA},
]
QUESTION = {"messages": [{"role": "user", "content": "What is 9 plus 6?"}]}


def compact(value):
    return json.dumps(value, separators=(",", ":")).encode()


def ways_in(side, request):
    line = {"body": {"model": "m", **request}}
    return [request, compact(request), *side.parse_lines([line, compact(line)])]


@pytest.mark.parametrize("side", [vf, reference])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_and_way_in_keeps_the_order_on_both_kinds_of_network(side, spelling):
    for venue in ("chain", "private"):
        for request in ways_in(side, QUESTION | spelling):
            sealed = side.respell(request, network(side, venue))
            assert compact(SCHEMA) in sealed
            assert compact([{"content": "What is 9 plus 6?", "role": "user"}]) in sealed


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_provider_opens_the_schema_in_that_order(spelling):
    requests = ways_in(vf, QUESTION | spelling)
    sealer = vf.Sealer(WALLET.address, WALLET.result_key, CHAIN)
    orders = [BUILDER.build(request, ASK) for request in requests]
    orders += BUILDER.build_many(requests, ASK)
    orders += [one.sign(WALLET).pay(FEES, WALLET) for one in sealer.seal_many(requests, ASK)]
    for order in orders:
        assert compact(SCHEMA) in compact(vf.open_order(order.body, CHAIN, PROVIDER).input)


def test_the_price_is_that_of_the_sorted_request_which_respell_false_still_seals():
    request = QUESTION | SPELLINGS[0]
    assert vf.measure(request, CHAIN) == vf.count_units(request)
    assert vf.canonicalize(vf.respell(request, CHAIN)) == vf.canonical_json(request)
    assert b'{"answer":' in vf.canonical_json(request)
    (line,) = vf.parse_lines([{"body": {"model": "m", **request}}])
    assert (line.request, line.ordered) == (vf.canonical_json(request), compact(request))
    assert _core.ordered_json(request) == compact(request)


@pytest.mark.parametrize("count", [2, 16, 17, 1500])
@pytest.mark.parametrize("depth", [0, 20])
def test_objects_of_any_size_and_depth_keep_their_order_as_json_loads_reads_it(count, depth):
    names = [f"p{number}" for number in range(count)]
    random.Random(count).shuffle(names)
    for keys in (names, [*names, names[0], names[count // 2], names[0]]):
        schema = "{" + ",".join(f'"{name}":{at}' for at, name in enumerate(keys)) + "}"
        schema = '{"z":0,"a":' * depth + schema + "}" * depth
        text = f'{{"input":"Hi","response_format":{schema}}}'.encode()
        (line,) = vf.parse_lines([b'{"body":{"model":"m",' + text[1:] + b"}"])
        for request in (text, json.loads(text), line):
            assert vf.respell(request, PRIVATE) == compact(json.loads(text))
