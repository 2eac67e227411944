"""Any sequence of calls leaves the balances that a plain list of entries gives."""

from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import vorq_fast as vf
from vorq_fast.metering import Ledger

ACCOUNTS = ["alice", "bob", "gateway"]
ids, accounts = st.sampled_from("abcd"), st.sampled_from(ACCOUNTS)
amounts = st.sampled_from([0, 1, 5, 20, 45, 100])
MEMBERS = {
    "credit": st.tuples(ids, accounts, amounts),
    "reserve": st.tuples(ids, accounts, amounts),
    "settle": st.tuples(ids, amounts, accounts),
    "release": st.tuples(ids),
    "resize": st.tuples(ids, amounts),
}


def replay(entries):
    """The available balances, and the open holds as `id: (account, amount)`."""
    funds, holds = Counter(), {}
    for kind, id, *values in entries:
        if kind == "credit":
            funds[values[0]] += values[1]
        elif kind == "reserve":
            holds[id] = tuple(values)
        elif kind == "resize":
            holds[id] = (holds[id][0], values[0])
        elif kind == "settle":
            funds[holds.pop(id)[0]] -= values[0]
            funds[values[1]] += values[0]
        else:
            del holds[id]
    for account, amount in holds.values():
        funds[account] -= amount
    return funds, holds


def judge(entries, call):
    """What the call must return, or `None` if it must be refused. Appends a call that counts."""
    kind, id, *values = call
    holds = replay(entries)[1]
    if kind != "resize" and any(entry[:2] == (kind, id) for entry in entries):
        return False if call in entries else None
    if kind not in ("credit", "reserve") and id not in holds:
        return None
    if kind == "resize" and values[0] == holds[id][1]:
        return False
    if kind == "settle" and values[0] > holds[id][1]:
        return None
    if min(replay([*entries, call])[0].values(), default=0) < 0:
        return None
    entries.append(call)
    return True


class Books(RuleBasedStateMachine):
    def __init__(self, place):
        super().__init__()
        self.ledger = Ledger(place)
        self.entries = [("credit", name, name, 60) for name in ACCOUNTS]
        self.ledger.credit_many(entry[1:] for entry in self.entries)

    @rule(kind=st.sampled_from(list(MEMBERS)), data=st.data())
    def call(self, kind, data):
        member = data.draw(MEMBERS[kind])
        try:
            outcome = getattr(self.ledger, kind)(*member)
        except vf.Error:
            outcome = None
        assert outcome is judge(self.entries, (kind, *member))

    @rule(kind=st.sampled_from(list(MEMBERS)[:4]), go_on=st.booleans(), data=st.data())
    def batch(self, kind, go_on, data):
        members, after = data.draw(st.lists(MEMBERS[kind], max_size=4)), list(self.entries)
        expected = [judge(after, (kind, *member)) for member in members]
        given = [member[0] for member in members] if kind == "release" else members
        try:
            outcomes = getattr(self.ledger, f"{kind}_many")(given, return_exceptions=go_on)
        except vf.Error as error:
            assert (go_on, error.index) == (False, expected.index(None))
        else:
            assert [one if isinstance(one, bool) else None for one in outcomes] == expected
            self.entries = after

    @invariant()
    def sums_hold(self):
        funds, holds = replay(self.entries)
        assert [self.ledger.available(name) for name in ACCOUNTS] == [funds[n] for n in ACCOUNTS]
        assert {hold.id: (hold.account, hold.amount) for hold in self.ledger.open_holds()} == holds
        credited = sum(entry[3] for entry in self.entries if entry[0] == "credit")
        totals = self.ledger.check()
        assert credited == totals.credited == totals.available + totals.held

    def teardown(self):
        self.ledger.close()


def test_the_sums_hold(new_place):
    share = 30 if new_place().startswith("postgres") else 10
    runs = settings(max_examples=settings().max_examples // share, stateful_step_count=40)
    run_state_machine_as_test(lambda: Books(new_place()), settings=runs)
