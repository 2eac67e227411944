"""What a provider refuses: changed orders, strangers, and requests that were declared too small."""

import base64
import json

import nacl.signing
import pytest

import forgery
import vorq_fast as vf
from common import (
    ASK,
    BUILDER,
    CHAIN,
    CHAT,
    ED25519,
    FEES,
    PREPAID,
    PRIVATE,
    PROVIDER,
    RATES,
    WALLET,
    refused,
)

STRANGER = vf.Ed25519Signer(b"\x09" * 32)
OWNERS = [WALLET.address, ED25519.address, STRANGER.address]
SCHEMES = [(WALLET, CHAIN), (WALLET, PREPAID), (ED25519, PRIVATE)]
LONG_PROMPT = {"input": "word " * 20_000}


def body_of(signer=WALLET, network=CHAIN, ask=ASK):
    return json.loads(vf.OrderBuilder(signer, network, FEES).build(CHAT, ask).body)


@pytest.mark.parametrize(("signer", "network"), SCHEMES)
def test_changing_any_signed_field(signer, network):
    body = body_of(signer, network)
    assert vf.verify_order(body, network, OWNERS, FEES, ASK).owner == signer.address
    numbers = ("model_id", "units_in", "units_out", "designated", "expires_at")
    changes = {name: body[name] - 1 for name in numbers} | {"rate_in": "0.06", "rate_out": "0.3"}
    changes["sla_secs"] = 3600
    changes["signature"] = body_of(signer, network)["signature"]
    for name, value in changes.items():
        with refused("invalid_order_signature", "signature"):
            vf.verify_order({**body, name: value}, network, OWNERS)
    other = "0x" + "ab" * 32
    for name, value in {"c": other, "job_id": other, "owner": STRANGER.address}.items():
        with refused("job_id_mismatch", "job_id"):
            vf.verify_order({**body, name: value}, network, OWNERS)
    for name in body:
        with pytest.raises(vf.Error, match=name):
            vf.verify_order({**body, name: None}, network, OWNERS)


def test_changing_any_byte_of_the_container():
    body = body_of()
    container = base64.b64decode(body["container"])

    def verify(changed):
        vf.verify_order({**body, "container": base64.b64encode(changed).decode()}, CHAIN)

    for place in range(len(container)):
        changed = bytearray(container)
        changed[place] ^= 1
        with refused("commitment_mismatch" if place else "bad_version", "container"):
            verify(changed)
    with refused("too_short"):
        verify(container[:80])


def test_the_payment():
    body = body_of()
    for change in ({"amount": "9"}, {"amount": "0"}, {"auth_sig": body_of()["auth_sig"]}):
        with refused("invalid_payment_signature", "auth_sig"):
            vf.verify_order({**body, **change}, CHAIN)
    with refused("insufficient_payment", "amount"):
        vf.verify_order(body, CHAIN, fees=vf.Fees(100, "0.003001"))
    with refused("insufficient_payment", "amount"):
        vf.verify_order(forgery.order(forgery.container({}), amount=1), CHAIN)


@pytest.mark.parametrize("network", [CHAIN, PREPAID])
def test_the_coordinator_wants_the_exact_amount(network):
    body = vf.OrderBuilder(WALLET, network, vf.Fees(100, "0.03")).build(CHAT, ASK).body
    assert vf.verify_order(body, network, fees=vf.Fees(100, "0.03")).amount > 30_000
    with refused("insufficient_payment", "amount"):
        vf.verify_order(body, network, fees=FEES)
    with refused("insufficient_payment", "amount"):
        vf.verify_order(forgery.order(forgery.container({}), network=network, amount=1), network)


@pytest.mark.parametrize(
    ("sla_secs", "code"),
    [(172_800, "sla_too_long"), (900, "window_not_offered"), (0, "window_not_offered")],
)
def test_a_window_that_the_exchange_does_not_offer(sla_secs, code):
    with refused(code, "sla_secs"):
        vf.verify_order(forgery.order(forgery.container({}), sla_secs=sla_secs), CHAIN)


def test_a_private_network_has_windows_of_its_own():
    body = body_of(ED25519, PRIVATE, vf.Ask(3, 7, PROVIDER, RATES, "15m"))
    assert vf.verify_order(body, PRIVATE, OWNERS).terms.sla_secs == 900


def test_the_url_of_a_batch_line():
    body = body_of()
    assert vf.verify_order(body, CHAIN).url is None
    assert vf.verify_order({**body, "url": "/v1/embeddings"}, CHAIN).url == "/v1/embeddings"
    for url in ("/v1/chat/completions", None, 1):
        with refused("endpoint_mismatch", "url"):
            vf.verify_order({**body, "url": url}, CHAIN)


def test_both_forms_of_the_container_or_neither():
    body = body_of()
    with refused("container_ambiguous", "container"):
        vf.verify_order({**body, "container_cid": "bafk"}, CHAIN)
    del body["container"]
    with refused("container_required", "container"):
        vf.verify_order(body, CHAIN)


@pytest.mark.parametrize("owner", [WALLET.address, WALLET.address.lower(), STRANGER.address])
def test_owners_with_junk_get_one_verdict_singly_and_in_a_batch(owner):
    body = body_of()
    for collection in (set, frozenset, dict.fromkeys):
        owners = collection([owner, "junk", 5])
        [many] = vf.verify_orders([body], CHAIN, owners, return_exceptions=True)
        if owner == STRANGER.address:
            with refused(many.code, "owner"):
                vf.verify_order(body, CHAIN, owners)
        else:
            assert vf.verify_order(body, CHAIN, owners) == many
    for call, bodies in ((vf.verify_order, body), (vf.verify_orders, [body])):
        with refused("invalid_field", "owners"):
            call(bodies, CHAIN, [owner, "junk"])


def test_an_unsigned_amount_is_never_believed():
    body = {**body_of(ED25519, PRIVATE), "amount": "1000"}
    assert vf.verify_order(body, PRIVATE, OWNERS).amount is None
    assert vf.verify_order(body, PRIVATE, OWNERS, FEES).amount == 3208


def test_the_high_s_form_of_a_signature():
    body = body_of()
    order = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141
    r, s, v = body["signature"][:66], body["signature"][66:130], body["signature"][130:]
    flipped = f"{r}{order - int(s, 16):064x}{55 - int(v, 16):02x}"
    with refused("invalid_order_signature"):
        vf.verify_order({**body, "signature": flipped}, CHAIN)


def test_expiry_has_no_tolerance():
    body = body_of()
    for now in (body["expires_at"] - 86400, body["expires_at"] - 0.5):
        assert vf.verify_order(body, CHAIN, now=now).job_id == body["job_id"]
    with refused("order_expired"):
        vf.verify_order(body, CHAIN, now=body["expires_at"])
    with refused("expiry_too_far"):
        vf.verify_order(body, CHAIN, now=body["expires_at"] - 86401)


def test_spelling_is_free_on_a_chain_and_fixed_on_a_private_network():
    for signer, network in ((WALLET, CHAIN), (ED25519, PRIVATE)):
        body = {**body_of(signer, network), "unknown": [1]}
        changes = {"c": "0x" + body["c"][2:].upper(), "owner": body["owner"].lower()}
        for name, value in {**changes, "rate_out": "0.40"}.items():
            if network is CHAIN:
                assert vf.verify_order({**body, name: value}, network).job_id == body["job_id"]
            else:
                with refused("invalid_field", name):
                    vf.verify_order({**body, name: value}, network, OWNERS)


def test_an_order_for_another_network():
    body = body_of(ED25519, PRIVATE)
    with refused("wrong_scheme"):
        vf.verify_order(body, CHAIN)
    with refused("wrong_scheme"):
        vf.verify_order(body_of(), PRIVATE, OWNERS)
    elsewhere = vf.Network.private("other.example")
    with refused("wrong_network", "audience"):
        vf.verify_order(body, elsewhere, OWNERS)
    with refused("invalid_order_signature"):
        vf.verify_order({**body, "audience": "other.example"}, elsewhere, OWNERS)
    with refused("invalid_order_signature"):
        vf.verify_order(body_of(), PREPAID)


def test_a_stranger_cannot_sign_in_another_owners_name():
    body = {**body_of(ED25519, PRIVATE), "public_key": "0x" + STRANGER.public_key.hex()}
    signed = {k: v for k, v in body.items() if k not in ("signature", "container", "amount")}
    message = b"vorq-fast order v1\n" + vf.canonical_json(signed)
    body["signature"] = "0x" + nacl.signing.SigningKey(b"\x09" * 32).sign(message).signature.hex()
    with refused("invalid_order_signature"):
        vf.verify_order(body, PRIVATE, OWNERS)


@pytest.mark.parametrize("collection", [list, set, dict.fromkeys])
def test_a_valid_order_from_a_stranger_or_at_rates_of_zero(collection):
    owners = collection([ED25519.address.lower()])
    with refused("owners_required"):
        vf.verify_order(body_of(STRANGER, PRIVATE), PRIVATE)
    with refused("unknown_owner", "owner"):
        vf.verify_order(body_of(STRANGER, PRIVATE), PRIVATE, owners)
    free = body_of(ED25519, PRIVATE, vf.Ask(3, 7, PROVIDER, vf.Rates("0", "0")))
    with refused("ask_mismatch", "rate_in"):
        vf.verify_order(free, PRIVATE, owners, ask=ASK)


@pytest.mark.parametrize(
    ("ask", "path"),
    [
        (vf.Ask(4, 7, PROVIDER, RATES), "model_id"),
        (vf.Ask(3, 8, PROVIDER, RATES), "designated"),
        (vf.Ask(3, 7, PROVIDER, RATES, "async"), "sla_secs"),
        (vf.Ask(3, 7, PROVIDER, vf.Rates("0.01", "0.400001")), "rate_out"),
    ],
)
def test_an_order_for_another_ask(ask, path):
    with refused("ask_mismatch", path):
        vf.verify_order(body_of(), CHAIN, ask=ask)


def test_a_wrap_lifted_into_another_owners_order_and_a_wrong_key():
    victim = BUILDER.build(CHAT, ASK)
    with refused("decrypt_failed"):
        vf.open_order(forgery.order(victim.container, vf.WalletSigner.generate()), CHAIN, PROVIDER)
    with refused("unwrap_failed"):
        vf.open_order(victim.body, CHAIN, vf.BoxKey.generate())


@pytest.mark.parametrize(
    "change",
    [{"v": "vorq-env-v2"}, {"owner": STRANGER.address}, {"result_key": "00" * 32}, {"input": []}],
)
def test_a_bad_envelope(change):
    body = forgery.order(forgery.container(forgery.envelope(CHAT) | change))
    with refused("bad_envelope", f"envelope.{next(iter(change))}"):
        vf.open_order(body, CHAIN, PROVIDER)


@pytest.mark.parametrize(("network", "slack"), [(CHAIN, 160), (PREPAID, 640)])
def test_a_long_prompt_declared_too_small(network, slack):
    sealed = forgery.container(forgery.envelope(LONG_PROMPT))
    counted = vf.count_units(LONG_PROMPT, rules=network.rules).units_in

    def declare(units):
        return vf.open_order(
            forgery.order(sealed, WALLET, network, units_in=units), network, PROVIDER
        )

    assert declare(counted - slack).counted_in == counted
    for units in (1, counted - slack - 1):
        with refused("units_in_short", "units_in"):
            declare(units)


def test_a_long_prompt_dressed_up_as_an_image():
    order = BUILDER.build({**LONG_PROMPT, "width": 2}, ASK)
    assert order.terms.units_in == 0
    with refused("wrong_shape", "width"):
        vf.open_order(order.body, CHAIN, PROVIDER)


@pytest.mark.parametrize(("signer", "network"), SCHEMES)
def test_batches_give_each_order_its_own_outcome(signer, network):
    """One order falls out at each step, so no later finding may land on a neighbour."""
    builder, other = vf.OrderBuilder(signer, network, FEES), body_of(signer, network)
    asks = [ASK] * 39 + [vf.Ask(3, 7, vf.BoxKey.generate(), RATES)]
    bodies = [json.loads(order.body) for order in builder.build_many([CHAT] * 40, asks)][::-1]
    for place, name in enumerate(("job_id", "container", "signature", "auth_sig", "public_key"), 1):
        stranger = "0x" + STRANGER.public_key.hex()
        bodies[5 * place][name] = stranger if name == "public_key" else other.get(name)
    bodies[3], bodies[4] = b"[]", json.dumps(bodies[4])

    def verdict(call, body, *more):
        try:
            return call(body, network, *more, owners=OWNERS)
        except vf.Error as error:
            return error.code

    for many, one, more in [
        (vf.verify_orders, vf.verify_order, ()),
        (vf.open_orders, vf.open_order, (PROVIDER,)),
    ]:
        singles = [verdict(one, body, *more) for body in bodies]
        for threads in (1, 2):
            found = many(
                bodies, network, *more, owners=OWNERS, threads=threads, return_exceptions=True
            )
            assert [getattr(each, "code", each) for each in found] == singles
        assert singles[5:16:5] == [
            "job_id_mismatch",
            "commitment_mismatch",
            "invalid_order_signature",
        ]
    assert singles[0] == "unwrap_failed"
