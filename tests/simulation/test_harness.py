"""The simulation itself: its time, its processes, its store and its replays."""

import asyncio
import json

import pytest

from common import WALLET
from simulation import OWNER, URL, Crashed, simulate, simulated
from simulation.loop import OutOfTime
from vorq_fast.batch import run_file

HI = {"input": "Hi"}


@pytest.mark.parametrize("rules", ["0.2.0", "0.3.1"])
@pytest.mark.parametrize("pace", ["instant", "live"])
@simulated(index_lag=0)
async def test_jobs_run_and_are_billed(world, rules, pace):
    async with world.exchange() as exchange:
        jobs = [await exchange.submit("chat-small", HI)]
        jobs += await exchange.submit_many("chat-small", [HI] * 3)
        done = [await job.wait() for job in jobs]
    assert all(each.result.text.endswith("Hi") for each in done)
    assert sum(each.paid.total for each in done) == world.paid()
    assert (world.elapsed > 4 * 4.3) == (pace == "live")


@pytest.mark.parametrize("after", [False, True])
@simulated()
async def test_a_crash_keeps_only_what_was_committed(world, after):
    first = world.process()
    exchange = await first.open()
    first.crash_at_commit(after=after)
    with pytest.raises(Crashed):
        await first.run(asyncio.to_thread(exchange.ledger.credit, "opening", "ada", 5))
    async with world.exchange() as exchange:
        assert exchange.ledger.available("ada") == 5 * after


@simulated()
async def test_a_paused_process_sends_nothing_until_it_is_resumed(world):
    first = world.process()
    exchange = await first.open()
    job = await first.run(exchange.submit("chat-small", HI))
    first.pause()
    before = len(world.sent())
    await asyncio.sleep(600)
    assert len(world.sent()) == before
    first.resume()
    assert (await first.run(job.wait())).status == "completed"


@simulated()
async def test_a_store_falls_back_to_its_snapshot(world):
    async with world.exchange() as exchange:
        exchange.ledger.credit("first", "ada", 5)
        snapshot = world.store.snapshot()
        exchange.ledger.credit("second", "ada", 7)
        world.store.restore(snapshot)
        assert exchange.ledger.available("ada") == 5


@simulated()
async def test_a_lost_request_can_arrive_late(world):
    world.sandbox.fund(OWNER, "1")
    world.lose("submit", arrives_after=100)
    async with world.exchange() as exchange:
        await exchange.submit("chat-small", HI)
        assert 100 < await world.until(world.paid) < 110


def test_a_scenario_that_hangs_fails():
    with pytest.raises(OutOfTime):
        simulate(lambda world: asyncio.Event().wait())


@simulated()
async def test_a_run_works_in_a_folder(world, tmp_path):
    line = {"custom_id": "a", "body": {"model": "chat-small", **HI}}
    (source := tmp_path / "in.jsonl").write_text(json.dumps(line))
    report = await run_file(
        source, tmp_path / "out.jsonl", WALLET, URL, budget="1", storage=URL, top_up="1"
    )
    assert (report.completed, report.paid) == (1, world.paid())
