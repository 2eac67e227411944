"""Skipping lines by their outline gives the SDK's verdict on every line."""

import random

import pytest
import vorq
from vorq._params import check_input

from vorq_fast.sdk import schemas

LEAVES = [None, True, False, -1, 0, 1, 1.0, 1.5, 2, 2.0, 3, 4, 4.5, 5, 6, 9, 10, 10**30]
LEAVES += ["", "a", "b", "c", "ab", "ba", "abc", "abcd", "abcde", "string"]
VALUES = [*LEAVES, [], {}, *([leaf, 9] for leaf in LEAVES), *({"k": leaf} for leaf in LEAVES)]
VALUES += [[1] * 300, [1] * 299 + [10]]
VALUES += [{"j": 1}, [[1]], [1], {"type": "ab"}, {"type": "object"}, {"type": "foobar"}]


def passes(check, request):
    try:
        check(request)
    except vorq.ValidationError:
        return False
    return True


def agree(schema, requests):
    """In several orders, since an earlier line decides what a later one is spared."""
    verdicts = [(each, passes(lambda r: check_input(schema, r), each)) for each in requests]
    assert {verdict for _, verdict in verdicts} == {True, False}
    for seed in range(3):
        random.Random(seed).shuffle(verdicts)
        checker = schemas.BatchChecker(schema)
        assert [(each, passes(checker.check, each)) for each, _ in verdicts] == verdicts


@pytest.mark.parametrize(
    "rules",
    [
        {"type": "integer"},
        {"type": ["boolean", "array"]},
        {"minimum": 2, "exclusiveMaximum": 5},
        {"exclusiveMinimum": 1.5, "maximum": 9, "default": float("nan")},
        {"minLength": 2, "maxLength": 3},
        {"enum": ["a", 1, None, [2, 9], {"k": "b"}]},
        {"const": True},
        {"not": {"const": 0}},
        {"items": {"type": "number", "maximum": 9}, "minItems": 2},
        {"required": ["k"], "additionalProperties": {"type": "string"}},
        {"if": {"type": "string"}, "then": {"const": "ab"}, "else": {"minimum": 4}},
        {"$ref": "#/$defs/small"},
        {"$ref": "https://json-schema.org/draft/2020-12/meta/validation"},  # Comes with jsonschema.
        {"pattern": "^a"},
        {"multipleOf": 2},
        {"uniqueItems": True},
    ],
    ids=lambda rules: next(iter(rules)),
)
def test_each_kind_of_rule(rules):
    schema = {"properties": {"x": rules}, "$defs": {"small": {"maximum": 3}}}
    agree(schema, [{"x": value} for value in VALUES])


@pytest.mark.parametrize("budget", ["min_tokens", "reasoning_max_tokens"])
def test_a_budget_is_still_compared_with_the_ceiling(budget):
    requests = [{"max_tokens": cap, budget: n} for cap in (5, 7) for n in range(4, 9)]
    agree({"properties": {"max_tokens": {}, budget: {}}}, requests)


def test_lines_that_differ_only_in_prompt_and_seed_are_checked_once(monkeypatch):
    checked = []
    monkeypatch.setattr(schemas, "check_input", lambda schema, request: checked.append(request))
    checker = schemas.BatchChecker({"properties": {"seed": {"type": "integer", "minimum": 0}}})
    for n in range(1, 100):
        checker.check({"input": "x" * n, "seed": n})
    assert checked == [{"input": "x", "seed": 1}]


def test_a_refusal_hides_a_key_that_could_be_a_prompt():
    schema = {"properties": {"notes": {"items": {"additionalProperties": {"type": "string"}}}}}
    with pytest.raises(vorq.ValidationError, match=r"^notes\[0\]\.\* does not fit"):
        schemas.check(schema, {"notes": [{"my secret": 1}]})
