"""One bad job, or very many, must not hold up the others."""

import asyncio

from exchange.venues import CREDIT, chat
from exchange.virtual import MODEL, stages, submit_all, texts, wait_for_keys
from simulation import json_answer, simulated
from vorq_fast.errors import Code, Error
from vorq_fast.exchange.placement import Placer
from vorq_fast.exchange.tasks import Backoff
from vorq_fast.exchange.wallet import WalletStore


@simulated(paused=True, providers={7: {}})
async def test_a_stored_job_that_cannot_be_looked_up_holds_up_no_other(world):
    async with world.exchange() as exchange:
        jobs = await submit_all(exchange, keys := texts(30))
    fault = json_answer({"error": {"type": "internal_error"}}, 500, x_vorq_retryable="false")
    mend = world.answer(lambda sent: jobs[20].id in sent.request.url, fault)
    world.sandbox.set(paused=False)
    async with world.exchange() as exchange, asyncio.timeout(120):
        await wait_for_keys(exchange, keys[:20] + keys[21:])
        assert "exchange" in exchange.troubles
        mend()
        await wait_for_keys(exchange, keys)


@simulated(paused=True, providers={7: {}})
async def test_accounts_take_turns_in_being_looked_up(world):
    async with world.exchange() as exchange:
        for account in ("ada", "bo"):
            exchange.ledger.credit(account, account, CREDIT)
        await submit_all(exchange, texts(600), "ada")
        await asyncio.sleep(2)
        job = await exchange.submit(MODEL, chat(), account="bo")
    before = len(world.sent("job"))
    async with world.exchange():
        await asyncio.sleep(0.5)
    assert any(job.id in sent.request.url for sent in world.sent("job")[before : before + 100])


@simulated(paused=True, providers={7: {}})
async def test_a_round_of_placing_does_not_price_every_accounts_jobs(world, monkeypatch):
    async with world.exchange() as exchange:
        for account in texts(300, "account"):
            exchange.ledger.credit(account, account, CREDIT)
            await exchange.submit(MODEL, chat(), account=account)
        placers, next_offer = [], Placer.next
        monkeypatch.setattr(Placer, "next", lambda *a: placers.append(a[0]) or next_offer(*a))
        await asyncio.sleep(10)
    assert 0 < placers.count(placers[0]) < 100


@simulated(paused=True, providers={7: {}})
async def test_a_job_whose_turn_comes_in_its_last_seconds_does_not_blame_the_clock(world):
    world.main.skew = -20
    async with world.exchange() as exchange:
        await submit_all(exchange, texts(8))
        await world.until(lambda: stages(world) == {"queued": 8})
        job = await exchange.submit(MODEL, chat(), window="async")
    world.sandbox.set(paused=False)
    await asyncio.sleep(job.order.terms.expires_at + 5 - world.now)
    async with world.exchange() as exchange:
        assert (await (await exchange.job(job.id)).wait()).error is None


@simulated(providers={7: {}})
async def test_a_read_that_fails_while_orders_are_being_taken_loses_none(world, monkeypatch):
    """Another process asks for a stop just before the commit, and reading that stop fails."""
    orders, stopped, faults = WalletStore.orders, WalletStore.stopped, []

    def read_orders(wallet, connection, keys):
        if not faults:
            faults.append(Error(Code.LEDGER_UNAVAILABLE, "the connection was lost"))
            connection.change("UPDATE vorq_wallets SET stops = stops + 1")
        return orders(wallet, connection, keys)

    async def read_stops(wallet):
        monkeypatch.setattr(WalletStore, "stopped", stopped)
        raise faults[0]

    monkeypatch.setattr(Backoff, "FIRST_SECONDS", 1)  # The other job is looked at meanwhile.
    async with world.exchange(poll=0.2) as exchange:
        await exchange.submit(MODEL, chat("[sandbox:unclaimed]"))
        await world.until(lambda: stages(world) == {"queued": 1})
        monkeypatch.setattr(WalletStore, "orders", read_orders)
        monkeypatch.setattr(WalletStore, "stopped", read_stops)
        assert (await (await exchange.submit(MODEL, chat())).wait(timeout=30)).result
    assert faults


@simulated()
async def test_a_result_that_the_storage_keeps_deferring_does_not_set_the_pace_for_all(world):
    async with world.exchange() as exchange:
        first, *rest = await submit_all(exchange, texts(40))
        cid = (await first.wait()).record.result_cid
        busy = json_answer({}, 503, retry_after="10")
        serve = world.answer(lambda sent: cid in sent.request.url, busy)
        deferred = asyncio.ensure_future(first.wait())
        async with asyncio.timeout(40):
            for job in rest:
                assert (await job.wait()).result
        serve()
        assert (await deferred).result
