"""Networks, asks, and the forms and batches in which orders are built."""

import json
import pickle
import time

import pytest

import vorq_fast as vf
from common import (
    ASK,
    BUILDER,
    CHAIN,
    CHAIN_BODY,
    CHAT,
    ED25519,
    FEES,
    PREPAID,
    PRIVATE,
    PROVIDER,
    RATES,
    WALLET,
    WALLET_KEY,
    chain_body,
    refused,
)
from vorq_fast import reference

FIELD_PRIME = 2**255 - 19
EIGHTH_ORDER = [
    325606250916557431795983626356110631294008115727848805560023387167927233504,
    39382357235489614581723060781553021112529911719440698176882885853963445705823,
]


def test_the_rules_come_from_the_registry():
    assert (CHAIN.rules, PREPAID.rules) == ("0.2.0", "0.3.1")
    unknown = chain_body(chain_id=1)
    with refused("unknown_registry", "contracts.job_registry"):
        vf.Network.from_wire(unknown)
    assert vf.Network.from_wire(json.dumps(unknown).encode(), rules="0.3.1").rules == "0.3.1"
    with refused("wrong_network", "rules"):
        vf.Network.from_wire(CHAIN_BODY, rules="0.3.1")
    superseded = chain_body(8453, "0xf7a0b0444d069aeb58091ff846b64a11c9e7bcda")
    with refused("superseded_registry"):
        vf.Network.from_wire(superseded, rules="0.2.0")


@pytest.mark.parametrize("side", [vf, reference])
def test_a_known_registrys_decimals_are_not_taken_on_the_coordinators_word(side):
    with refused("invalid_field", "decimals"):
        side.Network.from_wire(CHAIN_BODY | {"decimals": 12})
    assert side.Network.from_wire(chain_body(chain_id=1) | {"decimals": 12}, "0.3.1").decimals == 12


def test_a_prepaid_order_counts_bytes_and_carries_no_payment():
    body = json.loads(vf.OrderBuilder(WALLET, PREPAID, FEES).build(CHAT, ASK).body)
    assert body["units_in"] == len(vf.canonical_json(CHAT))
    assert "auth_sig" not in body


@pytest.mark.parametrize("u", [0, 1, FIELD_PRIME - 1, FIELD_PRIME, FIELD_PRIME + 1, *EIGHTH_ORDER])
@pytest.mark.parametrize("top_bit", [0, 2**255])
def test_a_provider_key_of_small_order(u, top_bit):
    with refused("invalid_key", "box_key"):
        vf.Ask(3, 7, (u + top_bit).to_bytes(32, "little"), RATES)


@pytest.mark.parametrize(
    ("sla", "seconds", "lifetime"),
    [("async", 3600, 7200), ("batch", 86400, 86340), ("2H", 7200, 10800), (90, 90, 3690)],
)
def test_windows_and_their_default_expiry(sla, seconds, lifetime):
    before = int(time.time())
    builder = vf.OrderBuilder(ED25519, PRIVATE, FEES)
    terms = builder.build(CHAT, vf.Ask(3, 7, PROVIDER, RATES, sla)).terms
    assert terms.sla_secs == seconds
    assert before <= terms.expires_at - lifetime <= time.time()


def test_the_exchange_takes_only_the_windows_that_it_offers():
    assert [CHAIN.window(sla) for sla in ("1h", "async", 86_400, "24H")] == [
        3600,
        3600,
        86400,
        86400,
    ]
    assert PRIVATE.window("15m") == 900
    ask = vf.Ask(3, 7, PROVIDER, RATES, "15m")
    for call in (BUILDER.build, BUILDER.quote, lambda *_: PREPAID.window("15m")):
        with refused("window_not_offered", "sla"):
            call(CHAT, ask)


@pytest.mark.parametrize(
    ("call", "path"),
    [
        (lambda: vf.OrderBuilder(WALLET_KEY, CHAIN, FEES), "signer"),
        (lambda: vf.OrderBuilder(WALLET, CHAIN_BODY, FEES), "network"),
        (lambda: vf.OrderBuilder(WALLET, CHAIN, {"fee_bps": 100}), "fees"),
        (lambda: vf.Ask(3, 7, PROVIDER, ("0.05", "0.40")), "rates"),
        (lambda: BUILDER.build(CHAT, "chat"), "ask"),
        (lambda: BUILDER.build_many([CHAT], "chat"), "ask"),
        (lambda: BUILDER.reprice(b"{}"), "order"),
        (lambda: vf.quote(CHAT, ASK, "base", FEES), "network"),
    ],
)
def test_something_else_in_place_of_one_of_our_objects(call, path):
    with refused("invalid_field", path) as caught:
        call()
    assert WALLET_KEY[-16:] not in str(caught.value)


@pytest.mark.parametrize("sla", ["1d", "25h", "0s", 0, 1.5, True, "", "h"])
def test_a_window_that_is_not_one(sla):
    with refused("invalid_field", "sla"):
        vf.Ask(3, 7, PROVIDER, RATES, sla)


def test_an_expiry_is_a_time_in_seconds():
    assert BUILDER.build(CHAT, ASK, expires_at=1_900_000_000).terms.expires_at == 1_900_000_000
    for mistaken in (3600, 1_900_000_000_000):
        with refused("invalid_field", "expires_at"):
            BUILDER.build(CHAT, ASK, expires_at=mistaken)


def test_repricing_changes_only_the_payment():
    order, dearer = BUILDER.build(CHAT, ASK), vf.Fees(200, "0.01")
    again = BUILDER.reprice(order, dearer)
    old, new = json.loads(order.body), json.loads(again.body)
    assert {name for name in old if old[name] != new[name]} == {"amount", "auth_sig"}
    assert vf.verify_order(again.body, CHAIN, fees=dearer).amount == again.amount == 10210
    with refused("over_max_amount"):
        vf.OrderBuilder(WALLET, CHAIN, FEES, max_amount="0.01").reprice(order, dearer)
    with refused("invalid_field", "order"):
        vf.OrderBuilder(vf.WalletSigner.generate(), CHAIN, FEES).reprice(order)


@pytest.mark.parametrize("edit", [{"expires_at": 2_000_000_000}, {"job_id": "0x" + "ab" * 32}])
def test_repricing_pays_for_no_stored_order_that_was_edited(edit):
    body = json.loads(BUILDER.build(CHAT, ASK).body)
    assert BUILDER.reprice(vf.Order(body, CHAIN, FEES)).auth_sig == body["auth_sig"]
    with refused("invalid_field", "order"):
        BUILDER.reprice(vf.Order(body | edit, CHAIN, FEES))


def test_the_other_forms_of_a_body():
    order = BUILDER.build(CHAT, ASK)
    body = json.loads(order.body)
    assert json.loads(order.quote_body) == dict(list(body.items())[:12])
    assert json.loads(order.batch_line()) == {**body, "url": "/v1/responses"}
    assert order.batch_line("/v1/chat/completions") == order.batch_line()
    with refused("invalid_field", "url"):
        order.batch_line("/v1/files")
    named = order.body_with_cid("bafy")
    assert vf.open_order(named, CHAIN, PROVIDER, container=order.container).input == CHAT
    assert vf.Order(named, CHAIN, FEES, container=order.container) == order
    with refused("container_required", "container_cid"):
        vf.verify_order(named, CHAIN)


def test_where_a_container_stops_fitting_inline():
    spare = 15_679_489 - len(BUILDER.build("x", ASK).container)
    orders = BUILDER.build_many(["x" * spare, "x" * (spare + 1)], ASK)
    assert [order.needs_upload for order in orders] == [False, True]


def test_a_stored_body_restores_its_order_under_its_own_fees():
    order = BUILDER.build(CHAT, ASK)
    assert vf.Order(order.body, CHAIN, FEES) == order
    with refused("invalid_field", "fees"):
        vf.Order(order.body, CHAIN, vf.Fees(0, "0"))


@pytest.mark.parametrize("threads", [1, 3])
def test_a_batch_keeps_its_order_and_each_requests_own_keywords(threads):
    other = vf.BoxKey.generate()
    keys = [other if i % 3 else PROVIDER for i in range(300)]
    asks = [vf.Ask(i, 7, key, RATES) for i, key in enumerate(keys)]
    requests = ([{"input": f"n{i}"}, f"n{i}", b'{"input":"n%d"}' % i][i % 3] for i in range(300))
    ids = [f"id-{i}" if i % 2 else None for i in range(300)]
    orders = BUILDER.build_many(requests, asks, threads, custom_id=ids, units_out=9)
    for i, order in enumerate(orders):
        opened = vf.open_order(order.body, CHAIN, keys[i], ask=asks[i])
        assert (opened.input, opened.custom_id) == ({"input": f"n{i}"}, ids[i])
        assert (opened.terms.units_out, opened.counted_out) == (9, 4096)


def test_one_bad_request_costs_only_its_own_place():
    requests = [CHAT, b"{", CHAT, {"max_tokens": 0}, CHAT, CHAT]
    ids = [None] * 4 + ["x" * 65, "é" * 64]
    built = BUILDER.build_many(requests, ASK, return_exceptions=True, custom_id=ids)
    errors = [(one.index, one.code, one.path) for one in built if isinstance(one, vf.Error)]
    assert errors == [
        (1, "invalid_json", None),
        (3, "invalid_field", "max_tokens"),
        (4, "invalid_field", "custom_id"),
    ]
    assert len(vf.verify_orders([built[i].body for i in (0, 2, 5)], CHAIN)) == 3
    with pytest.raises(vf.Error, match="item 1: not valid JSON"):
        BUILDER.build_many(requests, ASK)


def test_batch_arguments_that_cannot_be_meant():
    assert BUILDER.build_many([], ASK) == []
    with refused("invalid_field", "requests"):
        BUILDER.build_many(CHAT, ASK)
    with refused("invalid_field", "units_out"):
        BUILDER.build_many([CHAT], ASK, units_out=[1, 2])
    with refused("invalid_field", "threads"):
        BUILDER.build_many([CHAT], ASK, threads=0)


def test_values_are_frozen_comparable_and_can_be_pickled():
    order = BUILDER.build(CHAT, ASK)
    private = vf.OrderBuilder(ED25519, PRIVATE, FEES).build(CHAT, ASK)
    values = [order, private, order.terms, CHAIN, PREPAID, PRIVATE, ASK, FEES, RATES]
    values += [BUILDER.quote(CHAT, ASK), vf.count_units(CHAT), vf.verify_order(order.body, CHAIN)]
    values += [vf.settle(order.terms, FEES, 5, network=CHAIN)]
    assert len(set(values)) == len(values)
    values += [vf.open_order(order.body, CHAIN, PROVIDER), vf.read_result({"text": "hello"}, RATES)]
    for value in values:
        assert pickle.loads(pickle.dumps(value)) == value != 0
        assert repr(value).startswith(type(value).__name__ + "(")
        assert "hello" not in repr(value)
        with pytest.raises(AttributeError):
            value.cap = 0
    error = pickle.loads(pickle.dumps(vf.Error("too_deep", "why", "a.b").at_line(3)))
    assert (error.code, str(error)) == ("too_deep", "line 3: a.b: why")
