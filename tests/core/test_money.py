"""USD text, quotes and settlement, with known answers."""

from decimal import Decimal

import pytest

import vorq_fast as vf
from common import ASK, BUILDER, CHAIN, CHAT, FEES, PREPAID, PROVIDER, VECTORS, WALLET, refused

MONEY = VECTORS["money"]
TERMS = vf.Terms(bytes(32), 3, 3600, 3_000_001, 15_000_000, 1000, 2000, 7, 1_800_000_000)


@pytest.mark.parametrize(("decimals", "usd", "atomic"), MONEY["round_trip"] + MONEY["parse_only"])
def test_published_amounts(decimals, usd, atomic):
    assert vf.parse_usd(usd, decimals) == vf.parse_usd(Decimal(usd), decimals) == int(atomic)
    round_trips = [decimals, usd, atomic] in MONEY["round_trip"]
    assert (vf.format_usd(int(atomic), decimals) == usd) == round_trips


@pytest.mark.parametrize(
    ("decimals", "usd"),
    [*MONEY["refused"], (6, 0.05), (6, 1), (6, Decimal("1e999999999")), (0, str(2**128))],
)
def test_what_is_not_usd(decimals, usd):
    with refused("invalid_usd", "rate_in"):
        vf.Rates(usd, "0", decimals)


def test_a_cap_rounds_up_is_never_zero_and_never_wraps():
    assert vf.Rates.from_atomic(1, 0).cap(vf.Units("text", 1_000_001, 0)) == 2
    assert vf.Rates.from_atomic(0, 0).cap(vf.Units("text", 5, 5)) == 1
    rate, count = 2**128 - 1, 2**32 - 1
    cap = vf.Rates.from_atomic(rate, rate).cap(vf.Units("text", count, count))
    assert cap == -(-2 * rate * count // 10**6)


def test_a_quote_is_what_the_order_locks():
    quote, order = BUILDER.quote(CHAT, ASK), BUILDER.build(CHAT, ASK)
    assert quote == vf.Quote(vf.Units("text", 19, 512), 206, 2, 3000)
    assert quote == vf.quote(CHAT, ASK, CHAIN, FEES)
    assert (order.cap, order.fee, order.gas_fee, order.amount) == (206, 2, 3000, quote.amount)


def test_max_amount_refuses_a_dearer_order():
    assert vf.OrderBuilder(WALLET, CHAIN, FEES, "0.003208").build(CHAT, ASK).amount == 3208
    with refused("over_max_amount"):
        vf.OrderBuilder(WALLET, CHAIN, FEES, "0.003207").build(CHAT, ASK)


def test_the_largest_cap():
    def build(rate):
        ask = vf.Ask(3, 7, PROVIDER, vf.Rates.from_atomic(0, rate))
        return BUILDER.build("hi", ask, units_out=10**6)

    assert build(2**53 - 1).cap == 2**53 - 1
    with refused("cap_overflow"):
        build(2**53)


def test_rates_in_another_tokens_units_are_refused():
    with refused("wrong_network", "rates"):
        BUILDER.build(CHAT, vf.Ask(3, 7, PROVIDER, vf.Rates("0.05", "0.40", decimals=18)))


@pytest.mark.parametrize(
    ("network", "counts", "expected"),
    [
        (CHAIN, {"completion": 50, "prompt": 1}, (3751, 37, 3000, 29543)),
        (CHAIN, {"completion": 10**40}, (33001, 330, 3000, 0)),
        (PREPAID, {"completion": 0, "prompt": 0}, (1, 0, 3000, 33330)),
        (PREPAID, {"completion": 50}, (3751, 37, 3000, 29543)),
        (
            PREPAID,
            {"completion": 0, "prompt": 100, "cached": 40, "rate_in_cached": "1"},
            (221, 2, 3000, 33108),
        ),
        (
            PREPAID,
            {"completion": 0, "prompt": 100, "cached": 900, "rate_in_cached": 10**6},
            (100, 1, 3000, 33230),
        ),
        (
            PREPAID,
            {"completion": 0, "prompt": 10**9, "cached": 9, "rate_in_cached": 10**30},
            (3001, 30, 3000, 33300 - 3000),
        ),
        (CHAIN, {"status": "failed"}, (0, 0, 3000, 33331)),
        (CHAIN, {"status": "cancelled"}, (0, 0, 0, 36331)),
    ],
)
def test_known_settlements(network, counts, expected):
    paid = vf.settle(TERMS, FEES, **counts, network=network)
    assert paid == vf.Settlement(*expected)
    assert paid.total + paid.refund == 36331


@pytest.mark.parametrize("completion", [None, -1, 1.5, True])
def test_a_completed_job_needs_a_count(completion):
    with refused("invalid_field", "completion"):
        vf.settle(TERMS, FEES, completion, network=CHAIN)
