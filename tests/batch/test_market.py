"""The market file."""

import pickle

import pytest

import vorq_fast as vf
from batch_files import ASK_ROW, MARKET, PRIVATE_NETWORK, market, market_json
from common import ASK, CHAIN, FEES, PRIVATE, chain_body, refused
from vorq_fast.batch import Market

UNKNOWN = chain_body(registry="0x" + "33" * 20)


def test_a_market_is_a_value():
    assert Market(CHAIN, FEES, {"chat": ASK}) == MARKET
    assert {pickle.loads(pickle.dumps(MARKET))} == {MARKET}


@pytest.mark.parametrize(
    "saved",
    [
        MARKET,
        market({"sla": "async", "shape": "video"}, network=UNKNOWN, rules="0.3.1"),
        market({"sla": "15m"}, network={"private": 'the "näme"', "decimals": 9}),
    ],
)
def test_a_market_is_saved_as_the_file_that_loads_it(saved, tmp_path):
    path = tmp_path / "market.json"
    path.write_text("an older file")
    saved.save(path)
    assert Market.load(path) == saved
    assert list(tmp_path.iterdir()) == [path]


def test_a_market_is_made_of_our_own_objects():
    for path, parts in {
        "network": (UNKNOWN, FEES, {}),
        "fees": (CHAIN, 100, {}),
        "asks": (CHAIN, FEES, {"chat": ASK_ROW}),
    }.items():
        with refused("invalid_field", path):
            Market(*parts)


def test_a_file_from_windows_reads_the_same(tmp_path):
    path = tmp_path / "market.json"
    path.write_bytes(b"\xef\xbb\xbf" + market_json().replace(b", ", b",\r\n") + b"\r\n")
    assert Market.load(path) == MARKET


def test_rules_serve_an_unknown_registry():
    assert market(network=UNKNOWN, rules="0.3.1").network.rules == "0.3.1"
    with refused("unknown_registry", "network.contracts.job_registry") as caught:
        market(network=UNKNOWN)
    assert '"rules": "0.2.0"' in str(caught.value)


def test_a_private_network():
    assert market(network=PRIVATE_NETWORK).network == PRIVATE
    other = market(network=PRIVATE_NETWORK | {"decimals": 9}, rules="0.3.1")
    assert other.network == vf.Network.private("gateway.example", "0.3.1", 9)
    assert other.asks["chat"].rates == vf.Rates("0.05", "0.40", decimals=9)


def test_keys_that_set_no_price_are_ignored():
    assert market({"note": "", "rate_in_cached": "0.01", "slug": 1}, comment="", id=7) == MARKET


@pytest.mark.parametrize(
    ("change", "code", "path"),
    [
        *(
            ({"ask": {key: "async"}}, "unknown_field", f"asks.chat.{key}")
            for key in ("SLA", "sal", "sla_secs", "slaSecs", "window", "rules", "decimals")
        ),
        ({"rule": "0.3.1"}, "unknown_field", "rule"),
        ({"sla": "async"}, "unknown_field", "sla"),
        ({"max_amount": "1"}, "unknown_field", "max_amount"),
        ({"network": PRIVATE_NETWORK | {"decimal": 9}}, "unknown_field", "network.decimal"),
        ({"network": PRIVATE_NETWORK | {"rules": "0.3.1"}}, "unknown_field", "network.rules"),
        ({"network": UNKNOWN | PRIVATE_NETWORK}, "invalid_field", "network.chain_id"),
        ({"network": {"private": 7}}, "invalid_field", "network.private"),
        ({"network": "base"}, "not_an_object", "network"),
        ({"network": UNKNOWN | {"decimals": "6"}}, "invalid_field", "network.decimals"),
        ({"rules": "0.3.1"}, "wrong_network", "rules"),
        ({"rules": "2"}, "invalid_field", "rules"),
        ({"fees": {"fee_bps": 100, "gasfee": "0"}}, "invalid_field", "fees.gas_fee"),
        ({"fees": {"fee_bps": 1, "gas_fee": "0.0000001"}}, "invalid_usd", "fees.gas_fee"),
        ({"asks": {}}, "invalid_field", "asks"),
        ({"asks": [ASK_ROW]}, "invalid_field", "asks"),
        ({"asks": {"org/m-3.1\x1b": []}}, "not_an_object", r'asks["org/m-3.1\u001b"]'),
        ({"ask": {"rate_in": 50_000}}, "invalid_usd", "asks.chat.rate_in"),
        ({"ask": {"rate_out": 0.4}}, "invalid_usd", "asks.chat.rate_out"),
        ({"ask": {"box_key": "00" * 32}}, "invalid_key", "asks.chat.box_key"),
        ({"ask": {"sla": "15m"}}, "window_not_offered", "asks.chat.sla"),
        ({"ask": {"shape": "audio"}}, "invalid_field", "asks.chat.shape"),
        ({"ask": {"sla": "1d"}}, "invalid_field", "asks.chat.sla"),
    ],
)
def test_a_fault_is_refused_with_its_path(change, code, path):
    with refused(code, path):
        market(**change)


@pytest.mark.parametrize("path", ["fees", "asks.chat", "asks.chat.rate_in", "network.decimals"])
def test_a_key_given_twice_is_refused(path):
    key = f'"{path.split(".")[-1]}": '.encode()
    with refused("duplicate_key", path):
        Market.from_json(market_json().replace(key, key + b"1, " + key))


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (b"", "invalid_json"),
        (b"[]", "not_an_object"),
        (market_json().decode().encode("utf-16"), "invalid_file"),
        (b"[" * 200_000 + b"]" * 200_000, "too_deep"),
        (b'{"a": ' + b"[" * 200_000 + b"]" * 200_000 + b', "a": 1}', "too_deep"),
        (b" " * (17 << 20), "too_large"),
    ],
    ids=["empty", "array", "utf-16", "deep", "deep and hidden", "large"],
)
def test_another_kind_of_file_is_refused(text, code):
    with refused(code):
        Market.from_json(text)
