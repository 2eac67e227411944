"""Canonical JSON on the small inputs that have broken other libraries."""

import enum
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import vorq_fast as vf
from common import ASK, BUILDER, CHAIN, PROVIDER, refused


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (
            [1e-5, 1e-7, 1e16, 1.0, -0.0, -1113178120592002.2],
            "[1e-05,1e-07,1e+16,1.0,-0.0,-1113178120592002.2]",
        ),
        ([1e-4, 9.5e-5, 9999999999999998.0, 5e-324], "[0.0001,9.5e-05,9999999999999998.0,5e-324]"),
        ({"\U0001f600": 1, "\uffff": 2}, '{"\uffff":2,"\U0001f600":1}'),
        ([2**64 + 1, -(10**20)], "[18446744073709551617,-100000000000000000000]"),
        ({"$serde_json::private::Number": "1"}, '{"$serde_json::private::Number":"1"}'),
        ({"$serde_json::private::RawValue": "[]"}, '{"$serde_json::private::RawValue":"[]"}'),
        ('"\\\x00\x1f\x7f\u2028/', '"\\"\\\\\\u0000\\u001f\x7f\u2028/"'),
    ],
)
def test_values_and_their_text_give_the_same_bytes(value, expected):
    assert vf.canonical_json(value) == expected.encode()
    assert vf.canonicalize(json.dumps(value).encode()) == expected.encode()


def test_every_power_of_ten_is_laid_out_as_python_does():
    floats = [float(f"{m}e{e}") for m in ("1", "-1.25", "9.999") for e in range(-323, 308)]
    assert vf.canonical_json(floats) == json.dumps(floats, separators=(",", ":")).encode()


def test_integer_keys_sort_by_number():
    request = {"logit_bias": {50256: -100, 9: 5}}
    assert vf.canonical_json(request) == b'{"logit_bias":{"9":5,"50256":-100}}'
    assert vf.canonical_json({-9: 0, 0: 0, -10: 0}) == b'{"-10":0,"-9":0,"0":0}'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b"[-0, 1E2, 0.10]", b"[0,100.0,0.1]"),
        (b'\xef\xbb\xbf {"a": NaN,\r\n"\\u0061": 2}\r\n', b'{"a":2}'),
        (b'["NaN \\" Infinity", 1e-400]', b'["NaN \\" Infinity",0.0]'),
    ],
)
def test_text_is_read_as_python_reads_it(text, expected):
    assert vf.canonicalize(text) == expected


@pytest.mark.parametrize("text", [b"", b"[1,]", b"{NaN: 1}", b"-NaN", b"1NaN", b"\xff", b"[] []"])
def test_text_that_is_not_json(text):
    with refused("invalid_json", None):
        vf.canonicalize(text)


def test_subclasses_of_scalars_are_written_as_their_base_value():
    class Role(enum.StrEnum):
        USER = "user"

    class Level(enum.IntEnum):
        HUGE = 2**70

    written = vf.canonical_json({Role.USER: (Role.USER, Level.HUGE)})
    assert written == b'{"user":["user",1180591620717411303424]}'


@pytest.mark.parametrize(
    ("bad", "code"),
    [("cut \ud83c", "lone_surrogate"), (float("nan"), "not_finite"), (-1e400, "not_finite")],
)
def test_a_bad_value_is_named_by_its_path_on_both_routes(bad, code):
    request = {"messages": [{}, {}, {"content": bad}]}
    for given in (request, json.dumps(request).encode()):
        with refused(code, "messages[2].content"):
            BUILDER.build(given, ASK)


@pytest.mark.parametrize("text", ['"cut \ud83c"', '"\ud83d\ude00"', '"\\\ud800"'])
def test_raw_surrogates_in_json_text_are_never_repaired(text):
    with refused("lone_surrogate", None):
        vf.canonicalize(text)


def test_a_number_too_large_for_a_float():
    with refused("not_finite", "temperature"):
        vf.canonicalize(b'{"temperature": 1e400}')


@pytest.mark.parametrize("keys", [[1.5], [True], [None], ["a", 1], ["\ud83c"], [(1,)]])
def test_keys_without_one_json_form(keys):
    with refused("invalid_object_key", "bias"):
        vf.canonical_json({"bias": dict.fromkeys(keys)})


def test_an_error_shows_no_text_of_the_request():
    with refused("invalid_type", "glossary.*[0]") as caught:
        vf.canonical_json({"glossary": {"my secret \x1b[2J": [b"my secret"]}})
    assert "secret" not in f"{caught.value} {caught.value!r} {caught.value.args}"


def nested(levels):
    value = []
    for _ in range(levels - 1):
        value = [value]
    return value


def test_depth_and_cycles_on_a_worker_thread_with_the_sdk_loaded():
    import vorq  # noqa: F401 (it lifts Python's recursion limit)

    cycle = {"a": []}
    cycle["a"].append(cycle)

    def work():
        assert vf.canonical_json(nested(256)) == b"[" * 256 + b"]" * 256
        for levels in (257, 200_000):
            with refused("too_deep", "[0]" * 256):
                vf.canonical_json(nested(levels))
            with refused("too_deep", "[0]" * 256):
                vf.canonicalize(b"[" * levels + b"]" * levels)
        with refused("cycle", "a[0]"):
            vf.count_units(cycle)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()


def test_the_deepest_request_opens_inside_its_envelope():
    request = {"input": "Hi", "extra": nested(255)}
    assert vf.open_order(BUILDER.build(request, ASK).body, CHAIN, PROVIDER).input == request


@pytest.mark.parametrize("escape_at", [None, 0, 4094, 4095, 40_000, 49_999])
def test_long_strings_with_and_without_an_escape(escape_at):
    plain = "é" + "A" * 49_999
    other = plain if escape_at is None else f'{plain[:escape_at]}"{plain[escape_at + 1 :]}'
    for value in (other, {"b": [plain, 1, other], "a": plain, plain: None}):
        expected = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        assert vf.canonical_json(value) == expected.encode()


def test_a_cycle_in_a_large_value_is_still_named():
    value = {"a": "x" * (5 << 20)}
    value["b"] = value
    with refused("cycle", "b"):
        vf.canonical_json(value)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (b'{"a": 1,, "b": 2}\r\n', "at column 9"),
        (b'{"a": 1,\n, "b": 2}', "at line 2 column 1"),
        (b'{"a": [1,\n', "at column 9: the text is cut short"),
    ],
)
def test_broken_text_is_placed_by_its_column_and_any_line(text, place):
    with refused("invalid_json", None) as caught:
        vf.canonicalize(text)
    assert place in caught.value.reason
