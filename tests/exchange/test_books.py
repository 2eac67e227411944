"""Faults of the store, the clock and the exchange that must not spoil a bill or lose an answer."""

import asyncio
import json

import pytest

import vorq_fast as vf
from common import WALLET, refused
from exchange.venues import chat, credited, outcomes_of
from exchange.virtual import (
    MODEL,
    assert_ledger_equals_wallet,
    stages,
    submit_all,
    texts,
    wait_for_keys,
)
from simulation import json_answer, simulated
from vorq_fast.exchange import EndedOrder, Exchange, Journal
from vorq_fast.exchange.wallet import WalletStore
from vorq_fast.sandbox import Sandbox

NOT_FOUND = json_answer({"error": {"type": "not_found"}}, 404, x_vorq_retryable="false")


@simulated(index_lag=300)
async def test_a_settled_row_without_its_counts_has_not_ended(world, rules):
    async with world.exchange() as exchange:
        ledger = credited(exchange)
        job = await exchange.submit(MODEL, chat() | {"max_tokens": 5000}, account="ada")
        await asyncio.sleep(200)
        assert await job.status() == "in_progress" and "no counts" in str(exchange.troubles["jobs"])
        done = await job.wait()
        assert done.result.text and done.paid.total == world.paid()
        assert_ledger_equals_wallet(ledger, world)


@simulated()
async def test_an_error_page_from_the_storage_is_fetched_again_and_never_kept(world):
    async with world.exchange() as exchange:
        world.sandbox.script("GET /ipfs/*", "error_page", 3, 0)
        done = await (await exchange.submit(MODEL, chat())).wait()
        assert done.result.text and len(world.sent("fetch")) == 4
        world.sandbox.script("GET /ipfs/*", "error_page", 8, 0)
        (missed,) = await exchange.outcomes([done.record])
        assert missed.error.code == "result_unavailable" and "storage" in exchange.troubles
        (later,) = await exchange.outcomes([done.record])
        assert later.result.text == done.result.text and not exchange.troubles


@pytest.mark.parametrize("hours", [0.1, 3, 30])
@pytest.mark.parametrize("moved", [False, True], ids=["same orders", "later orders"])
@simulated()
async def test_a_restored_backup_finds_the_jobs_that_ran_since(world, rules, hours, moved):
    prompts = texts(86)
    first = world.process()
    exchange = await first.open()
    credited(exchange)
    await first.run(submit_all(exchange, prompts, "ada", window="async"))
    backup = world.store.snapshot()
    assert stages(world) == {"new": 86}
    if moved:
        first.crash()
        world.sandbox.provider(7, price=1.05)
        world.sandbox.provider(8, gone=True)
        exchange = await (first := world.process()).open()
    ran = await first.run(wait_for_keys(exchange, prompts))
    assert not moved or all(done.id not in done.order_ids for done in ran)
    first.crash()
    await asyncio.sleep(hours * 3600)
    world.store.restore(backup)
    async with world.exchange() as exchange:
        again = await outcomes_of(await submit_all(exchange, prompts, "ada", window="async"))
        assert [done.result.text for done in again] == [done.result.text for done in ran]
        assert_ledger_equals_wallet(exchange.ledger, world)
    assert world.report().runs == dict.fromkeys(prompts, 1)


@simulated(paused=True)
async def test_a_backup_from_before_an_order_was_replaced_finds_its_successors(world):
    async with world.exchange() as exchange:
        credited(exchange)
        await exchange.submit(MODEL, chat(), "k", "ada")
        await world.until(lambda: stages(world) == {"queued": 1})
        backup = world.store.snapshot()
        for number, gas_fee in enumerate(("0.004", "0.005"), 2):
            world.sandbox.set(gas_fee=gas_fee)
            await world.until(lambda number=number: len(world.report().jobs) == number)
        world.sandbox.set(paused=False)
        (ran,) = await wait_for_keys(exchange, ["k"])
    world.store.restore(backup)
    async with world.exchange() as exchange:
        (found,) = await wait_for_keys(exchange, ["k"])
        assert (found.order_ids, found.result.text) == (ran.order_ids, ran.result.text)
        assert_ledger_equals_wallet(exchange.ledger, world)
    assert len(world.report().jobs) == 3


@simulated()
async def test_callers_get_their_answers_after_a_failover_to_a_standby_that_is_behind(world):
    async with world.exchange() as exchange:
        ledger = credited(exchange)
        jobs = await submit_all(exchange, texts(20), "ada")
        standby = world.store.snapshot()
        await outcomes_of(jobs)
        endings = exchange.endings(after=20)
        assert await anext(endings) == []
        world.store.restore(standby)
        later = await submit_all(exchange, texts(20, "later"), "ada")
        async with asyncio.timeout(120):
            assert all(done.result for done in await outcomes_of(later + jobs))
        assert len(await anext(endings)) == 40
        assert_ledger_equals_wallet(ledger, world)
    assert set(world.report().runs.values()) == {1}


@simulated()
async def test_a_paused_driver_whose_jobs_were_ended_sends_none_when_it_wakes(world):
    sleeper = world.process()
    exchange = await sleeper.open()
    busy = world.answer("submit", json_answer({}, 429, x_vorq_retryable="true"))
    await sleeper.run(submit_all(exchange, texts(16)))
    await world.until(lambda: world.sent("submit"), step=0.01)
    sleeper.pause()
    await asyncio.sleep(1)
    busy()
    async with world.exchange() as other:
        await other.cancel_all()
        await world.until(lambda: stages(world) == {"cancelled": 16})
        sent = len(world.sent("submit"))
        sleeper.resume()
        await asyncio.sleep(600)
    assert len(world.sent("submit")) == sent and not world.report().jobs


@simulated(work_time=3600)
async def test_a_claimed_job_that_the_exchange_has_lost_is_named_and_can_be_ended(world):
    async with world.exchange() as exchange:
        ledger = credited(exchange)
        job = await exchange.submit(MODEL, chat(), "k", "ada")
        await world.until(lambda: stages(world) == {"in_progress": 1})
        world.answer("job", NOT_FOUND)
        await asyncio.sleep(1800)
        assert job.id in str(exchange.troubles["jobs"]) and len(world.sent("job")) < 100
        assert "no longer knows" in exchange.journal.open_records("ada")[0].trouble
        assert Journal(":memory:").abandon("k").status == "failed"
        done = await job.wait()
        assert (done.error.code, done.charged, ledger.held("ada")) == ("abandoned", 0, 0)
        await world.until(lambda: not exchange.troubles, within=30)
        assert (await exchange.submit(MODEL, chat())).new


async def test_results_of_an_exchange_on_loopback_are_looked_for_there(monkeypatch):
    monkeypatch.delenv("VORQ_PIN_GATEWAY", raising=False)
    monkeypatch.setattr("vorq_fast._protocol.jobs._DEFAULT_STORAGE", "http://127.0.0.1:9")
    async with (
        Sandbox() as sandbox,
        Exchange(WALLET, sandbox.url, ":memory:", top_up="1") as client,
    ):
        assert (await (await client.submit(MODEL, chat())).wait()).result.text


@simulated()
async def test_a_lines_own_provider_holds_in_both_calls(world):
    body = {"model": MODEL, "provider": 8, **chat()}
    (line,) = vf.parse_lines([{"url": "/v1/chat/completions", "body": body}])
    async with world.exchange() as exchange:
        one = await exchange.submit(MODEL, line, "k")
        same, other = await exchange.submit_many(MODEL, [line, line], ["k", "l"])
        assert same.id == one.id
        assert [done.provider for done in await outcomes_of([one, other])] == [8, 8]
    async with world.exchange(providers=[7]) as exchange:
        with refused("no_provider"):
            await exchange.submit(MODEL, line)


@simulated()
async def test_a_fast_clock_is_named_and_no_order_is_sent_twice(world):
    world.main.skew = 90
    async with world.exchange() as exchange:
        ended = await outcomes_of(await submit_all(exchange, texts(50)))
        assert {(done.error.code, done.paid.total) for done in ended} == {("wrong_clock", 0)}
        assert "clock" in str(ended[0].error) and "clock" in exchange.troubles
    assert len(world.sent("submit")) <= 50 and world.elapsed < 10


@pytest.mark.parametrize("skew", [300, -300])
@simulated()
async def test_a_lease_lasts_ten_seconds_whatever_its_holders_clock_says(world, skew):
    holder = world.process(skew)
    await holder.open()
    async with world.exchange() as exchange:
        await (await exchange.submit(MODEL, chat(), window="async")).wait()
        await asyncio.sleep(60)
        assert {sent.process for sent in world.sent("submit")} == {holder}
        holder.crash()
        started = world.elapsed
        await (await exchange.submit(MODEL, chat(), window="async")).wait()
        assert 7 < world.elapsed - started < 13


@simulated()
async def test_waiting_in_a_store_with_a_long_past_reads_no_past_job(world, monkeypatch):
    async with world.exchange() as exchange:
        await outcomes_of(await submit_all(exchange, texts(50)))
    read, ended = [], WalletStore.ended

    async def counted(self, after):
        read.extend(records := await ended(self, after))
        return records

    monkeypatch.setattr(WalletStore, "ended", counted)
    async with world.exchange() as exchange:
        await (await exchange.submit(MODEL, chat())).wait()
    assert len(read) == 1


@simulated()
async def test_overdue_jobs_in_doubt_are_asked_for_ever_less_often(world):
    async with world.exchange(retries=0) as exchange:
        await outcomes_of(await submit_all(exchange, texts(31, "proof")))
        world.lose("submit")
        before = len(world.sent())
        ended = await outcomes_of(await submit_all(exchange, texts(31), claim_within=0.5))
    assert {done.error.code for done in ended} == {"unclaimed"} and 600 < world.elapsed < 620
    assert len(world.sent()) - before < 2000


async def test_a_call_from_another_event_loop_is_refused_before_it_pays(sandbox):
    async with sandbox.open() as exchange:
        job = await exchange.submit(MODEL, chat())
        for call in (exchange.submit(MODEL, chat("other")), job.wait(), exchange.balance()):
            with refused("closed") as caught:
                await asyncio.to_thread(asyncio.run, call)
            assert "another event loop" in str(caught.value)
        await job.wait()
    assert sandbox.runs() == {"Hi": 1}


@simulated(paused=True)
async def test_a_request_is_stored_only_encrypted_and_only_while_its_job_is_open(world):
    async with world.exchange() as exchange:
        job = await exchange.submit(MODEL, chat("my secret " * 1000), "k")
        ((request,),) = world.store.rows("SELECT request FROM vorq_orders")
        assert len(request) > 10_000 and b"secret" not in request
        assert (await exchange.job("k")).order.body == job.order.body
        with refused("decrypt_failed"):
            vf._core.StoreKey(vf.WalletSigner.generate()).decrypt(job.id, request)
        world.sandbox.set(paused=False)
        done = await job.wait()
        assert world.store.rows("SELECT * FROM vorq_orders") == []
        order, kept = job.order, (await exchange.job("k")).order
        assert isinstance(kept, EndedOrder) and kept == order and order == kept
        for name in ("job_id", "owner", "terms", "fees", "cap", "fee", "gas_fee", "amount"):
            assert getattr(kept, name) == getattr(order, name)
        row = await exchange._coordinator.jobs.get(job.id)
        assert kept.settle(json.dumps(row)) == done.paid


@simulated()
async def test_an_order_that_is_built_again_seals_the_same_request(world):
    schema = {"type": "object", "properties": {"reasoning": {}, "answer": {}}}
    fixed = {"type": "json_schema", "json_schema": {"name": "sum", "schema": schema}}
    body = {"model": MODEL, "response_format": fixed, "logit_bias": {"9": 1, "10": 1}, **chat()}
    (line,) = vf.parse_lines([{"custom_id": "c-1", "url": "/v1/chat/completions", "body": body}])
    world.sandbox.set(paused=True)
    async with world.exchange() as exchange:
        job = await exchange.submit(MODEL, line)
        await world.until(lambda: world.report().jobs)
        sealed = world.sandbox.book.jobs[job.id].opened.input
        world.sandbox.set(gas_fee="0.004")
        await world.until(lambda: len(world.report().jobs) == 2)
        again = list(world.sandbox.book.jobs.values())[1].opened.input
        assert json.dumps(again) == json.dumps(sealed)
        kept = again["response_format"]["json_schema"]["schema"]["properties"]
        assert list(kept) == ["reasoning", "answer"]
        world.sandbox.set(paused=False)
        assert (await job.wait()).result.custom_id == "c-1"


@simulated()
async def test_a_client_goes_on_in_a_store_that_has_gone_back_to_before_its_wallet(world):
    empty = world.store.snapshot()
    async with world.exchange() as exchange:
        await (await exchange.submit(MODEL, chat())).wait()
        world.store.restore(empty)
        await asyncio.sleep(5)
        assert (await (await exchange.submit(MODEL, chat())).wait()).result.text
