"""The stock `openai` package, with its default retries, over `sealing_http_client`."""

import asyncio
import gc
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from common import CHAT, WALLET
from coordinator import BASE_URL, chain_of, chat_reply
from sdk.helpers import both_eras, inputs, lines
from vorq_fast import sdk

CALL = {"id": "call_1", "type": "function", "function": {"name": "look", "arguments": '{"a":1}'}}
ASK = {
    "responses": lambda client: client.responses.create(model="chat", input="Hi").output_text,
    "chat": lambda client: (
        client.chat.completions.create(model="chat", **CHAT).choices[0].message.content
    ),
}


@both_eras
@pytest.mark.parametrize("ask", ASK)
@pytest.mark.parametrize("route", ["GET /v1/jobs/*", "GET /ipfs/*"])
def test_a_dropped_poll_is_paid_for_once(stock_openai, node, ask, route):
    node.script(route, "drop_before", times=6)
    assert ASK[ask](stock_openai) == "Hello."
    assert (len(node.jobs), len(node.faults), stock_openai.max_retries) == (1, 6, 2)


@both_eras
@pytest.mark.parametrize("fault", ["timeout", "bad_gateway", "cut_body", "duplicate", "late"])
def test_a_lost_submission_is_paid_for_once(stock_openai, node, fault):
    node.fund(WALLET.address, "1")
    node.script("submit", fault)
    response = stock_openai.responses.create(model="chat", input="Hi")
    assert (response.output_text, [response.id]) == ("Hello.", list(node.jobs))


@both_eras
@pytest.mark.parametrize("trouble", ["outage", "no storage", "forged", "our own fault"])
def test_an_error_after_paying_has_the_id_and_is_not_retried(stock_openai, node, trouble):
    def interfere(request):
        if trouble == "forged":
            node.blobs.update(dict.fromkeys(node.blobs, b'{"text": "forged"}'))
        if trouble == "our own fault" and request.to_storage:
            raise ZeroDivisionError("a secret")
        down = node.jobs if trouble == "outage" else trouble == "no storage" and request.to_storage
        return "drop_before" if down else None

    node.fund(WALLET.address, "1")
    node.intercept = interfere
    node.script("submit", "timeout")
    with pytest.raises(openai.APIStatusError) as caught:
        stock_openai.responses.create(model="chat", input="Hi")
    assert [caught.value.body["job_id"]] == list(node.jobs) and "secret" not in str(caught.value)


def test_an_interrupt_carries_the_jobs_id(stock_openai, node, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    def run(thread, operation, real=sdk.blocking.ClientThread.run):
        return (interrupted if node.jobs else real)(thread, operation)

    monkeypatch.setattr(sdk.blocking.ClientThread, "run", run)
    with pytest.raises(KeyboardInterrupt) as caught:
        stock_openai.responses.create(model="chat", input="Hi")
    assert [caught.value.job_id] == list(node.jobs)


@both_eras
@pytest.mark.parametrize(
    "change", [{"asks": {7: ("50000", "400000")}}, {"gas_fee": 10**9}], ids=["rates", "gas"]
)
def test_inflated_prices_are_refused(stock_openai, node, change):
    vars(node).update(change)
    with pytest.raises(openai.BadRequestError, match="allows"):
        stock_openai.responses.create(model="chat", input="Hi")
    assert not node.payments


@pytest.mark.parametrize("rules", ["0.3.1"])
def test_an_unknown_registry_that_speaks_the_newer_protocol(stock_openai, node):
    node.chain = chain_of(31337, "0x" + "ab" * 20, "Test Dollar")
    with pytest.raises(openai.BadRequestError, match="rules"):
        stock_openai.responses.create(model="chat", input="Hi")
    assert not node.payments


@both_eras
def test_a_tool_call_comes_back(stock_openai, node):
    message = {"role": "assistant", "content": None, "tool_calls": [CALL]}
    node.answer = lambda envelope: chat_reply(choices=[{"message": message}], model="backend")
    tool = {"name": "look", "parameters": {"type": "object"}}
    response = stock_openai.responses.create(
        model="chat", input="Hi", instructions="Look.", tools=[{"type": "function", **tool}]
    )
    for [call] in (response.output, stock_openai.responses.retrieve(response.id).output):
        assert (call.type, call.call_id, call.arguments) == ("function_call", "call_1", '{"a":1}')
    [sealed] = inputs(node, node.jobs)
    assert (sealed["tools"][0]["function"], sealed["messages"][0]["content"]) == (tool, "Look.")
    chat = stock_openai.chat.completions.create(model="chat", **CHAT)
    assert (chat.model, chat.choices[0].message.tool_calls[0].to_dict()) == ("chat", CALL)


def test_embeddings(stock_openai, node):
    data = [{"index": 0, "embedding": "AACAPwAAAEA="}]
    node.answer = lambda envelope: {"object": "list", "data": data, "usage": {"prompt_tokens": 1}}
    for options in ({}, {"encoding_format": "float"}):
        answer = stock_openai.embeddings.create(model="embedder", input="a", **options)
        assert answer.data[0].embedding == [1.0, 2.0]
    assert [job.terms.units_out for job in node.jobs.values()] == [0, 0]


def test_a_failed_job(stock_openai, node):
    node.fate = lambda envelope: "fail"
    response = stock_openai.responses.create(model="chat", input="Hi")
    assert (response.status, response.error.code) == ("failed", "provider_fail")
    with pytest.raises(openai.InternalServerError) as caught:
        stock_openai.chat.completions.create(model="chat", **CHAT)
    assert [response.id, caught.value.body["job_id"]] == list(node.jobs)


def test_the_vorq_member_steers_the_order(stock_openai, node):
    steering = {"sla": "24h", "provider": 8, "max_rate_out": "0.5", "units_out": 9}
    stock_openai.responses.create(model="chat", input="Hi", extra_body={"vorq": steering})
    [job] = node.jobs.values()
    assert (job.terms.sla_secs, job.terms.designated, job.terms.units_out) == (86_400, 8, 9)
    assert job.envelope["input"] == {"input": "Hi"}


@pytest.mark.parametrize(
    "options",
    [{"stream": True}, {"metadata": {"a": "b"}}, {"extra_body": {"vorq": {"max_rate": "0.01"}}}],
    ids=["stream", "metadata", "vorq"],
)
def test_what_cannot_be_sealed_is_not_sent(stock_openai, node, options):
    with pytest.raises(openai.BadRequestError, match=r"(stream|metadata|vorq): "):
        stock_openai.responses.create(model="chat", input="Hi", **options)
    assert not node.requests


def test_a_batch_is_read_and_is_found_again(stock_openai, node):
    handle = asyncio.run(sdk.Client(**node.options).batches.submit(lines(2)))
    assert stock_openai.batches.retrieve(handle.id).status == "completed"
    output = stock_openai.files.content(node.batches[handle.id].file_ids["output"]).text
    assert [json.loads(row)["vorq"]["job_id"] for row in output.splitlines()] == handle.job_ids
    node.script("create", "drop_after")
    found = stock_openai.batches.create(
        **node.batches[handle.id].body | {"completion_window": "1h"}
    )
    assert found.id in node.batches and len(node.batches) == 2


@pytest.mark.parametrize("rules", ["0.3.1"])
def test_threads_share_one_session_and_one_deposit(stock_openai, node):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ASK["chat"], [stock_openai] * 16)) == ["Hello."] * 16
    assert (node.logins, len(node.wallet(WALLET.address).deposits)) == (1, 1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_goes_on(stock_openai):
    assert ASK["chat"](stock_openai) == "Hello."
    if (child := os.fork()) == 0:
        try:
            os._exit(ASK["chat"](stock_openai) != "Hello.")
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_a_transport_that_is_dropped_leaves_no_thread(node):
    before = set(threading.enumerate())
    http = sdk.sealing_http_client(base_url=BASE_URL, inner_transport=node.transport)
    assert http.get("/v1/models").is_success
    [started] = (each for each in {*threading.enumerate()} - before if each.name == "vorq_fast sdk")
    del http
    gc.collect()
    started.join(60)
    assert not started.is_alive()


def test_a_schema_keeps_its_order(stock_openai, node):
    schema = {"properties": {"reasoning": {}, "answer": {}}}
    form = {"type": "json_schema", "json_schema": {"name": "sum", "schema": schema}}
    stock_openai.chat.completions.create(model="chat", response_format=form, **CHAT)
    assert json.dumps(inputs(node, node.jobs)[0]["response_format"]) == json.dumps(form)


def test_a_generation_that_broke_off_is_a_failure_with_its_text(stock_openai, node):
    choice = {"message": {"content": "The total is 1"}, "finish_reason": "abort"}
    node.answer = lambda envelope: chat_reply(choices=[choice])
    response = stock_openai.responses.create(model="chat", input="Hi")
    assert (response.status, response.output_text) == ("failed", "The total is 1")
    with pytest.raises(openai.InternalServerError, match="abort") as caught:
        stock_openai.chat.completions.create(model="chat", **CHAT)
    assert caught.value.body["answer"]["choices"][0]["message"]["content"] == "The total is 1"
    assert len(node.jobs) == 2
