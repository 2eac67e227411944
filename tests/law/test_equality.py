"""The answers of the two sides can be compared as they are."""

import vorq_fast as vf
from common import ASK, BUILDER, CHAIN_BODY, CHAT, PROVIDER
from vorq_fast import metering, reference
from vorq_fast.reference import metering as reference_metering


def answers(side, meter, body, completion):
    network, fees = side.Network.from_wire(CHAIN_BODY), side.Fees(100, "0.003")
    ask = side.Ask(3, 7, PROVIDER.public_key, side.Rates("0.05", "0.40"))
    verified = side.verify_order(body, network)
    return [
        side.count_units(CHAT, completion),
        side.quote(CHAT, ask, network, fees, completion),
        side.settle(verified.terms, fees, completion, network=network),
        meter.charge("Hello", reported=completion),
        verified,
        verified.terms,
    ]


def test_equal_answers_are_equal_and_others_are_not():
    body, other_body = (order.body for order in BUILDER.build_many([CHAT] * 2, ASK))
    twins = answers(reference, reference_metering, body, 50)
    same, other = answers(vf, metering, body, 50), answers(vf, metering, other_body, 90)
    for twin, equal, unequal in zip(twins, same, other, strict=True):
        assert twin == equal and equal == twin and hash(twin) == hash(equal)
        assert twin != unequal and unequal != twin
