"""Codes and their kinds, and moving an error without rebuilding it."""

import json
import pickle
import re

import pytest

import vorq_fast as vf
from common import ROOT, refused
from vorq_fast.batch import BadLines


def test_each_code_of_the_core_has_a_kind():
    source = (ROOT / "src/error.rs").read_text(encoding="utf-8")
    names = set(re.findall(r'^    \w+ = "(\w+)",$', source, re.MULTILINE))
    assert {"too_deep", "order_expired"} <= names
    # Python sees that one as a `MemoryError`.
    assert names - set(vf.Code) == {"out_of_memory"}


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("too_deep", "request"),
        ("bad_answer", "peer"),
        ("ledger_unavailable", "transient"),
        ("arithmetic_fault", "internal"),
        ("a_gateway_s_own", "request"),
    ],
)
def test_a_code_is_text_with_a_kind_and_survives_pickling(code, kind):
    error = pickle.loads(pickle.dumps(vf.Error(code, "why")))
    assert (error.code, error.kind) == (code, kind)
    assert (json.dumps(error.code), f"{error.code}") == (f'"{code}"', code)
    assert repr(error) == f"Error('{code}', 'why')"


def test_the_core_raises_members_of_the_enum():
    with refused("not_finite") as caught:
        vf.canonical_json([float("nan")])
    assert caught.value.code is vf.Code.NOT_FINITE
    assert caught.value.under("body").under("[2]").path == "[2].body[0]"


def test_a_moved_error_keeps_its_class_and_leaves_the_original():
    error = BadLines("too_deep", "why", "input", index=4)
    error.count = 7
    moved = error.at_line(9)
    assert (type(moved), moved.count, str(moved)) == (BadLines, 7, "line 9: input: why")
    assert str(error) == "item 4: input: why"
