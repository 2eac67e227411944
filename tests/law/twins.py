"""Runs one program on the core and on the reference, and compares all that a caller can see."""

import json
from contextlib import suppress
from functools import cache
from inspect import isdatadescriptor
from typing import NamedTuple

import eth_account  # noqa: F401 (it lifts the recursion limit, which must not happen in a test)
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st
from hypothesis.errors import NoSuchExample

import vorq_fast as vf
from vorq_fast import _core, reference


class Refusal(NamedTuple):
    code: str
    path: str | None
    index: int | None = None


@cache
def _properties(name):
    kind = getattr(_core, name)
    # `Order.signed` checks a signature, which is slow in the reference, so it has its own test.
    public = [key for key in dir(kind) if not key.startswith("_") and key != "signed"]
    return [key for key in public if isdatadescriptor(getattr(kind, key))]


def plain(value):
    """A value of either side as plain data, in which 1, 1.0 and True differ and NaN is itself."""
    name = type(value).__name__
    if isinstance(value, vf.Error):
        return Refusal(value.code, value.path, value.index)
    if type(value).__module__.startswith("vorq_fast") and hasattr(_core, name):
        return {"type": name} | {key: plain(getattr(value, key)) for key in _properties(name)}
    if isinstance(value, dict):
        return {key: plain(held) for key, held in value.items()}
    if isinstance(value, list | tuple):
        return [plain(held) for held in value]
    return (name, repr(value)) if isinstance(value, float | bool) else value


def outcome(call, *args, **keywords):
    try:
        return plain(call(*args, **keywords))
    except vf.Error as error:
        return plain(error)


def agree(program):
    """`program` takes the package to use. Returns the outcome that both gave."""
    core, twin = outcome(program, vf), outcome(program, reference)
    assert core == twin, f"the core gave {core!r:.2000}\nthe reference gave {twin!r:.2000}"
    return core


def agree_on_both_routes(program, value):
    """As `agree`, and the value's JSON text, where it has one, gives the same."""
    result = agree(lambda side: program(side, value))
    text = json_text(value)
    if text is not None:
        assert agree(lambda side: program(side, text)) == result
    return result


def agree_on_a_request(program, request):
    """As `agree_on_both_routes`, and a bare prompt gives the same as the object it stands for."""
    if not isinstance(request, str):
        return agree_on_both_routes(program, request)
    result = agree_on_both_routes(program, {"input": request})
    assert agree(lambda side: program(side, request)) == result
    return result


def agree_in_a_batch(batch, singles):
    """`batch(side, return_exceptions=)` gives each single call's outcome in its own place."""
    placed = [
        one._replace(index=index) if isinstance(one, Refusal) else one
        for index, one in enumerate(singles)
    ]
    assert agree(lambda side: batch(side, return_exceptions=True)) == placed
    first = next((one for one in placed if isinstance(one, Refusal)), placed)
    assert agree(lambda side: batch(side, return_exceptions=False)) == first


def json_text(value):
    """`None` for a value that `json` cannot write, or that has a key which is no string."""
    try:
        text = json.dumps(value).encode()
    except (TypeError, ValueError):
        return None
    return text if _has_string_keys(value) else None


def _has_string_keys(value):
    if isinstance(value, dict):
        return all(isinstance(key, str) and _has_string_keys(held) for key, held in value.items())
    return not isinstance(value, list | tuple) or all(map(_has_string_keys, value))


def share(fraction):
    """Settings for a slow test: this fraction of the profile's examples."""
    return settings(max_examples=round(settings.default.max_examples * fraction))


def hold(check, families, reaching, kind="type"):
    """Checks generated cases, and fails unless they reach each refusal code or `kind` of answer.

    `families` gives each strategy its share of the examples, so that rare cases get their turn.
    """
    missing = set(reaching.split())

    def all_reached(case):
        result = check(case)
        answer = result[kind] if isinstance(result, dict) else None
        missing.discard(result.code if isinstance(result, Refusal) else answer)
        return not missing

    def law(case):
        all_reached(case)

    for cases, fraction in families.items():
        share(fraction)(given(cases)(law))()
    if missing:
        longer = settings(max_examples=3000, phases=[Phase.generate])
        with suppress(NoSuchExample):
            find(st.one_of(*families), all_reached, settings=longer)
    assert not missing, f"never reached: {sorted(missing)}"
