"""All that a model generated is counted, in the form that each server gives it."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from common import refused
from vorq_fast import metering
from vorq_fast.reference import metering as reference

LONG = ("Both roads end at the harbour, but one is shut. " * 90)[:4200]
ANSWER = "Take the coast road."
TEXT = {"type": "text", "text": ANSWER}
OPAQUE = "c2VjcmV0" * 100
ARGUMENTS = {"q": LONG[:-12]}  # With the name, 4,200 characters as compact JSON.
CALL = {"name": "find", "arguments": LONG[:-4]}


@pytest.fixture(params=[metering, reference], ids=["core", "reference"])
def side(request):
    return request.param


def message(content=ANSWER, **members):
    return {"role": "assistant", "content": content, **members}


def response(*items):
    said = {"type": "message", "content": [{"type": "output_text", "text": ANSWER}]}
    echo = {"instructions": LONG, "reasoning": {"effort": "low"}, "text": {"format": {}}}
    return {"object": "response", "output": [*items, said], "output_text": ANSWER, **echo}


def reasoning(**members):
    return {"type": "reasoning", "id": "rs_1", "encrypted_content": OPAQUE, **members}


HALVES = [{"type": "reasoning.text", "text": half} for half in (LONG[:99], LONG[99:])]
FORMS = {
    "vLLM": message(reasoning=LONG, refusal=None, annotations=None, audio=None, tool_calls=[]),
    "vLLM under two names": message(reasoning=LONG, reasoning_content=LONG),
    "Ollama": message(thinking=LONG, images=None),
    "Ollama's call": message(tool_calls=[{"function": {"name": "find", "arguments": ARGUMENTS}}]),
    "OpenRouter": message(
        reasoning=LONG, reasoning_details=[*HALVES, {"type": "reasoning.encrypted", "data": OPAQUE}]
    ),
    "OpenRouter's details": message(reasoning_details=HALVES),
    "Mistral": message(
        [{"type": "thinking", "thinking": [{"type": "text", "text": LONG}]}, TEXT], prefix=False
    ),
    "Anthropic": message(
        [
            {"type": "thinking", "thinking": LONG, "signature": OPAQUE},
            {"type": "redacted_thinking", "data": OPAQUE},
            {"type": "web_search_tool_result", "content": [{"title": LONG}]},
            TEXT,
        ],
        type="message",
        stop_reason="end_turn",
        usage={"output_tokens": 9},
    ),
    "Anthropic's call": message([TEXT, {"type": "tool_use", "name": "find", "input": ARGUMENTS}]),
    "LiteLLM": message(
        reasoning_content=LONG, thinking_blocks=[{"type": "thinking", "thinking": LONG}]
    ),
    "a refusal": message(refusal=LONG),
    "a refusal part": message([TEXT, {"type": "refusal", "refusal": LONG}]),
    "a legacy call": message(function_call=CALL),
    "a custom call": message(
        tool_calls=[{"type": "custom", "custom": {"name": "find", "input": LONG[:-4]}}]
    ),
    "a transcript": message(audio={"data": OPAQUE, "transcript": LONG}),
    "a summary": response(reasoning(summary=[{"type": "summary_text", "text": LONG}])),
    "raw reasoning": response(
        reasoning(summary=[], content=[{"type": "reasoning_text", "text": LONG}])
    ),
    "a Responses call": response({"type": "function_call", "call_id": "call_1", **CALL}),
}


@pytest.mark.parametrize("reply", FORMS.values(), ids=FORMS)
def test_each_form_counts_its_text_once(side, reply):
    assert side.charge(reply, 8192).tokens == 1055
    auditor = side.Auditor()
    for _ in range(10):
        auditor.record("honest", reply, 1100)
    assert auditor.flagged() == []


def test_a_refusal_with_no_content(side):
    assert side.charge({"content": None, "refusal": LONG}).tokens == 1050


def test_different_reasoning_under_two_names_counts_twice(side):
    assert side.charge(message("", reasoning=LONG, thinking=LONG.upper())).tokens == 2100


@pytest.mark.parametrize(
    ("reply", "path"),
    [
        (message([TEXT, {"type": "musing", "text": LONG}]), "content[1]"),
        (message([{"type": "text", "value": LONG}]), "content[0].value"),
        (message([{"type": "thinking", "content": LONG}]), "content[0].content"),
        (message(tool_calls=[{"type": "spell", "spell": CALL}]), "tool_calls[0]"),
        (message(function_call={"name": "find", "parameters": LONG}), "function_call.parameters"),
        (message(analysis={"steps": [LONG]}), "analysis"),
        (message(None, text="Hi"), "text"),
        (message(images=[{"type": "image_url"}]), "images"),
        (response({"type": "image_generation_call", "result": OPAQUE}), "output[0]"),
    ],
    ids=range(9),
)
def test_text_that_cannot_be_placed_is_refused(side, reply, path):
    for count in (side.charge, side.allowance):
        with refused("unsupported_part", f"reply.{path}") as caught:
            count(reply)
        assert LONG[:20] not in str(caught.value)


def test_an_unknown_id_or_number_is_no_text(side):
    reply = message(LONG, trace_id="0b9f6a52-7c1e-4d0a-9a53-1f6f3b2f8e11", token_ids=[7] * 900)
    assert side.charge(reply).tokens == 1050


def test_a_part_that_holds_itself(side):
    part = {"type": "thinking"}
    part["thinking"] = [part]
    with refused("too_deep"):
        side.charge(message([part]))


def test_a_count_above_the_default_ceiling_is_not_cut_to_it(side):
    assert side.charge("x" * 16_384).tokens == 4096
    assert side.charge("x" * 128_000, 32_000).tokens == 32_000
    assert side.charge("", reported=9000).tokens == 20
    for reply, reported in (("x" * 128_000, None), ("x" * 16_385, 5), ("", 4097)):
        with refused("invalid_field", "requested"):
            side.charge(reply, reported=reported, basis="reported")


@pytest.mark.parametrize("kind", [np.int64, np.uint16, np.float32, np.float64, Decimal, Fraction])
def test_a_count_of_any_numeric_type(side, kind):
    charge = side.charge("", kind(1000), kind(900), "reported")
    assert (charge.tokens, charge.basis, charge.reported) == (900, "reported", 900)
    auditor = side.Auditor()
    auditor.record("w", "", kind(900), kind(800))
    assert (auditor.tallies()[0].reported, auditor.tallies()[0].hidden) == (900, 800)


@pytest.mark.parametrize("report", [np.True_, np.float32(2.5), np.int8(-1), Decimal("sNaN"), 9j])
def test_what_is_no_count_in_any_type(side, report):
    assert side.charge("", 1000, report, "reported").basis == "estimate"


def test_a_ceiling_as_a_request_may_spell_it(side):
    assert side.charge(LONG, "512").tokens == side.charge(LONG, 512.0).tokens == 512
