"""How our client reads and builds a batch."""

import asyncio
import json
import threading
import tracemalloc
from contextlib import suppress

import httpx
import pytest
import vorq

from common import ASK, CHAIN, FEES, PROVIDER
from coordinator import reply
from sdk.helpers import KeyService, inputs, line, lines
from vorq_fast.batch import BadLines, quote_file
from vorq_fast.market import Market

pytestmark = pytest.mark.anyio


async def test_lines_keep_their_order_and_their_asks_across_chunks(ours, node, monkeypatch):
    monkeypatch.setattr("vorq_fast.sdk.batches._CHUNK_LINES", 4)
    batch = (line(str(n), provider=7 + n % 2) for n in range(20))
    handle = await ours().batches.submit(batch)
    node.work()
    jobs = [node.jobs[job_id] for job_id in handle.job_ids]
    placed = [(job.envelope["custom_id"], job.terms.designated) for job in jobs]
    assert placed == [(str(n), 7 + n % 2) for n in range(20)]


async def test_a_file_as_people_save_it(ours, node, tmp_path):
    batch = [line("a", stop="x\u2028y"), line("b")]
    first, second = (json.dumps(each, ensure_ascii=False) for each in batch)
    path = tmp_path / "batch.jsonl"
    path.write_bytes(f"\ufeff{first}\r\n\r\n{second}".encode())
    from_file, from_list = [await ours().batches.submit(source) for source in (path, batch)]
    node.work()
    assert inputs(node, from_file.job_ids) == inputs(node, from_list.job_ids)


async def test_a_generator_that_reuses_one_line(ours, node):
    def source(shared):
        for seed in range(3):
            shared["body"]["seed"] = seed
            yield shared

    handle = await ours().batches.submit(source(line()))
    node.work()
    assert [request["seed"] for request in inputs(node, handle.job_ids)] == [0, 1, 2]


@pytest.mark.parametrize(
    "change",
    [
        {"method": "DELETE"},
        {"method": "post"},
        {"url": None},
        {"url": "/chat/completions"},
        {"ignored": float("nan")},
        {"custom_id": ""},
        {"max_tokens": 9},
        {"body": line()["body"] | {"vorq": {"max_rate_out": "0.01"}}},
        {"body": line()["body"] | {"max_tokens": 0}},
        {"custom_id": "first"},
        {"url": "/v1/embeddings", "body": {"model": "chat", "input": "a"}},
    ],
    ids=lambda change: str(change)[:30],
)
async def test_one_verdict_and_one_path_with_the_file_reader(ours, tmp_path, change):
    batch, path = [line("first"), line() | change], tmp_path / "batch.jsonl"
    path.write_text("".join(json.dumps(each) + "\n" for each in batch))
    refusals = []
    with suppress(BadLines):
        quote_file(path, Market(CHAIN, FEES, {"chat": ASK}), on_error=refusals.append)
    for source in (path, batch):
        found = []
        try:
            await ours().batches.submit(source)
        except vorq.ValidationError as error:
            found.append(error.__cause__)
        verdicts = [[(e.code, e.path, e.line) for e in each] for each in (found, refusals)]
        assert verdicts[0] == verdicts[1]


@pytest.mark.parametrize(
    "bad", ["{oops", "[]", "[" * 200_000, '{"body": 1}'], ids=lambda text: text[:5]
)
async def test_a_bad_line_is_named(ours, node, tmp_path, bad):
    path = tmp_path / "batch.jsonl"
    path.write_text(f"{json.dumps(line())}\n\n{bad}\n")
    with pytest.raises(vorq.ValidationError, match=r"^line 3: "):
        await ours().batches.submit(str(path))
    assert not node.requests


async def test_chat_and_embedding_lines(ours, node):
    handle = await ours().batches.submit([line(url="/v1/chat/completions"), line()])
    assert node.batches[handle.id].body["endpoint"] == "/v1/responses"
    embed = {"url": "/v1/embeddings", "body": {"model": "embedder", "input": "a"}}
    handle = await ours().batches.submit([embed, embed])
    assert [order.terms.units_out for order in handle.orders] == [0, 0]
    stray = {"url": "/v1/chat/completions", "body": {"model": "chat", "duration": 5}}
    with pytest.raises(vorq.ValidationError, match="duration"):
        await ours().batches.submit([stray])


async def test_a_batch_past_the_coordinators_limits(ours, node, monkeypatch):
    with pytest.raises(vorq.ValidationError, match=r"^line 50001: .*50,000 lines"):
        await ours().batches.submit(iter(line, None))
    monkeypatch.setattr("vorq_fast.sdk.batches.MAX_FILE", 2000)
    with pytest.raises(vorq.ValidationError, match="MiB"):
        await ours().batches.submit(lines(3))
    assert not node.files


async def test_the_loop_runs_while_lines_are_read_and_signed_and_can_cancel(ours, node):
    loop, signer, stopped = asyncio.get_running_loop(), KeyService(), threading.Event()

    def on_the_loop(action):
        """Would time out if it were called from the loop's own thread."""
        return asyncio.run_coroutine_threadsafe(action, loop).result(10)

    async def cancel():
        task.cancel()
        await asyncio.wait([task])

    def source():
        on_the_loop(asyncio.sleep(0))
        yield from lines(50)

    def pay(sign=signer.sign_payment_authorization, **payment):
        if signer.payments == 2:
            on_the_loop(cancel())
            stopped.set()
        return sign(**payment)

    signer.sign_payment_authorization = pay
    task = asyncio.create_task(ours(signer=signer, cipher=PROVIDER).batches.submit(source()))
    assert await asyncio.to_thread(stopped.wait, 10)
    await asyncio.sleep(0.2)
    assert task.cancelled() and signer.payments == 3 and not node.files


async def test_a_batch_is_held_as_its_orders_its_file_and_the_upload(ours, node):
    class Streaming(httpx.AsyncBaseTransport):
        sent = 0

        async def handle_async_request(self, request):
            if request.url.path != "/v1/files":
                return await node.transport.handle_async_request(request)
            async for piece in request.stream:
                self.sent += len(piece)
            return httpx.Response(200, json={"id": "file", "vorq": {"cid": "file"}})

    transport = Streaming()
    node.create_batch = lambda body, owner: reply(200, {"id": "b", "status": "validating"})
    client = type(ours())(**node.options | {"transport": transport})
    tracemalloc.start()
    try:
        await client.batches.submit(line(pad="x" * 50_000) for _ in range(200))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 12_000_000 < transport.sent < peak < 3.5 * transport.sent
