"""Every kind of result, in the form of every URL, as the `openai` package's own types read it."""

import base64
import copy
import json
import struct

import pytest
from openai.types import CreateEmbeddingResponse
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from common import refused
from vorq_fast._answers import empty_response, openai_form

CHAT, RESPONSES, EMBEDDINGS = "/v1/chat/completions", "/v1/responses", "/v1/embeddings"
TYPES = {CHAT: ChatCompletion, RESPONSES: Response, EMBEDDINGS: CreateEmbeddingResponse}
JOB = "0x" + "ab" * 32
USAGE = {"prompt_tokens": 12, "completion_tokens": 3}
VECTOR = [0.5, -1.25]
PACKED = base64.b64encode(struct.pack("<2f", *VECTOR)).decode()


def read(result, url, **request):
    before = copy.deepcopy(result)
    stamped = result | {"vorq": {"job_id": JOB}, "model": "the/backend"}
    body = openai_form(stamped, url, "asked", job_id=JOB, request=request)
    assert result == before and "vorq" not in body
    answer = TYPES[url].model_validate_json(json.dumps(body, allow_nan=False), strict=True)
    assert answer.model == "asked"
    return answer


def chat(finish="stop", **message):
    return {"choices": [{"message": message, "finish_reason": finish}], "usage": USAGE}


def response(*output, **rest):
    return {"output": list(output), "usage": {"input_tokens": 12, "output_tokens": 3}, **rest}


def said(*parts):
    return {"type": "message", "content": list(parts)}


HELLO = {"type": "output_text", "text": "Hello."}


@pytest.mark.parametrize(
    "result",
    [
        chat(content="Hello."),
        chat("eos", content=[{"type": "text", "text": "Hel"}, {"type": "text", "text": "lo."}]),
        chat(None, content="Hello.", tool_calls=[]) | {"images": [], "service_tier": "odd"},
        {
            "choices": [{"text": "Hello."}],
            "usage": {"prompt_tokens": "12", "completion_tokens": 3.0},
        },
        response(said(HELLO)),
    ],
)
def test_text_and_usage_reach_both_forms(result):
    answer = read(result, CHAT)
    assert (answer.choices[0].message.content, answer.choices[0].finish_reason) == (
        "Hello.",
        "stop",
    )
    assert (answer.usage.prompt_tokens, answer.usage.total_tokens) == (12, 15)
    answer = read(result, RESPONSES)
    assert (answer.output_text, answer.status) == ("Hello.", "completed")
    assert (answer.usage.input_tokens, answer.usage.output_tokens) == (12, 3)


@pytest.mark.parametrize("url", [CHAT, RESPONSES])
@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 1}, USAGE | {"prompt_tokens": -1}])
def test_a_count_that_is_missing_is_not_made_up(url, usage):
    assert read({"text": "Hello.", "usage": usage}, url).usage is None


@pytest.mark.parametrize(
    "result",
    [
        chat(None, tool_calls=[{"id": "c1", "function": {"name": "f", "arguments": {"a": 1}}}]),
        response({"type": "function_call", "call_id": "c1", "name": "f", "arguments": '{"a":1}'}),
    ],
)
def test_a_tool_call_reaches_both_forms(result):
    choice = read(result, CHAT).choices[0]
    call = choice.message.tool_calls[0]
    assert (call.id, call.function.name, call.function.arguments) == ("c1", "f", '{"a":1}')
    assert choice.finish_reason == "tool_calls"
    (item,) = read(result, RESPONSES).output
    assert (item.type, item.call_id, item.name) == ("function_call", "c1", "f")
    assert item.arguments == '{"a":1}'


@pytest.mark.parametrize(
    "result", [chat(refusal="No."), response(said({"type": "refusal", "refusal": "No."}))]
)
def test_a_refusal_reaches_both_forms(result):
    message = read(result, CHAT).choices[0].message
    assert (message.content, message.refusal) == (None, "No.")
    assert [part.refusal for part in read(result, RESPONSES).output[0].content] == ["No."]


@pytest.mark.parametrize(
    "result",
    [
        chat("length", content="Hello.", reasoning="Hm."),
        response(
            {"type": "reasoning", "summary": [{"text": "Hm."}]},
            said(HELLO),
            incomplete_details={"reason": "max_output_tokens"},
        ),
    ],
)
def test_reasoning_and_a_cut_answer_reach_both_forms(result):
    choice = read(result, CHAT).choices[0]
    assert (choice.finish_reason, choice.message.reasoning) == ("length", "Hm.")
    answer = read(result, RESPONSES)
    assert (answer.status, answer.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert (answer.output[0].content[0].text, answer.output_text) == ("Hm.", "Hello.")


@pytest.mark.parametrize("named", [{"name": "f"}, {"function": {"name": "f"}}])
def test_a_response_repeats_the_settings_of_its_request(named):
    tool = {"type": "function", **named}
    answer = read({"text": ""}, RESPONSES, tools=[tool], tool_choice=tool, instructions="Be brief.")
    assert (answer.tools[0].name, answer.tool_choice.name) == ("f", "f")
    assert answer.instructions == "Be brief."


def test_a_response_with_no_output_repeats_only_tools_that_are_a_list():
    assert empty_response("m", "0xab", 1, {"tools": 5})["tools"] == []


def test_media_is_a_response():
    frame = {"b64": "AAAA", "content_type": "image/png", "width": 640, "height": 480}
    items = read({"images": [frame, frame], "seed": 4}, RESPONSES).output
    assert [(item.result, item.size) for item in items] == [("AAAA", "640x480")] * 2
    assert read({"video": frame}, RESPONSES).video == frame


@pytest.mark.parametrize("given", [VECTOR, PACKED])
def test_embeddings_come_in_order_and_in_the_asked_encoding(given):
    data = [{"index": 1, "embedding": [0.0]}, {"index": 0, "embedding": given}]
    result = {"object": "list", "data": data, "usage": {"prompt_tokens": 5}}
    answer = read(result, EMBEDDINGS)
    assert [each.embedding for each in answer.data] == [VECTOR, [0.0]]
    assert answer.usage.total_tokens == 5
    body = openai_form(result, EMBEDDINGS, "m", job_id=JOB, request={"encoding_format": "base64"})
    assert body["data"][0]["embedding"] == PACKED


@pytest.mark.parametrize(
    ("url", "result"),
    [
        (CHAT, {"images": [{"b64": "AAAA"}]}),
        (CHAT, {"choices": []}),
        (CHAT, chat(content=7)),
        (RESPONSES, {"output": "a secret"}),
        (RESPONSES, {"images": [{}]}),
        (EMBEDDINGS, chat(content="a secret")),
        (EMBEDDINGS, {"data": []}),
        (EMBEDDINGS, {"data": [{"embedding": "a secret"}]}),
        (EMBEDDINGS, {"data": [{"embedding": "AADAfw=="}]}),
        (EMBEDDINGS, {"data": [{"index": 0, "embedding": VECTOR}] * 2}),
    ],
)
def test_a_result_that_cannot_take_the_form_is_the_providers_fault(url, result):
    with refused("bad_answer") as caught:
        openai_form(result, url, "m", job_id=JOB)
    assert "secret" not in str(caught.value) and caught.value.__context__ is None
