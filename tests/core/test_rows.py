"""Settling an order from each form of row that the coordinator writes, under both rule sets."""

import pytest

import vorq_fast as vf
from common import CHAIN, FEES, PREPAID, PROVIDER, WALLET, refused

ASK = vf.Ask(3, 7, PROVIDER.public_key, vf.Rates("1", "1000"))
REQUEST = {"input": "word " * 100, "max_tokens": 600}
NO_JOB = "0x" + "00" * 32


@pytest.fixture(params=[CHAIN, PREPAID], ids=["0.2.0", "0.3.1"], scope="module")
def order(request):
    return vf.OrderBuilder(WALLET, request.param, FEES).build(REQUEST, ASK)


def counts(order, **changes):
    """500 tokens out, and all of the input, which is then the same under both rule sets."""
    stated = {"job_id": order.job_id, "completion_tok": 500, "fee": "0.0251", "gas_fee": "0.004"}
    if order.auth_sig is None:
        stated |= {"prompt_tok": order.terms.units_in, "cached_tok": 0, "rate_in_cached": "0"}
    return stated | changes


def job(order, status="completed", claimed_at=1, **changes):
    vorq = counts(order, **changes)
    return {"id": order.job_id, "status": status, "in_progress_at": claimed_at, "vorq": vorq}


def listed(order, state=2, ended_because=1, claimed_at=1, **changes):
    ending = {"state": state, "ended_because": ended_because, "claimed_at": claimed_at}
    return counts(order, **changes) | ending


def output(order, **changes):
    response = {"status_code": 200, "request_id": order.job_id, "body": None}
    vorq = counts(order, **changes)
    return {"id": "batch_req_ab_1", "response": response, "error": None, "vorq": vorq}


def error(code, job_id):
    vorq = {"job_id": job_id, "line": 1}
    return {"id": "batch_req_ab_1", "response": None, "error": {"code": code}, "vorq": vorq}


@pytest.mark.parametrize("form", [job, listed, output])
def test_a_delivered_job_pays_the_fees_that_its_row_states(order, form):
    charge = 500_000 + order.terms.units_in
    refund = order.amount - charge - 29_100
    assert order.settle(form(order)) == vf.Settlement(charge, 25_100, 4000, refund)
    silent = order.settle(form(order, fee=None, gas_fee=None))
    assert (silent.fee, silent.gas_fee) == (charge // 100, 3000)
    with pytest.raises(vf.Error, match="fee: USD is a string"):
        order.settle(form(order, fee=0.0251))
    with pytest.raises(vf.Error, match="completion_tok: is missing"):
        order.settle(form(order, completion_tok=None))


def test_fees_that_rose_past_the_orders_amount():
    ask = vf.Ask(3, 7, PROVIDER.public_key, vf.Rates("0", "1000"))
    order = vf.OrderBuilder(WALLET, PREPAID, FEES).build({"input": "Hi", "max_tokens": 502}, ask)
    paid = order.settle(job(order, completion_tok=502, gas_fee="0.003"))
    assert vf.format_usd(order.amount) == "0.51002"
    assert (vf.format_usd(paid.total), paid.refund) == ("0.5301", 0)


def test_cached_input_is_charged_at_the_rows_rate():
    order = vf.OrderBuilder(WALLET, PREPAID, FEES).build(REQUEST, ASK)
    usage = {"completion_tok": 0, "prompt_tok": 60, "cached_tok": 40, "rate_in_cached": "0.25"}
    assert order.settle(job(order, **usage)).charge == 30
    for name in usage:
        with pytest.raises(vf.Error, match=f"vorq.{name}"):
            order.settle(job(order, **usage | {name: None}))


def test_a_failed_job_pays_gas_alone(order):
    for row in (job(order, "failed"), listed(order, 3, 3), listed(order, 3, 4)):
        assert order.settle(row) == vf.Settlement(0, 0, 4000, order.amount - 4000)
    assert order.settle(error("provider_fail", order.job_id)).total == 3000


def test_an_unclaimed_job_pays_nothing_though_its_row_states_gas(order):
    rows = [job(order, "cancelled", None), listed(order, 3, 2, 0), listed(order, 3, 5, 0)]
    rows += [error(code, None) for code in ("invalid_line", "insufficient_funds", "cancelled")]
    for row in [*rows, error("cancelled", order.job_id)]:
        assert order.settle(row) == vf.Settlement(0, 0, 0, order.amount)


def test_a_row_that_is_not_final(order):
    for status in ("queued", "in_progress", "cancelled"):
        with refused("not_settled", "status"):
            order.settle(job(order, status))
    for state, cause, path in [(0, 0, "state"), (1, 0, "state"), (3, 2, "ended_because")]:
        with refused("not_settled", path):
            order.settle(listed(order, state, cause))
    rows = [error(code, order.job_id) for code in ("expired", "reclaim", "a_new_code")]
    for row in [*rows, error("DuplicateJob", None), error("duplicate_job_id", None)]:
        with refused("not_settled", "error.code"):
            order.settle(row)


def test_another_jobs_row(order):
    for row, path in [
        (job(order) | {"id": NO_JOB}, "id"),
        (listed(order, job_id=NO_JOB), "job_id"),
        (output(order, job_id=NO_JOB), "vorq.job_id"),
        (error("provider_fail", NO_JOB), "vorq.job_id"),
    ]:
        with refused("wrong_job", path):
            order.settle(row)


def test_an_http_error_is_no_free_job(order):
    with refused("invalid_field", "vorq"):
        order.settle({"error": {"message": "no such job", "type": "not_found", "code": "x"}})
