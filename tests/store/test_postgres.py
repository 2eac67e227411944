"""On PostgreSQL, writers work side by side, and a stalled server keeps nobody."""

import random
import select
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pytest

import vorq_fast as vf
from common import refused
from vorq_fast._store import postgres
from vorq_fast.metering import Ledger

MAX = 2**63 - 1


@pytest.fixture
def new_place(new_schema):
    return new_schema


def lock(outsider, account):
    outsider.execute("BEGIN")
    outsider.execute("SELECT FROM vorq_accounts WHERE account = %s FOR UPDATE", [account])


def wait_for_a_waiter(outsider):
    deadline = time.monotonic() + 60
    sql = "SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    while not outsider.execute(sql).rowcount:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_locked_account_holds_up_no_other(ledger, outsider):
    ledger.credit("c", "bob", 10)
    lock(outsider, "alice")
    with ThreadPoolExecutor(1) as pool:
        try:
            waiting = pool.submit(ledger.reserve, "a", "alice", 1)
            wait_for_a_waiter(outsider)
            assert ledger.reserve("b", "bob", 1) is True
            assert not waiting.done()
        finally:
            outsider.execute("ROLLBACK")
        assert waiting.result() is True


def test_a_locked_payee_holds_up_nobody_and_can_spend_what_it_got(ledger, outsider):
    ledger.reserve_many([(id, "alice", 100) for id in "abc"])
    ledger.settle("a", 10)
    lock(outsider, "gateway")
    assert ledger.settle_many([("b", 20), ("c", 30)]) == [True, True]
    outsider.execute("ROLLBACK")
    assert (ledger.available("gateway"), ledger.check()) == (60, (1000, 1000, 0))
    assert ledger.reserve("payout", "gateway", 60) is True
    assert outsider.execute("SELECT * FROM vorq_receipts").fetchall() == []
    assert ledger.check() == (1000, 940, 60)


def test_receipts_count_against_an_accounts_limit(ledger, outsider):
    ledger.credit("c", "gateway", 1)
    ledger.reserve("a", "alice", 100)
    lock(outsider, "gateway")
    ledger.settle("a", 9)
    outsider.execute("ROLLBACK")
    with refused("amount_overflow"):
        ledger.credit("more", "gateway", MAX - 9)
    assert ledger.credit("more", "gateway", MAX - 10) is True


def test_one_id_raced_on_two_accounts_is_held_once(ledger, outsider):
    ledger.credit("c", "bob", 10)
    outsider.execute("BEGIN")
    outsider.execute("INSERT INTO vorq_holds VALUES ('job', 'bob', 0, 0, 0, 'open')")
    with ThreadPoolExecutor(1) as pool:
        late = pool.submit(ledger.reserve, "job", "alice", 5)
        wait_for_a_waiter(outsider)
        outsider.execute("COMMIT")
        with refused("id_conflict"):
            late.result()
    assert (ledger.hold("job").account, ledger.held("alice")) == ("bob", 0)


def test_rivals_that_pay_each_other_in_any_order_never_deadlock(place, monkeypatch):
    names, rounds, barrier = "abcdef", 25, threading.Barrier(4)

    def rival(seed):
        rng, done = random.Random(seed), 0
        # With no short first wait, only the server's detector could break a ring.
        with Ledger(place) as ledger:
            ledger._store._writer._patient = None
            for turn in range(rounds):
                barrier.wait(60)
                order = rng.sample(names, len(names))
                done += sum(ledger.credit_many((f"{turn}{n}", n, 10) for n in order))
                done += sum(ledger.reserve_many((f"{turn}{n}", n, 10) for n in order))
                payees = {n: names[(names.index(n) + turn) % len(names)] for n in order}
                done += sum(ledger.settle_many((f"{turn}{n}", 7, payees[n]) for n in order))
        return done

    races = []
    monkeypatch.setattr(postgres.Raced, "__init__", lambda self, why: races.append(why))
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(rival, range(4))) == rounds * len(names) * 3
    assert [why for why in races if "deadlock" in why] == []
    with Ledger(place) as ledger:
        assert ledger.check() == (1500, 1500, 0)
        assert {ledger.available(name) for name in names} == {250}


@pytest.fixture
def relay(place):
    """A URL that leads to the server, and an event that stalls it while set."""
    parts, stalled, over = urlsplit(place), threading.Event(), threading.Event()

    def carry(listener):
        peers = {}
        with ExitStack() as sockets:
            while not over.is_set():
                ready = select.select([listener, *peers], [], [], 0.05)[0]
                if stalled.is_set():
                    over.wait(0.05)
                    continue
                for source in ready:
                    if source is listener:
                        near = sockets.enter_context(listener.accept()[0])
                        far = socket.create_connection((parts.hostname, parts.port))
                        peers |= {near: sockets.enter_context(far), far: near}
                    elif source in peers:
                        with suppress(OSError):
                            if data := source.recv(65536):
                                peers[source].sendall(data)
                                continue
                        peers.pop(other := peers.pop(source))
                        other.close()

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        carrying = pool.submit(carry, listener)
        yield place.replace(f":{parts.port}/", f":{listener.getsockname()[1]}/"), stalled
        over.set()
        carrying.result()


def test_no_call_waits_for_a_stalled_server(ledger, relay):
    url, stalled = relay
    with Ledger(url, timeout=2) as far, ThreadPoolExecutor(4) as pool:
        assert (far.reserve("before", "alice", 1), far.held("alice")) == (True, 1)
        stalled.set()
        calls = [
            pool.submit(far.reserve, "during", "alice", 2),
            pool.submit(far.release, "before"),
            pool.submit(far.available, "alice"),
            pool.submit(Ledger, url, timeout=2),
        ]
        for call in calls:
            assert isinstance(error := call.exception(timeout=20), vf.Error)
            assert error.code == "ledger_unavailable"
        stalled.clear()
        assert far.reserve("after", "alice", 4) is True
    assert ledger.held("alice") == 5


def test_a_role_that_lacks_a_grant_is_told_which(place, ledger, outsider):
    [(schema,)] = outsider.execute("SELECT current_schema()")
    grant = f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO {schema}"
    outsider.execute(f"CREATE ROLE {schema}; GRANT USAGE ON SCHEMA {schema} TO {schema}; {grant}")
    try:
        outsider.execute(f"REVOKE ALL ON vorq_holds FROM {schema}")
        with Ledger(f"{place}%20-crole%3D{schema}") as limited:
            with refused("ledger_unavailable") as caught:
                limited.reserve("job", "alice", 1)
            assert grant.replace(schema, "<schema>", 1).split(" TO ")[0] in caught.value.reason
            outsider.execute(grant)
            assert limited.reserve("job", "alice", 1)
    finally:
        outsider.execute(f"DROP OWNED BY {schema}; DROP ROLE {schema}")
