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
        sealed = vf.respell(case.request, CHAIN, case.units_out, case.expect)
        assert vf.canonicalize(sealed) == vf.canonical_json(case.outcome)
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
        ({"input": [{"type": "item_reference", "id": "secret"}]}, "store: false"),
        ({"input": [791, 8415]}, "check_embedding_ctx_length=False"),
        ({"input": "secret", "guided_choice": ["secret"]}, "response_format"),
        ({"input": "secret", "chat_template_kwargs": {"secret": 1}}, "reasoning_effort"),
        ({"input": "secret", "temprature": 1}, "did you mean temperature"),
        ({"input": "secret", "temperature": "secret"}, "a number"),
        ({"prompt": "secret", "size": "secret"}, "expect="),
    ]:
        with pytest.raises(vf.Error, match=word) as caught:
            BUILDER.build(request, ASK)
        assert "secret" not in str(caught.value)


def test_the_keys_that_a_provider_would_drop_are_named():
    request = FRENCH | {"store": False, "house_style": "terse", "user": "u", "seed": 1, "a": None}
    assert vf.dropped_keys(request, CHAIN) == ["house_style", "store"]
    assert "instructions" in vf.dropped_keys(request, CHAIN, respell=False)
    assert vf.dropped_keys({"input": "a", "seed": 1, "dimensions": 8}, CHAIN, 0) == ["seed"]
    assert vf.dropped_keys(request, PRIVATE) == []


def test_a_bare_string_is_a_media_models_prompt():
    assert json.loads(vf.respell("A red fox", CHAIN, expect="image"))["prompt"] == "A red fox"


@pytest.mark.parametrize("long", ["a" * 40_000, "\u00e9\n" * 20_000], ids=["plain", "escaped"])
def test_long_strings_hide_no_flaw_in_a_conversation(long):
    for spell in (dict, lambda request: json.dumps(request).encode()):
        plain = {"messages": [HI | {"content": long}]}
        assert vf.respell(spell(plain), CHAIN) == vf.canonical_json(plain)
        with refused("invalid_field", "messages[0].role"):
            vf.respell(spell({"messages": [{long: HI}]}), CHAIN)
