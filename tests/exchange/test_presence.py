"""Whether a provider is there and works, when all that the client sees of it is ambiguous."""

import asyncio
import json

import pytest

import vorq_fast as vf
from exchange.venues import chat, outcomes_of
from exchange.virtual import MODEL, stages, submit_all, texts
from simulation import json_answer, simulated
from simulation.bare import BareClient

LONG = chat() | {"max_tokens": 500_000}  # Its price is nearly all rates, and hardly any gas.
STRANGER = vf.WalletSigner("0x" + "42" * 32)


def rewrite_objects(world, which, change):
    """Passes each JSON object in these requests' answers through `change`."""

    async def rewrite(sent, deliver):
        answer = await deliver(sent)
        body = json.loads(answer.body, object_hook=change)
        return answer._replace(body=json.dumps(body).encode())

    return world.intercept(which, rewrite)


@simulated(pace="live", work_time=5000, providers={7: {}, 8: {"price": 1.5}})
async def test_a_provider_that_leaves_with_jobs_unfinished_is_soon_replaced(world):
    async with world.exchange() as exchange:
        await exchange.submit(MODEL, LONG)
        await world.until(lambda: stages(world) == {"in_progress": 1})
        world.sandbox.provider(7, gone=True)
        await exchange.submit(MODEL, LONG)
        await world.until(lambda: stages(world) == {"in_progress": 2}, within=120)
        for _ in range(12):
            await asyncio.sleep(50)
            await exchange.submit(MODEL, LONG)
            await world.until(lambda: stages(world).keys() == {"in_progress"}, within=20)


@simulated(pace="live", work_time=400, capacity=2, providers={7: {}, 8: {"price": 1.5}})
async def test_a_provider_that_is_full_of_long_jobs_is_waited_for(world):
    async with world.exchange() as exchange:
        ended = await outcomes_of(await exchange.submit_many(MODEL, [LONG] * 4))
    assert {done.provider for done in ended} == {7}


@simulated(pace="live", capacity=1000, providers={7: {}, 8: {"price": 1.5}})
async def test_a_provider_that_claims_other_buyers_jobs_is_waited_for(world):
    async with world.exchange(signer=STRANGER) as exchange:
        await exchange.outlook(MODEL)
        await BareClient(world).submit_many([7] * 100)
        assert (await (await exchange.submit(MODEL, LONG)).wait()).provider == 7


@simulated(pace="live", capacity=32, providers={7: {}, 8: {"price": 1.5}})
async def test_a_provider_that_claims_our_jobs_of_one_model_is_there_for_another(world):
    async with world.exchange(send_ahead=True, top_up="50") as exchange:
        await exchange.submit_many(MODEL, [LONG] * 120)
        await asyncio.sleep(200)
        await exchange.submit_many("chat-large", [LONG] * 20)
        await asyncio.sleep(200)
    assert {sent.json["designated"] for sent in world.sent("submit")} == {7}


@simulated(pace="live", providers={7: {}, 8: {}})
async def test_an_order_behind_other_buyers_is_not_moved_for_ever(world):
    """An order that is moved loses its place, and here each queue is always ten minutes long."""
    others = BareClient(world)

    async def keep_queues_long():
        await others.submit_many([7, 8] * 140)
        while True:
            await asyncio.gather(others.submit_many([7, 8]), asyncio.sleep(4.4))

    async with world.exchange(signer=STRANGER) as exchange:
        await exchange.outlook(MODEL)
        world.spawn(keep_queues_long())
        await asyncio.sleep(60)
        done = await (await exchange.submit(MODEL, chat())).wait(timeout=4000)
    assert done.status == "completed"


@simulated(providers={7: {}, 8: {"price": 1.5}})
async def test_a_provider_that_polls_and_never_claims_does_not_keep_a_job_for_hours(world):
    async with world.exchange() as exchange:
        await exchange.submit(MODEL, chat("[sandbox:unclaimed]") | {"max_tokens": 500_000})
        assert await world.until(lambda: len(world.report().jobs) == 2, within=700, step=5) > 600
    assert [sent.json["designated"] for sent in world.sent("submit")][-1] == 8


@simulated(providers={7: {"fail": 1}, 8: {"fail": 1, "price": 1.5}})
async def test_when_all_are_failing_the_dearer_one_is_tried_again_too(world):
    async with world.exchange() as exchange:
        await outcomes_of(await exchange.submit_many(MODEL, [LONG] * 30))
        assert all(each.failing for each in exchange.provider_stats())
        world.sandbox.provider(8, fail=0)
        await asyncio.sleep(120)
        ended = await outcomes_of(await exchange.submit_many(MODEL, [LONG] * 30))
    assert sum(done.status == "completed" for done in ended) >= 25


@simulated(pace="live", providers={7: {}, 8: {"price": 1.05}})
async def test_an_order_that_the_exchange_refused_is_not_held_against_its_provider(world):
    refusal = json_answer({"error": {"type": "invalid_request_error"}}, 400)
    async with world.exchange() as exchange:
        world.answer("submit", refusal, times=1)
        assert (await (await exchange.submit(MODEL, LONG)).wait()).status == "cancelled"
        await asyncio.sleep(200)
        done = await (await exchange.submit(MODEL, LONG)).wait()
    assert (done.provider, len(done.order_ids)) == (7, 1)


@simulated(paused=True, capacity=2, providers={7: {}})
async def test_no_order_goes_back_to_a_key_that_its_provider_has_replaced(world):
    """Our own orders fill the provider, so plans leave it out, and its key is read elsewhere."""
    async with world.exchange() as exchange:
        await exchange.outlook(MODEL)
        world.sandbox.provider(7, key=1)
        await asyncio.sleep(3)
        jobs = await submit_all(exchange, texts(4))
        await asyncio.sleep(12)
        world.sandbox.set(paused=False)
        assert all(done.result for done in await outcomes_of(jobs))


@simulated(paused=True, providers={7: {}, 8: {}})
async def test_a_provider_that_serves_one_window_is_live_whichever_was_surveyed_last(world):
    def only_batch_at_7(value):
        if "asks" not in value:
            return value
        kept = [ask for ask in value["asks"] if (ask["provider_id"], ask["sla"]) != (7, 3600)]
        return value | {"asks": kept}

    rewrite_objects(world, lambda sent: "/evm/asks" in sent.request.url, only_batch_at_7)
    async with world.exchange() as exchange:
        await exchange.submit(MODEL, chat(), provider=7)
        await asyncio.sleep(50)
        await exchange.outlook(MODEL)
        await exchange.outlook(MODEL, "async")
        await exchange.submit(MODEL, chat(), provider=7)


@pytest.mark.parametrize("status", [404, 500])
@simulated()
async def test_a_provider_whose_record_cannot_be_read_does_not_close_the_market(world, status):
    fault = json_answer({"error": {"type": "not_found"}}, status, x_vorq_retryable="false")
    world.answer(lambda sent: sent.request.url.endswith("/evm/providers/7"), fault)
    async with world.exchange() as exchange:
        assert (await (await exchange.submit(MODEL, chat())).wait()).result


@simulated(capacity=32, providers={id: {} for id in range(20, 80)})
async def test_one_entry_of_one_plan_tells_who_is_live(world):
    async with world.exchange() as exchange:
        assert len((await exchange.outlook(MODEL)).asks) == 60
    assert [len(sent.json["models"]) for sent in world.sent("plan")] == [1]
