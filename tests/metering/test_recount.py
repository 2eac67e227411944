"""Charges and audits that count the generated text with the model's tokenizer."""

import gc
import pickle
import random
import weakref

import numpy as np
import pytest

from common import refused
from vorq_fast import metering

CALL = {"function": {"name": "look", "arguments": {"city": "Oslo"}}}


def words(text):
    return len(text.split())


def test_a_recount_is_bounded_like_any_other_count():
    reply = "字" * 200
    charge = metering.charge(reply, 512, 999, basis="recount", count=len)
    assert charge == metering.Charge(200, "recount", 50, 999)
    assert metering.charge(reply, 100, basis="recount", count=len).tokens == 100
    assert metering.charge("Hi", 100, basis="recount", count=lambda _: np.int64(1)).tokens == 20
    assert metering.charge(reply, 512, count=len).basis == "estimate"


def test_the_count_sees_what_the_estimate_sees_with_its_parts_joined():
    reply = {
        "content": ["Hel", {"type": "text", "text": "lo \ud83c"}],
        "reasoning": "Hm.",
        "reasoning_content": "Hm.",
        "tool_calls": [CALL],
    }
    seen = []
    charge = metering.charge(
        reply, 99, None, "recount", 0, count=lambda t: seen.append(t) or len(t)
    )
    assert seen == ["Hm.", "Hello \ufffd", "look", '{"city":"Oslo"}']
    assert (charge.tokens, charge.estimate) == (29, 8)


@pytest.mark.parametrize("count", [None, 5, str, lambda _: -1, lambda _: 1.5, lambda _: [1, 2]])
def test_a_count_that_gives_no_number_is_refused(count):
    with refused("invalid_field", "count") as caught:
        metering.charge("secret", 99, basis="recount", count=count)
    assert "secret" not in str(caught.value)


def test_a_count_that_raises_leaves_no_trace():
    auditor = metering.Auditor(counts={"m": lambda _: 1 // 0})
    with pytest.raises(ZeroDivisionError):
        auditor.record("w", "Hi", 5, model="m")
    assert auditor.tallies() == []


@pytest.mark.parametrize("blank", [" ", "\n", " \t", "\u200b", "\u3164", "\u2800", "\U000e0041"])
def test_invisible_padding_earns_nothing(blank):
    padded, seen = "Paris." + blank * 2048, "Paris." + (blank * 64)[:64]
    for reply in (padded, {"reasoning": padded}, {"content": ["Paris.", *[blank * 8] * 256]}):
        assert metering.charge(reply, 512).tokens == 20
        assert metering.charge(reply, 512, basis="recount", count=len).tokens == 70
    assert metering.allowance(padded) == metering.allowance(seen)
    call = {"function_call": {"name": "f", "arguments": {"a": padded}}}
    assert metering.charge(call, 512).tokens < 40
    auditor = metering.Auditor()
    for _ in range(10):
        auditor.record("padder", padded, 512)
    assert [flag.worker for flag in auditor.flagged()] == ["padder"]


def test_a_run_of_64_is_counted_whole():
    reply = ("a" + " " * 64) * 10
    assert metering.charge(reply, 999, basis="recount", count=len).tokens == len(reply)


def test_a_tenth_more_is_flagged_and_the_servers_marks_are_not():
    auditor, rng = metering.Auditor(counts={"m": words}), random.Random(0)
    for _ in range(30):
        tokens = rng.randint(30, 300)
        reply = "word " * tokens
        auditor.record("adds a tenth", reply, round(1.1 * (tokens + 1)), model="m")
        auditor.record("unknown model", reply, round(1.1 * (tokens + 1)), model="other")
        auditor.record("honest", reply, tokens + 7, model="m")
        auditor.record("terse", "Yes.", 8, model="m")
        auditor.record("calls", {"tool_calls": [CALL]}, 2 + 30, model="m")
        auditor.record("thinks", {"reasoning": "Hm.", "content": "No."}, 2 + 14, model="m")
    [flag] = auditor.flagged()
    assert (flag.worker, flag.yardstick) == ("adds a tenth", "recount")
    assert "recount explains" in flag.evidence


def test_slack_elsewhere_does_not_hide_what_a_recount_shows():
    auditor = metering.Auditor(counts={"m": words})
    for _ in range(10):
        auditor.record("w", "word " * 200, 220, model="m")
        auditor.record("w", "word " * 2000, 2000, model="other")
        auditor.record("w", {"tool_calls": [CALL] * 5}, 10, model="m")
    assert [tally.yardstick for tally in auditor.tallies()] == ["allowance", "recount"]
    assert [flag.yardstick for flag in auditor.flagged()] == ["recount"]


def test_hidden_reasoning_is_excused_only_for_a_model_that_hides_it():
    auditor = metering.Auditor(hides_reasoning=["shy"], counts={"shy": words, "open": words})
    for model in ["shy", "open"] * 10:
        auditor.record(model, "word " * 100, 601, reasoning_tokens=500, model=model)
    assert [flag.worker for flag in auditor.flagged()] == ["open"]


def test_an_auditor_is_merged_across_processes_even_if_its_function_cannot_be_pickled():
    counts = {"m": lambda text: len(text), "n": len}
    theirs = metering.Auditor(counts=counts)
    theirs.record("w", "Hello", 5, model="m")
    copy = pickle.loads(pickle.dumps(theirs))
    copy.record("w", "Hello", 5, model="n")
    with refused("invalid_field", "counts"):
        copy.record("w", "Hello", 5, model="m")
    [tally] = metering.Auditor(counts=counts).merge(copy).tallies()
    assert (tally.replies, tally.yardstick) == (2, "recount")
    with refused("invalid_field", "other"):
        metering.Auditor().merge(copy)


def test_an_auditor_whose_function_refers_back_to_it_is_freed():
    class Owner:
        def count(self, text):
            return len(text)

    owner = Owner()
    owner.auditor = metering.Auditor(counts={"m": owner.count})
    alive = weakref.ref(owner)
    del owner
    gc.collect()
    assert alive() is None
