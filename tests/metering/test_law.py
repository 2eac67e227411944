"""The core's charges and audits equal the reference's, and every charge keeps its bounds."""

import pickle
import zlib
from functools import partial
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vorq_fast as vf
from common import CHAIN, FEES
from vorq_fast import metering
from vorq_fast import reference as vf_reference
from vorq_fast.reference import metering as reference

PIECES = ["a", "word", "lengthier", "A", "Z", " ", "  ", "\n", "7", "é", "я", "Я", "ぁ", "ヿ", "語"]
PIECES += ["😀", "\ud83c", "\udf89", "\0", "\x7f"]
PIECES += [" " * 31, "\n" * 40, "\u200b" * 33, "\U000e0020" * 65, "\\", "\\n", '":', ",", ", "]
texts = st.text() | st.lists(st.sampled_from(PIECES), max_size=60).map("".join)
BORDERS = [
    *range(0x200),
    *range(0x340, 0x360),
    0x61C,
    *range(0x1150, 0x1170),
    0x1680,
    *range(0x17B0, 0x1820),
    *range(0x1FF0, 0x2080),
    0x2800,
    0x3000,
    0x3164,
    *range(0xFDF0, 0x10000),
    *range(0x13420, 0x13450),
    *range(0x1BC90, 0x1BCB0),
    *range(0x1D170, 0x1D180),
    0xE0000,
    0xE0FFF,
    0xE1000,
]
junk = st.sampled_from([None, True, False, 0, 1.5, b"x", [], (), {}, {1: 2}, ["x"], {"text": "x"}])


def mostly(usual, odd=junk):
    return st.integers(0, 11).flatmap(lambda roll: odd if roll == 11 else usual)


def some_of(**fields):
    return st.fixed_dictionaries({}, optional={key: mostly(of) for key, of in fields.items()})


def sequences(of):
    lists = st.lists(mostly(of), max_size=3)
    return lists | lists.map(tuple)


_KINDS = """text output_text refusal message thinking reasoning_text summary_text reasoning.text
    reasoning.summary reasoning function custom function_call mcp_call mcp_approval_request
    tool_use server_tool_use mcp_tool_use custom_tool_call web_search_call computer_call shell_call
    local_shell_call file_search_call code_interpreter_call apply_patch_call redacted_thinking
    reasoning.encrypted reference tool_reference mcp_list_tools web_fetch_tool_result
    shell_call_output image_url"""
_PLACES = """text refusal content thinking summary function custom name arguments input action
    queries code operation transcript signature musing"""
_MEMBERS = """content refusal reasoning reasoning_content reasoning_details reasoning_text thinking
    thinking_blocks tool_calls function_call audio images output role annotations musing"""
KINDS, PLACES, MEMBERS = _KINDS.split(), _PLACES.split(), _MEMBERS.split()


def holding(names, values):
    return st.dictionaries(st.sampled_from(names), mostly(values), max_size=3)


def typed(values):
    kinds = mostly(st.sampled_from(KINDS))
    return st.builds(lambda held, kind: held | {"type": kind}, holding(PLACES, values), kinds)


said = texts | st.sampled_from(["one thought", "one\nthought", "x" * 64, "x" * 65])
parts = typed(said | holding(PLACES, said) | sequences(typed(said)))
messages = holding(MEMBERS, said | holding(PLACES, said) | sequences(parts | said))
chats = some_of(content=said, reasoning=said, thinking=said, tool_calls=sequences(parts))
replies = mostly(texts | chats | messages)


def checksum(text):
    """A count that differs if the two sides are shown different texts."""
    return zlib.crc32(text.encode()) % 50


counts = st.integers(0, 120) | st.sampled_from([4096, 2**32 - 1])
odd_numbers = st.floats() | st.sampled_from([-1, 5.0, -0.0, 2**32, 2**64, -(2**70), "5", 10**400])
reports = counts | odd_numbers | junk
arguments = mostly(counts, odd_numbers | junk)
bases = st.sampled_from(["estimate", "reported", "recount"])
records = st.tuples(
    mostly(st.sampled_from(["a", "b", 1]), st.sampled_from(["", "\ud83c", 2**63, "1"]) | junk),
    replies,
    mostly(counts, reports),
    st.none() | reports,
    mostly(st.sampled_from([None, "shy", "open", "known"])),
)
settings = st.tuples(
    st.sampled_from([0.1, 1, 1.5]),
    st.integers(2, 4),
    st.just(["shy"]),
    st.sampled_from([None, {"known": checksum, "shy": len}]),
)


def outcome(call, *values):
    try:
        return plain(call(*values))
    except vf.Error as error:
        return error.code, error.path


def plain(value):
    """A value of either side as its fields, with their types: 5 is not 5.0."""
    if isinstance(value, list):
        return [plain(item) for item in value]
    names = getattr(value, "__match_args__", ())
    return [repr(getattr(value, name)) for name in names] or value


def filled(side, settings, records):
    auditor = side.Auditor(*settings)
    return auditor, [outcome(auditor.record, *record) for record in records]


def findings(auditor):
    tallies = auditor.tallies()
    return plain(tallies), [tally.ratio for tally in tallies], plain(auditor.flagged())


@given(
    replies,
    st.none() | arguments,
    reports,
    mostly(bases),
    arguments,
    mostly(st.just(checksum), junk | st.just(str)),
)
def test_charge(reply, requested, reported, basis, floor, count):
    values = reply, requested, reported, basis, floor
    ours, twin = (partial(side.charge, count=count) for side in (metering, reference))
    assert outcome(ours, *values) == outcome(twin, *values)


@given(st.lists(texts, max_size=4), texts)
def test_padding_across_parts_and_inside_arguments(pieces, argument):
    call = {"name": "f", "arguments": {"a": argument}}
    reply = {"content": pieces, "reasoning": pieces[::-1], "function_call": call}

    def seen_by(side):
        seen = []
        side.charge(reply, 9999, basis="recount", count=lambda text: seen.append(text) or 1)
        return seen

    assert outcome(seen_by, metering) == outcome(seen_by, reference)


def test_both_sides_take_the_same_characters_for_blank():
    text = "".join(chr(code) * 65 + "a" for code in BORDERS)
    assert metering.allowance(text) == reference.allowance(text)


@pytest.mark.parametrize("kind", KINDS)
def test_every_type_of_part_with_its_text_in_every_place(kind):
    for place, held in product(PLACES, ["word " * 20, ["word " * 20], {"input": "word " * 20}]):
        reply = {"content": [{"type": kind, place: held}]}
        assert outcome(metering.allowance, reply) == outcome(reference.allowance, reply)


@given(replies)
def test_allowance(reply):
    assert outcome(metering.allowance, reply) == outcome(reference.allowance, reply)


@given(arguments, mostly(st.floats(0.01, 2000), reports), arguments | st.integers(0, 2**17))
def test_kudos(tokens, size, context_tokens):
    values = tokens, size, context_tokens
    assert outcome(metering.kudos, *values) == outcome(reference.kudos, *values)


@given(reports, reports, junk | sequences(texts) | texts)
def test_settings(threshold, min_replies, models):
    def made(side):
        auditor = side.Auditor(threshold, min_replies, models)
        return auditor.threshold, auditor.min_replies, auditor.hides_reasoning

    assert outcome(made, metering) == outcome(made, reference)


@given(settings, st.lists(records, min_size=4, max_size=10), st.integers(0, 10))
def test_auditors_agree_however_the_replies_were_shared_out(settings, records, cut):
    twin, refusals = filled(reference, settings, records)
    whole, core_refusals = filled(metering, settings, records)
    assert (core_refusals, findings(whole)) == (refusals, findings(twin))
    for side in (metering, reference):
        first, last = (filled(side, settings, some)[0] for some in (records[:cut], records[cut:]))
        assert findings(last.merge(pickle.loads(pickle.dumps(first)))) == findings(whole)


@given(texts, counts, reports, bases, counts)
def test_a_charge_keeps_its_bounds(reply, requested, reported, basis, floor):
    charge = metering.charge(reply, requested, reported, basis, floor, count=len)
    for tokens in (charge.tokens, charge.estimate):
        assert min(floor, requested) <= tokens <= requested
    assert charge.basis in (basis, "estimate")
    assert charge.basis != "estimate" or charge.tokens == charge.estimate
    assert charge.kudos() <= metering.kudos(requested)
    assert pickle.loads(pickle.dumps(charge)) == charge


@given(texts, st.integers(1, 50_000), counts, *[st.integers(0, 10**8)] * 3)
def test_a_price_is_what_the_exchange_settles(reply, requested, reported, rate_in, rate_out, size):
    rates, same = (side.Rates.from_atomic(rate_in, rate_out) for side in (vf, vf_reference))
    terms = vf.Terms(bytes(32), 3, 3600, rate_in, rate_out, size, requested, 7, 1_800_000_000)
    ours, twin = (s.charge(reply, requested, reported, "reported") for s in (metering, reference))
    paid = vf.settle(terms, FEES, completion=ours.tokens, network=CHAIN)
    assert ours.price(rates, size) == twin.price(same, size) == paid.charge
    assert 1 <= paid.charge <= rates.cap(vf.Units("text", size, requested))
