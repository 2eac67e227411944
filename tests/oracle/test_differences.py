"""Each deliberate difference from the official SDK, with what both sides do."""

import json
import time

import pytest
import vorq

import vorq_fast as vf
from common import ASK, BUILDER, CHAIN, CHAT, PROVIDER, RATES, WALLET_KEY, refused
from oracle import sdk

FRAME = 1024 * 1024
STILL = {"b64": "AA==", "media_type": "image/png", "width": 10, "height": 10}


@pytest.mark.parametrize(
    ("value", "theirs", "code"),
    [
        ([float("nan")], b"[NaN]", "not_finite"),
        ([float("-inf")], b"[-Infinity]", "not_finite"),
        ({1.5: 0}, b'{"1.5":0}', "invalid_object_key"),
        ({True: 0}, b'{"true":0}', "invalid_object_key"),
        ({None: 0}, b'{"null":0}', "invalid_object_key"),
    ],
)
def test_values_without_one_json_form(value, theirs, code):
    assert sdk.canonical_json(value) == theirs
    with refused(code):
        vf.canonical_json(value)


@pytest.mark.parametrize(
    ("request_", "theirs", "code", "path"),
    [
        ({"max_tokens": 0}, 4096, "invalid_field", "max_tokens"),
        ({"max_tokens": 7.9}, 7, "invalid_field", "max_tokens"),
        ({"max_tokens": " 5"}, 5, "invalid_field", "max_tokens"),
        ({"width": True}, 1024, "invalid_field", "width"),
        ({"width": 2, "height": 0}, 2048, "invalid_field", "height"),
        ({"num_images": 0}, FRAME, "invalid_field", "num_images"),
        ({"max_output_tokens": 9, "max_tokens": 500}, 9, "ambiguous_request", "max_tokens"),
        ({"messages": [], "duration": None}, 5 * FRAME, "ambiguous_request", "duration"),
        ({"width": 512, "max_tokens": None}, 4096, "ambiguous_request", "max_tokens"),
        ({"resolution": "4k", "height": None}, FRAME, "ambiguous_request", "resolution"),
        ({"reasoning_max_tokens": 4096}, 4096, "reasoning_budget", "reasoning_max_tokens"),
    ],
)
def test_where_the_sdk_guesses_an_output_count(request_, theirs, code, path):
    assert sdk.count_units(request_)[1] == theirs
    with refused(code, path):
        vf.count_units(request_)


def test_references_in_a_tuple_count_as_the_array_that_is_sealed():
    request = {"num_images": 1, "reference_images": (STILL,)}
    assert vf.count_units(request).units_in == 100
    assert sdk.count_units(request)[0] == 0
    with refused("units_in_short"):
        vf.open_order(sdk.order(request), CHAIN, PROVIDER, "image")


def test_a_window_that_the_sdk_cannot_read():
    assert sdk.order(CHAT, window="1d")["sla_secs"] == 3600
    with refused("invalid_field", "sla"):
        vf.Ask(3, 7, PROVIDER, RATES, sla="1d")


def test_the_default_expiry_allows_for_a_fast_clock():
    behind = int(time.time()) - 1
    theirs, ours = sdk.order(CHAT), BUILDER.build(CHAT, ASK)
    assert vf.verify_order(ours.body, CHAIN, now=behind).job_id == ours.job_id
    with refused("expiry_too_far"):
        vf.verify_order(theirs, CHAIN, now=behind)


def test_a_key_that_is_one_digit_short():
    assert vorq.WalletSigner(WALLET_KEY[:-1]).address != sdk.WALLET.address
    with refused("invalid_key"):
        vf.WalletSigner(WALLET_KEY[:-1])


def chat(**members):
    return json.dumps({"choices": [{"message": {"content": "Hello"}}], **members}).encode()


@pytest.mark.parametrize(
    ("usage", "theirs"),
    [(None, "0"), ({"prompt_tokens": 0, "completion_tokens": -10}, "-0.000004")],
)
def test_a_missing_or_negative_count_has_no_cost(usage, theirs):
    ours = vf.read_result(chat(usage=usage), RATES)
    assert (ours.text, ours.cost_usd) == ("Hello", None)
    assert sdk.read_result(chat(usage=usage)).cost == theirs


@pytest.mark.parametrize(
    "members", [{"usage": {"prompt_tokens": 1, "completion_tokens": None}}, {"images": None}]
)
def test_a_null_that_loses_the_answer_in_the_sdk(members):
    assert vf.read_result(chat(**members), RATES).text == "Hello"
    with pytest.raises(TypeError):
        sdk.read_result(chat(**members))
