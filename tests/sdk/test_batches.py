"""How our client reads and builds a batch."""

import asyncio
import json
import threading
import tracemalloc

import httpx
import pytest
import vorq

from common import PROVIDER
from sdk.helpers import KeyService, line, lines

pytestmark = pytest.mark.anyio


def inputs(node, handle):
    return [node.jobs[job_id]["envelope"]["input"] for job_id in handle.job_ids]


async def test_lines_keep_their_order_and_their_asks_across_chunks(ours, node, monkeypatch):
    monkeypatch.setattr("vorq_fast.sdk.batches._CHUNK_LINES", 4)
    monkeypatch.setattr("vorq_fast.sdk.batches._CHUNK_BYTES", 1000)
    batch = (line(str(n), provider=7 + n % 2, pad="x" * 1000 * (n % 7 == 1)) for n in range(20))
    handle = await ours().batches.submit(batch)
    jobs = [node.jobs[job_id] for job_id in handle.job_ids]
    placed = [(job["envelope"]["custom_id"], job["terms"].designated) for job in jobs]
    assert placed == [(str(n), 7 + n % 2) for n in range(20)]


async def test_a_file_as_people_save_it(ours, node, tmp_path):
    batch = [line("a", user="x\u2028y"), line("b")]
    first, second = (json.dumps(each, ensure_ascii=False) for each in batch)
    path = tmp_path / "batch.jsonl"
    path.write_bytes(f"\ufeff{first}\r\n\r\n{second}".encode())
    from_file, from_list = [await ours().batches.submit(source) for source in (path, batch)]
    assert inputs(node, from_file) == inputs(node, from_list)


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
    await ours().batches.submit([line(url="/v1/chat/completions"), line()])
    assert node.batch["endpoint"] == "/v1/responses"
    embed = {"url": "/v1/embeddings", "body": {"model": "embedder", "input": "a"}}
    handle = await ours().batches.submit([embed, embed])
    assert [node.jobs[job_id]["terms"].units_out for job_id in handle.job_ids] == [0, 0]
    stray = {"url": "/v1/chat/completions", "body": {"model": "chat", "duration": 5}}
    with pytest.raises(vorq.ValidationError, match="duration"):
        await ours().batches.submit([stray])


async def test_a_batch_past_the_coordinators_limits(ours, node, monkeypatch):
    with pytest.raises(vorq.ValidationError, match=r"^line 50001: .*50,000 lines"):
        await ours().batches.submit(iter(line, None))
    monkeypatch.setattr("vorq_fast.sdk.batches.MAX_BYTES", 2000)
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


async def test_a_batch_is_not_held_several_times_over(ours, node):
    class Streaming(httpx.AsyncBaseTransport):
        sent = 0

        async def handle_async_request(self, request):
            if request.url.path != "/v1/files":
                return await node.transport.handle_async_request(request)
            async for piece in request.stream:
                self.sent += len(piece)
            return httpx.Response(200, json={"id": "file"})

    transport = Streaming()
    node.create_batch = lambda body: httpx.Response(200, json={"id": "b"})
    client = type(ours())(**node.options | {"transport": transport})
    tracemalloc.start()
    try:
        await client.batches.submit(line(pad="x" * 50_000) for _ in range(800))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 50_000_000 < transport.sent < peak < 1.5 * transport.sent
