"""One suite for both stand-ins and both rule sets: jobs, batches, bills and lost answers."""

import asyncio

import pytest

import vorq_fast as vf
from common import refused
from exchange.venues import CREDIT, assert_books_agree, chat, credited, outcomes_of, until
from vorq_fast.market import Market

LOST = ["drop_before", "drop_after", "bad_gateway", "timeout", "cut_body", "unavailable"]


async def test_a_job_is_answered_and_its_account_pays_what_the_wallet_paid(venue):
    async with venue.open() as exchange:
        ledger = credited(exchange)
        job = await exchange.submit(venue.model, chat(), key="a", account="ada", note={"n": 1})
        assert isinstance(job.order, vf.Order) and job.id == job.order.job_id and job.new
        assert ledger.hold(job.id).reserved == job.order.amount
        done = await job.wait()
        assert (done.status, done.error) == ("completed", None) and done.result.text
        assert 0 < done.paid.total == done.charged < job.order.amount
        assert done.paid.total + done.paid.refund == job.order.amount
        for name in ("a", job.id, job.id.upper()):
            same = await exchange.job(name)
            assert (same.order, same.key, same.account, same.note) == (
                job.order,
                "a",
                "ada",
                {"n": 1},
            )
        assert await exchange.job("b") is None
        failed = await exchange.submit(venue.model, chat("[sandbox:fail]"), account="ada")
        done = await failed.wait()
        assert (done.status, done.error.code, done.result) == ("failed", "job_failed", None)
        assert done.paid.total == done.paid.gas_fee == 3000
        assert_books_agree(ledger, venue)


async def test_many_jobs_go_through_batches_and_one_deposit(venue, in_files):
    texts = [f"line {n}" for n in range(12)] + ["[sandbox:fail]"]
    async with venue.open(top_up="0") as exchange:
        ledger = credited(exchange)
        jobs = await exchange.submit_many(venue.model, map(chat, texts), texts, "ada")
        done = await outcomes_of(jobs)
        assert [each.status for each in done] == ["completed"] * 12 + ["failed"]
        assert [each.result.job_id for each in done[:12]] == [job.id for job in jobs[:12]]
        again = await exchange.submit_many(venue.model, map(chat, texts), texts, "ada")
        assert [(job.id, job.new) for job in again] == [(job.id, False) for job in jobs]
        assert_books_agree(ledger, venue)
    assert venue.runs() == dict.fromkeys(texts, 1)
    assert not venue.prepaid or venue.deposits() == 1


@pytest.mark.parametrize("fault", LOST)
async def test_a_lost_answer_to_a_submission_leaves_one_job(venue, fault):
    venue.fund()
    venue.script("submit", fault)
    async with venue.open() as exchange:
        ledger = credited(exchange)
        job = await exchange.submit(venue.model, chat(), account="ada")
        assert (await job.wait()).status == "completed"
        assert_books_agree(ledger, venue)
    assert venue.statuses() == {job.id: "completed"}


@pytest.mark.parametrize("fault", ["drop_before", "drop_after", "timeout"])
async def test_a_batch_is_found_again_after_a_lost_answer(venue, fault, in_files):
    venue.script("create", fault)
    async with venue.open() as exchange:
        jobs = await exchange.submit_many(venue.model, [chat("a"), chat("b")])
        assert [done.status for done in await outcomes_of(jobs)] == ["completed"] * 2
    assert venue.runs() == {"a": 1, "b": 1}


async def test_cancelling_costs_nothing_and_is_refused_after_a_claim(venue):
    async with venue.open() as exchange:
        ledger = credited(exchange)
        claimed = await exchange.submit(venue.model, chat("[sandbox:abandon]"))
        await until(lambda: venue.statuses().get(claimed.id) == "in_progress")
        with refused("not_cancellable"):
            await claimed.cancel()
        venue.pause()
        job = await exchange.submit(venue.model, chat(), account="ada")
        lines = await exchange.submit_many(venue.model, [chat()] * 6, account="ada")
        await until(lambda: len(venue.statuses()) == 8)
        done = await job.cancel()
        assert (done.status, done.error.code, done.paid.total) == ("cancelled", "cancelled", 0)
        assert (await job.cancel()).status == await job.status() == "cancelled"
        assert await exchange.cancel_all() == (6, 1)
        assert {venue.statuses()[line.id] for line in lines} == {"cancelled"}
        assert ledger.available("ada") == CREDIT


async def test_a_job_that_nobody_claims_in_time_is_cancelled(venue):
    venue.pause()
    async with venue.open() as exchange:
        job = await exchange.submit(venue.model, chat(), claim_within=0.15)
        done = await job.wait()
    assert (done.status, done.error.code, done.paid.total) == ("cancelled", "unclaimed", 0)
    assert venue.statuses().get(job.id, "cancelled") == "cancelled"


async def test_a_job_that_a_gas_change_strands_is_ordered_again(prepaid):
    prepaid.pause()
    async with prepaid.open() as exchange:
        job = await exchange.submit(prepaid.model, chat())
        await until(prepaid.statuses)
        prepaid.set_gas("0.004")
        await until(lambda: prepaid.statuses()[job.id] == "cancelled")
        prepaid.pause(False)
        done = await job.wait()
    assert (done.id, done.status, done.paid.gas_fee) == (job.id, "completed", 4000)
    assert prepaid.statuses() == dict(zip(done.order_ids, ["cancelled", "completed"], strict=True))
    assert done.result.job_id == job.order.job_id == done.order_ids[1]


async def test_a_fee_rise_before_acceptance_reprices_the_same_order(venue, in_files):
    async with venue.open() as exchange:
        ledger = credited(exchange)
        await exchange.fees()
        venue.set_gas("0.5")
        job = await exchange.submit(venue.model, chat("a"), account="ada")
        lines = await exchange.submit_many(venue.model, [chat("b"), chat("c")], account="ada")
        assert {done.paid.gas_fee for done in await outcomes_of([job, *lines])} == {500_000}
        assert job.order.gas_fee == 500_000
        assert_books_agree(ledger, venue)
    assert venue.runs() == {"a": 1, "b": 1, "c": 1}


@pytest.mark.parametrize(
    ("gas", "credit", "code"),
    [("11", CREDIT, "over_max_amount"), ("0.5", 10**4, "insufficient_funds")],
)
async def test_a_fee_rise_past_a_limit_ends_the_job_unpaid(venue, gas, credit, code):
    async with venue.open() as exchange:
        ledger = credited(exchange, credit)
        await exchange.fees()
        venue.set_gas(gas)
        done = await (await exchange.submit(venue.model, chat(), account="ada")).wait()
        assert (done.status, done.error.code, done.paid.total) == ("cancelled", code, 0)
        assert ledger.available("ada") == credit and not venue.statuses()


async def test_the_market_can_be_saved_and_used(venue, tmp_path):
    async with venue.open() as exchange:
        market = await exchange.market("async")
        assert venue.model in await exchange.models()
        asks = await exchange.asks(venue.model, "async")
    market.save(tmp_path / "market.json")
    assert Market.load(tmp_path / "market.json") == market
    assert market.fees == vf.Fees(100, "0.003") and market.asks[venue.model] == asks[0]
    assert [(ask.provider_id, ask.sla_secs) for ask in asks] == [(7, 3600), (8, 3600)]


async def test_a_short_balance_is_refused_or_met_by_one_deposit(prepaid):
    async with prepaid.open(top_up=None) as exchange:
        with refused("insufficient_balance"):
            await exchange.submit(prepaid.model, chat(), key="a")
        with refused("insufficient_balance"):
            await exchange.submit_many(prepaid.model, [chat()])
        assert await exchange.job("a") is None
        assert (await exchange.deposit("1")).available == 998_000
        assert (await exchange.withdraw("0.9")).available == 98_000
        assert (await exchange.withdraw("0.098")).available == 0
        with refused("insufficient_balance"):
            await exchange.withdraw("1")
    async with prepaid.open(top_up="0") as exchange:
        jobs = await asyncio.gather(*(exchange.submit(prepaid.model, chat()) for _ in range(20)))
        assert {done.status for done in await outcomes_of(jobs)} == {"completed"}
    assert prepaid.deposits() == 2


@pytest.mark.parametrize("fault", ["drop_before", "drop_after", "timeout"])
async def test_money_moves_once_whatever_is_lost(prepaid, fault):
    prepaid.server.script("POST /v1/deposits", fault)
    prepaid.server.script("POST /v1/withdrawals", fault)
    async with prepaid.open() as exchange:
        assert (await exchange.deposit("20")).balance == 19_998_000
        assert (await exchange.withdraw("5")).balance == 14_998_000
    assert prepaid.deposits() == 1


async def test_an_expired_session_is_replaced(prepaid):
    async with prepaid.open() as exchange:
        await exchange.balance()
        prepaid.server.expire_sessions()
        assert (
            await asyncio.gather(*(exchange.balance() for _ in range(5))) == [(0, 0, 0, 2000)] * 5
        )
