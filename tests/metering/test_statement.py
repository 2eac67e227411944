"""An account's statement, as rows and as CSV."""

import csv
import io
import tracemalloc
from collections import deque
from datetime import UTC, date, datetime, timedelta, timezone

from common import refused
from vorq_fast.metering import _statement

DAY = 86_400


def test_a_period_has_its_entries_and_the_balance_around_them(ledger, outsider):
    ledger.reserve_many([(id, "alice", 100) for id in ("early", "mid", "late", "open", "freed")])
    ledger.settle_many([("early", 1), ("mid", 20, "worker"), ("late", 30)])
    ledger.release("freed")
    outsider.execute("UPDATE vorq_credits SET created_at = 0")
    for id, moment in (("early", DAY - 1), ("mid", DAY), ("late", 2 * DAY)):
        outsider.execute(f"UPDATE vorq_holds SET closed_at = {moment} WHERE id = '{id}'")

    second_day = datetime(1970, 1, 2, tzinfo=UTC)
    statement = ledger.statement("alice", date(1970, 1, 2), date(1970, 1, 3))
    assert statement == ("alice", 999, 979, [(second_day, "charge", "mid", "worker", -20, 979)])
    east = second_day.astimezone(timezone(timedelta(hours=9)))
    assert ledger.statement("alice", east, 2 * DAY) == statement
    assert ledger.statement("worker").entries == [(second_day, "income", "mid", "alice", 20, 20)]

    whole = ledger.statement("alice")
    assert [entry.balance for entry in whole.entries] == [1000, 999, 979, 949]
    assert whole.closing == ledger.available("alice") + ledger.held("alice")
    assert ledger.statement("nobody") == ("nobody", 0, 0, [])


def test_a_charge_counts_from_when_it_was_settled(ledger, outsider):
    ledger.reserve("job", "alice", 5)
    outsider.execute("UPDATE vorq_holds SET created_at = 0")
    ledger.settle("job", 5)
    assert [entry.id for entry in ledger.statement("alice", DAY).entries] == ["top-up", "job"]


def test_sums_past_64_bits(ledger):
    for turn in "abc":
        ledger.credit(turn, "bob", 2**63 - 1)
        ledger.reserve(turn, "bob", 2**63 - 1)
        ledger.settle(turn, 2**63 - 1, payee=turn)
    ledger.credit("last", "bob", 2**40 + 5)
    assert ledger.statement("bob", 2**40).opening == 2**40 + 5


def test_a_bad_period(ledger):
    for start in (datetime(2026, 1, 1), "2026-01-01", True, float("nan")):
        with refused("invalid_field", "start"):
            ledger.statement("alice", start)
    with refused("invalid_field", "end"):
        ledger.statement("alice", 2, 1)


def test_names_stay_text_in_a_spreadsheet(ledger):
    risky = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1", "'a", "007", "true"]
    plain = ['a,"b"\n=c', "a;=b", "0x12ab", "é"]
    for name in risky + plain:
        ledger.reserve(name, "alice", 1)
        ledger.settle(name, 1, payee=name)
    header, credit, *charges = csv.reader(io.StringIO(ledger.statement("alice").to_csv(), ""))
    assert header == ["time", "kind", "id", "other", "amount", "balance"]
    assert credit[1:] == ["credit", "top-up", "", "1000", "1000"]
    names = [f"'{name}" for name in risky] + plain
    assert sorted(row[2:5] for row in charges) == sorted([name, name, "-1"] for name in names)


def test_pages_of_any_size_give_the_same_statement(ledger, monkeypatch):
    ledger.credit("other", "bob", 50)
    holds = [(f"job {n}", "alice" if n % 3 else "bob", n) for n in range(9)]
    ledger.reserve_many(holds)
    ledger.settle_many([(id, n, "bob" if n % 2 else "alice") for id, _, n in holds])
    whole = ledger.statement("alice")
    assert (len(whole.entries), whole.closing) == (12, ledger.available("alice"))
    for rows in (1, 2, 9):
        monkeypatch.setattr(_statement, "PAGE_ROWS", rows)
        assert ledger.statement("alice") == whole


def test_a_long_statement_is_streamed_in_little_memory(ledger, outsider, monkeypatch):
    monkeypatch.setattr(_statement, "PAGE_ROWS", 500)
    outsider.execute(
        """INSERT INTO vorq_holds (id, account, reserved, created_at, amount, state, charged, payee)
        WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 10000)
        SELECT 'job ' || n, 'alice', 1, 4e9 + n, 1, 'settled', 1, 'gateway' FROM numbers"""
    )
    tracemalloc.start()
    try:
        with ledger.stream_statement("alice") as statement:
            [(number, last)] = deque(enumerate(statement.csv_lines()), maxlen=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (number, statement.closing) == (10_001, -9000)
    assert last.endswith('"job 10000","gateway",-1,-9000\r\n')
    assert peak < 1_000_000  # The entries alone would take three times that.
