"""The law for an order in stages, with its key at hand or at an outside signer."""

import json
from random import Random

import pytest
from eth_account import Account
from nacl.signing import SigningKey

import vorq_fast as vf
from common import CHAT, ED25519_KEY, PROVIDER, WALLET_KEY, refused
from law.market import NOW, Market, signer
from law.twins import Refusal, agree
from vorq_fast import _core, reference

VENUES = ["chain", "prepaid", "private"]
SIDES = pytest.mark.parametrize("side", [vf, reference])


def outside(venue, message):
    """A signature from another library."""
    if venue == "private":
        return SigningKey(ED25519_KEY).sign(message).signature
    return bytes(Account.unsafe_sign_hash(message, WALLET_KEY).signature)


def sealer(side, venue, **options):
    key = signer(side, venue)
    owner = key.public_key if venue == "private" else key.address
    return side.Sealer(owner, key.result_key, Market(venue).network(side), **options)


def sealed(side, venue):
    return sealer(side, venue).seal(CHAT, Market(venue).ask(side), custom_id="mine")


@SIDES
@pytest.mark.parametrize("venue", VENUES)
def test_an_outside_signer_makes_the_order_that_our_key_does(side, venue):
    market, key, first = Market(venue), signer(side, venue), sealed(side, venue)
    fees, signed = market.fees(side), first.with_signature(outside(venue, first.to_sign))
    payment = signed.payment_to_sign(fees)
    assert (payment is None) == (venue != "chain")
    order = signed.pay(fees, auth_sig=payment and outside(venue, payment))
    assert type(order) is side.Order and order == first.sign(key).pay(fees, key)
    assert (order.job_id, order.cap, order.amount) == (first.job_id, first.cap, signed.amount(fees))
    assert (order.quote_body, order.container) == (signed.quote_body, first.container)
    checks = {"owners": [key.address], "fees": market.fees(vf), "ask": market.ask(vf)}
    opened = vf.open_order(order.body, market.network(vf), PROVIDER, **checks)
    assert (opened.input, opened.custom_id) == (CHAT, "mine")


@pytest.mark.parametrize("venue", VENUES)
def test_a_stored_order_goes_back_a_step_and_is_paid_anew(venue):
    market, later = Market(venue), Market(venue, fee_bps=250, gas_fee="0.01")
    entropy = Random(1).randbytes(96)
    (built,) = _core.build_with(market.builder(vf), [CHAT], market.ask(vf), entropy, NOW)

    def signed(side, **edits):
        body = json.loads(built.body) | edits
        return side.Order(body, market.network(side), market.fees(side)).signed

    def pay(side, **options):
        return signed(side).pay(later.fees(side), signer(side, venue), **options)

    assert agree(signed)["job_id"] == built.job_id
    assert agree(pay)["body"] == market.builder(vf).reprice(built, later.fees(vf)).body
    assert agree(lambda side: pay(side, max_amount="0.01")) == Refusal("over_max_amount", None)
    forged = agree(lambda side: signed(side, expires_at=NOW))
    assert forged == Refusal("invalid_order_signature", "signature")
    moved = agree(lambda side: signed(side, job_id="0x" + "ab" * 32))
    assert moved == Refusal("job_id_mismatch", "job_id")


@SIDES
@pytest.mark.parametrize("venue", ["chain", "private"])
def test_a_signature_is_checked_when_it_is_attached(side, venue):
    first, other = sealed(side, venue), sealed(side, venue)
    with refused("invalid_order_signature", "signature"):
        first.with_signature(outside(venue, other.to_sign))
    with refused("invalid_field", "signature"):
        first.with_signature(WALLET_KEY)
    with refused("invalid_field", "signer"):
        first.sign(type(signer(side, venue)).generate())
    with refused("wrong_scheme"):
        first.sign(signer(side, "chain" if venue == "private" else "private"))


@SIDES
def test_a_payment_is_the_owners_and_for_this_amount(side):
    signed, fees = sealed(side, "chain").sign(signer(side, "chain")), Market().fees(side)
    with refused("key_required"):
        signed.pay(fees)
    with refused("invalid_field", "signer"):
        signed.pay(fees, side.WalletSigner.generate())
    with refused("invalid_payment_signature", "auth_sig"):
        signed.pay(fees, auth_sig=outside("chain", signed.payment_to_sign(side.Fees(0, "0"))))


@SIDES
def test_a_sealer_holds_each_cap_to_its_limit(side):
    limited, ask = sealer(side, "prepaid", max_amount="0.001"), Market().ask(side)
    cheap, dear = limited.seal_many([CHAT, "Hi"], ask, return_exceptions=True)
    assert (cheap.cap <= 1000, dear.code, dear.index) == (True, "over_max_amount", 1)
    assert "hello" not in repr(cheap)
