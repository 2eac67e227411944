"""The live pace, in virtual time: providers, leases, the relayer, batches and the storage."""

import asyncio
from collections import Counter

import pytest

import vorq_fast as vf
from simulation import simulated
from simulation.bare import BareClient
from vorq_fast.sandbox import Sandbox


async def completed_in(world, caller, providers, seconds):
    world.sandbox.set(paused=True)
    await caller.submit_many(providers)
    world.sandbox.set(paused=False)
    await asyncio.sleep(seconds)
    jobs = world.report().jobs.values()
    return Counter(job.provider for job in jobs if job.status == "completed")


@pytest.mark.parametrize("speed", [1, 20])
@simulated(pace="live", providers={7: {}, 8: {"speed": 0.5}, 11: {"capacity": 1}})
async def test_a_provider_claims_one_job_at_a_time_and_rests_between_sweeps(world, speed):
    done = await completed_in(world, BareClient(world), [7, 8, 11] * 60, 215 / speed)
    assert done == pytest.approx({7: 215 / 4.3, 8: 215 / 8.6, 11: 215 / 9.3}, abs=2)


@simulated(pace="live", providers={id: {} for id in range(1, 31)})
async def test_the_relayer_bounds_the_whole_exchange(world):
    done = await completed_in(world, BareClient(world), list(range(1, 31)) * 20, 100)
    assert 2 * 100 < done.total() < 4 * 100


@simulated(pace="live")
async def test_eight_submissions_in_flight_make_about_ten_a_second(world):
    await BareClient(world).submit_many([7] * 80)
    assert 6 < 80 / world.elapsed <= 10


@simulated(pace="live")
async def test_a_busy_provider_looks_absent_and_still_takes_orders(world):
    caller = BareClient(world)
    await caller.log_in()
    await caller.submit_many([7] * 8)
    assert await caller.candidates() == [7, 8]
    await asyncio.sleep(21)
    assert await caller.candidates() == [8]
    assert await caller.plan(lines=50_000) == {8: 2000}
    assert (await caller.json("/evm/providers/7"))["active_jobs"] in (1, 2)
    late = await caller.submit()
    await asyncio.sleep(30)
    assert (caller.status(late), await caller.candidates()) == ("completed", [7, 8])


@simulated(providers={id: {"capacity": 3} for id in range(1, 6)}, paused=True)
async def test_equal_providers_take_turns_and_a_plan_counts_open_orders(world):
    caller = BareClient(world)
    await caller.log_in()
    assert [await caller.candidates() for _ in range(3)] == [[1, 2, 3], [2, 3, 4], [3, 4, 5]]
    await caller.submit(2)
    assert await caller.plan(lines=50_000, providers=[2, 5]) == {2: 2, 5: 3}


@simulated(pace="live")
async def test_a_leased_order_cannot_be_cancelled_until_its_lease_lapses(world):
    caller = BareClient(world)
    await caller.submit_many([7] * 8)
    last = await caller.submit()
    await asyncio.sleep(6)
    assert (await caller.cancel(last))["error"]["code"] == "order_leased"
    await asyncio.sleep(20)
    assert await caller.cancel(last) == {"job_id": last.job_id}
    await asyncio.sleep(60)
    assert world.report().jobs[last.job_id].paid == 0


@pytest.mark.parametrize("pace", ["instant", "live"])
@pytest.mark.parametrize(
    ("change", "status", "listed"),
    [
        ({"price": 1.1}, "queued", True),
        ({"gone": True}, "queued", False),
        ({"key": 1}, "failed", True),
        ({"fail": 1}, "failed", True),
    ],
)
@simulated(paused=True)
async def test_a_provider_changes_under_a_waiting_order(world, pace, change, status, listed):
    caller = BareClient(world)
    order = await caller.submit()
    world.sandbox.provider(7, **change)
    world.sandbox.set(paused=False)
    await asyncio.sleep(60)
    assert (caller.status(order), 7 in await caller.candidates()) == (status, listed)
    assert world.paid() == (3000 if status == "failed" else 0)
    world.sandbox.provider(7, price=1, gone=False)
    await asyncio.sleep(60)
    assert caller.status(order) == status.replace("queued", "completed")


@simulated(max_pack=2)
async def test_a_pack_over_the_backends_limit_fails(world):
    caller = BareClient(world)
    packs = [await caller.submit(7, {"input": ["a"] * size}, 5, units_out=0) for size in (2, 3)]
    assert list(map(caller.status, packs)) == ["completed", "failed"]


@simulated(pace="live")
async def test_a_row_is_settled_before_it_has_its_figures(world):
    caller = BareClient(world)
    order = await caller.submit()
    await world.until(world.paid)
    for indexed in False, True:
        row = await caller.json(f"/evm/jobs/{order.job_id}")
        assert (row["state"], bool(row["result_cid"]), bool(row["prompt_tok"])) == (
            2,
            *[indexed] * 2,
        )
        await asyncio.sleep(2)


@simulated(pace="live", paused=True)
async def test_a_batch_waits_for_the_workers_tick_and_is_held_whole(world):
    caller = BareClient(world)
    await caller.log_in()
    await asyncio.sleep(16 - world.now % 15)
    await caller.batch([caller.order() for _ in range(100)])
    assert await world.until(lambda: world.sandbox.book.jobs) == pytest.approx(14 + 3, abs=0.5)
    assert len(world.sandbox.book.jobs) == 100


@pytest.mark.parametrize("retry_after", [False, True])
@simulated(pace="live")
async def test_the_storage_serves_200_results_a_minute(world, retry_after):
    world.sandbox.set(retry_after=retry_after)
    caller, path = BareClient(world), "/ipfs/" + world.sandbox.book.storage.put(b"result")
    answers = await asyncio.gather(*(caller.call(path) for _ in range(201)))
    (refused,) = [answer for answer in answers if answer.status != 200]
    assert (refused.status, refused.headers) == (429, {"retry-after": "60"} if retry_after else {})
    await asyncio.sleep(60)
    assert (await caller.call(path)).body == b"result"


@pytest.mark.parametrize("rules", ["0.2.0", "0.3.1"])
@simulated()
async def test_what_is_signed_for_the_sandbox_is_not_valid_on_the_real_chain(world, rules):
    caller = BareClient(world)
    chain = await caller.json("/evm/chain")
    assert vf.Network.from_wire(chain).rules == rules
    real = vf.Network.from_wire(chain | {"chain_id": 8453}, rules)
    with pytest.raises(vf.Error, match="signature"):
        vf.verify_order(caller.order().body, real, now=world.now)


@pytest.mark.parametrize(
    ("options", "path"),
    [
        ({"pace": "slow"}, "pace"),
        ({"speed": 0}, "speed"),
        ({"providers": {0: {}}}, "id"),
        ({"providers": {7: {"prize": 2}}}, "prize"),
    ],
)
def test_a_bad_switch_is_refused_by_name(options, path):
    with pytest.raises(vf.Error) as refusal:
        Sandbox(**options)
    assert refusal.value.path == path
