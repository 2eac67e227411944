"""Requests go out in the words that a provider reads, or are refused."""

import copy
import json

import pytest

import vorq_fast as vf
from common import (
    ASK,
    BUILDER,
    CHAIN,
    FEES,
    PREPAID,
    PRIVATE,
    PROVIDER,
    RATES,
    ROOT,
    WALLET,
    refused,
)
from law.spellings import ANYWHERE, CASES, HI, ON_THE_EXCHANGE, UNCHANGED
from vorq_fast import batch

EXAMPLE = batch.Market.load(ROOT / "examples/market.json")
FRENCH = {"instructions": "Answer in French.", "input": "Hi"}


def outcome(case, network):
    try:
        return json.loads(vf.respell(case.request, network, case.units_out, case.expect))
    except vf.Error as error:
        return error.code, error.path


@pytest.mark.parametrize("case", CASES)
def test_on_the_exchange(case):
    given = copy.deepcopy(case.request)
    assert outcome(case, CHAIN) == case.outcome
    assert case.request == given
    if isinstance(case.outcome, dict):
        assert outcome(case._replace(request=case.outcome), CHAIN) == case.outcome


def test_on_a_private_network():
    for case in ON_THE_EXCHANGE:
        assert outcome(case, PRIVATE) == case.request
    for case in ANYWHERE + UNCHANGED:
        assert outcome(case, PRIVATE) == case.outcome


def ways(request, ask, **keywords):
    """The orders of every way of signing."""
    sealer = vf.Sealer(WALLET.address, WALLET.result_key, CHAIN)
    text = json.dumps(request).encode()
    (line,) = vf.parse_lines([{"body": {"model": "m", **request}}])
    sealed = [sealer.seal(request, ask, **keywords), *sealer.seal_many([text], ask, **keywords)]
    return [
        *(BUILDER.build(one, ask, **keywords) for one in (request, text, line)),
        *BUILDER.build_many([request, text, line], ask, **keywords),
        *(one.sign(WALLET).pay(FEES, WALLET) for one in sealed),
    ]


@pytest.mark.parametrize("respell", [True, False])
def test_every_way_of_signing_seals_what_was_quoted(respell):
    quote = BUILDER.quote(FRENCH, ASK, respell=respell)
    assert quote == vf.quote(FRENCH, ASK, CHAIN, FEES, respell=respell)
    assert quote.units == vf.measure(FRENCH, CHAIN, respell=respell)
    expected = json.loads(vf.respell(FRENCH, CHAIN)) if respell else FRENCH
    for order in ways(FRENCH, ASK, respell=respell):
        assert vf.open_order(order.body, CHAIN, PROVIDER).input == expected
        assert (order.amount, order.terms.units_in) == (quote.amount, quote.units.units_in)


def test_counting_alone_does_not_respell():
    request = {"prompt": "Waves", "resolution": "720p", "seconds": 8}
    assert vf.count_units(request).shape == "image"
    assert vf.measure(request, CHAIN).shape == "video"


@pytest.mark.parametrize(
    ("model", "request_", "usd"),
    [
        ("image", {"prompt": "A fox", "size": "1536x1024", "n": 4}, "0.130088"),
        ("image", {"prompt": "A fox"}, "0.024181"),
        ("video", {"prompt": "Waves", "resolution": "720p", "seconds": 8}, "0.375326"),
    ],
)
def test_an_asks_shape_prices_openais_media_words(model, request_, usd):
    quote = vf.quote(request_, EXAMPLE.asks[model], EXAMPLE.network, EXAMPLE.fees)
    assert (quote.units.shape, vf.format_usd(quote.amount)) == (model, usd)


def test_an_asks_shape_is_the_default_for_expect():
    ask, clip = vf.Ask(3, 7, PROVIDER, RATES, shape="text"), {"prompt": "Waves", "duration": 8}
    with refused("wrong_shape", "duration"):
        BUILDER.build(clip, ask, respell=False)
    assert BUILDER.quote(clip, ask, expect="video").units.shape == "video"


def test_a_flaw_is_named_by_the_path_that_the_caller_wrote():
    with refused("not_finite", "input[0].content"):
        BUILDER.build(FRENCH | {"input": [HI | {"content": float("nan")}]}, ASK)
    with refused("unsupported_part", "input[0].content[0].type"):
        vf.measure(FRENCH | {"input": [HI | {"content": [{"type": "input_file"}]}]}, PREPAID)


def test_a_small_value_that_repeats_its_messages_is_refused_before_they_are_walked():
    message = HI | {"content": [{"type": "input_text", "text": "Hi"}] * 100_000}
    with refused("too_large"):
        BUILDER.build({"input": [message] * 100_000}, ASK)


def test_a_refusal_names_the_word_to_use_and_quotes_nothing():
    for request, word in [
        ({"prompt": "secret"}, "messages or input"),
        ({"input": "secret", "previous_response_id": "secret"}, "messages"),
        ({"input": "secret", "tools": [{"type": "secret"}]}, "function"),
        ({"prompt": "secret", "size": "secret"}, "expect="),
    ]:
        with pytest.raises(vf.Error, match=word) as caught:
            BUILDER.build(request, ASK)
        assert "secret" not in str(caught.value)
