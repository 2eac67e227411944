"""Where the official SDK gives an answer, ours is the same."""

import base64
import json
from importlib.resources import files

import pytest
import vorq
from hypothesis import assume, given
from hypothesis import strategies as st
from vorq import _container, _crypto, _money, _terms

import vorq_fast as vf
from common import ASK, BUILDER, CHAIN, FEES, PROVIDER, RATES, WALLET, chain_body
from law import jobs
from law.market import terms, words
from law.outputs import JOB_ID, outputs
from law.twins import Refusal, json_text, outcome, share
from law.values import uints, writable
from oracle import sdk

TABLE = json.loads((files("vorq") / "media-units-v1.json").read_text(encoding="utf-8"))
custom_ids = st.none() | st.text(min_size=1, max_size=64)


@given(writable)
def test_canonical_bytes(value):
    assert vf.canonical_json(value) == sdk.canonical_json(value)


def test_the_sdks_table_of_cases():
    assert len(TABLE["cases"]) == 26
    for case in TABLE["cases"]:
        units = vf.count_units(case["input"], case.get("units_out_override"))
        assert (units.units_in, units.units_out) == (case["units_in"], case["units_out"]), case


@pytest.mark.parametrize("tier", TABLE["resolutions"])
def test_every_frame_and_the_nearest_one_to_a_reference(tier):
    requests = [{"aspect_ratio": aspect} for aspect in [*TABLE["frames"], "adaptive", "auto"]]
    still = {"b64": "AA==", "media_type": "image/png", "height": 1000}
    requests += [{"image": still | {"width": width}} for width in range(400, 2600)]
    for request in requests:
        request["resolution"] = tier
        assert vf.count_units(request).units_out == sdk.count_units(request)[1], request


@given(jobs.requests, st.none() | st.integers(0, 5000))
def test_what_we_count_the_sdk_counts_the_same(request, units_out):
    assume(isinstance(request, dict))
    ours = outcome(vf.count_units, request, units_out)
    if not isinstance(ours, Refusal):
        # The SDK seals a tuple as an array, but sees references only in a list.
        sealed = {k: list(v) if isinstance(v, tuple) else v for k, v in request.items()}
        assert (ours["units_in"], ours["units_out"]) == sdk.count_units(sealed, units_out)


@given(jobs.honest)
def test_we_refuse_an_honest_request_only_where_the_sdk_cannot_order_it(request):
    if isinstance(outcome(vf.count_units, request), Refusal):
        with pytest.raises(vorq.ValidationError):
            _terms.OrderTerms(bytes(32), 0, 0, 0, 0, *sdk.count_units(request), 0, 0)


@given(uints(128), st.integers(0, 36))
def test_usd_text(amount, decimals):
    text = vf.format_usd(amount, decimals)
    assert text == _money.format_usd(amount, decimals)
    assert vf.parse_usd(text, decimals) == _money.parse_usd(text, decimals)


@share(0.25)
@given(st.integers(1, 2**255), terms, uints(64).filter(bool), words, st.text(min_size=1))
def test_every_signature_and_the_result_key(secret, terms, chain_id, word, name):
    key, body = f"0x{secret:064x}", chain_body(chain_id, "0x" + word[:20].hex(), name)
    ours, network = vf.WalletSigner(key), vf.Network.from_wire(body, rules="0.2.0")
    theirs, chain = vorq.WalletSigner(key), _terms.ChainContext.from_wire(body)
    job_id, amount, time = (
        vf.Terms(**terms).job_id(ours.address),
        terms["rate_in"],
        terms["expires_at"],
    )

    assert ours.address == theirs.address
    assert ours.result_key.public_key == _crypto.derive_result_cipher(theirs).public_key
    assert job_id == _crypto.content_job_id(theirs.address, terms["c"])
    signature = theirs.sign_order_v2(_terms.OrderTerms(**terms), chain)
    assert ours.sign_order(vf.Terms(**terms), network) == signature
    assert ours.sign_payment(job_id, amount, time, network) == theirs.sign_payment_authorization(
        amount=amount, job_id=job_id, expires_at=time, ctx=chain
    )
    assert ours.sign_cancel(job_id, time, network) == theirs.sign_cancel(job_id, time, chain)
    assert ours.sign_login(name, chain_id) == theirs.sign_nonce(name, chain_id)


orderable = jobs.honest.filter(lambda one: not isinstance(outcome(vf.count_units, one), Refusal))


@share(0.3)
@given(orderable, custom_ids)
def test_the_sdk_opens_our_container_and_would_send_the_same_terms(request, custom_id):
    order = BUILDER.build(request, ASK, custom_id=custom_id, respell=False)
    _container.assert_commitment(order.container, order.terms.c)
    wrap, ciphertext = _container.split_container(order.container)
    key = _container.derive_dek(sdk.PROVIDER.decrypt(wrap), sdk.WALLET.address)
    envelope = sdk.canonical_json(sdk.CLIENT._envelope(request, custom_id))
    assert _container.open_dek(ciphertext, key) == envelope

    ours, theirs = json.loads(order.batch_line()), sdk.order(request, custom_id)
    fresh = dict.fromkeys(["c", "job_id", "container", "signature", "auth_sig", "expires_at"])
    assert ours.keys() == theirs.keys()
    assert ours | fresh == theirs | fresh


@share(0.3)
@given(orderable, custom_ids, st.none() | st.integers(0, 5000))
def test_we_verify_and_open_the_sdks_orders(request, custom_id, units_out):
    units = vf.count_units(request)
    # Media that declares too little output is refused when it is opened.
    units_out = units_out if units.shape == "text" else None
    body = sdk.order(request, custom_id, units_out)
    verified = vf.verify_order(body, CHAIN, fees=FEES, ask=ASK)
    assert (verified.owner, verified.job_id) == (WALLET.address, body["job_id"])
    assert verified.amount == BUILDER.quote(request, ASK, units_out, respell=False).amount
    opened = vf.open_order(json.dumps(body).encode(), CHAIN, PROVIDER, units.shape)
    assert opened.input == json.loads(sdk.canonical_json(request))
    assert (opened.custom_id, opened.result_key) == (custom_id, sdk.RESULT_KEY.public_key)
    assert (opened.counted_in, opened.counted_out) == (body["units_in"], units.units_out)


def the_sdk_reads(output):
    """It knows neither mixed forms, nor a whole row of a batch, nor a legacy completion."""
    forms = output.keys() & {"choices", "output", "text", "images", "video", "data"}
    return len(forms) == 1 and all("message" in choice for choice in output.get("choices", ()))


results = outputs.filter(the_sdk_reads)


@given(results, uints(128), uints(128))
def test_a_results_type_content_and_cost(output, rate_in, rate_out):
    rates = vf.Rates.from_atomic(rate_in, rate_out)
    ours, theirs = vf.read_result(output, rates), sdk.read_result(json_text(output), rates)
    assert type(ours).__name__ == type(theirs).__name__
    assert (ours.cost_usd, ours.custom_id) == (theirs.cost, theirs.custom_id)
    for content in ("text", "frames", "embeddings"):
        assert getattr(ours, content, None) == getattr(theirs, content, None)


@share(0.2)
@given(results)
def test_each_side_opens_the_others_sealed_results(output):
    cost = vf.read_result(output, RATES).cost_usd
    theirs = sdk.read_result(vf.seal_result(output, sdk.RESULT_KEY.public_key, JOB_ID, "mine"))
    assert (theirs.cost, theirs.custom_id) == (cost, "mine")
    boxed = _crypto.seal_to(WALLET.result_key.public_key, json_text(output))
    sealed = {"enc": "vorq-sealed-v1", "ciphertext": base64.b64encode(boxed).decode()}
    assert vf.read_result(sealed, RATES, WALLET.result_key).cost_usd == cost
