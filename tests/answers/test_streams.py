"""Calls as they are read, and their events as the `openai` package reads them."""

import json

import httpx
import openai
import pytest
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

import vorq_fast as vf
from common import refused
from vorq_fast._openai import (
    CHAT,
    EMBEDDINGS,
    RESPONSES,
    EventStream,
    GenerationFailed,
    openai_form,
    parse_body,
    read_request,
    settings_of,
)

JOB = "0x" + "ab" * 32
ERROR = {"message": "It failed.", "type": "server_error", "param": None, "code": "job_failed"}
TOKENS = [{"token": "Hi", "logprob": -0.5, "bytes": [72, 105], "top_logprobs": []}]
CALLS = [
    {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}, "signed": "s"},
    {"id": "b", "type": "custom", "custom": {"name": "sh", "input": "ls"}},
]
EVENT = TypeAdapter(ResponseStreamEvent)


def started(route, finish="tool_calls", calls=CALLS):
    """A stream that has waited a while, what it has sent, and a way to its answer."""
    body = {"model": "m", "input": "Hi", "stream": True, "stream_options": {"include_usage": True}}
    stream = EventStream(read_request(route, body), JOB, 1)
    message = {"content": "Hi", "reasoning_content": "Hm.", "tool_calls": calls}
    result = {
        "choices": [{"message": message, "finish_reason": finish, "logprobs": {"content": TOKENS}}],
        "usage": {"prompt_tokens": 2, "completion_tokens": 1},
    }
    sent = stream.alive() + stream.alive()
    return stream, sent, lambda: openai_form(result, route, "m", job_id=JOB)


def events(sent):
    lines = [line[6:] for line in sent.splitlines() if line.startswith(b"data: {")]
    return [json.loads(line) for line in lines]


def client_of(sent):
    transport = httpx.MockTransport(lambda _: httpx.Response(200, content=sent))
    http = httpx.Client(transport=transport)
    return openai.OpenAI(api_key="unused", base_url="http://127.0.0.1/v1", http_client=http)


def test_a_chat_stream_adds_up_to_its_answer():
    stream, sent, answer = started(CHAT, calls=CALLS[:1])
    assert [each["choices"][0]["delta"] for each in events(sent)] == [{}, {}]
    sent += stream.answer(answer(), 0.5)
    with client_of(sent).chat.completions.stream(model="m", messages=[]) as reading:
        whole = reading.get_final_completion()
    [choice] = whole.choices
    assert (choice.message.role, choice.message.content) == ("assistant", "Hi")
    assert (choice.message.reasoning_content, choice.message.tool_calls[0].signed) == ("Hm.", "s")
    assert (choice.finish_reason, choice.logprobs.content[0].token) == ("tool_calls", "Hi")
    assert (whole.usage.total_tokens, whole.usage.cost) == (3, 0.5)


def test_a_responses_stream_has_deltas_for_all_that_was_generated():
    stream, sent, answer = started(RESPONSES)
    sent += stream.answer(answer())
    read = [EVENT.validate_python(event) for event in events(sent)]
    assert [event.sequence_number for event in read] == list(range(len(read)))
    assert [event.type[9:] for event in read[:3]] == ["created", "in_progress", "in_progress"]
    deltas = {event.type[9:-6]: event for event in read if event.type.endswith(".delta")}
    assert {kind: event.delta for kind, event in deltas.items()} == {
        "reasoning_text": "Hm.",
        "output_text": "Hi",
        "function_call_arguments": "{}",
        "custom_tool_call_input": "ls",
    }
    assert deltas["output_text"].logprobs[0].logprob == -0.5
    with client_of(sent).responses.stream(model="m", input="Hi") as reading:
        assert reading.get_final_response().output_text == "Hi"


@pytest.mark.parametrize("waited", [False, True])
def test_a_responses_stream_that_fails_ends_with_both_events(waited):
    stream = EventStream(read_request(RESPONSES, {"model": "m", "input": "Hi"}), JOB, 1)
    sent = (stream.alive() if waited else b"") + stream.failure(ERROR)
    read = [EVENT.validate_python(event) for event in events(sent)]
    assert [(event.sequence_number, event.type) for event in read] == list(
        enumerate(["response.created", "response.in_progress", "error", "response.failed"])
    )
    assert read[3].response.error.message == "job_failed: It failed."


@pytest.mark.parametrize("route", [CHAT, RESPONSES])
def test_a_generation_that_broke_off_streams_its_text_and_then_fails(route):
    stream, sent, answer = started(route, "abort", [])
    with pytest.raises(GenerationFailed) as caught:
        answer()
    client, seen = client_of(sent + stream.failure(ERROR, caught.value.answer)), []
    with pytest.raises(openai.APIError, match="It failed"):
        if route == CHAT:
            seen.extend(client.chat.completions.create(model="m", messages=[], stream=True))
        else:
            seen.extend(client.responses.create(model="m", input="Hi", stream=True))
    assert any('"Hi"' in event.to_json() for event in seen)
    assert not any('"stop"' in event.to_json() or "completed" in event.to_json() for event in seen)


def test_a_call_is_read_in_its_own_order_and_without_what_only_steers_its_delivery():
    body = b'{"model":"m","input":"secret","stream":true,"store":false,"tools":[{"z":1,"a":2}]}'
    request = read_request(RESPONSES, parse_body(body))
    assert request.line.ordered == b'{"input":"secret","store":false,"tools":[{"z":1,"a":2}]}'
    assert (request.stream, request.store, request.background) == (True, False, False)
    assert "input" not in request.settings and "secret" not in repr(request)


@pytest.mark.parametrize(
    ("route", "members", "refusal"),
    [
        (EMBEDDINGS, {"stream": True}, ("unsupported_request", "stream")),
        (CHAT, {"background": True}, ("unsupported_request", "background")),
        (CHAT, {"stream": "yes"}, ("invalid_field", "stream")),
        (CHAT, {"model": 5}, ("invalid_field", "model")),
    ],
)
def test_a_refusal_names_the_callers_own_field(route, members, refusal):
    with refused(*refusal):
        read_request(route, {"model": "m", "input": "Hi"} | members)


def test_a_batch_line_gives_the_settings_that_its_answer_depends_on():
    body = {"model": "m", "messages": [], "functions": [{"name": "f"}]}
    [line] = vf.parse_lines([{"url": CHAT, "body": body}])
    assert settings_of(line) == {"functions": [{"name": "f"}]}
