"""The law for respelling: the same words or the same refusal, from a value and from its text."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vorq_fast as vf
from law import jobs
from law.market import network
from law.spellings import CASES, UNCHANGED
from law.twins import Refusal, agree, agree_on_a_request, hold, outcome, share
from law.values import changed, mostly
from vorq_fast.reference.respelling.vocabulary import READ

VENUES = ["chain", "prepaid", "private"]


def check(case):
    venue, request, hints = case

    def respelled(side, request):
        on = network(side, venue)
        return (
            side.respell(request, on, **hints),
            side.measure(request, on, **hints),
            side.dropped_keys(request, on, **hints),
        )

    result = agree_on_a_request(respelled, request)
    return result if isinstance(result, Refusal) else result[1]


def hints_of(case):
    return {"expect": case.expect, "units_out": case.units_out}


@pytest.mark.parametrize("venue", VENUES)
def test_each_respelling_and_each_refusal(venue):
    rng = random.Random(0)
    for case in CASES:
        check((venue, case.request, hints_of(case)))
        check((venue, shuffled(case.request, rng), hints_of(case)))


_KEYS = sorted({key for case in CASES for key in case.request})


@st.composite
def near(draw):
    """One case or two in one request, with a few changes."""
    cases = draw(st.lists(st.sampled_from(CASES), min_size=1, max_size=2))
    request = {key: held for case in cases for key, held in case.request.items()}
    hints = draw(mostly(st.just(hints_of(cases[0])), jobs.hints))
    request = shuffled(request, draw(st.randoms(use_true_random=True)))
    return draw(st.sampled_from(VENUES)), draw(changed(st.just(request), _KEYS)), hints


def shuffled(value, rng):
    if isinstance(value, dict):
        return {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}
    return [shuffled(item, rng) for item in value] if isinstance(value, list) else value


_ITEMS = [
    item
    for case in CASES
    if isinstance(case.request.get("input"), list)
    for item in case.request["input"]
    if isinstance(item, dict) and not isinstance(case.outcome, tuple)
]


@share(2)
@given(st.lists(st.sampled_from(_ITEMS), max_size=7), st.sampled_from([{}, {"system": "a"}]))
def test_items_in_any_sequence(items, system):
    request = {"input": items, **system}
    if not isinstance(check(("chain", request, {})), Refusal):
        once = vf.respell(request, network(vf, "chain"))
        assert vf.respell(once, network(vf, "chain")) == once


@share(2)
@given(
    st.sampled_from(READ),
    st.lists(
        st.tuples(st.integers(0, 20), st.text("aes_S", max_size=2), st.integers(0, 2)), max_size=2
    ),
)
def test_keys_near_those_that_are_read(key, edits):
    for at, new, lost in edits:
        key = key[:at] + new + key[at + lost :]
    check(("chain", {"input": "Hi", key: 1}, {}))


def test_requests_near_them():
    reaching = "text image video unsupported_request ambiguous_request wrong_shape invalid_field"
    hold(check, {near(): 4}, reaching, kind="shape")


@share(1)
@given(near())
def test_respelling_twice_changes_nothing_more(case):
    venue, request, hints = case
    once = outcome(vf.respell, request, network(vf, venue), **hints)
    if not isinstance(once, Refusal):
        assert vf.respell(once, network(vf, venue), **hints) == once


def test_a_request_that_needs_no_change_keeps_its_bytes():
    for case in UNCHANGED:
        sealed = agree(
            lambda side, case=case: side.respell(
                case.request, network(side, "chain"), **hints_of(case)
            )
        )
        assert vf.canonicalize(sealed) == vf.canonical_json(case.request)
        assert len(sealed) == len(vf.canonical_json(case.request))
