"""The law for whole orders: with the same randomness and clock, the same sealed bytes."""

from random import Random

from hypothesis import given
from hypothesis import strategies as st

import vorq_fast as vf
from common import PROVIDER
from law import jobs
from law.market import NOW, Market, fair_markets, markets, signer, venues
from law.twins import agree, agree_in_a_batch, agree_on_a_request, hold, share
from law.values import mostly, odd, texts
from vorq_fast import _core
from vorq_fast.reference import container


def build(side, builder, requests, ask, seed, **keywords):
    entropy = Random(seed).randbytes(96 * len(requests))
    if side is vf:
        return _core.build_with(builder, requests, ask, entropy, NOW, **keywords)
    return [
        builder._build(request, ask, entropy=entropy[96 * i :][:96], now=NOW, **keywords)
        for i, request in enumerate(requests)
    ]


_expiries = st.sampled_from([NOW - 1, NOW + 3600, 10**9 - 1, 10**9, 10**11 - 1, 10**11])
custom_ids = mostly(texts, st.sampled_from(["😀" * 64, "a" * 65]) | odd)
_keywords = st.fixed_dictionaries(
    {},
    optional={
        "custom_id": custom_ids,
        "expires_at": mostly(_expiries, odd),
        "respell": st.booleans(),
    },
)
_options = st.fixed_dictionaries(
    {},
    optional={
        "max_amount": st.sampled_from(["0", "0.01", "1000000000", "1000000000"]),
        "result_key": st.just(PROVIDER.public_key),
    },
)
seeds = st.integers(0, 2**32)
orders = st.tuples(
    markets, mostly(jobs.honest, jobs.requests, 2), jobs.hints, _keywords, _options, seeds
)


_largest = [Market(rates=(0, rate)) for rate in (10**6 * (2**53 - 1), 10**6 * (2**53 - 1) + 1)]
_plain = map(st.just, [{"input": "a", "max_tokens": 1}, {}, {}])
dear = st.tuples(st.sampled_from(_largest), *_plain, _options, seeds)


def check_order(case):
    market, request, hints, keywords, options, seed = case

    def one(side, request):
        builder = market.builder(side, **options)
        try:
            return build(side, builder, [request], market.ask(side), seed, **hints, **keywords)[0]
        except vf.Error as error:
            raise error.replace(index=None) from None

    return agree_on_a_request(one, request)


def test_an_order_byte_for_byte():
    wanted = "Order over_max_amount cap_overflow invalid_field"
    hold(check_order, {orders: 0.5, dear: 0.1}, wanted)


def test_a_window_that_only_a_private_network_offers():
    on_chain, private = (
        check_order((Market(venue, sla=900), "Hi", {}, {}, {}, 0)) for venue in ("chain", "private")
    )
    assert (on_chain.code, private["terms"]["sla_secs"]) == ("window_not_offered", 900)


@share(0.06)
@given(venues, st.lists(st.integers(1, 1500), min_size=7, max_size=18), seeds)
def test_a_batch_that_fills_the_vector_lanes(venue, sizes, seed):
    market, requests = Market(venue), ["x" * size for size in sizes]
    built = agree(lambda side: build(side, market.builder(side), requests, market.ask(side), seed))
    assert len({order["job_id"] for order in built}) == len(sizes)


@share(0.2)
@given(fair_markets, st.lists(st.tuples(jobs.requests, custom_ids), max_size=4), st.integers(1, 2))
def test_build_many_equals_build(market, items, threads):
    """Each order has its own randomness, so they are compared by what their provider sees."""
    requests, ids = [request for request, _ in items], [custom_id for _, custom_id in items]

    def seen(order):
        if isinstance(order, vf.Error):
            return order
        opened = container.unseal(order.container, PROVIDER, order.owner)
        units = order.terms.units_in, order.terms.units_out
        return opened.request, opened.custom_id, units, order.amount

    def single(request, custom_id):
        def one(side):
            order = market.builder(side).build(request, market.ask(side), custom_id=custom_id)
            return seen(order)

        return agree(one)

    def many(side, return_exceptions):
        built = market.builder(side).build_many(
            requests, market.ask(side), threads, return_exceptions, custom_id=ids
        )
        return list(map(seen, built))

    agree_in_a_batch(many, list(map(single, requests, ids)))


@share(0.3)
@given(fair_markets, fair_markets, st.booleans(), _options, texts, seeds)
def test_repricing_and_the_other_forms_of_a_body(market, later, moved, options, cid, seed):
    later = later if moved else later._replace(venue=market.venue)

    def order(side):
        return build(side, market.builder(side), ["a prompt"], market.ask(side), seed)[0]

    def forms(side):
        built = order(side)
        return built.batch_line(), built.batch_line("/v1/embeddings"), built.body_with_cid(cid)

    def reprice(side):
        built = order(side)
        repriced = later.builder(side, **options).reprice(built)
        assert (repriced.terms, repriced.container) == (built.terms, built.container)
        assert repriced == market.builder(side).reprice(built, later.fees(side))
        owners = [signer(side, market.venue).address]
        checks = {"owners": owners, "fees": later.fees(side), "now": NOW}
        return repriced, side.verify_order(repriced.body, market.network(side), **checks)

    agree(forms)
    agree(reprice)
