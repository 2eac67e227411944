"""Strategies for JSON: values, text that is spelled oddly or broken, and changes to a document."""

import json
from collections import OrderedDict
from enum import IntEnum, StrEnum

from hypothesis import strategies as st


class Level(IntEnum):
    HIGH = 3


class Role(StrEnum):
    USER = "user"


class Celsius(float):
    pass


class Boxed(dict):
    """Stores each value in a list, as a web framework's form does."""

    def __init__(self, members):
        super().__init__({key: [None, held] for key, held in members.items()})

    def items(self):
        return [(key, stored[-1]) for key, stored in super().items()]

    def values(self):
        return [held for _, held in self.items()]


class Lazy(list):
    """Stores nothing, and gives its items when it is iterated."""

    def __init__(self, items):
        self.source = items

    def __iter__(self):
        return iter(self.source)


class Unloaded(dict):
    """Stores nothing, and so is `{}` to `json.dumps` whatever its methods say."""

    def items(self):
        return [("input", "Hello")]


class Failing(list):
    def __iter__(self):
        raise TypeError("the source has gone")


def mostly(usual, rare, times=4):
    """`usual` about `times` as often as `rare`."""
    return st.sampled_from([usual] * times + [rare]).flatmap(lambda strategy: strategy)


def uints(bits):
    edges = [(1 << size) + step for size in (31, 32, 53, 63, 64, 128, bits) for step in (-1, 0)]
    fitting = st.sampled_from([edge for edge in edges if edge < 1 << bits])
    return st.integers(0, 5000) | st.integers(0, (1 << bits) - 1) | fitting


def nested(depth, wrap=lambda value: [value]):
    value = 0
    for _ in range(depth):
        value = wrap(value)
    return value


def _cycle():
    value = {"again": []}
    value["again"].append(value)
    return value


# Escapes on each side of the vector writer's block edges.
_runs = st.builds(
    lambda pad, middle, times: ("a" * pad + middle) * times,
    st.integers(0, 70),
    st.text('"\\/\n\t\b\x00\x1f\x7f\x80é\u2028\uffff😀', max_size=4),
    st.integers(1, 3),
)
texts = st.text(max_size=12) | _runs
integers = st.integers() | st.builds(lambda n, sign: n * sign, uints(200), st.sampled_from([1, -1]))
floats = st.floats(allow_nan=False, allow_infinity=False) | st.builds(
    lambda digits, power: float(f"{digits}e{power}"), st.integers(-999, 999), st.integers(-25, 25)
)
scalars = st.one_of(st.none(), st.booleans(), integers, floats, texts)
_keys = st.sampled_from(["", "a", "a b", "ab", "type", "\uffff", "😀", "k" * 64, "k" * 65]) | texts


def _containers(inner):
    lists, objects = st.lists(inner, max_size=4), st.dictionaries(_keys, inner, max_size=4)
    by_number = st.dictionaries(integers, inner, max_size=3)
    others = [lists.map(tuple), lists.map(Lazy), objects.map(OrderedDict), objects.map(Boxed)]
    return mostly(lists | objects, st.one_of(*others, by_number), 2)


_subclassed = st.sampled_from([Level.HIGH, Role.USER, Celsius(1e16), {Role.USER: 1, "a": 2}])
_UNWRITABLE = [float("nan"), float("-inf"), "cut \ud83c", {"\udc00": 1}, b"bytes", {1: 0, "a": 0}]
unwritable = st.one_of(
    st.sampled_from([*_UNWRITABLE, {1.5: 0}, {True: 0}, {None: 0}, {1, 2}, Failing()]),
    st.builds(lambda sign, less: sign * (10**4300 - less), st.sampled_from([1, -1]), st.booleans()),
    st.builds(nested, st.integers(254, 259)),
    st.builds(lambda depth: nested(depth, lambda value: {"k": value}), st.integers(254, 259)),
    st.builds(_cycle),
)
writable = st.recursive(mostly(scalars, _subclassed, 9), _containers, max_leaves=8)
values = st.recursive(mostly(scalars, unwritable, 2), _containers, max_leaves=6) | writable

_ODD_NUMBERS = [0, 1, -1, 61, 2**31, 2**32 - 1, 2**32, 2**64 - 1, 2**64, 2**128, -(2**70), 10**60]
_ODD_FLOATS = [0.0, -0.0, 0.5, 2.0, 7.9, -3.0, 2.0**32, 2.0**64, 1e300, -1e300]
_ODD_TEXTS = ["", " ", "\x1c", "0", "007", "7.5", "+5", "-5", " 5", "5\n", "٥", "9" * 10, "9" * 50]
_NOT_JSON = [float("nan"), float("inf"), "\ud83c", b"5", Level.HIGH]
_OTHER_TYPES = [None, None, None, True, False, [], {}, [1], [{}], "auto"]
odd = st.sampled_from([*_OTHER_TYPES, *_ODD_NUMBERS, *_ODD_FLOATS, *_ODD_TEXTS, *_NOT_JSON])


def _neighbours(value):
    if type(value) is int and abs(value) < 2**256:
        return [value + 1, value - 1, str(value), float(value)]
    if isinstance(value, str) and value:
        flipped = value[:-1] + ("1" if value[-1] == "0" else "0")
        upper = value[:2] + value[2:].upper()
        return [flipped, upper, value.upper(), value.lower(), value + "0", value[2:], value[:-1]]
    if isinstance(value, list):
        return [tuple(value), value * 4]
    return [None]


def _change(draw, value, keys=()):
    """A copy with one member, at any depth, dropped, added, or given a near or odd value."""
    copy = dict(value) if isinstance(value, dict) else list(value)
    places = [*copy, *keys] if isinstance(copy, dict) else range(len(copy))
    key = draw(st.sampled_from(places))
    held = copy.get(key) if isinstance(copy, dict) else copy[key]
    how = draw(st.sampled_from(["near", "odd", "near", "odd", "drop"]))
    if held and isinstance(held, dict | list) and draw(st.integers(0, 3)) < 3:
        copy[key] = _change(draw, held)
    elif how == "drop" and held is not None:
        del copy[key]
    else:
        copy[key] = draw(st.sampled_from(_neighbours(held)) if how == "near" and held else odd)
    return copy


@st.composite
def changed(draw, documents, keys=("extra",)):
    """An object with up to three changes. `keys` are members that it may gain."""
    document = draw(documents)
    for _ in range(draw(st.sampled_from([0, 1, 1, 1, 2, 3]))):
        document = _change(draw, document, keys)
    return document


_TOKENS = [
    *["-0", "-0.0", "1E2", "0.10", "1e400", "-1e-400", "5e-324", "0.1e+1", "9" * 25 + ".5"],
    *["NaN", "Infinity", "-Infinity", "true", "null", "9" * 4300, "-" + "9" * 4301, '"NaN"'],
    *['"\\u0061"', '"\\/\\b"', '"\\ud83d\\uDE00"', '"\\ud83d"', '"\\ude00\\ud83d"', '"\x7f"'],
    *["[" * depth + "]" * depth for depth in (255, 256, 257, 300)],
]
_NAMES = ['"a"', '"\\u0061"', '"b"', '""', '"\\ud800"', '"$serde_json::private::Number"']
_spaces = st.sampled_from(["", "", " ", "\r\n\t"])


def _joined(brackets, parts):
    return st.builds(
        lambda parts, space: brackets[0] + f"{space},".join(parts) + space + brackets[1],
        st.lists(parts, max_size=4),
        _spaces,
    )


_spelled = st.recursive(
    st.sampled_from(_TOKENS) | scalars.map(json.dumps),
    lambda inner: (
        _joined("[]", inner)
        | _joined("{}", st.tuples(st.sampled_from(_NAMES), inner).map(": ".join))
    ),
    max_leaves=6,
)
_SPLICES = [
    *(bytes([byte]) for byte in b',:[]{}"\\0-.e \x00\x0c\xff'),
    b"",
    b"NaN",
    b"\xed\xa0\x80",
]


@st.composite
def spliced(draw, text):
    at = draw(st.integers(0, len(text)))
    return text[:at] + draw(st.sampled_from(_SPLICES)) + text[at + draw(st.integers(0, 1)) :]


_marked = st.tuples(mostly(st.just(""), st.just("\ufeff")), _spaces, _spelled, _spaces)
_whole = _marked.map(lambda parts: "".join(parts).encode())
odd_tokens = st.sampled_from([f'{{"a": [{token}]}}'.encode() for token in _TOKENS])
json_texts = _whole | _whole.flatmap(spliced)
