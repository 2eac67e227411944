"""What reaches the model through the gateway, and what its tenants are told of the answer."""

import json

import openai
import pytest

from gateway.rig import chat
from law.spellings import FIELDS, SCHEMA
from vorq_fast.sandbox import work

CUT = "The total is 1"


@pytest.fixture
def model(monkeypatch):
    """Keeps each request that the sandbox's provider opens, and lets `choice` change its answer."""

    def reply_to(order, *rest, real=work.reply_to):
        reply_to.requests.append(order.input)
        reply = real(order, *rest)
        reply.output["choices"][0] |= reply_to.choice
        return reply

    reply_to.requests, reply_to.choice = [], {}
    monkeypatch.setattr(work, "reply_to", reply_to)
    return reply_to


def test_a_schema_reaches_the_model_in_its_order(client, model):
    form = {"type": "json_schema", "json_schema": SCHEMA}
    client.chat.completions.create(**chat(response_format=form))
    flat = {"format": {"type": "json_schema", **SCHEMA}}
    client.responses.create(model="chat-small", input="What is 9 plus 6?", text=flat)
    assert [json.dumps(FIELDS) in json.dumps(each) for each in model.requests] == [True, True]


def test_a_generation_that_broke_off_is_a_failure_that_is_not_bought_again(client, model):
    model.choice = {"message": {"content": CUT}, "finish_reason": "abort"}
    with pytest.raises(openai.APIStatusError, match="abort") as caught:
        client.chat.completions.create(**chat())
    error = caught.value.body
    assert error["code"] == "generation_failed" and len(model.requests) == 1
    assert error["answer"]["choices"][0]["message"]["content"] == CUT
    seen = []
    with pytest.raises(openai.APIError, match="abort") as caught:
        seen.extend(client.chat.completions.create(**chat(stream=True)))
    assert CUT in f"{seen} {caught.value.body}"


def test_legacy_functions_get_a_function_call(client):
    [choice] = client.chat.completions.create(**chat(functions=[{"name": "weather"}])).choices
    assert (choice.finish_reason, choice.message.function_call.name) == ("function_call", "weather")


def test_a_reference_to_an_earlier_answer_is_refused_with_the_setting_to_use(client):
    with pytest.raises(openai.BadRequestError, match="store: false"):
        client.responses.create(model="chat-small", input=[{"type": "item_reference", "id": "m"}])
