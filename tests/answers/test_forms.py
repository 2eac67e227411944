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
from vorq_fast._openai import GenerationFailed, empty_response, openai_form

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
    data = [{"index": 1, "embedding": [0.0, 1.0]}, {"index": 0, "embedding": given}]
    result = {"object": "list", "data": data, "usage": {"prompt_tokens": 5}}
    answer = read(result, EMBEDDINGS)
    assert [each.embedding for each in answer.data] == [VECTOR, [0.0, 1.0]]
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


CUT = "The total is 1"


@pytest.mark.parametrize(
    ("stated", "finish", "why"),
    [
        ("max_tokens", "length", "max_output_tokens"),
        ("MAX_TOKENS", "length", "max_output_tokens"),
        ({"type": "length"}, "length", "max_output_tokens"),
        ("sensitive", "content_filter", "content_filter"),
        ("repetition", "repetition", "repetition"),
    ],
)
def test_an_answer_that_was_cut_says_so(stated, finish, why):
    result = chat(stated, content=CUT)
    assert openai_form(result, CHAT, "m", job_id=JOB)["choices"][0]["finish_reason"] == finish
    answer = openai_form(result, RESPONSES, "m", job_id=JOB)
    assert (answer["status"], answer["incomplete_details"]) == ("incomplete", {"reason": why})


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (chat("abort", content=CUT), "abort"),
        (chat("error", content=CUT), "error"),
        (chat("stop", content=CUT) | {"error": {"message": "Out of memory"}}, "error"),
        ({"text": CUT, "finish_reason": "abort"}, "abort"),
        (response(said({"type": "output_text", "text": CUT}), status="failed"), "failed"),
        (response(said({"type": "output_text", "text": CUT}), status="in_progress"), "aborted"),
    ],
)
def test_a_generation_that_broke_off_is_a_failure_that_keeps_its_text_and_cause(result, cause):
    answers = []
    for url in (CHAT, RESPONSES):
        with pytest.raises(GenerationFailed, match=cause) as caught:
            openai_form(result, url, "m", job_id=JOB)
        assert caught.value.code == "generation_failed" and CUT not in repr(caught.value)
        answers.append(caught.value.replace(index=None).answer)
    [choice] = answers[0]["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == (CUT, cause)
    failed = Response.model_validate(answers[1])
    assert (failed.status, failed.output_text) == ("failed", CUT) and cause in failed.error.message


@pytest.mark.parametrize(
    ("request_", "vectors", "fault"),
    [
        ({"input": ["a", "b", "c"]}, [VECTOR] * 2, "2 embeddings for 3 texts"),
        ({"input": "a"}, [PACKED] * 2, "2 embeddings for 1 texts"),
        ({"input": "a", "dimensions": 1}, [PACKED], "2 dimensions, where 1"),
        ({"input": ["a", "b"]}, [VECTOR, [1.0]], "different sizes"),
    ],
)
def test_embeddings_that_were_not_asked_for_are_a_bad_answer(request_, vectors, fault):
    result = {"data": [{"embedding": vector} for vector in vectors]}
    with refused("bad_answer") as caught:
        openai_form(result, EMBEDDINGS, "m", job_id=JOB, request=request_)
    assert fault in str(caught.value)


def test_fewer_images_than_were_asked_for_are_incomplete():
    assert read({"images": [{"b64": "AAAA"}]}, RESPONSES, n=2).status == "incomplete"


FUNCTION = {"name": "f", "arguments": "{}"}
CALL = {"id": "c1", "type": "function", "function": FUNCTION}


def test_a_call_comes_back_in_the_form_of_its_request():
    for result in (chat("tool_calls", tool_calls=[CALL]), chat(None, function_call=FUNCTION)):
        [old] = read(result, CHAT, functions=[{"name": "f"}]).choices
        assert (old.finish_reason, old.message.tool_calls) == ("function_call", None)
        assert old.message.function_call.to_dict() == FUNCTION
        [new] = read(result, CHAT).choices
        assert (new.finish_reason, new.message.function_call) == ("tool_calls", None)
        assert new.message.tool_calls[0].function.to_dict() == FUNCTION
    [both] = read(chat(tool_calls=[CALL, CALL]), CHAT, functions=[{"name": "f"}]).choices
    assert both.message.function_call and len(both.message.tool_calls) == 2


@pytest.mark.parametrize(
    "result",
    [
        chat(tool_calls=[{"id": "c1", "type": "custom", "custom": {"name": "sh", "input": "ls"}}]),
        response({"type": "custom_tool_call", "call_id": "c1", "name": "sh", "input": "ls"}),
    ],
)
def test_a_custom_call_reaches_both_forms(result):
    [call] = read(result, CHAT).choices[0].message.tool_calls
    assert (call.id, call.custom.name, call.custom.input) == ("c1", "sh", "ls")
    [item] = read(result, RESPONSES).output
    assert (item.type, item.call_id, item.name, item.input) == (
        "custom_tool_call",
        "c1",
        "sh",
        "ls",
    )


def test_logprobs_reach_both_forms():
    token = {"token": "Hi", "logprob": -0.5, "bytes": [72, 105]}
    tokens = [token | {"top_logprobs": [token]}]
    in_chat = chat(content="Hi")
    in_chat["choices"][0]["logprobs"] = {"content": tokens}
    for result in (in_chat, response(said(HELLO | {"logprobs": tokens}))):
        assert read(result, CHAT).choices[0].logprobs.to_dict() == {"content": tokens}
        assert read(result, RESPONSES).output[0].content[0].to_dict()["logprobs"] == tokens
    in_chat["choices"][0]["logprobs"] = {"content": [token | {"bytes": None}]}
    assert read(in_chat, RESPONSES).output[0].content[0].logprobs[0].bytes == [72, 105]


def test_unknown_members_are_kept_at_every_level():
    signed = {"google": {"thought_signature": "c2ln"}}
    result = chat(content="Hi", mood="calm", tool_calls=[CALL | {"extra_content": signed}])
    result["choices"][0]["stop_reason"] = 7
    result |= {"citations": ["a"], "usage": USAGE | {"queue_time": 0.5, "cost": 9}}
    answer = read(result, CHAT)
    [choice] = answer.choices
    assert (answer.citations, choice.stop_reason, choice.message.mood) == (["a"], 7, "calm")
    assert choice.message.tool_calls[0].extra_content == signed
    assert answer.usage.model_extra == {"queue_time": 0.5}
    answer = read(result, RESPONSES)
    assert (answer.citations, answer.stop_reason, answer.usage.queue_time) == (["a"], 7, 0.5)
    assert (answer.output[0].mood, answer.output[1].extra_content) == ("calm", signed)
    answer = read({"data": [{"embedding": VECTOR, "truncated": True}], "node": "a"}, EMBEDDINGS)
    assert (answer.data[0].truncated, answer.node) == (True, "a")


def test_a_responses_result_keeps_its_other_items_and_its_annotations():
    note = {"type": "url_citation", "url": "u", "title": "t", "start_index": 0, "end_index": 1}
    image = {"type": "image_generation_call", "id": "ig", "status": "completed", "result": "AAAA"}
    result = response(said(HELLO | {"annotations": [note]}), image)
    message, other = read(result, RESPONSES).output
    assert (message.content[0].annotations[0].to_dict(), other.to_dict()) == (note, image)
    assert read(result, CHAT).choices[0].message.annotations[0].url_citation.url == "u"
