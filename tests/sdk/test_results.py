"""Our client reads what the SDK's reads, to the same values, and loses no result to a bad one."""

import json

import pytest
import vorq

from common import CHAT, PROVIDER, WALLET
from coordinator import Reply, chat_reply
from sdk.helpers import lines, output_of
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
        name = (await buyer.batches.submit(lines(2))).id
        assert await fast.batches.get(name).results() == await stock.batches.get(name).results()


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
    if request.path.endswith("result-1"):
        return Reply(302, headers={"location": request.path})


def sealed(node, result):
    node.store("result-1", json.dumps(result), WALLET.result_key.public_key)


def change_the_row(node, **members):
    def change(rows):
        row = json.loads(rows[1])
        return [rows[0], json.dumps(row | {"vorq": row["vorq"] | members}).encode(), *rows[2:]]

    node.rewrite(list(node.files)[-1], change)


DAMAGE = {
    "another key": lambda node: node.store("result-1", "{}", PROVIDER.public_key),
    "no JSON inside": lambda node: node.store("result-1", "oops", WALLET.result_key.public_key),
    "too deep": lambda node: node.store("result-1", "[" * 200_000, WALLET.result_key.public_key),
    "no JSON outside": lambda node: node.blobs.update({"result-1": b"<html>"}),
    "another job's": lambda node: node.blobs.update({"result-1": node.blobs["result-0"]}),
    "forged": lambda node: node.blobs.update({"result-1": b'{"text": "forged"}'}),
    "no stamp": lambda node: sealed(node, {"text": "forged"}),
    "no id": lambda node: sealed(node, {"text": "", "vorq": {"job_id": "not-this-job"}}),
    "not stored": lambda node: node.blobs.pop("result-1"),
    "endless redirects": lambda node: setattr(node, "intercept", looping),
}
OF_THE_ROW = {
    "no cid": lambda node: change_the_row(node, result_cid=""),
    "bad rate": lambda node: change_the_row(node, rate_in=5),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("their_cipher", [False, True])
async def test_a_single_result_that_is_not_the_jobs_own(ours, node, damage, their_cipher):
    client = ours(cipher=vorq.Client(**node.options).cipher if their_cipher else None)
    handle = [await client.submit("chat", CHAT) for _ in range(2)][1]
    node.work()
    DAMAGE[damage](node)
    with pytest.raises(vorq.VorqError) as caught:
        await handle.result()
    unfetched = damage in ("not stored", "endless redirects")
    assert isinstance(caught.value, vorq.ResultIntegrityError) != unfetched
    assert caught.value.job_id == handle.id


async def test_a_client_with_no_cipher_takes_no_result_in_the_clear(ours, node):
    handle = await ours().submit("chat", CHAT)
    node.work()
    node.blobs["result-0"] = json.dumps({"text": "forged", "vorq": {"job_id": handle.id}}).encode()
    with pytest.raises(vorq.ResultIntegrityError):
        await sdk.Client.from_session_token("any", **node.options).job(handle.id).result()


@pytest.mark.parametrize("damage", DAMAGE | OF_THE_ROW)
async def test_a_bad_result_costs_only_its_own_place(ours, node, damage):
    handle = await ours().batches.submit(lines(3))
    node.work()
    (DAMAGE | OF_THE_ROW)[damage](node)
    results = await handle.results()
    assert list(map(type, results)) == [vorq.TextResult, sdk.UnreadableResult, vorq.TextResult]
    assert isinstance(results[1], vorq.JobError) and results[1].raw["id"].endswith("_2")
    assert [result.job_id for result in results] == handle.job_ids


@pytest.mark.parametrize("row", ['{"id": "cut', "[]", '{"vorq": 1}', '{"error": "text"}'])
async def test_a_malformed_row_costs_nothing(ours, node, row):
    handle = await ours().batches.submit(lines(2))
    node.rewrite(output_of(node, handle), lambda rows: [row.encode(), rows[1]])
    assert [result.custom_id for result in await handle.results()] == ["id-0", "id-1"]


async def test_with_no_error_callback_a_bad_result_is_raised_after_the_rest(ours, node):
    handle = await ours().batches.submit(lines(20))
    node.work()
    DAMAGE["another key"](node)
    delivered = []
    with pytest.raises(vorq.ResultIntegrityError):
        await handle.consume(delivered.append)
    assert [result.job_id for result in delivered] == handle.job_ids[:1] + handle.job_ids[2:]


@pytest.mark.parametrize("status", [None, 429, 503])
async def test_a_result_storage_that_is_down_ends_the_reading(ours, node, status):
    handle = await ours().batches.submit(lines(20))
    node.script("GET /ipfs/*", Reply(status) if status else "drop_before", times=10**6)
    with pytest.raises(vorq.VorqError, match="result storage") as caught:
        await handle.results()
    assert caught.value.status_code == status
    assert "GET /ipfs/result-19" not in node.requests


async def test_results_that_have_been_deleted_do_not_end_the_reading(ours, node):
    handle = await ours().batches.submit(lines(17))
    node.script("GET /ipfs/*", Reply(404), times=10**6)
    assert list(map(type, await handle.results())) == [sdk.UnreadableResult] * 17
