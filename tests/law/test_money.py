"""The law for USD text, rates, quotes and settlement, and the sums that money must keep."""

from decimal import Decimal
from fractions import Fraction
from math import ceil
from operator import or_

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vorq_fast as vf
from law import jobs
from law.market import fair_markets, markets, terms
from law.twins import Refusal, agree, agree_on_a_request, agree_on_both_routes, hold, share
from law.values import changed, mostly, odd, uints

decimals = mostly(st.integers(0, 36), odd, 9)
_digits = uints(130).map(str) | st.text("0019", min_size=1, max_size=8)
_plain = _digits | st.tuples(_digits, _digits).map(".".join)
usd = st.one_of(
    _plain,
    _plain.map(Decimal),
    st.builds("{}e{}".format, st.integers(-1, 99), st.integers(-140, 140)).map(Decimal),
    st.text("01.-+e_, \n٥", max_size=5) | st.sampled_from(["NaN", "Inf", "-0"]).map(Decimal) | odd,
)


@given(usd, decimals)
def test_parse_usd_never_rounds(text, decimals):
    atomic = agree(lambda side: side.parse_usd(text, decimals))
    if isinstance(atomic, int) and decimals is not None:
        assert atomic == Fraction(text) * 10**decimals


@given(uints(257) | odd, decimals)
def test_format_usd_is_exact(amount, decimals):
    text = agree(lambda side: side.format_usd(amount, decimals))
    if isinstance(text, str) and decimals is not None:
        assert Fraction(text) * 10**decimals == amount


@given(usd, usd, decimals, mostly(st.integers(0, 1001), odd))
def test_rates_and_fees_from_usd(first, second, decimals, fee_bps):
    agree(lambda side: side.Rates(first, second, decimals))
    agree(lambda side: side.Fees(fee_bps, first))


@given(st.tuples(*[mostly(uints(bits), odd, 9) for bits in (128, 128, 32, 32)]))
def test_a_cap(numbers):
    rate_in, rate_out, units_in, units_out = numbers
    cap = agree(
        lambda side: side.Rates.from_atomic(rate_in, rate_out).cap(
            side.Units("text", units_in, units_out)
        )
    )
    if isinstance(cap, int):
        assert cap == max(1, ceil(Fraction(rate_in * units_in + rate_out * units_out, 10**6)))


@share(0.5)
@given(markets, jobs.honest | jobs.requests, jobs.hints)
def test_quote(market, request, hints):
    def quote(side, request):
        return side.quote(
            request, market.ask(side), market.network(side), market.fees(side), **hints
        )

    agree_on_a_request(quote, request)


def check_sums(paid, cap, market, status):
    gas_fee = vf.parse_usd(market.gas_fee, market.network(vf).decimals)
    assert 1 <= paid["charge"] <= cap if status == "completed" else paid["charge"] == 0
    assert paid["gas_fee"] == (0 if status == "cancelled" else gas_fee)
    assert paid["fee"] == paid["charge"] * market.fee_bps // 10_000
    assert paid["total"] == paid["charge"] + paid["fee"] + paid["gas_fee"]
    assert paid["refund"] >= 0
    assert paid["total"] + paid["refund"] == cap + cap * market.fee_bps // 10_000 + gas_fee


statuses = mostly(st.just("completed"), st.sampled_from(["failed", "cancelled"]))
counts = uints(140)
reports = st.fixed_dictionaries(
    {"completion": counts, "status": statuses},
    optional={"prompt": counts, "cached": counts, "rate_in_cached": uints(128) | st.just("0.01")},
)


def settle(market, terms, report):
    return agree(
        lambda side: side.settle(
            side.Terms(**terms), market.fees(side), network=market.network(side), **report
        )
    )


@share(0.6)
@given(markets, terms, reports)
def test_any_counts_settle_within_the_cap_and_keep_the_sum(market, terms, report):
    rates = vf.Rates.from_atomic(terms["rate_in"], terms["rate_out"])
    cap = rates.cap(vf.Units("text", terms["units_in"], terms["units_out"]))
    check_sums(settle(market, terms, report), cap, market, report["status"])


@share(0.5)
@given(markets, terms, changed(reports, ["prompt", "cached"]), mostly(statuses, odd))
def test_settling_with_odd_counts(market, terms, report, status):
    settle(market, terms, report | {"status": status})


_usd = st.sampled_from(["0", "0.003", "0.01", "7"])
_counts = st.fixed_dictionaries(
    dict.fromkeys(["completion_tok", "prompt_tok", "cached_tok"], st.integers(0, 600) | counts)
    | {"rate_in_cached": _usd},
    optional={"fee": _usd, "gas_fee": _usd},
)
_OURS = "the order's own id"
_ids = mostly(st.just(_OURS), st.sampled_from([None, "0x" + "00" * 32]))
_jobs = st.fixed_dictionaries(
    {
        "id": _ids,
        "status": mostly(statuses, st.sampled_from(["cancelled", "queued", "in_progress"])),
        "in_progress_at": st.sampled_from([None, 1]),
        "vorq": _counts,
    }
)
_ends = {"state": st.sampled_from([0, 1, 2, 2, 3, 3, 3]), "ended_because": st.integers(0, 5)}
_listed = st.builds(
    or_, _counts, st.fixed_dictionaries(_ends | {"job_id": _ids, "claimed_at": st.integers(0, 1)})
)
_CODES = "cancelled provider_fail expired reclaim DuplicateJob insufficient_funds invalid_line"
_lines = st.fixed_dictionaries(
    {
        "error": st.sampled_from([None] * 4 + [{"code": code} for code in _CODES.split()]),
        "vorq": st.builds(or_, _counts, st.fixed_dictionaries({"job_id": _ids | st.none()})),
    }
)


def naming(row, job_id):
    if type(row) is dict:
        return {key: naming(held, job_id) for key, held in row.items()}
    return job_id if row is _OURS else row


def check_row(case):
    market, row = case
    order = market.builder(vf).build({"input": "word " * 100, "max_tokens": 300}, market.ask(vf))

    def settle(side, row):
        return side.Order(order.body, market.network(side), market.fees(side)).settle(row)

    paid = agree_on_both_routes(settle, naming(row, order.job_id))
    if not isinstance(paid, Refusal):
        assert paid["charge"] <= order.cap
        assert paid["total"] + paid["refund"] == max(order.amount, paid["total"])
    return paid


@pytest.mark.parametrize("rows", [_jobs, _listed, _lines], ids=["job", "list", "batch"])
def test_settling_from_a_row(rows):
    cases = st.tuples(fair_markets, mostly(rows, changed(rows, ["status", "state", "response"]), 1))
    hold(check_row, {cases: 0.4}, "Settlement wrong_job not_settled invalid_field")
