"""Verifying files of signed orders against a market."""

import io
import json
import time

import pytest

import vorq_fast as vf
from batch_files import ASK_ROW, MARKET, PRIVATE_NETWORK, line, market
from common import ED25519, PREPAID_BODY, WALLET, refused
from vorq_fast import batch


def signed(data, on=MARKET, signer=WALLET):
    orders = io.BytesIO()
    summary = batch.sign_file(io.BytesIO(data), orders, on, signer)
    return orders.getvalue(), summary


def verify(data, on=MARKET, **options):
    return batch.verify_files(io.BytesIO(data), on, **options)


ORDER, _ = signed(line())


@pytest.mark.parametrize(
    ("on", "signer"),
    [
        (MARKET, WALLET),
        (market(network=PREPAID_BODY), WALLET),
        (market(network=PRIVATE_NETWORK), ED25519),
    ],
)
def test_the_totals_are_those_of_signing(on, signer):
    orders, summary = signed(line() + line(max_tokens=9), on, signer)
    assert verify(orders, on, owners=iter([signer.address])) == summary


def test_names_that_share_a_model_are_told_apart():
    asks = {
        "a": ASK_ROW | {"rate_in": "0.01"},
        "c": ASK_ROW | {"provider_id": 8},
        "chat": ASK_ROW,
    }
    orders, summary = signed(b"".join(line(model=name) for name in asks), market(asks=asks))
    assert verify(orders, market(asks=asks)).models == summary.models


def test_rates_above_the_ask_pass():
    assert verify(ORDER, market({"rate_out": "0.39"})).total == verify(ORDER).total


@pytest.mark.parametrize(
    ("options", "code", "path"),
    [
        ({"on": market({"rate_out": "0.41"})}, "ask_mismatch", "rate_out"),
        ({"on": market({"sla": "async"})}, "ask_mismatch", "sla_secs"),
        ({"on": market({"provider_id": 8})}, "ask_mismatch", "designated"),
        ({"on": market({"model_id": 4})}, "unknown_model", "model_id"),
        ({"on": market(fees={"fee_bps": 100, "gas_fee": "1"})}, "insufficient_payment", "amount"),
        ({"owners": [ED25519.address]}, "unknown_owner", "owner"),
        ({"now": time.time() + 86_400}, "order_expired", "expires_at"),
        ({"max_amount": "0.003"}, "over_max_amount", None),
    ],
)
def test_an_order_that_does_not_suit_is_refused(options, code, path):
    with refused(code, path) as caught:
        verify(b"\n" + ORDER, **options)
    assert caught.value.line == 2


def test_a_cheap_order_is_refused_after_a_good_one():
    cheap, _ = signed(line(), market({"rate_in": "0"}))
    with refused("ask_mismatch", "rate_in"):
        verify(ORDER + cheap)


def test_an_order_that_pays_more_than_todays_fees():
    dear, _ = signed(line(), market(fees={"fee_bps": 100, "gas_fee": "0.03"}))
    with refused("insufficient_payment", "amount"):
        verify(dear)


def test_a_file_has_one_endpoint_and_one_window():
    embedding, _ = signed(line(url="/v1/embeddings", request={"input": "Hi"}))
    with refused("endpoint_mismatch", "url") as caught:
        verify(ORDER + embedding)
    assert caught.value.line == 2 and "line 1" in str(caught.value)
    with refused("endpoint_mismatch", "url"):
        verify(ORDER.replace(b"/v1/responses", b"/v1/chat/completions"))
    both = market(asks={"chat": ASK_ROW, "soon": ASK_ROW | {"sla": "async"}})
    soon, _ = signed(line(model="soon"), both)
    with refused("mixed_windows", "sla_secs"):
        verify(ORDER + soon, both)
    files = [io.BytesIO(orders) for orders in (ORDER, embedding, soon)]
    assert batch.verify_files(files, both).total.orders == 3


@pytest.mark.parametrize(("limit", "value"), [("MAX_LINES", 2), ("MAX_BYTES", 2.5 * len(ORDER))])
def test_a_file_past_the_coordinators_limits(monkeypatch, limit, value):
    orders, _ = signed(line() * 3)
    monkeypatch.setattr(f"vorq_fast.batch.verify.{limit}", int(value))
    with refused("too_large") as caught:
        verify(orders)
    assert caught.value.line == 3


def test_an_owner_that_is_no_address_is_no_fault_of_a_line():
    with refused("invalid_field", "owners") as caught:
        verify(ORDER, owners={WALLET.address, "junk"})
    assert caught.value.line is None


def test_a_forgery_does_not_use_up_its_job_id():
    forged = json.dumps(json.loads(ORDER) | {"units_in": 1}).encode()
    with refused("invalid_order_signature") as caught:
        verify(forged + b"\n" + ORDER)
    assert caught.value.count == 1


def test_a_job_stands_once_in_all_the_files():
    with refused("duplicate_job_id") as caught:
        verify(ORDER * 2)
    assert str(caught.value) == "line 2: job_id: is also on line 1"
    respelt = json.loads(ORDER)
    respelt["job_id"] = "0x" + respelt["job_id"][2:].upper()
    with refused("duplicate_job_id") as caught:
        batch.verify_files([io.BytesIO(ORDER), io.BytesIO(json.dumps(respelt).encode())], MARKET)
    assert str(caught.value) == "line 1: job_id: is also on line 1 of file 1 (in file 2)"


def test_a_private_network_needs_its_owners():
    private = market(network=PRIVATE_NETWORK)
    orders, _ = signed(line(), private, vf.Ed25519Signer.generate())
    with refused("owners_required") as caught:
        verify(orders, private)
    assert caught.value.line is None
    with refused("unknown_owner"):
        verify(orders, private, owners=[ED25519.address])
