"""Requests in the shapes that real clients send by default, from our reader to the model.

Each is the second turn of a tool loop.
"""

import json

import pytest

from common import ASK, BUILDER, refused
from law.spellings import FIELDS, FUNCTION, HI, TOOL, call, call_item, result, said, texts
from oracle.test_provider import DRIVER, MODEL, claimed
from vorq_fast._openai import CHAT, EMBEDDINGS, RESPONSES, read_request

BRIEF = said("system", "Be brief.")
TURN = said("assistant", None) | {"tool_calls": [call("a")]}
THOUGHT = {
    "type": "reasoning",
    "id": "rs_1",
    "summary": [],
    "content": texts("reasoning_text", "?"),
}
CALL = call_item("a") | {"id": "fc_1", "status": "completed"}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": "Rain"}
FLAT = {"tools": [{"type": "function", **FUNCTION, "strict": True}]}
STREAMED = {"stream": True, "stream_options": {"include_usage": True}}


def chat(turn, **rest):
    return CHAT, {"messages": [BRIEF, HI, turn, result("a")], "tools": [TOOL], **rest}


def responses(*items, **rest):
    return RESPONSES, {"input": [*items, OUTPUT], **FLAT, **rest}


LOOPS = {
    "openai, chat": chat(TURN | {"refusal": None, "parsed": None, "annotations": []}),
    "openai, Responses": responses(BRIEF, HI, THOUGHT, CALL),
    "pydantic-ai, chat": chat(TURN | {"reasoning_content": "?"}, tool_choice="auto", **STREAMED),
    "pydantic-ai, Responses": responses(
        HI,
        THOUGHT | {"encrypted_content": None},
        call_item("a"),
        instructions="Be brief.",
        tool_choice="auto",
        stream=False,
    ),
    "LangChain, chat": chat(TURN, stream=False),
    "LangChain, Responses": responses(
        BRIEF | {"type": "message"},
        HI | {"type": "message"},
        THOUGHT | {"content": [], "status": "in_progress"},
        CALL,
        stream=True,
    ),
    "openai-agents, chat": chat(TURN, stream=True),
    "openai-agents, Responses": responses(HI, THOUGHT, CALL, instructions="Be brief.", include=[]),
}


def opened(route, body):
    return claimed(BUILDER.build(read_request(route, {"model": "m", **body}).line, ASK))


@pytest.mark.parametrize("client", LOOPS)
def test_a_tool_loop_reaches_the_model_whole(client):
    body = DRIVER._openai_chat_body(*opened(*LOOPS[client]), MODEL)
    system, user, turn, answer = body["messages"]
    assert (system, user, turn["tool_calls"], answer) == (BRIEF, HI, [call("a")], result("a"))
    assert json.dumps(body["tools"][0]["function"]["parameters"]) == json.dumps(FIELDS)


def test_an_earlier_answer_goes_back_as_a_string_that_a_responses_backend_takes():
    earlier = said("assistant", [{"type": "output_text", "text": "Hello.", "annotations": []}])
    earlier |= {"type": "message", "id": "msg_1", "status": "completed"}
    request = {
        "input": [said("user", texts("input_text", "Hi")), THOUGHT, earlier, HI],
        "tools": [],
    }
    body = DRIVER._openai_responses_body(*opened(RESPONSES, request), MODEL)
    assert body["input"] == [HI, said("assistant", "Hello."), HI]


def test_embeddings_pass_as_text_and_langchains_token_ids_name_their_setting():
    request = {"input": ["a", "b"], "encoding_format": "base64"}
    assert DRIVER._openai_embeddings_body(opened(EMBEDDINGS, request)[0], MODEL) == request | MODEL
    with refused("unsupported_request", "body.input") as caught:
        opened(EMBEDDINGS, request | {"input": [[791, 8415]]})
    assert "check_embedding_ctx_length=False" in str(caught.value)
