"""Long waits and slow markets: streams stay alive, tenants take turns, and answers are not lost."""

import asyncio
import itertools

import pytest

from gateway.replica import Replica, background
from gateway.rig import BUDGET, chat
from simulation import json_answer, simulated
from vorq_fast.exchange.placement import USUAL_CLAIM_RATE

pytestmark = pytest.mark.usefixtures("slow_ticks")

STREAMED_RESPONSE = background("Hi") | {"background": False, "stream": True}


def longest_silence(call):
    return max(later[0] - first[0] for first, later in itertools.pairwise(call.chunks))


@simulated(work_time=320)
async def test_streams_show_life_with_events_that_clients_count(world):
    async with Replica(world) as replica:
        completion, response = replica.post(chat(stream=True)), replica.post(STREAMED_RESPONSE)
        assert max(longest_silence(await completion), longest_silence(await response)) < 6
    assert [event["choices"][0]["delta"] for event in completion.events[:60]] == [{}] * 60
    kinds = [event["type"] for event in response.events]
    assert kinds[:60] == ["response.created", *["response.in_progress"] * 59]
    assert kinds[-1] == "response.completed"


@simulated(work_time=20, fail=1)
async def test_a_responses_stream_that_fails_says_so_in_both_ways(world):
    async with Replica(world) as replica:
        events = (await replica.post(STREAMED_RESPONSE)).events
    assert [event["type"] for event in events[-2:]] == ["error", "response.failed"]
    assert [event["sequence_number"] for event in events] == list(range(len(events)))


@simulated(work_time=20)
async def test_only_one_poll_states_the_cost_to_litellm(world):
    async with Replica(world) as first, Replica(world, key=first.key) as second:
        created = await first.post(background("Hi"))
        polls = [await first.poll(created)]
        await first.settle()
        polls += [await replica.poll(created) for replica in (first, second, first)]
        foreground = await first.post(background("Hi") | {"background": False})
        calls = [created, *polls, foreground, await first.poll(foreground)]
    cost = polls[-1].headers["x-vorq-cost"]
    stated = [call.headers.get("x-litellm-response-cost") for call in calls]
    assert float(cost) > 0 and stated == [None, None, cost, "0", "0", cost, "0"]


@pytest.mark.parametrize("status", [404, 429, 503])
@simulated()
async def test_a_paid_answer_that_is_slow_to_fetch_comes_later(world, status):
    async with Replica(world) as replica:
        restore = world.answer("fetch", json_answer({}, status))
        whole, streamed = replica.post(chat()), replica.post(chat(stream=True))
        created = await replica.post(background("Hi"))
        await asyncio.sleep(900)
        assert (await replica.poll(created)).json["status"] == "in_progress"
        assert "storage" in await replica.troubles()
        restore()
        assert "Made-up" in (await whole).text and "Made-up" in (await streamed).text
        assert longest_silence(streamed) < 6
        await asyncio.sleep(200)
        assert (await replica.poll(created)).json["status"] == "completed"
        assert await replica.troubles() == {}
        await replica.settle()


@simulated(forge=1)
async def test_a_poll_of_a_result_that_never_opens_ends_as_failed(world):
    async with Replica(world) as replica:
        created = await replica.post(background("Hi"))
        await replica.settle()
        assert (await replica.poll(created)).json["status"] == "failed"


@simulated(pace="live", providers={7: {}, 8: {}})
async def test_bursts_at_70_percent_of_the_markets_rate_are_never_refused(world):
    async with Replica(world) as replica:
        calls = []
        for size in (30, 5, 60, 10, 45):
            calls += [replica.post(chat()) for _ in range(size)]
            await asyncio.sleep(size / (0.7 * 2 * USUAL_CLAIM_RATE))
        assert {(await call).status for call in calls} == {200}
        await replica.settle()


@simulated(pace="live", providers={7: {}})
async def test_a_backlog_shows_and_is_bounded_but_holds_up_no_other_tenant(world):
    async with Replica(world) as replica:
        other, calls = replica.tenants.add("other", BUDGET), []
        for start in range(0, 1000, 100):
            some = [replica.post(background(f"bulk {start + n}")) for n in range(100)]
            calls += [await call for call in some]
        refused = [call for call in calls if call.status != 200]
        assert {call.refusal for call in refused} == {(429, "overloaded")}
        assert refused[0].headers["retry-after"] and refused[0].headers["x-should-retry"] == "true"
        taken = len(calls) - len(refused)
        assert taken == pytest.approx(USUAL_CLAIM_RATE * 3600, rel=0.05)
        assert await replica.measure("waiting") == pytest.approx(taken, abs=5)

        await asyncio.sleep(60)
        claims = world.report().runs.total()
        call = replica.post(chat("another's"), key=other)
        await world.until(lambda: world.report().runs["another's"], step=2)
        assert world.report().runs.total() - claims <= 20 and (await call).job


@simulated(fail=1, providers={7: {}, 8: {}})
async def test_tries_and_the_clients_limits_reach_each_job(world):
    async with Replica(world, {"providers": [8]}, tries=2) as replica:
        failed = await replica.post(request := chat())
        assert failed.refusal == (424, "job_failed")
        assert await replica.runs(request) == 2
        assert {job.provider for job in world.report().jobs.values()} == {8}
        assert failed.headers["x-vorq-cost"] == "0.006"
