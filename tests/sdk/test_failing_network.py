"""When answers are lost, our client neither loses a job nor pays for one twice."""

import asyncio

import httpx
import pytest
import vorq

from common import CHAT, WALLET
from coordinator import error
from sdk.helpers import both_eras, lines, output_of
from vorq_fast import sdk

pytestmark = [pytest.mark.anyio, both_eras]

LOST = ["timeout", "bad_gateway", "cut_body", "short_body", "drop_after", "internal", "late"]
ALWAYS = 10**6


@pytest.mark.parametrize("fault", [*LOST, "duplicate", "drop_before", "unavailable"])
@pytest.mark.parametrize("dollars", ["0", "1"])
async def test_a_lost_submission_is_one_job(ours, node, fault, dollars):
    node.fund(WALLET.address, dollars)
    node.script("submit", fault)
    handle = await ours().submit("chat", CHAT)
    assert (await handle.result()).text == "Hello."
    assert list(node.jobs) == [handle.id] and node.faults
    assert (await handle.paid()).total == node.paid(WALLET.address)


@pytest.mark.parametrize("fault", ["timeout", "bad_gateway", "cut_body"])
async def test_an_outage_after_the_job_is_accepted_gives_its_id(ours, node, fault):
    node.fund(WALLET.address, "1")
    node.script("submit", fault)
    node.intercept = lambda request: "bad_gateway_before" if node.jobs else None
    with pytest.raises(vorq.VorqError) as caught:
        await ours().submit("chat", CHAT)
    assert type(caught.value) is vorq.VorqError
    assert list(node.jobs) == [caught.value.job_id] and caught.value.job_id in str(caught.value)
    node.intercept = lambda request: None
    assert (await ours().job(caught.value.job_id).result()).text == "Hello."


async def test_a_sure_refusal_names_no_job(ours, node):
    node.script("submit", error(400, "bad_version"))
    with pytest.raises(vorq.ValidationError) as caught:
        await ours().submit("chat", CHAT)
    assert (caught.value.request_id, hasattr(caught.value, "job_id")) == ("req-1", False)


class Stalling(httpx.AsyncBaseTransport):
    """Never gives the answer to the request after which `made` is not empty."""

    def __init__(self, node, made):
        self.node, self.made, self.stalled = node, made, asyncio.Event()

    async def handle_async_request(self, request):
        answer = await self.node.transport.handle_async_request(request)
        if self.made:
            self.stalled.set()
            await asyncio.Future()
        return answer

    async def cancelling(self, call):
        task = asyncio.create_task(call(sdk.Client(**self.node.options | {"transport": self})))
        await self.stalled.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError) as caught:
            await task
        return caught.value


async def test_a_cancellation_carries_the_jobs_id(node):
    cancelled = await Stalling(node, node.jobs).cancelling(
        lambda client: client.submit("chat", "Hi")
    )
    assert list(node.jobs) == [cancelled.job_id] and cancelled.job_id in cancelled.__notes__[0]


async def test_a_cancellation_carries_a_batchs_ids(node):
    transport = Stalling(node, node.batches)
    cancelled = await transport.cancelling(lambda client: client.batches.submit(lines(2)))
    node.work()
    assert (list(node.jobs), cancelled.input_file_id) == (cancelled.job_ids, "file-0")


@pytest.mark.parametrize("fault", ["drop_before", "bad_gateway", "short_body", "unavailable"])
async def test_polls_that_fail_do_not_end_the_wait(ours, node, fault):
    client = ours()
    single, batch = await client.submit("chat", CHAT), await client.batches.submit(lines(1))
    node.script("GET /v1/jobs/*", fault, times=10)
    node.script("GET /v1/batches/*", fault, times=10)
    assert [each.text for each in (await single.result(), *await batch.results())] == ["Hello."] * 2
    assert len(node.faults) == 20


async def test_a_wait_that_times_out_names_its_job(ours, node):
    handle = await ours().submit("chat", CHAT)
    node.script("GET /v1/jobs/*", "drop_before", times=ALWAYS)
    with pytest.raises(vorq.WaitTimeout) as caught:
        await handle.result(timeout=0.01)
    assert caught.value.job_id == handle.id


@pytest.mark.parametrize("fault", [*LOST, "drop_before"])
async def test_a_batch_is_found_again(ours, node, fault):
    client = ours()
    await client.batches.submit(lines(1))
    node.script("create", fault)
    handle = await client.batches.submit(lines(3))
    assert [result.custom_id for result in await handle.results()] == ["id-0", "id-1", "id-2"]
    assert list(node.jobs)[1:] == handle.job_ids
    assert len(node.batches) == 2 or fault == "late"


async def test_a_batch_that_cannot_be_found_again_gives_its_ids(ours, node):
    node.script("create", "drop_after")
    node.script("GET /v1/batches", "drop_before", times=ALWAYS)
    with pytest.raises(vorq.VorqError) as caught:
        await ours().batches.submit(lines(3))
    assert caught.value.job_ids == list(node.jobs) and len(node.jobs) == 3


@pytest.mark.parametrize(
    "damage",
    [
        lambda rows: rows[:6],
        lambda rows: [*rows[:6], rows[6][:80]],
        lambda rows: [*rows, rows[2]],
        lambda rows: [*rows[:9], rows[2]],
        lambda rows: [],
    ],
    ids=["cut", "cut in a row", "repeat", "repeat in place of a row", "empty"],
)
async def test_each_job_of_a_damaged_output_is_accounted_for_once(ours, node, damage):
    handle = await ours().batches.submit(lines(10))
    node.rewrite(output_of(node, handle), damage)
    for reader in (handle, ours().batches.get(handle.id)):
        assert [result.custom_id for result in await reader.results()] == [
            f"id-{n}" for n in range(10)
        ]
    assert sum(bill.total for bill in (await handle.paid()).values()) == node.paid(WALLET.address)


async def test_lines_that_outlive_the_files_are_read_from_their_jobs(ours, node):
    handle = await ours().batches.submit(lines(3), "1h")
    node.paused = True
    node.hold_batches()
    node.advance(3000)
    finished, running, waiting = handle.job_ids
    node.claim(finished), node.claim(running)
    node.advance(700)
    assert await handle.status() == "expired"
    with pytest.raises(vorq.WaitTimeout):
        await handle.results(timeout=0)
    node.freeze_batches()
    node.settle(finished)
    result, *errors = await handle.results()
    assert (result.job_id, result.text) == (finished, "Hello.")
    assert [(e.job_id, e.type) for e in errors] == [(running, "in_progress"), (waiting, "queued")]
    with pytest.raises(vorq.WaitTimeout):
        await handle.paid(timeout=0)
    node.paused = False
    assert sum(bill.total for bill in (await handle.paid()).values()) == node.paid(WALLET.address)


async def test_skipped_lines_name_their_jobs_and_cost_nothing(ours, node):
    handle = await ours().batches.submit(lines(2))
    node.gas_fee += 1
    for reader in (handle, ours().batches.get(handle.id)):
        skipped = [(error.job_id, error.type) for error in await reader.results()]
        assert skipped == [(job_id, "insufficient_payment") for job_id in handle.job_ids]
    assert [bill.total for bill in (await handle.paid()).values()] == [0, 0]


async def test_an_expired_session_is_renewed(ours, node):
    node.script("POST /v1/files", "expire_session")
    assert len(await (await ours().batches.submit(lines(2))).results()) == 2
    assert node.logins == 2


async def test_over_real_sockets(node):
    with node:
        for route in ("submit", "create", "POST /v1/deposits", "POST /v1/files", "GET /ipfs/*"):
            node.script(route, "cut_body")
            node.script(route, "drop_after")
        async with sdk.Client(base_url=node.url, gateway=node.storage) as client:
            single = await client.submit("chat", "x" * 2_000_000)
            batch = await client.batches.submit(lines(2))
            results = [await single.result(), *await batch.results()]
    assert [result.job_id for result in results] == list(node.jobs)
