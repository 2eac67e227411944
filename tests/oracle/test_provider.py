"""What VORQ's provider daemon would send to the model for our orders. No socket is opened."""

import json
import random
from types import SimpleNamespace

import pytest
from vorqd.backend import NEVER_FORWARDED, OPENAI_CHAT_PARAMS, BackendDriver, plan_media_units

import vorq_fast as vf
from common import ASK, BUILDER, CHAIN, PROVIDER, RATES, ROOT
from law.spellings import FRENCH, FUNCTION, HI, SCHEMA, TOOL
from vorq_fast import batch
from vorq_fast.reference.respelling.vocabulary import DROPPED

DRIVER = BackendDriver(client=None, mapping=None)
MODEL = {"model": "served"}

RESPONSES_REQUEST = {
    "instructions": "Answer in French.",
    "input": "Hi",
    "text": {"format": {"type": "json_schema", **SCHEMA}},
    "reasoning": {"effort": "high"},
    "tools": [{"type": "function", **FUNCTION}],
    "tool_choice": {"type": "function", "name": "weather"},
    "max_output_tokens": 300,
}


def claimed(order, shape="text"):
    """The request as the provider opens it, and its job."""
    request = vf.open_order(order.body, CHAIN, PROVIDER, shape).input
    units = {"units_in": order.terms.units_in, "units_out": order.terms.units_out}
    return request, SimpleNamespace(modality=shape, **units)


def ask_for(shape):
    return vf.Ask(3, 7, PROVIDER, RATES, shape=shape)


def test_a_chat_backend_gets_all_of_a_responses_request():
    body = DRIVER._openai_chat_body(*claimed(BUILDER.build(RESPONSES_REQUEST, ASK)), MODEL)
    assert body["messages"] == [FRENCH, HI]
    assert body["response_format"] == {"type": "json_schema", "json_schema": SCHEMA}
    assert (body["reasoning_effort"], body["max_tokens"], body["tools"]) == ("high", 300, [TOOL])
    assert body["tool_choice"] == {"type": "function", "function": {"name": "weather"}}


def test_a_responses_backend_gets_it_back_in_its_own_words():
    body = DRIVER._openai_responses_body(*claimed(BUILDER.build(RESPONSES_REQUEST, ASK)), MODEL)
    assert body["input"] == [FRENCH, HI]
    for name in ("text", "reasoning", "tools", "tool_choice", "max_output_tokens"):
        assert body[name] == RESPONSES_REQUEST[name]


def test_without_respelling_the_provider_drops_them():
    order = BUILDER.build(RESPONSES_REQUEST, ASK, respell=False)
    body = DRIVER._openai_chat_body(*claimed(order), MODEL)
    assert body["messages"] == [HI]
    assert not body.keys() & {"response_format", "text", "reasoning_effort", "reasoning"}


def test_legacy_functions_arrive_as_tools():
    order = BUILDER.build({"messages": [HI], "functions": [FUNCTION], "function_call": "auto"}, ASK)
    body = DRIVER._openai_chat_body(*claimed(order), MODEL)
    assert (body["tools"], body["tool_choice"]) == ([TOOL], "auto")


@pytest.mark.parametrize(
    ("shape", "words", "rendered"),
    [
        ("image", {"size": "1536x1024", "n": 4}, {"width": 1536, "height": 1024, "num_images": 4}),
        ("image", {}, {"width": 1024, "height": 1024, "num_images": 1}),
        ("video", {"resolution": "720p", "seconds": 8}, {"width": 1280, "duration_secs": 8}),
        ("video", {"size": "720x1280", "seconds": "4"}, {"height": 1280, "duration_secs": 4}),
        ("video", {}, {"width": 1024, "height": 1024, "duration_secs": 5}),
    ],
)
def test_media_is_rendered_whole_at_the_size_that_was_asked_for(shape, words, rendered):
    request, job = claimed(BUILDER.build({"prompt": "A fox", **words}, ask_for(shape)), shape)
    planned, units = plan_media_units(job, request)
    assert rendered.items() <= planned.items() and units == job.units_out


def test_the_model_gets_all_that_each_example_line_asks_for():
    market = batch.Market.load(ROOT / "examples/market.json")
    lines = vf.parse_lines((ROOT / "examples/requests.jsonl").read_bytes().splitlines())
    assert any(b'"instructions"' in line.request for line in lines)
    for line in lines:
        shape, asked = market.asks[line.model].shape, json.loads(line.request)
        request, job = claimed(BUILDER.build(line, ask_for(shape)), shape)
        if shape != "text":
            planned, units = plan_media_units(job, request)
            assert asked.items() <= planned.items() and units == job.units_out
            continue
        body = DRIVER._openai_chat_body(request, job, MODEL)
        if "instructions" in asked:
            said = {"system": asked.pop("instructions"), "user": asked.pop("input")}
            asked["messages"] = [{"role": role, "content": text} for role, text in said.items()]
        for ceiling in asked.keys() & {"max_output_tokens", "max_completion_tokens"}:
            asked["max_tokens"] = asked.pop(ceiling)
        assert body == asked | MODEL


@pytest.mark.parametrize("seed", range(5))
def test_the_providers_request_has_each_schema_in_the_callers_order(seed):
    names = random.Random(seed).sample(["reasoning", "answer", "steps", "city", "b", "A"], 6)
    schema = {"type": "object", "properties": {name: {"type": "string"} for name in names}}
    function = FUNCTION | {"parameters": schema}
    for spelling in [
        {"response_format": {"type": "json_schema", "json_schema": SCHEMA | {"schema": schema}}},
        {"text": {"format": {"type": "json_schema", **SCHEMA, "schema": schema}}},
        {"guided_json": schema},
        {"tools": [{"type": "function", "function": function}]},
        {"functions": [function]},
        {"input": [{"type": "additional_tools", "tools": [{"type": "function", **function}]}, HI]},
    ]:
        request = {"input": "What is 9 plus 6?"} | spelling
        [line] = vf.parse_lines([json.dumps({"body": {"model": "m", **request}})])
        for given in (request, json.dumps(request).encode(), line):
            opened = claimed(BUILDER.build(given, ASK))
            for build in (DRIVER._openai_chat_body, DRIVER._openai_responses_body):
                assert json.dumps(schema) in json.dumps(build(*opened, MODEL))


def test_our_list_of_what_is_read_is_the_providers():
    options = dict.fromkeys(OPENAI_CHAT_PARAMS | NEVER_FORWARDED | {"house_style"}, 1)
    request = {"input": "Hi"} | options | {"max_tokens": 9}
    passed = DRIVER._openai_chat_body(request, SimpleNamespace(units_out=9), MODEL)
    assert vf.dropped_keys(request, CHAIN, respell=False) == sorted(options.keys() - passed.keys())
    assert not DROPPED.keys() & OPENAI_CHAT_PARAMS


def test_no_null_and_no_lone_top_logprobs_reaches_a_backend():
    request, _ = claimed(BUILDER.build({"input": "a", "encoding_format": None}, ASK, units_out=0))
    assert DRIVER._openai_embeddings_body(request, MODEL)["encoding_format"] == "base64"
    asked = {"input": "Hi", "top_logprobs": 2, "include": ["message.output_text.logprobs"]}
    body = DRIVER._openai_chat_body(*claimed(BUILDER.build(asked | {"seed": None}, ASK)), MODEL)
    assert (body["logprobs"], body["top_logprobs"]) == (True, 2) and "seed" not in body
