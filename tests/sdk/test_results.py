"""Our client reads what the SDK's reads, to the same values, and loses no result to a bad one."""

import httpx
import pytest
import vorq

from common import CHAT, PROVIDER, WALLET
from sdk.coordinator import chat_reply
from sdk.helpers import lines
from vorq_fast import sdk

pytestmark = pytest.mark.anyio

FRAME = {"b64": "aGk=", "width": 512, "height": 512}
NULL_COUNTS = {"prompt_tokens": None, "completion_tokens": None}


@pytest.mark.parametrize(
    "answer",
    [
        chat_reply("Grüße \ud83c", logprob=float("-inf")),
        {
            "output": [{"content": [{"type": "output_text", "text": "Hi"}]}],
            "usage": {"input_tokens": 7, "output_tokens": 2, "details": {}},
        },
        {"images": [FRAME, {"b64": "aGk="}], "seed": 4},
        {"images": [FRAME], "units": 1000},
        {"images": [{}]},
        {"video": {**FRAME, "duration_secs": 3}},
        {"object": "list", "data": [{"embedding": [1.5]}], "usage": {"prompt_tokens": 9}},
    ],
)
@pytest.mark.parametrize("cipher", [None, vorq.SealedBoxCipher.generate()])
async def test_each_client_reads_the_others_jobs_to_equal_values(ours, node, answer, cipher):
    node.answer = lambda envelope: answer
    stock, fast = vorq.Client(cipher=cipher, **node.options), ours(cipher=cipher)
    for buyer in (stock, fast):
        job_id = (await buyer.submit("chat", CHAT, custom_id="a")).id
        assert await fast.job(job_id).result() == await stock.job(job_id).result()
        await buyer.batches.submit(lines(2))
        assert await fast.batches.get("b").results() == await stock.batches.get("b").results()


@pytest.mark.parametrize("usage", [None, NULL_COUNTS, {"prompt_tokens": "many"}, "none"])
async def test_all_ten_are_delivered_when_one_has_no_usage(ours, node, usage):
    node.answer = lambda envelope: (
        chat_reply(usage=usage) if envelope["custom_id"] == "id-3" else chat_reply()
    )
    results = await (await ours().batches.submit(lines(10))).results()
    assert [result.text for result in results] == ["Hello."] * 10
    assert [result.cost for result in results] == ["0.0000018"] * 3 + [None] + ["0.0000018"] * 6


async def test_a_single_answer_with_null_counts_is_readable(ours, node):
    node.answer = lambda envelope: chat_reply(usage=NULL_COUNTS)
    handle = await ours().submit("chat", CHAT)
    for result in (await handle.result(), await ours().job(handle.id).result()):
        assert (result.text, result.cost) == ("Hello.", None)
    with pytest.raises(TypeError):
        await vorq.Client(**node.options).job(handle.id).result()


def looping(request):
    if request.url.path.endswith("result-1"):
        return httpx.Response(302, headers={"location": str(request.url)})


DAMAGE = {
    "another key": lambda node: node.store("result-1", "{}", PROVIDER.public_key),
    "no JSON inside": lambda node: node.store("result-1", "oops", WALLET.result_key.public_key),
    "too deep": lambda node: node.store("result-1", "[" * 200_000, WALLET.result_key.public_key),
    "no JSON outside": lambda node: node.blobs.update({"result-1": b"<html>"}),
    "another job's": lambda node: node.blobs.update({"result-1": node.blobs["result-0"]}),
    "not stored": lambda node: node.blobs.pop("result-1"),
    "endless redirects": lambda node: setattr(node, "intercept", looping),
    "no cid": lambda node: node.rows[1]["vorq"].pop("result_cid"),
    "bad rate": lambda node: node.rows[1]["vorq"].update(rate_in=5),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("their_cipher", [False, True])
async def test_a_bad_result_costs_only_its_own_place(ours, node, damage, their_cipher):
    cipher = vorq.Client(**node.options).cipher if their_cipher else None
    handle = await ours(cipher=cipher).batches.submit(lines(3))
    DAMAGE[damage](node)
    results = await handle.results()
    assert list(map(type, results)) == [vorq.TextResult, sdk.UnreadableResult, vorq.TextResult]
    assert isinstance(results[1], vorq.JobError) and results[1].raw == node.rows[1]
    assert [result.job_id for result in results] == handle.job_ids


@pytest.mark.parametrize("row", ['{"id": "cut', "[]", '{"vorq": 1}', '{"error": "text"}'])
async def test_a_malformed_row_costs_only_its_own_place(ours, node, row):
    handle = await ours().batches.submit(lines(2))
    node.rows.insert(0, row)
    assert list(map(type, await handle.results())) == [sdk.UnreadableResult] + [vorq.TextResult] * 2


async def test_with_no_error_callback_a_bad_result_is_raised_after_the_rest(ours, node):
    handle = await ours().batches.submit(lines(20))
    DAMAGE["another key"](node)
    delivered = []
    with pytest.raises(vorq.ResultIntegrityError):
        await handle.consume(delivered.append)
    assert [result.job_id for result in delivered] == handle.job_ids[:1] + handle.job_ids[2:]


@pytest.mark.parametrize("status", [None, 429, 503])
async def test_a_storage_gateway_that_is_down_ends_the_reading(ours, node, monkeypatch, status):
    def down(request):
        if request.url.path.startswith("/ipfs"):
            if status is None:
                raise httpx.ConnectError("refused")
            return httpx.Response(status)

    monkeypatch.setattr("vorq._client.GATEWAY_BACKOFF_S", 0)
    handle = await ours().batches.submit(lines(20))
    node.intercept = down
    with pytest.raises(vorq.VorqError, match="result-0") as caught:
        await handle.results()
    assert caught.value.status_code == status
    assert ("GET", "/ipfs/result-19") not in node.requests
