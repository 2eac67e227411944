"""Trouble shows in `/healthz`, the metrics and the log."""

import asyncio
import logging

import pytest

import vorq_fast as vf
from common import refused
from gateway.replica import Replica, background
from gateway.rig import BUDGET, chat
from simulation import OWNER, simulated
from vorq_fast.exchange.lease import Lease


def logged(caplog, level):
    return [record.getMessage() for record in caplog.records if record.levelno == level]


@simulated()
async def test_an_empty_wallet_is_named_before_any_request_and_until_it_is_filled(world, caplog):
    async with Replica(world, {"top_up": None}) as replica:
        await asyncio.sleep(1)
        assert await replica.troubles() == {"wallet": "insufficient_balance"}
        assert "deposit more" in logged(caplog, logging.WARNING)[0]
        world.sandbox.fund(OWNER, "0.01")
        await asyncio.sleep(15)
        assert (await replica.troubles(), await replica.measure("balance_usd")) == ({}, 0.01)

        dear = await replica.post(chat(max_tokens=1_000_000))
        await asyncio.sleep(60)
        assert dear.refusal == (503, "insufficient_balance")
        assert await replica.measure("trouble", name="wallet") == 1
        world.sandbox.fund(OWNER, "5")
        await asyncio.sleep(15)
        assert await replica.troubles() == {}


@simulated()
async def test_an_exchange_that_dies_is_named_with_no_traffic(world, caplog):
    async with Replica(world) as replica:
        await asyncio.sleep(60)
        assert await replica.troubles() == {}
        restore = world.lose(lambda _: True)
        await asyncio.sleep(25)
        assert await replica.troubles() == {"exchange": "exchange_unavailable"}
        await asyncio.sleep(120)
        assert len(logged(caplog, logging.WARNING)) == 1
        restore()
        await asyncio.sleep(60)
        assert await replica.troubles() == {}


@simulated()
async def test_it_starts_while_the_exchange_is_down(world):
    async with Replica(world) as earlier:
        pass
    restore, replica = world.lose(lambda _: True), Replica(world, key=earlier.key)
    await replica.process.run(replica.gateway.start())
    assert await replica.troubles() == {"exchange": "exchange_unavailable"}
    assert await replica.measure("trouble") == 1
    assert (await replica.post(chat())).refusal == (503, "exchange_unavailable")
    await asyncio.sleep(100)
    restore()
    await asyncio.sleep(20)
    assert (await replica.post(chat())).job and await replica.troubles() == {}
    await replica.__aexit__()


@simulated(fail=1)
async def test_providers_that_fail_everything_are_named(world, caplog):
    async with Replica(world) as replica:
        for number in range(30):
            await replica.post(background(f"doomed {number}"))
        await asyncio.sleep(120)
        assert "providers" in await replica.troubles() and logged(caplog, logging.WARNING)
        failed = await replica.measure("provider_orders_total", outcome="failed")
        assert failed == world.report().runs.total() > 0


@simulated(paused=True)
async def test_a_lease_that_is_stuck_is_named(world, monkeypatch):
    async def locked_out(lease, seen):
        """As when its holder was frozen in the middle of a commit."""
        await asyncio.sleep(30)
        raise vf.Error("ledger_unavailable", "another writer kept the store locked")

    async with Replica(world) as first, Replica(world, key=first.key) as second:
        await first.post(background("Hi"))
        await asyncio.sleep(5)
        first.process.pause()
        with monkeypatch.context() as patch:
            patch.setattr(Lease, "take", locked_out)
            await asyncio.sleep(60)
            assert "lease" in await second.troubles()
        await asyncio.sleep(60)
        assert await second.troubles() == {}
        await second.settle()
        first.process.resume()


@simulated()
async def test_only_a_lost_store_fails_the_check(world):
    async with Replica(world) as replica:
        world.store.down = True
        assert (await replica.call("GET", "/healthz")).refusal == (503, "ledger_unavailable")
        assert await replica.measure("trouble", name="store") == 1
        await asyncio.sleep(100)
        world.store.down = False
        assert (await replica.post(chat())).job


@simulated(paused=True)
async def test_each_job_gets_one_line_and_the_metrics_add_up(world, caplog):
    caplog.set_level(logging.INFO, "vorq_fast.gateway")
    client = {"markup_bps": 1000}
    async with Replica(world, client) as first, Replica(world, client, first.key) as second:
        odd = first.tenants.add('a"\njob=1', BUDGET)
        calls = [first.post(chat("secret")), second.post(chat("[sandbox:fail] secret"), key=odd)]
        calls.append(await first.post(background("secret too")))
        await asyncio.sleep(100)
        assert await second.measure("oldest_job_seconds") == pytest.approx(100, abs=2)
        assert await second.measure("open_jobs", status="queued") == 3
        assert (await first.measure("waiting"), await first.measure("waiting_clients")) == (2, 1)
        world.sandbox.set(paused=False)
        await asyncio.sleep(100)

        async def both(name):
            return await first.measure(name) + await second.measure(name)

        assert await both("ended_jobs_total") == 3
        assert await both("paid_usd_total") == pytest.approx(world.paid() / 1e6)
        income = first.ledger.available("gateway")
        assert await both("charged_usd_total") == pytest.approx(income / 1e6)
        assert await second.measure("provider_orders_total", outcome="completed") == 2
        assert await both("oldest_job_seconds") == 0
    lines = {line.split()[0]: line for line in logged(caplog, logging.INFO)}
    assert len(lines) == len(logged(caplog, logging.INFO))
    assert lines.keys() == {f"job={call.headers['x-vorq-job-id']}" for call in calls}
    assert r'tenant="a\"\njob=1" model="chat-small" status=failed error=job_failed' in caplog.text
    assert "secret" not in caplog.text and "sk-vorq" not in caplog.text


@simulated(paused=True)
async def test_another_wallet_is_refused_until_the_open_jobs_have_ended(world):
    async with Replica(world) as old:
        await old.post(request := background("Hi"), idempotency_key="k")
    new = Replica(world, {"signer": vf.WalletSigner.generate()}, old.key)
    with refused("wrong_wallet") as caught:
        await new.__aenter__()
    assert OWNER.lower() in caught.value.reason and "jobs abandon" in caught.value.reason
    async with Replica(world, key=old.key) as old:
        await old.settle()
    async with new:
        assert (await new.post(chat())).job
        reused = await new.post(request, idempotency_key="k")
        assert reused.refusal == (422, "id_conflict") and "changed its wallet" in reused.text
