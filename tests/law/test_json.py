"""The law for canonical JSON and for unit counting."""

import json
import subprocess
import sys
from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vorq_fast as vf
from common import RATES
from law import jobs
from law.twins import Refusal, agree, agree_on_a_request, hold, json_text, outcome, share
from law.values import Unloaded, json_texts, odd_tokens, texts, unwritable, values

# The reader takes other paths where it has room to read ahead and behind.
PADDING = b" " * 64


def check_value(value):
    written = agree(lambda side: side.canonical_json(value))
    if (text := json_text(value)) is not None:
        assert agree(lambda side: side.canonicalize(text)) == written
    return written


def check_text(text):
    written = agree(lambda side: side.canonicalize(text))
    if not isinstance(written, Refusal):
        assert vf.canonicalize(PADDING + text.removeprefix(b"\xef\xbb\xbf") + PADDING) == written
        # A duplicate key can hide an integer that is too long for `int`.
        value = json.loads(text, parse_int=lambda digits: int(Decimal(digits)))
        assert written == vf.canonical_json(value) == vf.canonicalize(written)
    with suppress(UnicodeDecodeError):
        as_str = text.decode()
        assert agree(lambda side: side.canonicalize(as_str)) == written
    return written


def check_count(case):
    request, rules, hints = case

    def count(side, request):
        return side.count_units(request, rules=rules, **hints)

    return agree_on_a_request(count, request)


UNWRITABLE = "not_finite lone_surrogate invalid_object_key long_integer too_deep"


def test_canonical_json():
    hold(
        check_value,
        {values: 1, unwritable.map(lambda bad: {"a": [bad]}): 0.3},
        f"{UNWRITABLE} invalid_type cycle",
    )


def test_canonicalize():
    hold(check_text, {json_texts: 1, odd_tokens: 0.2}, f"{UNWRITABLE} invalid_json")


@pytest.mark.parametrize("inside", ["\ud83c", "\\\ud800", "\ud83d\ude00", "\ud83d\\ude00"])
def test_a_raw_surrogate_in_a_str_is_never_repaired(inside):
    assert agree(lambda side: side.canonicalize(f'["{inside}"]')) == Refusal("lone_surrogate", None)


@share(0.3)
@given(st.lists(st.tuples(st.integers(16_380, 16_390) | st.integers(0, 50_000), texts), max_size=3))
def test_strings_longer_than_the_writers_pieces(runs):
    check_value({"input": ["a" * length + tail for length, tail in runs]})


def test_count_units():
    wanted = """text image video not_an_object invalid_field ambiguous_request wrong_shape
        units_overflow reference_limit reasoning_budget unsupported_part too_many_images"""
    families = {st.tuples(edge, jobs.rules, st.just({})): 0.15 for edge in jobs.EDGES}
    families[st.tuples(jobs.requests, jobs.rules, jobs.hints)] = 1.2
    hold(check_count, families, wanted, kind="shape")


def test_a_dict_that_stores_nothing_and_says_otherwise():
    assert agree(lambda side: side.canonical_json([Unloaded()])) == Refusal("invalid_type", "[0]")
    assert agree(lambda side: side.count_units(Unloaded())) == Refusal("not_an_object", None)


_SPELLINGS = ["k{}", "\\u006b{}", "{}\\n", "é{}", "\\ud83d\\ude00{}", "\uffff{}"]


@share(0.1)
@given(st.randoms(use_true_random=True), st.sampled_from(["", "", '"\\ud800":1,"\ufffd":2,']))
def test_text_with_over_a_thousand_members(rng, first):
    def crowded(inner):
        keys = (rng.choice(_SPELLINGS).format(rng.randrange(400)) for _ in range(1030))
        members = "".join(f'"{key}":{number},' for number, key in enumerate(keys))
        return f'{{{first}{members}"k7":{inner}}}'

    check_text(crowded(f"[{crowded(0)},{crowded(1)}]").encode())


def test_a_cycle_in_a_large_value():
    value = {"a": "x" * (5 << 20)}
    value["b"] = value
    assert agree(lambda side: side.canonical_json(value)) == Refusal("cycle", "b")


def test_a_small_value_that_repeats_past_the_size_limit():
    value = ["x" * 2**20]
    for _ in range(40):
        value = [value, value]
    refusal = Refusal("too_large", None)
    assert agree(lambda side: side.count_units({"input": value})) == refusal
    assert agree(lambda side: side.read_result({"output": value}, side.Rates("1", "2"))) == refusal


ALONE = """
import sys, types
sys.modules["vorq_fast"] = package = types.ModuleType("vorq_fast")
package.__path__ = sys.argv[1:]
from vorq_fast import reference
print(reference.Rates("0.05", "0.40").cap(reference.count_units(b'{"max_tokens": 100}')))
assert "vorq_fast._core" not in sys.modules
"""


def test_the_reference_counts_and_prices_without_the_core_or_any_package():
    ran = subprocess.run([sys.executable, "-IS", "-c", ALONE, *vf.__path__], capture_output=True)
    assert (ran.stdout.strip(), ran.stderr) == (b"41", b"")


def check_raw(text):
    """`raw` is what `json.loads` gives, in the same order and with the same types."""
    output = b'{"text":"","extra":%b%b}' % (PADDING, text + PADDING)
    result = outcome(vf.read_result, output, RATES)
    if not isinstance(result, Refusal):
        assert repr(vf.read_result(output, RATES).raw) == repr(json.loads(output))


@given(json_texts | odd_tokens)
def test_a_results_raw_is_what_python_loads(text):
    check_raw(text)


_NUMBERS = st.one_of(
    st.floats(allow_nan=False, allow_infinity=False).map(repr),
    st.floats(-100, 100).map(repr),
    st.builds("{:.{}f}".format, st.floats(-1e17, 1e17) | st.floats(-1, 1), st.integers(0, 24)),
    st.builds(
        lambda n, places: repr(n / 10**places), st.integers(-(10**13), 10**13), st.integers(0, 9)
    ),
)


@given(st.lists(_NUMBERS, min_size=8, max_size=40))
def test_lists_of_numbers(numbers):
    text = f"[{','.join(numbers)}]".encode()
    check_text(text)
    check_raw(text)
    check_value(json.loads(text))


_PARTS = [
    "\\\\",
    '\\"',
    "\\n",
    "\\/",
    "u",
    "\\u00e9",
    "\\u65e5",
    "\\ud83d",
    "\\ude00",
    "é",
    "\\u0022",
]


@given(
    st.lists(st.lists(st.sampled_from(_PARTS) | st.integers(0, 70).map("a".__mul__), max_size=40))
)
def test_escapes_at_every_place_in_long_strings(strings):
    members = (f'"{"".join(parts)}":["{"".join(reversed(parts))}"]' for parts in strings)
    text = f"{{{','.join(members)}}}".encode()
    check_text(text)
    check_raw(text)


_KEYS = st.builds(
    "{}{}".format, st.sampled_from(["", "column_", "\0" * 7, "k" * 70]), st.text("a\0é", max_size=9)
)


@given(st.lists(_KEYS, max_size=40), st.lists(st.integers(0, 40), max_size=6))
def test_records_whose_keys_share_their_starts(keys, deleted):
    records = [dict.fromkeys(keys, 0) for _ in deleted]
    for record, at in zip(records, deleted, strict=True):
        # The next record has the same keys, or another order of them, in a table with a hole.
        record.update({key: record.pop(key) + 1 for key in list(record)[at : at + 1]})
    check_value(records)
    check_text(f"{{{','.join(f'{json.dumps(key)}:{n}' for n, key in enumerate(keys))}}}".encode())


@given(
    st.lists(st.integers(0, 10**6) | st.booleans() | st.none(), min_size=16), values | unwritable
)
def test_long_lists_of_short_values_around_any_other(short, other):
    check_value([*short * 3, other, *short])


def test_the_dicts_of_instances():
    class Point:
        def __init__(self, **members):
            for name, value in members.items():
                setattr(self, name, value)

    check_value([vars(Point(y=1, x=2)), vars(Point(x=3, y=4)), vars(Point(y=5)), vars(Point())])
