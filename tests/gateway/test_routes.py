"""Each route of a running server, through the stock `openai` package."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai
import pytest

import vorq_fast as vf
from gateway.rig import BUDGET, CHAT, Rig, chat, text_of, until
from vorq_fast.sandbox import made_up_vector

WEATHER = {"name": "weather", "parameters": {"type": "object", "properties": {}}}


def test_a_chat_completion_costs_the_true_charge_and_the_markup(rig):
    (name, key), request = rig.tenant(), chat()
    raw = rig.server.client(key).chat.completions.with_raw_response.create(**request)
    completion = raw.parse()
    assert completion.model == "chat-small"
    assert completion.choices[0].message.content.endswith(text_of(request))
    paid = rig.jobs()[raw.headers["x-vorq-job-id"]].paid
    cost = vf.parse_usd(raw.headers["x-litellm-response-cost"])
    assert cost == paid + paid // 20 == BUDGET - rig.ledger.available(name)
    stored = b"".join(path.read_bytes() for path in Path(rig.place).parent.glob("store.db*"))
    assert key.encode() not in stored and text_of(request).encode() not in stored


def test_a_large_request_and_a_tool_call(client):
    request = chat("Rain? " * 50_000, tools=[{"type": "function", "function": WEATHER}])
    [call] = client.chat.completions.create(**request).choices[0].message.tool_calls
    assert call.function.name == "weather"


def test_embeddings_in_both_encodings(client):
    for options in ({}, {"encoding_format": "float"}):
        answer = client.embeddings.create(model="embed", input=["a fox", "a hen"], **options)
        assert answer.data[1].embedding == pytest.approx(made_up_vector("a hen"))


def test_models(client):
    assert {"chat-small", "embed"} <= {model.id for model in client.models.list()}
    assert client.models.retrieve("embed").id == "embed"
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("no/such")


def test_a_response_can_be_retrieved_later(client):
    response = client.responses.create(model="chat-small", input="Hello", instructions="Be brief.")
    assert (response.status, response.instructions) == ("completed", "Be brief.")
    assert response.output_text.endswith("Hello")
    assert client.responses.retrieve(response.id).output_text == response.output_text


def test_background_responses_are_retrieved_and_cancelled(rig, client):
    rig.box.set(paused=True)
    kept, dropped, failing = (
        client.responses.create(model="chat-small", input=text, background=True)
        for text in ("kept", "dropped", "[sandbox:fail] later")
    )
    assert (kept.status, kept.background, kept.output) == ("queued", True, [])
    assert client.responses.retrieve(kept.id).status == "queued"
    assert [client.responses.cancel(dropped.id).status for _ in range(2)] == ["cancelled"] * 2
    rig.box.set(paused=False)
    until(lambda: client.responses.retrieve(kept.id).status == "completed")
    assert client.responses.cancel(kept.id).output_text.endswith("kept")
    failed = until(lambda: client.responses.retrieve(failing.id).error)
    assert failed.message.startswith("job_failed")
    assert rig.box.report().runs["dropped"] == 0


def test_a_stream_has_keep_alives_and_then_the_whole_answer(rig, key):
    rig.box.set(paused=True)
    headers = {"authorization": f"Bearer {key}", "x-stainless-read-timeout": "0.3"}
    request = chat(stream=True)
    with rig.server.http.stream("POST", CHAT, json=request, headers=headers) as answer:
        lines = filter(None, answer.iter_lines())
        assert all(next(lines).endswith('"delta":{}}]}') for _ in range(2))
        rig.box.set(paused=False)
        events = [line for line in lines if not line.endswith('"delta":{}}]}')]
    assert text_of(request) in events[0] and events[-1] == "data: [DONE]"


@pytest.mark.parametrize("tools", [[], [WEATHER]], ids=["text", "tool call"])
def test_the_packages_stream_helpers_rebuild_the_answer(client, tools):
    more = {"tools": [{"type": "function", "function": tool} for tool in tools]} if tools else {}
    options = {"stream_options": {"include_usage": True}}
    with client.chat.completions.stream(**chat("Hi", **more), **options) as stream:
        completion = stream.get_final_completion()
    message = completion.choices[0].message
    assert message.tool_calls[0].function.name == "weather" if tools else "Hi" in message.content
    assert completion.usage.cost > 0.003

    more = {"tools": [{"type": "function", **tool} for tool in tools]} if tools else {}
    with client.responses.stream(model="chat-small", input="Hi", **more) as stream:
        events = list(stream)
        response = stream.get_final_response()
    said = "".join(event.delta for event in events if event.type.endswith(".delta"))
    assert said == (response.output[0].arguments if tools else response.output_text) != ""
    assert [event.sequence_number for event in events] == list(range(len(events)))


def test_a_timeout_with_the_default_retries_pays_once(rig, key):
    rig.box.set(paused=True)
    request, joins = chat(), rig.server.measure("joins_total")
    client = rig.server.client(key, timeout=1, max_retries=8)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(client.chat.completions.create, **request)
        until(lambda: rig.server.measure("joins_total") > joins)
        assert rig.runs(request) == 1 and call.result().choices


def test_a_paid_failure_is_not_retried(rig, client):
    with pytest.raises(openai.APIStatusError) as caught:
        client.chat.completions.create(**(request := chat("[sandbox:fail] once")))
    assert (caught.value.status_code, rig.runs(request)) == (424, 1)
    assert caught.value.response.request.headers["x-stainless-retry-count"] == "0"


def test_a_failure_in_a_stream_is_raised(rig, client):
    rig.box.set(paused=True)
    streams = [
        client.chat.completions.create(**chat("[sandbox:fail] a"), stream=True),
        client.responses.create(model="chat-small", input="[sandbox:fail] b", stream=True),
    ]
    rig.box.set(paused=False)
    for stream in streams:
        with pytest.raises(openai.APIError) as caught:
            list(stream)
        assert caught.value.code == "job_failed"


@pytest.mark.parametrize(
    ("request_", "status", "code", "param"),
    [
        (chat(model="no-such"), 404, "unknown_model", "model"),
        (chat(model=None), 400, "invalid_field", "model"),
        (chat(n=4), 400, "unsupported_request", "n"),
        (chat(stream="yes"), 400, "invalid_field", "stream"),
        (chat(background=True), 400, "unsupported_request", "background"),
        (chat(max_tokens=2_000_000_000), 400, "over_max_amount", ...),
        (chat("x" * 400_000), 413, "too_large", None),
        ([1], 400, "invalid_json", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_costs_nothing(rig, request_, status, code, param):
    name, key = rig.tenant()
    answer = rig.server.post(key, request_)
    error = answer.json()["error"]
    assert (answer.status_code, error["code"]) == (status, code)
    assert param is ... or error["param"] == param
    assert answer.headers["x-should-retry"] == "false"
    assert rig.ledger.available(name) == BUDGET


def test_bodies_that_are_not_json_or_state_no_length(rig, key):
    def post(content):
        headers = {"authorization": f"Bearer {key}"}
        return rig.server.http.post(CHAT, content=content, headers=headers)

    start = b'{"model": "chat-small", "messages": [{"role": "user", "content": '
    for body in (b"", b"\xff", b"[" * 390_000, start + b'"\\ud800"}]}', start + b"NaN}]}"):
        assert post(body).status_code == 400
    assert post(iter([b" " * 100_000] * 5)).status_code == 413


def test_strangers_and_short_budgets(rig):
    name, key = rig.tenant(credit=3000)
    with pytest.raises(openai.APIStatusError) as caught:
        rig.server.client(key).chat.completions.create(**chat())
    assert (caught.value.status_code, caught.value.code) == (402, "insufficient_funds")
    rig.tenants.revoke(name)
    for stranger in (key, "sk-other"):
        with pytest.raises(openai.AuthenticationError):
            rig.server.client(stranger).chat.completions.create(**chat())
        with pytest.raises(openai.AuthenticationError):
            rig.server.client(stranger).models.list()
    assert rig.server.http.post(CHAT, json=chat()).status_code == 401


def test_no_tenant_sees_or_cancels_anothers_job(rig, client):
    rig.box.set(paused=True)
    own = client.responses.create(model="chat-small", input="mine", background=True)
    other, refusals = rig.server.client(rig.tenant()[1]).responses, set()
    for call in (other.retrieve, other.cancel):
        for id in (own.id, "resp_" + "0" * 64, own.id.replace("resp_", "0x")):
            with pytest.raises(openai.NotFoundError) as caught:
                call(id)
            refusals.add(caught.value.response.text)
    assert len(refusals) == 1
    assert client.responses.retrieve(own.id).status == "queued"


def test_health_metrics_and_other_routes(rig, client):
    assert rig.server.http.get("/healthz").json()["status"] == "ok"
    before = rig.server.measure("jobs_total")
    client.chat.completions.create(**chat())
    assert rig.server.measure("jobs_total") == before + 1
    with pytest.raises(openai.NotFoundError) as caught:
        client.batches.list()
    assert caught.value.code == "unknown_route"


def test_a_model_with_a_stated_shape_takes_openai_s_media_words(tmp_path):
    with Rig(str(tmp_path / "store.db"), tmp_path) as rig:
        request = {"model": "image", "prompt": "A fox", "size": "512x512", "n": 2}
        answer = rig.serve("--shape image=image").post(rig.tenant()[1], request, "/v1/responses")
        assert [item["type"] for item in answer.json()["output"]] == ["image_generation_call"] * 2
