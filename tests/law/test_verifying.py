"""The law for verifying and opening: honest orders, changed ones, and well-signed forgeries."""

import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import forgery
import references
import vorq_fast as vf
from common import ED25519, PROVIDER_KEY, WALLET
from law import jobs
from law.market import NOW, Market, fair_markets, venues
from law.twins import Refusal, agree, agree_in_a_batch, agree_on_both_routes, hold, share
from law.values import changed, mostly, odd, spliced
from vorq_fast import _core

OWNERS = [WALLET.address, ED25519.address]
STRANGER = "0x" + "5a" * 20


def honest_body(market, request="a prompt", **keywords):
    [order] = _core.build_with(
        market.builder(vf), [request], market.ask(vf), bytes(range(96)), NOW, **keywords
    )
    return json.loads(order.body)


def changed_bodies(market):
    return changed(st.just(honest_body(market)), ["scheme", "container_cid", "url"])


def near_misses(market):
    """A case for each check: its field changed, or a verifier that knows something else."""
    body = honest_body(market)
    whole, signature = base64.b64decode(body["container"]), body["signature"]
    containers = [whole[:80], whole[:81], b"\x02" + whole[1:], whole + b"!"]
    changes = [{"container": base64.b64encode(other).decode()} for other in containers]
    changes += [{"container": None, "container_cid": "cid"}, {"job_id": body["c"]}]
    changes += [{"rate_out": "9" * 20}, {"amount": "0"}, {"amount": 1}, {"units_in": 0}]
    changes += [{"audience": "other.example"}, {"signature": signature[:-2] + "00"}]
    changes += [{"sla_secs": 172_800}, {"sla_secs": 900}, {"container_cid": "cid"}]
    changes += [{"url": url} for url in ("/v1/embeddings", "/v1/chat/completions", None)]
    own = {"network": market, "owners": OWNERS, "fees": market, "ask": market, "now": NOW}
    others = [{"owners": None}, {"owners": [STRANGER]}, {"network": Market("prepaid")}]
    others += [{"owners": {*known, "no address"}} for known in (OWNERS, [STRANGER])]
    others += [{"ask": market._replace(sla=1)}, {"fees": market._replace(fee_bps=1000)}]
    others += [{"fees": market._replace(gas_fee="0")}, {"fees": None}]
    others += [{"now": body["expires_at"] - left} for left in (0, 1, 86_400, 86_401)]
    return [(body | change, own) for change in changes] + [(body, own | one) for one in others]


_spellings = [WALLET.address.lower(), "0x" + WALLET.address[2:].upper()]
_addresses = st.lists(st.sampled_from([*OWNERS, *_spellings, STRANGER]), max_size=3)
_collections = st.sampled_from([list, tuple, set, frozenset, dict.fromkeys])
owners = st.one_of(
    st.builds(lambda kind, members: kind(members), _collections, _addresses),
    st.sampled_from([None, WALLET.address, 5, [*OWNERS, WALLET.address[2:]], (None,), {"a"}]),
)
_times = st.sampled_from([NOW + 0.9, NOW - 86_400, NOW + 86_400]) | odd.filter(bool)


@st.composite
def policies(draw, market):
    """A verifier's network, owners, fees, ask and clock. Each is usually the order's own."""
    own = st.just(market)
    near = fair_markets.flatmap(
        lambda other: st.sampled_from(Market._fields).map(
            lambda key: market._replace(**{key: getattr(other, key)})
        )
    )
    return {
        "network": draw(mostly(own, venues.map(Market), 9)),
        "owners": draw(mostly(st.just(OWNERS), owners)),
        "fees": draw(st.none() | own | near),
        "ask": draw(st.none() | own | near),
        "now": draw(mostly(st.just(NOW), _times, 6)),
    }


def keywords(side, policy):
    made = {
        key: getattr(policy[key], key)(side) for key in ("network", "fees", "ask") if policy[key]
    }
    return policy | made


cases = fair_markets.flatmap(
    lambda market: st.tuples(
        mostly(changed_bodies(market), st.just(honest_body(market)), 2), policies(market)
    )
)


def check_verifying(case):
    body, policy = case
    return agree_on_both_routes(
        lambda side, body: side.verify_order(body, **keywords(side, policy)), body
    )


def test_verify_order():
    wanted = """VerifiedOrder invalid_field invalid_usd wrong_scheme wrong_network owners_required
        container_required job_id_mismatch order_expired expiry_too_far cap_overflow unknown_owner
        too_short bad_version commitment_mismatch invalid_order_signature
        invalid_payment_signature insufficient_payment ask_mismatch sla_too_long
        window_not_offered endpoint_mismatch container_ambiguous"""
    misses = st.sampled_from(near_misses(Market("chain")) + near_misses(Market("private")))
    hold(check_verifying, {cases: 0.7, misses: 0.35}, wanted)


def with_real_files(value, key=None):
    """A request whose references hold what they state."""
    if isinstance(value, list):
        return [with_real_files(held, key) for held in value]
    if not isinstance(value, dict):
        return value
    if "b64" in value and "width" in value:
        seconds = value["duration_secs"] if "video" in key else None
        return value | references.asset(value["width"], value["height"], seconds)
    return {name: with_real_files(held, name) for name, held in value.items()}


honest = jobs.honest.map(with_real_files)


@share(0.3)
@given(fair_markets, honest, st.booleans())
def test_an_honest_order_opens_inline_or_uploaded(market, request, uploaded):
    try:
        units = vf.count_units(request, rules=market.network(vf).rules)
    except vf.Error:
        request, units = {"input": "a prompt"}, None
    body = honest_body(market, request, custom_id="mine", respell=False)
    container = base64.b64decode(body.pop("container")) if uploaded else None
    policy = {"network": market, "fees": market, "ask": market, "owners": OWNERS, "now": NOW}
    policy |= {"expect": units and units.shape, "container": container}
    opened = agree(
        lambda side: side.open_order(body, key=side.BoxKey(PROVIDER_KEY), **keywords(side, policy))
    )
    assert (opened["counted_in"], opened["counted_out"], opened["custom_id"]) == (
        body["units_in"],
        body["units_out"],
        "mine",
    )


def test_an_upload_past_the_size_limit():
    body, upload = honest_body(Market()) | {"container": None}, bytes((141 << 20) + 1)
    assert agree(
        lambda side: side.verify_order(body, Market().network(side), now=NOW, container=upload)
    ) == Refusal("too_large", "container")


@st.composite
def forgeries(draw):
    """An order that passes verification, around any envelope and any declared count."""
    request = draw(honest | jobs.honest | jobs.requests)
    envelope = forgery.envelope(request)
    envelope = draw(
        mostly(st.just(envelope), changed(st.just(envelope | {"input": {}}), ["custom_id"]), 2)
    )
    try:
        text = json.dumps(envelope).encode()
    except (TypeError, ValueError):
        text = b"[]"
    text = draw(mostly(st.just(text), spliced(text), 9))
    container = forgery.container(text, draw(mostly(st.just(WALLET.address), st.just(STRANGER), 9)))
    market = Market(draw(st.sampled_from(["chain", "prepaid"])))
    try:
        units = vf.count_units(request, rules=market.network(vf).rules)
    except vf.Error:
        units = vf.Units(draw(jobs.shapes), 10**6, 0)
    declared = max(0, units.units_in - draw(st.sampled_from([0, 1, 160, 161, 640, 641])))
    units_out = max(0, units.units_out - draw(st.sampled_from([0, 0, 0, 1])))
    terms = {"units_in": declared, "units_out": units_out, "expires_at": NOW + 1}
    body = forgery.order(container, network=market.network(vf), **terms)
    key = draw(mostly(st.just(PROVIDER_KEY), st.just(bytes(32)), 9))
    return market, body, key, draw(mostly(st.just(units.shape), jobs.shapes))


@st.composite
def understated(draw):
    """An order whose reference has another size than it states."""
    stated = references.stating(references.png(40, 30), "image/png", draw(st.integers(38, 41)), 30)
    container = forgery.container(forgery.envelope({"image": stated}))
    body = forgery.order(container, units_out=1024**2, expires_at=NOW + 1)
    return Market("chain"), body, PROVIDER_KEY, "image"


def check_opening(case):
    market, body, key, expect = case
    return agree(
        lambda side: side.open_order(body, market.network(side), side.BoxKey(key), expect, now=NOW)
    )


def test_open_order():
    wanted = """OpenedOrder unwrap_failed decrypt_failed bad_envelope wrong_shape units_in_short
        units_out_short reference_mismatch"""
    hold(check_opening, {forgeries(): 0.7, understated(): 0.05}, wanted)


_FILES = {
    "image/png": references.png(40, 30),
    "image/jpeg": references.jpeg(40, 30),
    "image/webp": references.webp(40, 30),
    "video/mp4": references.mp4(40, 30, 2.1),
}


@pytest.mark.parametrize("media_type", _FILES)
def test_a_header_with_any_byte_changed_or_cut(media_type):
    file, key = _FILES[media_type], "video" if "video" in media_type else "image"
    files = [file[:end] for end in range(1, len(file) + 1, 1 + len(file) // 50)]
    for at, byte in enumerate(file):
        others = (0, 1, 0xFF, ord("L"), ord(" ")) if key == "image" else (1 if at % 2 else 0xFF,)
        files += [file[:at] + bytes([other]) + file[at + 1 :] for other in others if other != byte]
    requests = [{key: references.stating(one, media_type, 40, 30, 2), "width": 8} for one in files]
    orders = Market().builder(vf).build_many(requests, Market().ask(vf), respell=False)
    outcomes = agree(
        lambda side: side.open_orders(
            [order.body for order in orders],
            *(Market().network(side), side.BoxKey(PROVIDER_KEY), "image"),
            return_exceptions=True,
        )
    )
    paths = {one.path if isinstance(one, Refusal) else None for one in outcomes}
    assert paths == {None, key, f"{key}.b64"}


@share(0.25)
@given(fair_markets, st.data(), st.integers(1, 2))
def test_batches_equal_single_calls(market, data, threads):
    body = changed_bodies(market) | st.just(json.dumps(honest_body(market)).encode()) | odd
    bodies, policy = data.draw(st.lists(body, max_size=4)), data.draw(policies(market))
    name = data.draw(st.sampled_from(["verify_order", "open_order"]))

    def call(side, name, bodies, **more):
        key = {"key": side.BoxKey(PROVIDER_KEY)} if "open" in name else {}
        return getattr(side, name)(bodies, **keywords(side, policy), **key, **more)

    # A policy that no order could meet refuses the whole batch, as it does a single order.
    refusal = agree(lambda side: call(side, f"{name}s", []))
    if isinstance(refusal, Refusal):
        own = honest_body(policy["network"])
        assert agree(lambda side: call(side, name, own)) == refusal
        return
    agree_in_a_batch(
        lambda side, **more: call(side, f"{name}s", bodies, threads=threads, **more),
        [agree(lambda side, body=body: call(side, name, body)) for body in bodies],
    )
