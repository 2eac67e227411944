"""What bounds a tenant's uploads and jobs, and the size of the store."""

import asyncio
import gzip
import json
import tracemalloc

import pytest

from gateway.replica import RESPONSES, Replica, background
from gateway.rig import BUDGET, CHAT, chat
from simulation import json_answer, simulated
from vorq_fast.gateway import quotas

pytestmark = pytest.mark.usefixtures("slow_ticks")

DAY = 86_400


def stored_bytes(world):
    """Free pages do not count, since the next rows will use them."""
    pages, free, size = (
        world.store.rows(f"PRAGMA {name}")[0][0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size


@simulated()
async def test_stalled_and_trickling_uploads_give_their_room_back(world, monkeypatch):
    monkeypatch.setattr(quotas, "_BYTES_A_TENANT", 33_000)
    async with Replica(world, max_body=10_000) as replica:
        uploads = [replica.call("POST", CHAT, [b" " * 1030]) for _ in range(32)]
        await asyncio.sleep(20)
        assert (await replica.post(chat())).refusal == (429, "overloaded")
        uploads[0].upload(b" ")
        await asyncio.sleep(15)
        assert {upload.refusal for upload in uploads} == {(408, "request_timeout")}
        assert (await replica.post(chat())).job


@simulated()
async def test_a_slow_but_steady_upload_is_served(world):
    async with Replica(world) as replica:
        upload = replica.call("POST", CHAT, [json.dumps(chat()).encode()])
        for _ in range(10):
            await asyncio.sleep(20)
            upload.upload(b" " * 400_000)
        upload.upload(None)
        assert (await upload).job


@pytest.mark.parametrize(("limit", "bursts"), [(5, 2), (41, 11)])
@simulated(paused=True)
async def test_a_tenants_open_jobs_are_bounded_in_the_background_too(world, limit, bursts):
    async with Replica(world, max_waiting_each=limit) as replica:
        keyed = await replica.post(background("keyed"), idempotency_key="k")
        for _ in range(bursts):
            for call in [replica.post(background(f"burst {n}")) for n in range(4)]:
                await call
        assert len(replica.ledger.open_holds()) == limit
        assert call.refusal == (429, "overloaded")
        assert (await replica.post(background("keyed"), idempotency_key="k")).job == keyed.job
        assert (await replica.post(background("a"), key=replica.tenants.add("other", BUDGET))).job
        await replica.settle()
        assert (await replica.post(background("after"))).job


@simulated()
async def test_gzip_cors_and_store_false_are_served_or_refused_by_name(world):
    async with Replica(world, max_body=10_000) as replica:

        def encoded(body, encoding="gzip"):
            return replica.call("POST", CHAT, [body, None], content_encoding=encoding)

        zipped = gzip.compress(json.dumps(chat()).encode())
        assert (await encoded(zipped)).job
        assert (await encoded(gzip.compress(bytes(5_000_000)))).refusal == (413, "too_large")
        for status, call in [
            (400, encoded(zipped[:-9])),
            (400, encoded(b"{}")),
            (415, encoded(zipped, "br")),
        ]:
            assert ((await call).status, call.json["error"]["param"]) == (
                status,
                "Content-Encoding",
            )

        preflight = await replica.call("OPTIONS", CHAT, origin="https://app.example")
        assert (preflight.status, preflight.headers["allow"]) == (405, "POST")
        assert "CORS" in preflight.text

        unstored = background("Hi") | {"store": False}
        assert (await replica.post(unstored)).json["error"]["param"] == "store"
        answered = await replica.post(unstored | {"background": False})
        for call in (
            replica.poll(answered),
            replica.call("POST", f"{RESPONSES}/{answered.json['id']}/cancel"),
        ):
            assert (await call).refusal == (404, "unknown_job") and "store: false" in call.text


@simulated(paused=True)
async def test_a_large_job_is_cheap_to_poll_and_leaves_nothing_once_it_is_cancelled(world):
    async with Replica(world) as replica:
        before = stored_bytes(world)
        created = await replica.post(background("a" * 4_000_000))
        await asyncio.sleep(30)
        assert stored_bytes(world) - before > 4_000_000
        tracemalloc.start()
        try:
            polls = [replica.poll(created) for _ in range(30)]
            assert {(await poll).json["status"] for poll in polls} == {"queued"}
            assert tracemalloc.get_traced_memory()[1] < 1_000_000
        finally:
            tracemalloc.stop()
        cancelled = await replica.call("POST", f"{RESPONSES}/{created.json['id']}/cancel")
        assert cancelled.json["status"] == "cancelled"
        assert stored_bytes(world) - before < 50_000
        assert (await replica.exchange.job(created.job)).order.terms.units_in > 4_000_000


@simulated(limit=50 * DAY)
async def test_a_background_result_is_kept_for_its_days_whether_or_not_the_storage_has_it(world):
    async with Replica(world) as replica:
        created = await replica.post(background("Hi"))
        await replica.post(chat())
        await asyncio.sleep(60)
    assert world.store.rows("SELECT COUNT(*) FROM vorq_results") == [(1,)]
    world.answer("fetch", json_answer({}, 404))
    await asyncio.sleep(34 * DAY)
    async with Replica(world, key=replica.key, keep=35) as replica:
        await asyncio.sleep(5)
        assert (await replica.poll(created)).json["status"] == "completed"
    async with Replica(world, key=replica.key) as replica:
        await asyncio.sleep(5)
        assert world.store.rows("SELECT COUNT(*) FROM vorq_results") == [(0,)]
        assert (await replica.poll(created)).refusal == (410, "result_expired")


async def bytes_for_each_job(world, days, jobs_a_day, prompt_bytes):
    """The growth of the store over days of mixed traffic, once the results have gone."""
    async with Replica(world) as replica:
        before = stored_bytes(world)
    for day in range(days):
        async with Replica(world, key=replica.key) as replica:
            calls = []
            for number in range(jobs_a_day):
                text = f"{day} {number} ".ljust(prompt_bytes, "a")
                request = background(text) if number % 2 else chat(text)
                calls.append(replica.post(request, idempotency_key=text[:9] * (number % 3 == 0)))
            assert {(await call).status for call in calls} == {200}
            await replica.settle()
            for call in calls[1::2]:
                assert (await replica.poll(call)).json["status"] == "completed"
        world.network.log.clear()
        await asyncio.sleep(DAY)
    await asyncio.sleep(30 * DAY)
    async with Replica(world, key=replica.key):
        await asyncio.sleep(5)
    return (stored_bytes(world) - before) / (days * jobs_a_day)


@pytest.mark.parametrize("prompt_bytes", [100, 100_000])
@simulated(limit=70 * DAY)
async def test_a_month_of_jobs_takes_under_2_kb_each(world, prompt_bytes):
    assert await bytes_for_each_job(world, 30, 6, prompt_bytes) < 2000
