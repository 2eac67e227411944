"""What the client keeps in memory to spare itself work gives the same jobs and bills."""

import asyncio
import gc
import weakref

import pytest

from exchange.venues import assert_books_agree, chat, credited, outcomes_of, until
from vorq_fast._protocol.catalog import Catalog
from vorq_fast.exchange import intake, recent
from vorq_fast.exchange.stages import Stages
from vorq_fast.exchange.tasks import Cutoff


def gate(monkeypatch, owner, name):
    """From now on each call of the method waits for a release of the semaphore."""
    method, turns = getattr(owner, name), asyncio.Semaphore(0)

    async def gated(*values):
        await turns.acquire()
        return await method(*values)

    monkeypatch.setattr(owner, name, gated)
    return turns


@pytest.mark.parametrize("room", [0, 3000, 1 << 20], ids=["none", "some", "all"])
async def test_the_orders_in_memory_are_the_stores_also_after_repricing(prepaid, monkeypatch, room):
    read, agreed = recent.RecentOrders.read, []

    def compared(self, connection, ids):
        found, stored = read(self, connection, ids), self._jobs.orders(connection, ids)
        agreed.extend(found[key].body == order.body for key, order in stored.items())
        return found

    monkeypatch.setattr(recent.RecentOrders, "read", compared)
    monkeypatch.setattr(recent, "MOST_BYTES_AT_ONCE", room)
    async with prepaid.open() as exchange:
        ledger = credited(exchange)
        await (await exchange.submit(prepaid.model, chat(), account="ada")).wait()
        prepaid.set_gas("0.5")
        job = await exchange.submit(prepaid.model, chat("a"), account="ada")
        lines = await exchange.submit_many(prepaid.model, [chat()] * 5, account="ada")
        for done in await outcomes_of([job, *lines]):
            assert (done.status, done.paid.gas_fee) == ("completed", 500_000)
        assert_books_agree(ledger, prepaid)
    assert len(agreed) >= 14 and all(agreed)


async def test_lines_that_settle_before_their_batch_is_read_need_no_second_look(
    sandbox, monkeypatch
):
    looks, reads = gate(monkeypatch, Stages, "watched"), gate(monkeypatch, Stages, "file_read")
    async with sandbox.open() as exchange:

        def stages():
            return [record.stage for record in exchange.journal.records()]

        ledger = credited(exchange)
        singles = [await exchange.submit(sandbox.model, chat(), account="ada") for _ in range(6)]
        await until(lambda: stages() == ["queued"] * 6)
        lines = await exchange.submit_many(sandbox.model, [chat()] * 3, account="ada")
        await until(lambda: [*sandbox.statuses().values()] == ["completed"] * 9)
        looks.release()
        await outcomes_of(singles)
        reads.release()
        await until(lambda: "sent" not in stages())
        for route in ("GET /evm/jobs*", "GET /v1/jobs/*"):
            sandbox.server.script(route, "unavailable", times=1000)
        looks.release()
        assert {done.status for done in await outcomes_of(lines)} == {"completed"}
        assert_books_agree(ledger, sandbox)


async def test_submit_does_not_wait_while_providers_are_asked_for_ahead(sandbox, monkeypatch):
    monkeypatch.setattr(intake, "_PROBE_AHEAD", 0)
    monkeypatch.setattr(intake, "_PROBE_AGE", 3600)
    async with sandbox.open() as exchange:

        async def rate():
            return (await exchange.submit(sandbox.model, chat())).order.terms.rate_in

        sandbox.pause()
        before, probes = await rate(), gate(monkeypatch, Catalog, "probe")
        sandbox.server.set(price_factor=2)
        assert [await rate(), await rate()] == [before] * 2
        probes.release()
        while (after := await rate()) == before:
            await asyncio.sleep(0.01)
        assert after == 2 * before


@pytest.mark.parametrize("also_cancelled", [False, True])
async def test_a_cutoff_raises_its_reason_and_never_swallows_a_cancellation(also_cancelled):
    async def wait():
        with cutoff:
            await asyncio.Event().wait()

    cutoff, task = Cutoff(), asyncio.create_task(wait())
    await asyncio.sleep(0)
    cutoff.cut(TimeoutError)
    cutoff.cut(ValueError)
    if also_cancelled:
        task.cancel()
    with pytest.raises(asyncio.CancelledError if also_cancelled else TimeoutError):
        await task
    assert task.cancelling() == also_cancelled


async def test_a_cut_block_frees_what_it_held_with_no_collection():
    async def wait(held):
        try:
            with cutoff:
                await held.wait()
        except TimeoutError:
            return weakref.ref(held)

    cutoff, task = Cutoff(), asyncio.create_task(wait(asyncio.Event()))
    await asyncio.sleep(0)
    gc.disable()
    try:
        cutoff.cut(TimeoutError)
        held = await task
        await asyncio.sleep(0)
        assert held() is None
    finally:
        gc.enable()
