"""One request is one job, two requests are two, and a job that nobody wants is cancelled."""

import asyncio

import pytest

from gateway.replica import Replica, background
from gateway.rig import BUDGET, chat
from simulation import simulated

pytestmark = pytest.mark.usefixtures("slow_ticks")


@pytest.mark.parametrize("stream", [False, True])
@simulated(work_time=200)
async def test_a_retry_gets_the_answer_that_a_nat_dropped(world, stream):
    async with Replica(world) as replica:
        lost = await replica.post(request := chat(stream=stream))
        for retries in (1, 2):
            await asyncio.sleep(600)
            again = await replica.post(request, retries)
            assert again.job == lost.job and "Made-up answer" in again.text
        assert await replica.runs(request) == 1
        assert (await replica.post(request)).job != lost.job


@pytest.mark.parametrize("counted", [False, True], ids=["as LiteLLM", "as the stock client"])
@pytest.mark.parametrize("clients", [1, 3])
@simulated(work_time=660)
async def test_a_job_that_outlasts_the_timeout_is_paid_once(world, counted, clients):
    async with Replica(world) as replica:
        request = chat()
        await asyncio.gather(*(replica.post(request).hang_up(600) for _ in range(clients)))
        retries = [replica.post(request, retries=int(counted)) for _ in range(clients)]
        assert len({(await retry).job for retry in retries}) == clients
        assert await replica.runs(request) == clients
        assert await replica.measure("joins_total") == clients


@pytest.mark.parametrize("seconds", [0, 0.002, 0.02, 0.1])
@simulated(work_time=20)
async def test_a_client_that_leaves_while_its_job_is_being_stored(world, seconds):
    async with Replica(world) as replica:
        await replica.post(request := chat()).hang_up(seconds)
        await asyncio.sleep(0.01)
        assert (await replica.post(request)).job
        assert await replica.runs(request) == 1


@simulated(work_time=100)
async def test_a_retry_joins_though_a_proxy_keeps_the_first_connection(world):
    async with Replica(world) as replica:
        first = replica.post(request := chat())
        await asyncio.sleep(30)
        assert (await replica.post(request, retries=1)).job == (await first).job
        assert await replica.runs(request) == 1


@pytest.mark.parametrize("retries", [0, 1])
@simulated(work_time=100)
async def test_a_retry_joins_under_the_tenants_new_key(world, retries):
    async with Replica(world) as replica:
        await replica.post(request := chat()).hang_up(30)
        replica.tenants.revoke("acme")
        assert (await replica.post(request, retries, key=replica.tenants.add("acme"))).job
        assert await replica.runs(request) == 1


@pytest.mark.parametrize(("seconds", "runs"), [(280, 1), (320, 2)])
@simulated(work_time=20)
async def test_a_first_try_takes_over_only_for_five_minutes(world, seconds, runs):
    async with Replica(world) as replica:
        await replica.post(request := chat()).hang_up(10)
        await asyncio.sleep(seconds)
        assert (await replica.post(request)).job
        assert await replica.runs(request) == runs


@pytest.mark.parametrize("fate", ["fail", "forge"])
@pytest.mark.parametrize(("retries", "status", "runs"), [(0, 200, 2), (1, 424, 1)])
@simulated(work_time=20)
async def test_only_a_later_try_is_told_of_a_failure_that_nobody_heard(
    world, fate, retries, status, runs
):
    async with Replica(world) as replica:
        world.sandbox.set(**{fate: 1})
        await replica.post(request := chat()).hang_up(10)
        await replica.settle()
        world.sandbox.set(**{fate: 0})
        await asyncio.sleep(30)
        assert (await replica.post(request, retries)).status == status
        assert await replica.runs(request) == runs


@simulated(work_time=20)
async def test_a_failure_inside_a_stream_is_not_bought_again_by_a_quick_retry(world):
    async with Replica(world) as replica:
        first = await replica.post(request := chat("[sandbox:fail] a", stream=True))
        assert first.events[-1]["code"] == "job_failed"
        assert (await replica.post(request)).refusal == (424, "job_failed")
        assert await replica.runs(request) == 1


@simulated(paused=True)
async def test_an_unclaimed_job_that_nobody_waits_for_is_cancelled_for_free(world):
    async with Replica(world) as replica:
        dropped, keyed, waited, later = chat(), chat(), chat(), background("later")
        polled = background("polled") | {"background": False, "stream": True}
        waiting = replica.post(waited)
        leaving = [replica.post(each) for each in (polled, dropped, later | {"stream": True})]
        leaving.append(replica.post(keyed, idempotency_key="k"))
        await asyncio.gather(*(call.hang_up(10) for call in leaving))
        for _ in range(4):
            await asyncio.sleep(200)
            assert (await replica.poll(leaving[0])).json["status"] == "queued"
        runs = [await replica.runs(each) for each in (dropped, keyed, waited, later, polled)]
        assert runs == [0, 1, 1, 1, 1] and (await waiting).job
        assert (await replica.post(dropped, retries=1)).job
        assert await replica.runs(dropped) == 1


@simulated(paused=True)
async def test_a_retry_that_comes_while_its_job_is_being_cancelled_gets_an_answer(world):
    async with Replica(world) as replica:
        restore = world.lose("cancel")
        await replica.post(request := chat()).hang_up(10)
        await world.until(lambda: replica.exchange.journal.records()[0].stop)
        assert (await replica.post(request, retries=1)).refusal == (503, "exchange_unavailable")
        retry = replica.post(request, retries=2)
        await asyncio.sleep(1)
        restore()
        await asyncio.sleep(120)
        assert await replica.runs(request) == 1 and (await retry).job


@simulated(paused=True)
async def test_a_dead_replicas_jobs_are_taken_over_or_else_cancelled(world):
    async with Replica(world) as first, Replica(world, key=first.key) as second:
        retried, forgotten, twin = chat(), chat(), chat()
        for request in (retried, forgotten, twin):
            first.post(request)
        await asyncio.sleep(400)
        calls = [second.post(twin)]
        await asyncio.sleep(10)
        assert len(second.ledger.open_holds()) == 4
        first.process.crash()
        calls.append(second.post(retried))
        await asyncio.sleep(400)
        assert [await second.runs(each) for each in (retried, forgotten, twin)] == [1, 0, 1]
        assert [(await call).status for call in calls] == [200, 200]


@simulated(paused=True)
async def test_identical_requests_stay_apart_even_when_a_limit_makes_one_retry(world):
    async with Replica(world, max_waiting=5, max_waiting_each=4) as replica:
        request, other = chat(), replica.tenants.add("other", BUDGET)
        calls = [replica.post(request) for _ in range(4)]
        await asyncio.sleep(5)
        assert (await replica.post(request)).refusal == (429, "overloaded")
        calls.append(replica.post(request, key=other))
        await asyncio.sleep(5)
        assert (await replica.post(chat(), key=other)).refusal == (429, "overloaded")
        await replica.settle()
        jobs = [(await call).job for call in calls]
        assert len({*jobs, (await replica.post(request, retries=1)).job}) == 6


@simulated(work_time=20)
async def test_no_tenant_joins_anothers_job(world):
    async with Replica(world) as replica:
        other = replica.tenants.add("other", BUDGET)
        await replica.post(request := chat()).hang_up(10)
        await replica.post(request, retries=1, key=other)
        for key in (replica.key, other):
            await replica.post(request, key=key, idempotency_key="shared")
        assert await replica.runs(request) == 4


@simulated(work_time=20)
async def test_an_idempotency_key_names_one_job_even_after_forget(world):
    async with Replica(world, max_waiting_each=3) as replica:
        request = chat()
        calls = [replica.post(request, idempotency_key="a") for _ in range(3)]
        [job] = {(await call).job for call in calls}
        assert (await replica.post(request, idempotency_key="b")).job != job
        await replica.post(chat())
        await asyncio.sleep(5)
        assert replica.exchange.journal.forget(older_than=0) == 1
        assert (await replica.post(request | {"stream": True}, idempotency_key="a")).job == job
        assert (await replica.post(chat(), idempotency_key="a")).refusal == (422, "id_conflict")
        assert await replica.runs(request) == 2


@pytest.mark.parametrize("keyed", [{}, {"idempotency_key": "k"}], ids=["counted", "keyed"])
@simulated(paused=True)
async def test_the_retry_of_a_job_that_came_to_nothing_is_a_new_job(world, keyed):
    async with Replica(world, claim_within=60) as replica:
        request = chat()
        assert (await replica.post(request, **keyed)).refusal == (503, "unclaimed")
        world.sandbox.set(paused=False)
        first = await replica.post(request, retries=1, **keyed)
        assert (await replica.post(request, retries=2, **keyed)).job == first.job
        assert await replica.runs(request) == 1
