"""The sandbox answers as the coordinator does: jobs, money, files and batches."""

import base64
import io
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

import vorq_fast as vf
from common import PROVIDER, RATES, WALLET

BOTH_RULES = pytest.mark.parametrize("rules", ["0.2.0", "0.3.1"])


def refusal(answer):
    assert answer.headers["x-vorq-retryable"] == "false" and answer.headers["x-request-id"]
    error = answer.json()["error"]
    return answer.status_code, error["code"] or error["param"]


def changed(order, **changes):
    body = json.loads(order.body) | changes
    return {key: value for key, value in body.items() if value is not None}


@BOTH_RULES
def test_a_job_is_answered_and_its_row_gives_what_the_wallet_paid(bare):
    system = {"role": "system", "content": "Be brief. " * 400}
    order = bare.submit({"messages": [system, {"role": "user", "content": "Hello?"}]})
    assert bare.result(order).text == "Made-up answer from the sandbox to: Hello?"
    wallet = bare.wallet
    assert order.settle(bare.job(order)).total == wallet.paid > 3000
    assert wallet.usdc + wallet.balance + wallet.paid == 10**12 + 10**7
    assert wallet.locked == wallet.reserved == 0
    assert refusal(bare.post("/v1/jobs", order.body)) == (409, "DuplicateJob")


@BOTH_RULES
def test_an_order_with_many_faults_is_refused_for_the_first(bare):
    order, other = bare.order(), bare.order()
    faults = [
        ({"units_in": "5"}, "units_in"),
        ({"job_id": other.job_id}, "job_id"),
        ({"container_cid": "x"}, "container_ambiguous"),
        ({"expires_at": 5}, "expires_at"),
        ({"rate_out": "9" * 20}, "cap_overflow"),
        ({"signature": other.signature}, "invalid_order_signature"),
        ({"amount": None, "auth_sig": None}, "container_without_payment"),
        ({"container": base64.b64encode(other.container).decode()}, "commitment_mismatch"),
    ]
    for first, (_, named) in enumerate(faults):
        changes = {key: value for fault, _ in faults[first:] for key, value in fault.items()}
        assert refusal(bare.post("/v1/jobs", changed(order, **changes))) == (400, named)
    unknown = bare.order(ask=vf.Ask(99, 7, PROVIDER, RATES))
    assert refusal(bare.post("/v1/jobs", unknown.body)) == (400, "model_id")
    assert refusal(bare.post("/v1/jobs", b" " * (21 << 20))) == (413, "body_too_large")
    assert bare.sandbox.report().jobs == {}


@BOTH_RULES
def test_an_amount_that_is_too_high_gets_a_new_quote(bare, rules):
    order = bare.order()
    assert bare.post("/v1/jobs", order.quote_body).json()["quote"]["gas_fee"] == "0.003"
    bare.sandbox.set(gas_fee="0.002")
    answer = bare.post("/v1/jobs", order.body)
    quote = answer.json()["quote"]
    assert (answer.status_code, quote["amount"]) == (409, vf.format_usd(order.amount - 1000))
    assert ("authorization" in quote) == (rules == "0.2.0") != ("deposit" in quote)


def test_a_short_balance_is_quoted_the_deposit_that_covers_it(bare):
    order = bare.order({"input": "Hi", "max_tokens": 50_000_000})
    deposit = bare.post("/v1/jobs", order.body).json()["quote"]["deposit"]
    body = bare.deposit_body(deposit)
    for _ in range(2):
        assert vf.parse_usd(bare.post("/v1/deposits", body).json()["available"]) == order.amount
    assert bare.post("/v1/jobs", order.body).status_code == 202


def test_deposits_and_withdrawals_are_checked_and_share_a_daily_limit(bare):
    bare.sandbox.set(deposit_limit=2)
    assert refusal(bare.post("/v1/deposits", bare.deposit_body("0.002"))) == (
        409,
        "BadDepositValue",
    )
    forged = bare.deposit_body("1") | {"value": "2"}
    assert refusal(bare.post("/v1/deposits", forged)) == (409, "unknown")
    now = int(time.time())
    body = {"owner": WALLET.address, "amount": "4", "issued_at": now}
    body["signature"] = WALLET.sign_withdrawal(4_000_000, now, bare.network)
    for amount, code in ("11", "insufficient_balance"), ("3", "InvalidWithdrawSignature"):
        assert refusal(bare.post("/v1/withdrawals", body | {"amount": amount})) == (409, code)
    assert bare.post("/v1/withdrawals", body).json()["balance"] == "6"
    assert refusal(bare.post("/v1/withdrawals", body)) == (409, "StaleOp")
    assert bare.post("/v1/deposits", bare.deposit_body("1")).json()["balance"] == "6.998"
    assert refusal(bare.post("/v1/deposits", bare.deposit_body("1"))) == (429, None)


def test_a_login_needs_a_fresh_nonce_and_the_wallets_signature(bare):
    assert refusal(bare.post("/auth/session", bare.login)) == (400, "nonce")
    nonce = bare.get("/auth/nonce", address=WALLET.address).json()["nonce"]
    replayed = bare.post("/auth/session", bare.login | {"nonce": nonce})
    assert refusal(replayed) == (401, "invalid_signature")
    bare.sandbox.expire_sessions()
    assert refusal(bare.get("/v1/batches")) == (401, "invalid_session")


def test_a_ninth_write_in_flight_is_busy(bare):
    bare.sandbox.set(write_time=1.5)
    with ThreadPoolExecutor(24) as pool:
        answers = list(pool.map(lambda body: bare.post("/v1/jobs", body), [bare.order().body] * 24))
    busy = [answer for answer in answers if answer.status_code == 429]
    assert busy and busy[0].headers["x-vorq-retryable"] == "true"
    assert bare.sandbox.report().most_in_flight == 9


@BOTH_RULES
def test_only_the_owner_cancels_and_only_before_the_claim(bare, rules):
    waiting, running = bare.submit("[sandbox:unclaimed]"), bare.submit("[sandbox:abandon]")
    bare.job(running, "in_progress")
    assert refusal(bare.cancel(waiting, vf.WalletSigner.generate())) == (409, "NotTheOwner")
    assert refusal(bare.cancel(waiting, late=700)) == (409, "StaleOp")
    old = rules == "0.2.0"
    assert refusal(bare.cancel(running)) == (409, "NotCancellable" if old else "NotOpen")
    assert [bare.cancel(waiting).status_code for _ in "12"] == [200, 200 if old else 409]
    bare.sandbox.advance(86401)
    assert bare.job(running, "failed")["vorq"]["ended_because"] == 4
    assert bare.wallet.paid == 3000


def test_a_gas_change_strands_a_waiting_order_until_it_expires(bare):
    bare.sandbox.set(paused=True)
    order = bare.submit()
    bare.sandbox.set(paused=False, gas_fee="0.004")
    bare.sandbox.advance(60)
    assert bare.job(order, "queued") and bare.wallet.reserved == order.amount
    bare.sandbox.advance(86400)
    assert bare.job(order, "cancelled")["vorq"]["ended_because"] == 5
    assert bare.wallet.reserved == bare.wallet.paid == 0


def test_providers_leave_a_low_bid_and_fail_what_they_cannot_open(bare):
    low = bare.submit(ask=bare.ask_for(3, 8, RATES))
    bare.job(bare.submit(ask=vf.Ask(3, 7, PROVIDER, RATES)), "failed")
    assert bare.job(low, "queued")
    escrow = bare.get("/key").json()["escrow_public_key"]
    assert bare.job(bare.submit(ask=vf.Ask(3, 0, escrow, RATES)))["vorq"]["provider_id"] == 7


def test_a_full_provider_is_no_candidate_and_claims_no_more(bare):
    bare.sandbox.set(capacity=1, work_time=3600)
    first, second = bare.submit(), bare.submit()
    bare.job(first, "in_progress")
    probe = {"model_id": 3, "sla_secs": 3600, "units_in": 1, "units_out": 1}
    (left,) = bare.post("/v1/jobs", probe).json()["candidates"]
    assert (left["provider_id"], left["rate_out"]) == (8, "0.5")
    plan = {"completion_window": "1h", "models": [probe | {"lines": 5}] * 2}
    shares = [entry["allocation"] for entry in bare.post("/v1/batches", plan).json()["plan"]]
    assert shares == [[left | {"lines": 1}], []]
    assert bare.job(second, "queued")


def test_lists_are_filtered_ordered_and_cut(bare):
    settled = [bare.job(bare.submit(f"{number}"))["id"] for number in range(3)]
    waiting = bare.submit("[sandbox:unclaimed]").job_id

    def ids(**query):
        return [row["job_id"] for row in bare.get("/evm/jobs", **query).json()["jobs"]]

    assert ids() == [*settled, waiting]
    assert ids(owner=WALLET.address, state="Settled", order="newest", offset=1) == settled[1::-1]
    assert (ids(state="Open"), ids(model=4), ids(owner="0x" + "00" * 20)) == ([waiting], [], [])
    bare.sandbox.set(page_rows=2)
    assert bare.get("/evm/jobs", offset=1).headers["x-vorq-next-offset"] == "3"
    assert refusal(bare.get("/evm/jobs", limit=1001)) == (400, "limit")


def test_an_upload_serves_a_job_for_five_minutes(bare):
    orders = bare.order(), bare.order()
    cids = [bare.upload("input", order.container).json()["vorq"]["cid"] for order in orders]
    assert bare.post("/v1/jobs", orders[0].body_with_cid(cids[0])).status_code == 202
    assert bare.result(orders[0]).text.endswith("Hello?")
    bare.sandbox.advance(301)
    late = bare.post("/v1/jobs", orders[1].body_with_cid(cids[1]))
    assert refusal(late) == (400, "unknown_container")
    assert refusal(bare.upload("input", b"\x02" * 99)) == (400, "bad_container")
    assert refusal(bare.upload("batch", b"\n \n")) == (400, "empty_file")
    assert refusal(bare.upload("batch", b"{}\n" * 50_001)) == (400, "too_many_lines")


@BOTH_RULES
def test_a_batch_skips_bad_lines_and_a_repeat_loses_them_all(bare):
    good, other = bare.order(), bare.order()
    faults = {
        "endpoint_mismatch": {"url": "/v1/embeddings"},
        "invalid_line": {"units_in": None},
        "insufficient_payment": {"amount": "1"},
        "invalid_order_signature": {"signature": good.signature},
        "order_expired": {"expires_at": 5},
    }
    bad = [json.dumps(changed(other, **fault)).encode() for fault in faults.values()]
    batch = bare.until(bare.batch([good.body, b"", good.body, b"{", *bad]), "completed")
    assert batch["request_counts"] == {"total": 8, "completed": 1, "failed": 7}
    assert [row["vorq"]["job_id"] for row in bare.rows(batch, "output")] == [good.job_id]
    codes = [(row["vorq"]["line"], row["error"]["code"]) for row in bare.rows(batch, "error")]
    assert codes == list(enumerate(["duplicate_job_id", "invalid_json", *faults], 2))
    again = bare.until(
        "/v1/batches/" + bare.create(batch["input_file_id"]).json()["id"], "completed"
    )
    assert again["output_file_id"] is None
    assert bare.rows(again, "error")[0]["error"]["code"] == "DuplicateJob"
    assert bare.get("/v1/batches", limit=1).json()["has_more"] is True


def test_a_frozen_row_is_not_final(bare):
    bare.sandbox.set(work_time=7200)
    order = bare.order(expires_at=int(time.time()) + 600)
    path = bare.batch([order.body])
    bare.job(order, "in_progress")
    bare.sandbox.advance(3600)
    assert bare.rows(bare.get(path).json(), "error")[0]["error"]["code"] == "reclaim"
    bare.sandbox.advance(3601)
    assert order.settle(bare.job(order)).total == bare.wallet.paid


def test_cancelling_a_batch_stops_only_lines_that_are_not_held(bare):
    bare.sandbox.set(paused=True)
    held = bare.order()
    first = bare.batch([held.body])
    bare.until(first, "in_progress")
    bare.sandbox.set(batch_after=600)
    second = bare.batch([bare.order().body])
    statuses = [bare.post(path + "/cancel").json()["status"] for path in (first, second)]
    assert statuses == ["cancelling", "validating"]
    bare.sandbox.set(paused=False, batch_after=0)
    assert bare.rows(bare.until(second, "cancelled"), "error")[0]["error"]["code"] == "cancelled"
    assert bare.until(first, "cancelled")["request_counts"]["completed"] == 1
    assert refusal(bare.post(first + "/cancel")) == (400, "batch_not_cancellable")


def test_media_has_the_asked_size(bare):
    ask = bare.ask_for(11, 9, vf.Rates("0.01", "0.02"))
    request = {"prompt": "A fox", "resolution": "720p", "aspect_ratio": "4:3", "num_images": 2}
    images = bare.result(bare.submit(request, ask)).bytes()
    assert [Image.open(io.BytesIO(each)).convert("L").size for each in images] == [(1112, 832)] * 2
    ask = bare.ask_for(12, 9, vf.Rates("0.01", "0.05"))
    order = bare.submit({"prompt": "Waves", "resolution": "720p", "duration": 8}, ask)
    (clip,) = bare.result(order).frames
    assert (clip["width"], clip["height"], clip["duration_secs"]) == (1280, 720, 8)
    assert bare.wallet.paid - order.amount < order.amount == 375_326
