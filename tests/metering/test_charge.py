"""Known charges, prices and flags, from the core and from the reference."""

import runpy

import pytest

from common import RATES, ROOT, refused
from vorq_fast import metering
from vorq_fast.reference import Rates
from vorq_fast.reference import metering as reference

SENTENCE = "The night train leaves at ten, and reaches the coast before breakfast. "
ALLOWED = metering.allowance(SENTENCE)


@pytest.fixture(params=[metering, reference], ids=["core", "reference"])
def side(request):
    return request.param


@pytest.mark.parametrize(
    ("reply", "requested", "tokens"),
    [
        ("", 4096, 20),
        ("", 8, 8),
        ("x" * 400, 4096, 100),
        ("x" * 401, 4096, 101),
        ("x" * 401, 64, 64),
        ("😀" * 400, 4096, 100),
        ("x" * 400 + "\ud83c", 4096, 101),
        ({"role": "assistant", "content": None}, 4096, 20),
    ],
    ids=range(8),
)
def test_the_estimate(side, reply, requested, tokens):
    assert side.charge(reply, requested, reported=999).tokens == tokens


def test_a_report_is_bounded_and_kept_raw(side):
    for reported, tokens in [(0, 20), (55, 55), (55.0, 55), (10**30, 512)]:
        charge = side.charge("x" * 400, 512, reported, "reported")
        assert (charge.tokens, charge.basis, charge.estimate) == (tokens, "reported", 100)
        assert charge.reported == reported


@pytest.mark.parametrize("reported", [None, True, -1, 2.5, float("nan"), float("inf"), "55", {}])
def test_an_unusable_report_falls_back(side, reported):
    charge = side.charge("x" * 400, reported=reported, basis="reported")
    assert (charge.tokens, charge.basis) == (100, "estimate")


def test_what_is_no_reply_is_not_charged_as_an_empty_one(side):
    for reply, path in [
        ({"choices": [{"message": {"content": "secret"}}]}, "reply"),
        (b"secret", "reply"),
        ({"tool_calls": [{"function": "secret"}]}, "reply.tool_calls[0].function"),
    ]:
        with refused("invalid_field", path) as caught:
            side.charge(reply)
        assert "secret" not in str(caught.value)


def test_a_small_value_that_expands_is_refused(side):
    with refused("too_large", "reply"):
        side.charge({"content": [{"type": "text", "text": "x" * 2**20}] * 10_000})


def test_known_prices(side):
    assert side.kudos(100) == 22.88
    assert side.kudos(512, size=70, context_tokens=4096) == 2425.08
    assert side.kudos(100, context_tokens=2**20) == 312.0
    charge, rates = side.charge("x" * 400), RATES if side is metering else Rates("0.05", "0.40")
    assert (charge.kudos(), charge.price(rates, 250)) == (22.88, 53)


def audited(side, reports, settings=None, **more):
    auditor = side.Auditor(**settings or {})
    for reported in reports:
        auditor.record("w", SENTENCE, reported, **more)
    return auditor


def test_a_flag_needs_enough_replies_and_more_than_one_odd_one(side):
    assert audited(side, [2 * ALLOWED] * 9 + [None] * 9).flagged() == []
    assert audited(side, [ALLOWED] * 9 + [10**9]).flagged() == []
    [flag] = audited(side, [2 * ALLOWED] * 10 + [None]).flagged()
    assert (flag.worker, flag.replies, flag.unreported, flag.ratio) == ("w", 10, 1, 2)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("夜行列車は十時に出発します。", 27),
        ("退款将退回原卡。", 24),
        ("Поезд ушёл.", 13),
        ("😀", 4),
    ],
)
def test_a_costly_script_is_no_reason_for_a_flag(side, text, tokens):
    auditor = side.Auditor()
    for _ in range(10):
        auditor.record("w", text * 50, tokens * 50)
    assert tokens * 50 > 4 * side.charge(text * 50, floor=0).estimate
    assert auditor.flagged() == []


@pytest.mark.parametrize("reasoning_tokens", [None, 900])
def test_unseen_reasoning_is_an_excuse_only_for_a_named_model(side, reasoning_tokens):
    def audit(model):
        more = {"reasoning_tokens": reasoning_tokens, "model": model}
        return audited(side, [900 + ALLOWED] * 10, {"hides_reasoning": ["shy"]}, **more)

    assert audit("shy").flagged() == []
    assert audit("shy").tallies()[0].excused == 9000
    [flag] = audit("open").flagged()
    assert (flag.hidden, flag.excused) == (9000 if reasoning_tokens else 0, 0)


def test_only_alike_auditors_merge(side):
    auditor = side.Auditor()
    for other in (auditor, side.Auditor(threshold=2)):
        with refused("invalid_field", "other"):
            auditor.merge(other)


def test_a_flag_states_its_evidence():
    [flag] = audited(metering, [3 * ALLOWED] * 10).flagged()
    for fact in (f"{30 * ALLOWED} tokens", "10 replies", f"explains {10 * ALLOWED}", "3.00"):
        assert fact in flag.evidence


def test_the_example_refunds_what_a_short_reply_did_not_use(capsys):
    names = runpy.run_path(str(ROOT / "examples/metered_reply.py"))
    prompt = 3 * names["units"].units_in
    assert (names["held"], names["price"]) == (prompt + 15 * 32_000, prompt + 15 * 28)
    printed = dict(line.split("$") for line in capsys.readouterr().out.splitlines())
    assert list(printed.values()) == ["1", "0.48006", "0.00048", "0.47958", "0.99952", "0.00048"]
