"""A caller's rows beside ledger entries, and calls that share a commit."""

import asyncio
import gc
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import vorq_fast as vf
from common import refused
from vorq_fast._store import Store, StoreLocation, Table
from vorq_fast.metering._ledger import LedgerTransaction, ledger_in

NOTES = Table("notes", {"id": "text", "body": "bytea"})


def noted(id, amount):
    def work(connection):
        connection.save(NOTES, [(id, b"\0\xff")])
        return LedgerTransaction(connection).reserve(id, "alice", amount)

    return work


def notes(store):
    return store.read(lambda c: c.rows("SELECT id FROM notes WHERE id LIKE '%' ORDER BY id"))


@contextmanager
def together(store, monkeypatch):
    """Gives `start(call, *values)`. The calls queue in order, and then share one commit."""
    writer, added, commits = store._writer, threading.Semaphore(0), []
    add, serve = writer.add, writer._serve
    monkeypatch.setattr(writer, "add", lambda call: (add(call), added.release()))
    monkeypatch.setattr(writer, "_serve", lambda calls: (commits.append(calls), serve(calls)))

    def start(call, *values):
        future = pool.submit(call, *values)
        assert added.acquire(timeout=60)
        return future

    with ThreadPoolExecutor(16) as pool:
        writer.pause(time.monotonic() + 60)
        try:
            yield start, commits
        finally:
            writer.resume()


def shown(future):
    return future.exception().code if future.exception() else future.result()


def test_rows_and_entries_commit_together_or_not_at_all(store, ledger):
    assert store.write(noted("a", 600)) is True
    with refused("insufficient_funds"):
        store.write(noted("b", 600))
    assert store.read(lambda c: c.rows("SELECT * FROM notes")) == [("a", b"\0\xff")]
    assert [hold.id for hold in ledger.open_holds()] == ["a"]


def test_calls_that_arrive_together_share_a_commit_and_stay_apart(store, ledger, monkeypatch):
    with together(store, monkeypatch) as (start, commits):
        futures = [
            start(store.write, noted("a", 400)),
            start(store.write, noted("too-much", 700)),
            start(ledger.reserve, "b", "alice", 100),
            start(ledger.reserve, "b", "alice", 100),
            start(ledger.reserve_many, [("c", "alice", 300), ("d", "alice", 300)]),
            start(ledger.settle, "b", 40),
            start(ledger.release, "c"),
            start(ledger.reserve_many, [("e", "alice", 500), ("f", "alice", 60)]),
        ]
    short = "insufficient_funds"
    outcomes = [True, short, True, False, short, True, "unknown_hold", [True, True]]
    assert list(map(shown, futures)) == outcomes
    assert len(commits) == 1
    assert notes(store) == [("a",)]
    assert ledger.check() == (1000, 40, 960)


def test_bad_sql_fails_only_its_own_call(store, ledger, monkeypatch):
    with together(store, monkeypatch) as (start, _):
        futures = [
            start(store.write, noted("a", 1)),
            start(store.write, lambda c: c.change("DELETE FROM no_such_table")),
            start(store.write, noted("a", 1)),
            start(ledger.reserve, "b", "alice", 2),
        ]
    assert list(map(shown, futures)) == [True, "ledger_unavailable", "ledger_unavailable", True]
    assert (notes(store), ledger.held("alice")) == ([("a",)], 3)


def test_a_call_that_timed_out_in_the_queue_never_runs(place, ledger):
    impatient = Store(StoreLocation(place), timeout=2)
    impatient._writer.pause(time.monotonic() + 60)
    with refused("ledger_unavailable"):
        ledger_in(impatient).reserve("late", "alice", 1)
    impatient._writer.resume()
    ledger_in(impatient).reserve("next", "alice", 1)
    impatient.close()
    assert [hold.id for hold in ledger.open_holds()] == ["next"]


def test_many_rows_and_keys(store):
    rows = [(f"{n:04}", None) for n in range(1200)]
    store.write(lambda c: c.save(NOTES, rows[:1100]))
    store.write(lambda c: c.change_many("INSERT INTO notes VALUES (?, ?)", rows[1100:]))
    sql, keys = "SELECT * FROM notes WHERE id > ? AND id", [id for id, _ in rows]
    assert store.write(lambda c: c.rows_in(sql, keys, ["0001"], lock="wait")) == rows[2:]


def test_an_event_loop_can_use_a_store_in_memory():
    store = Store(StoreLocation(":memory:"))
    ledger = ledger_in(store)
    ledger.credit("top-up", "alice", 1000)
    store.close()

    async def race():
        writes = [
            store.awrite(lambda c, n=n: LedgerTransaction(c).reserve(str(n), "alice", 7))
            for n in range(200)
        ]
        outcomes = await asyncio.gather(*writes, return_exceptions=True)
        return outcomes, await store.aread(lambda c: LedgerTransaction(c).held("alice"))

    outcomes, held = asyncio.run(race())
    assert (outcomes[:142], held) == ([True] * 142, 994)
    assert all(isinstance(outcome, vf.Error) for outcome in outcomes[142:])


def test_what_a_call_returned_is_freed_with_no_collection(store):
    async def made():
        return weakref.ref(await store.awrite(lambda connection: set()))

    gc.disable()
    try:
        rows = asyncio.run(made())
        store.close()
        assert rows() is None
    finally:
        gc.enable()


def test_a_bug_in_the_work_reaches_its_caller(store):
    with pytest.raises(ZeroDivisionError):
        store.write(lambda c: c.change("INSERT INTO notes VALUES ('a', NULL)") / 0)
    assert notes(store) == []
