"""The ledger's rules, call by call and in batches, in both databases."""

import enum
import pickle
from datetime import timedelta

import pytest

from common import refused
from vorq_fast.metering import Ledger

MAX = 2**63 - 1


def test_settling_pays_the_payee_and_gives_back_the_rest(ledger, place):
    assert ledger.reserve("job", "alice", 600) is True
    assert (ledger.available("alice"), ledger.held("alice")) == (400, 600)
    assert ledger.settle("job", 50) is True
    with Ledger(place) as again:
        assert [again.available(name) for name in ("alice", "gateway", "nobody")] == [950, 50, 0]
        assert again.check() == (1000, 1000, 0)
        hold = again.hold("job")
    assert (hold.state, hold.amount, hold.charged, hold.payee) == ("settled", 600, 50, "gateway")
    assert pickle.loads(pickle.dumps(hold)) == hold
    assert ledger.hold("other") is None


def test_a_repeat_changes_nothing(ledger):
    calls = [
        (ledger.credit, "c", "alice", 5),
        (ledger.reserve, "a", "alice", 10),
        (ledger.reserve, "b", "alice", 10),
        (ledger.resize, "a", 30),
        (ledger.settle, "a", 30, "worker"),
        (ledger.release, "b"),
    ]
    for call, *values in calls:
        assert (call(*values), call(*values)) == (True, False)
    assert ledger.reserve("a", "alice", 10) is False
    assert (ledger.available("alice"), ledger.available("worker")) == (975, 30)


def test_a_refusal_changes_nothing(ledger):
    ledger.reserve_many([(id, "alice", 100) for id in ("open", "paid", "freed")])
    ledger.settle("paid", 40)
    ledger.release("freed")
    before = ledger.check(), ledger.open_holds(), ledger.available("alice")
    for code, call, *values in [
        ("id_conflict", ledger.credit, "top-up", "alice", 999),
        ("id_conflict", ledger.credit, "top-up", "bob", 1000),
        ("id_conflict", ledger.reserve, "open", "alice", 101),
        ("id_conflict", ledger.settle, "paid", 41),
        ("id_conflict", ledger.settle, "paid", 40, "worker"),
        ("insufficient_funds", ledger.reserve, "new", "alice", 861),
        ("insufficient_funds", ledger.reserve, "new", "bob", 1),
        ("insufficient_funds", ledger.resize, "open", 961),
        ("exceeds_hold", ledger.settle, "open", 101),
        ("hold_closed", ledger.settle, "freed", 1),
        ("hold_closed", ledger.release, "paid"),
        ("hold_closed", ledger.resize, "paid", 100),
        ("unknown_hold", ledger.settle, "top-up", 1),
        ("unknown_hold", ledger.release, "new"),
    ]:
        with refused(code):
            call(*values)
    assert (ledger.check(), ledger.open_holds(), ledger.available("alice")) == before


def test_amounts_are_whole_and_never_overflow(ledger):
    for amount in (-1, 1.0, "1", True, None):
        with refused("invalid_field", "amount"):
            ledger.credit("c", "bob", amount)
    for amount in (MAX + 1, 10**5000):
        with refused("amount_overflow", "amount"):
            ledger.reserve("r", "alice", amount)
    ledger.credit_many([("b", "bob", MAX), ("c", "carol", MAX)])
    ledger.reserve_many([("all", "bob", MAX), ("one", "alice", 1)])
    with refused("amount_overflow"):
        ledger.credit("more", "bob", 1)
    with refused("amount_overflow"):
        ledger.settle("one", 1, payee="bob")
    ledger.settle("all", MAX, payee="bob")
    assert ledger.available("bob") == MAX
    assert ledger.check() == (2 * MAX + 1000, 2 * MAX + 999, 1)


def test_names_are_only_text(ledger):
    names = [
        "'; DROP TABLE vorq_holds; --",
        '"',
        "%s",
        "?",
        "\\",
        "{a,b}",
        "NULL",
        "1",
        "01",
        "1.0",
    ]
    names += ["a", "A", "a ", "\u00e9", "e\u0301", "\n\x1b[2J", "😀" * 256]
    ledger.credit_many([(name, name, amount) for amount, name in enumerate(names)])
    assert [ledger.available(name) for name in names] == list(range(len(names)))
    assert ledger.available(enum.Enum("Tenant", {"FIRST": "alice"}, type=str).FIRST) == 1000
    for name in ("", "a\0b", "\ud83c", "x" * 1025, 7, b"a", None):
        with refused("invalid_field", "id"):
            ledger.reserve(name, "alice", 1)
        with refused("invalid_field", "account"):
            ledger.available(name)


def test_a_refused_member_undoes_its_batch(ledger):
    with refused("insufficient_funds") as caught:
        ledger.reserve_many([("a", "alice", 600), ("b", "alice", 600)])
    assert caught.value.index == 1
    assert (ledger.available("alice"), ledger.open_holds()) == (1000, [])
    with refused("invalid_field", "ids"):
        ledger.release_many("ab")


def test_a_refused_member_can_cost_only_its_own_place(ledger):
    members = [("a", "alice", 600), ("b", "alice", 600), "abc", ("a", "alice", 600)]
    outcomes = ledger.reserve_many([*members, ["c", "alice", 400]], return_exceptions=True)
    shown = [o if isinstance(o, bool) else (o.code, o.index) for o in outcomes]
    assert shown == [True, ("insufficient_funds", 1), ("invalid_field", 2), False, True]
    assert ledger.settle_many([("a", 1), ("c", 2, "worker")], "house") == [True, True]
    assert [ledger.available(name) for name in ("alice", "house", "worker")] == [997, 1, 2]


def test_batches_of_any_size(ledger):
    ids = [str(n) for n in range(1000)]
    assert ledger.reserve_many((id, "alice", 1) for id in ids) == [True] * 1000
    assert ledger.release_many(ids + ids) == [True] * 1000 + [False] * 1000
    assert ledger.release_many([]) == []
    assert ledger.available("alice") == 1000


def test_old_holds_are_listed(ledger, outsider):
    ledger.reserve_many([(id, "alice", 1) for id in ("new", "old", "closed")])
    ledger.release("closed")
    outsider.execute("UPDATE vorq_holds SET created_at = created_at - 7200 WHERE id <> 'new'")
    assert [hold.id for hold in ledger.open_holds(account="alice")] == ["old", "new"]
    assert ledger.open_holds(3600) == ledger.open_holds(timedelta(hours=1)) == [ledger.hold("old")]
    assert ledger.open_holds(account="bob") == []
    with refused("invalid_field", "older_than"):
        ledger.open_holds(float("nan"))


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE vorq_accounts SET available = available + 1",
        "UPDATE vorq_accounts SET available = available - 1, held = held + 1",
        "DELETE FROM vorq_credits",
        "UPDATE vorq_holds SET state = 'released'",
    ],
)
def test_check_finds_an_edit(ledger, outsider, edit):
    ledger.reserve("job", "alice", 10)
    outsider.execute(edit)
    with refused("ledger_corrupt"):
        ledger.check()
