"""A slow and faulty market, in virtual time: who gets a job, when, and at what price."""

import asyncio
import json
from collections import Counter
from contextlib import aclosing

import pytest

import vorq_fast as vf
from common import refused
from exchange.venues import CREDIT, chat, credited, outcomes_of
from exchange.virtual import MODEL, assert_ledger_equals_wallet, stages, submit_all, texts
from simulation import json_answer, simulated

LONG = chat() | {"max_tokens": 500_000}  # Its price is nearly all rates, and hardly any gas.


def providers_of(outcomes):
    return Counter(done.provider for done in outcomes if done.status == "completed")


def failures(world):
    return sum(job.status == "failed" for job in world.report().jobs.values())


async def in_turn(world, exchange, count, gap):
    jobs = []
    for text in texts(count, "steady"):
        jobs.append(await exchange.submit(MODEL, chat(text)))
        await asyncio.sleep(gap)
    return jobs


@simulated(pace="live", providers={7: {}, 8: {}})
async def test_providers_that_look_absent_while_they_claim_are_there(world):
    async with world.exchange() as exchange:
        jobs = await in_turn(world, exchange, 100, 2.5)
        jobs += await submit_all(exchange, texts(30), provider=7)
        await asyncio.sleep(30)
        jobs += await submit_all(exchange, texts(30, "second call"), provider=7)
        jobs += await in_turn(world, exchange, 20, 5)
        assert providers_of(await outcomes_of(jobs)).total() == 180


@pytest.mark.parametrize("capacity", [32, 1000])
@simulated(
    pace="live", providers={7: {}, 8: {"price": 1.1}, 11: {"price": 1.2}, 12: {"price": 1.3}}
)
async def test_providers_that_gas_makes_nearly_equal_all_work(world, capacity):
    world.sandbox.set(capacity=capacity)
    async with world.exchange() as exchange:
        shares = providers_of(await outcomes_of(await submit_all(exchange, texts(200))))
    assert len(shares) == 4 and min(shares.values()) > 40 and world.elapsed < 300
    assert not any("Settled" in sent.request.url for sent in world.sent("list"))


@pytest.mark.parametrize(("spread", "used"), [(0, {7}), (10, {7, 8}), (60, {7, 8, 11})])
@simulated(pace="live", providers={7: {}, 8: {"price": 1.08}, 11: {"price": 1.5}})
async def test_work_is_spread_only_as_far_as_the_price_allows(world, spread, used):
    async with world.exchange(spread=spread) as exchange:
        jobs = await exchange.submit_many(MODEL, [LONG] * 40)
        assert providers_of(await outcomes_of(jobs)).keys() == used


@simulated(pace="live", providers={7: {}, 8: {"price": 1.5}, 11: {"price": 2.5}})
async def test_jobs_that_would_expire_go_further_but_never_past_twice_the_cheapest(world):
    async with world.exchange() as exchange:
        jobs = await exchange.submit_many(MODEL, [LONG] * 100, claim_within=330)
        shares = providers_of(await outcomes_of(jobs))
    assert shares.keys() == {7, 8} and shares.total() == 100 and shares[7] > shares[8]


@simulated(pace="live", providers={7: {"fail": 1}, 8: {"price": 1.11}})
async def test_a_provider_that_fails_everything_rests_and_is_tried_again(world):
    async with world.exchange() as exchange:
        ledger = credited(exchange)
        ended = await outcomes_of(
            await exchange.submit_many(MODEL, [LONG] * 60, None, "ada", tries=2)
        )
        assert providers_of(ended) == {8: 60} and 3 <= failures(world) <= 12
        assert "provider 7" in str(exchange.troubles["providers"])
        retried = [done for done in ended if len(done.order_ids) > 1 and done.record.failures]
        assert {done.paid.gas_fee for done in retried} == {6000}
        assert_ledger_equals_wallet(ledger, world)
        world.sandbox.provider(7, fail=0)
        await asyncio.sleep(300)
        assert (await (await exchange.submit(MODEL, LONG)).wait()).provider == 7
        shares = providers_of(await outcomes_of(await exchange.submit_many(MODEL, [LONG] * 20)))
        assert shares == {7: 20} and not exchange.troubles


@simulated(providers={7: {"fail": 1}})
async def test_a_job_costs_gas_no_more_often_than_its_tries(world, rules):
    async with world.exchange() as exchange:
        ledger = credited(exchange)
        done = await (await exchange.submit(MODEL, chat(), "k", "ada", tries=3)).wait()
        assert (done.status, done.provider, done.paid.total) == ("failed", 7, 9000)
        assert done.order_ids[0] == done.id and done.order_ids == list(world.report().jobs)
        assert_ledger_equals_wallet(ledger, world)


@simulated(providers={7: {"fail": 1}})
async def test_a_retry_that_the_account_cannot_pay_for_is_not_ordered(world):
    async with world.exchange() as exchange:
        ledger = credited(exchange, 4000)
        done = await (await exchange.submit(MODEL, chat(), "k", "ada", tries=3)).wait()
        assert (done.error.code, done.charged, ledger.available("ada")) == (
            "job_failed",
            3000,
            1000,
        )


@pytest.mark.parametrize(
    ("change", "provider"),
    [({"price": 1.1}, 7), ({"gone": True}, 8), ({"key": 1}, 7), (None, 7)],
    ids=["ask", "leaves", "key", "gas"],
)
@simulated(paused=True, providers={7: {}, 8: {"price": 1.5}})
async def test_a_stranded_order_is_cancelled_and_its_request_ordered_again(world, change, provider):
    async with world.exchange() as exchange:
        ledger = credited(exchange)
        job = await exchange.submit(MODEL, LONG, "k", "ada")
        await world.until(lambda: stages(world) == {"queued": 1})
        if change:
            world.sandbox.provider(7, **change)
        else:
            world.sandbox.set(gas_fee="0.003001")
        await world.until(lambda: len(world.report().jobs) == 2, within=60)
        world.sandbox.set(paused=False)
        done = await job.wait()
        assert (done.id, done.status, done.provider) == (job.id, "completed", provider)
        assert done.order_ids == [job.id, done.result.job_id]
        assert (await exchange.submit(MODEL, LONG, "k", "ada")).id == job.id
        assert (await exchange.job(job.id)).key == "k"
        assert_ledger_equals_wallet(ledger, world)


@simulated(paused=True, providers={7: {}})
async def test_a_job_keeps_its_limits_when_it_is_ordered_again(world):
    async with world.exchange() as exchange:
        ceiling = vf.format_usd((await exchange.asks(MODEL))[0].rates.rate_out)
        job = await exchange.submit(MODEL, chat(), max_rate_out=ceiling)
        await world.until(lambda: stages(world) == {"queued": 1})
        world.sandbox.provider(7, price=1.1)
        done = await job.wait()
    assert (done.status, done.error.code, done.order_ids) == ("cancelled", "no_provider", [job.id])


@simulated(pace="live", providers={7: {}, 8: {"price": 1.05}})
async def test_an_account_with_no_money_to_spare_waits_for_the_price_that_it_holds(world):
    async with world.exchange(providers=[7]) as exchange:
        amount = vf.quote(
            LONG, (await exchange.asks(MODEL))[0], exchange.network, await exchange.fees()
        )
        credited(exchange, 30 * amount.amount)
    world.sandbox.provider(8, gone=True)
    await asyncio.sleep(700)
    async with world.exchange() as exchange:
        jobs = await exchange.submit_many(MODEL, [LONG] * 30, account="ada")
        world.sandbox.provider(8, gone=False)
        assert providers_of(await outcomes_of(jobs)).total() == 30


@simulated()
async def test_a_rate_far_above_the_last_one_paid_needs_a_ceiling(world):
    async with world.exchange() as exchange:
        await (await exchange.submit(MODEL, chat())).wait()
        world.sandbox.set(paused=True)
        waiting = await exchange.submit(MODEL, chat())
        await world.until(lambda: stages(world).get("queued"))
        paid = world.paid()
        world.sandbox.set(price_factor=5000)
        assert (await waiting.wait()).error.code == "rate_too_high"
    world.sandbox.set(paused=False)
    async with world.exchange() as exchange:
        with refused("rate_too_high"):
            await exchange.submit(MODEL, chat())
        assert world.paid() == paid
        job = await exchange.submit(MODEL, chat(), max_rate_in="9999", max_rate_out="9999")
        assert (await job.wait()).status == "completed"


@pytest.mark.parametrize("retry_after", [False, True])
@simulated(storage_limit=200)
async def test_answers_wait_for_the_storages_rate_limit(world, retry_after):
    world.sandbox.set(retry_after=retry_after)
    async with world.exchange() as exchange:
        waits = asyncio.ensure_future(outcomes_of(await submit_all(exchange, texts(700))))
        await world.until(lambda: "storage" in exchange.troubles)
        assert all(done.result for done in await waits) and not exchange.troubles
    assert 0 < world.report().faults["storage_limit"] < 70 and world.elapsed < 260


@simulated()
async def test_a_storage_that_allows_no_burst_is_fetched_from_evenly(world):
    allowed_at = 0

    async def one_in_300_ms(sent, deliver):
        nonlocal allowed_at
        if world.elapsed < allowed_at:
            return json_answer({}, 429)
        allowed_at = world.elapsed + 0.3
        return await deliver(sent)

    world.intercept("fetch", one_in_300_ms)
    async with world.exchange() as exchange:
        assert all(
            done.result for done in await outcomes_of(await submit_all(exchange, texts(400)))
        )
    assert len(world.sent("fetch")) < 440 and world.elapsed < 190


@simulated()
async def test_a_result_that_is_missing_holds_up_no_other(world):
    async with world.exchange() as exchange:
        records = [done.record for done in await outcomes_of(await submit_all(exchange, texts(9)))]
        world.answer(lambda sent: records[0].result_cid in sent.request.url, json_answer({}, 404))
        async with aclosing(exchange.stream_outcomes(records)) as parts:
            assert [[bool(done.result) for done in part] async for part in parts][-1] == [False]
        assert world.store.rows("SELECT COUNT(*) FROM vorq_results") == [(8,)]


@simulated(pace="live", providers={7: {}})
async def test_accounts_take_turns(world):
    async with world.exchange() as exchange:
        for account in ("ada", "bo"):
            exchange.ledger.credit(account, account, CREDIT)
        await submit_all(exchange, texts(1000), "ada")
        await asyncio.sleep(400)
        assert (await exchange.outlook(MODEL)).waiting > 850
        before = world.report().runs.total()
        await exchange.submit(MODEL, chat("mine"), account="bo")
        await world.until(lambda: world.report().runs["mine"], step=2)
        assert world.report().runs.total() - before <= 20


@simulated()
async def test_large_orders_that_the_exchange_defers_do_not_block_small_ones(world):
    def is_large(sent):
        return sent.name == "submit" and len(sent.request.body) > 1 << 20

    allow = world.answer(is_large, json_answer({}, 429, x_vorq_retryable="true"))
    async with world.exchange() as exchange:
        large = [await exchange.submit(MODEL, chat("x" * (1 << 20))) for _ in range(9)]
        async with asyncio.timeout(5):
            await outcomes_of(await submit_all(exchange, texts(40)))
        allow()
        assert providers_of(await outcomes_of(large)).total() == 9


@simulated(providers={7: {}})
async def test_orders_that_a_provider_ignores_do_not_block_the_rest(world):
    async with world.exchange() as exchange:
        await submit_all(exchange, texts(8, "[sandbox:unclaimed]"))
        async with asyncio.timeout(200):
            await outcomes_of(await submit_all(exchange, texts(50)))


@simulated(job_limit=5)
async def test_lines_keep_to_files_once_the_days_single_jobs_are_used_up(world):
    async with world.exchange() as exchange:
        assert providers_of(await outcomes_of(await submit_all(exchange, texts(30)))).total() == 30


@simulated(claim_after=5, work_time=5)
async def test_a_fast_exchange_is_soon_kept_full(world):
    async with world.exchange(send_ahead=True) as exchange:
        await outcomes_of(await submit_all(exchange, texts(1500)))
    assert world.elapsed < 70 and len(world.sent("submit")) < 300


@pytest.mark.parametrize("spoilt", [{"rate_in": "9" * 20}, {"box_key": "0x01" + "00" * 31}])
@simulated()
async def test_one_providers_impossible_ask_does_not_close_the_market(world, spoilt):
    def spoil(value):
        if isinstance(value, dict) and value.get("provider_id") == 7:
            return value | spoilt
        return value

    async def rewrite(sent, deliver):
        answer = await deliver(sent)
        return answer._replace(body=json.dumps(json.loads(answer.body, object_hook=spoil)).encode())

    world.intercept(lambda sent: sent.name == "plan" or "GET /evm/" in sent.name, rewrite)
    async with world.exchange() as exchange:
        assert (await (await exchange.submit(MODEL, chat())).wait()).provider == 8


@simulated(capacity=0)
async def test_a_market_in_which_nobody_has_been_live_is_refused(world):
    async with world.exchange() as exchange:
        with refused("no_provider"):
            await exchange.submit(MODEL, chat())


@pytest.mark.parametrize(
    ("name", "value"),
    [("spread", -1), ("spread", "5"), ("providers", []), ("providers", 7), ("providers", [0])],
)
@simulated()
async def test_a_bad_limit_is_named(world, name, value):
    with refused("invalid_field", name):
        world.exchange(**{name: value})
