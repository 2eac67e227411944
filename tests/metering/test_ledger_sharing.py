"""A ledger among threads and processes that race, fork and are killed."""

import itertools
import multiprocessing
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import vorq_fast as vf
from common import refused
from vorq_fast.metering import Ledger

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@pytest.fixture
def fork():
    """Starts `work(*values, say)` in a child. Gives the child, and the pipe that `say` fills."""
    context, children = multiprocessing.get_context("fork"), []

    def start(work, *values):
        heard, said = context.Pipe(duplex=False)
        children.append(child := context.Process(target=work, args=(*values, said.send)))
        child.start()
        said.close()
        return child, heard

    yield start
    for child in children:
        child.kill()
        child.join()


def hear(pipe):
    assert pipe.poll(60)
    return pipe.recv()


def spend(ledger, name, barrier):
    """Tries 60 holds of 7, in step with its rivals, and returns those that it got."""
    won = []
    for turn in range(60):
        barrier.wait(60)
        try:
            assert ledger.reserve(f"{name}-{turn}", "alice", 7)
            won.append(f"{name}-{turn}")
        except vf.Error as error:
            assert error.code == "insufficient_funds"
    return won


def assert_spent_once(ledger, winnings):
    assert sorted(itertools.chain(*winnings)) == sorted(hold.id for hold in ledger.open_holds())
    assert ledger.check() == (1000, 1000 % 7, 1000 - 1000 % 7)


@pytest.mark.parametrize("inherited", [False, True], ids=["opened by each", "opened before fork"])
def test_four_processes_never_overspend(ledger, place, fork, inherited):
    barrier = multiprocessing.get_context("fork").Barrier(4)

    def rival(name, say):
        say(spend(ledger if inherited else Ledger(place), name, barrier))

    rivals = [fork(rival, name) for name in "abcd"]
    assert_spent_once(ledger, [hear(pipe) for _, pipe in rivals])


def test_four_threads_never_overspend(ledger):
    barrier = threading.Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        assert_spent_once(ledger, list(pool.map(lambda n: spend(ledger, n, barrier), "abcd")))


def test_rivals_create_one_ledger_and_each_call_counts_once(place, fork):
    barrier = multiprocessing.get_context("fork").Barrier(4)

    def rival(say):
        barrier.wait(60)
        ledger = Ledger(place)
        say([ledger.credit("c", "bob", 9), ledger.reserve("r", "bob", 9), ledger.settle("r", 4)])

    outcomes = [hear(pipe) for _, pipe in [fork(rival) for _ in range(4)]]
    assert [sum(column) for column in zip(*outcomes, strict=True)] == [1, 1, 1]
    with Ledger(place) as ledger:
        assert (ledger.available("bob"), ledger.available("gateway")) == (5, 4)


def test_a_fork_beside_a_busy_thread(ledger, fork):
    stop = threading.Event()

    def keep_busy():
        turn = 0
        while not stop.wait(0.0005):
            turn += ledger.credit(f"thread-{turn}", "bob", 1)
        return turn

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        try:
            for name in "abcde":
                _, pipe = fork(lambda id, say: say(ledger.reserve(id, "alice", 1)), name)
                assert hear(pipe) is True
        finally:
            stop.set()
    assert ledger.check() == (1000 + busy.result(), 995 + busy.result(), 5)


def test_what_had_returned_survives_kill_9(place, fork):
    def work(life, say):
        say("started")
        ledger = Ledger(place)
        for turn in itertools.count():
            name = f"{life}-{turn}"
            for call in calls(name):
                getattr(ledger, call[0])(*call[1:])
                say(call)

    def calls(name):
        yield "credit", name, "alice", 100
        yield "reserve", name, "alice", 9
        yield "settle", name, 2
        yield "reserve_many", [(f"{name}-{n}", "alice", 1) for n in range(50)]

    rng, returned = random.Random(0), []
    for life in range(16):
        child, pipe = fork(work, life)
        hear(pipe)
        # The first lives end while the ledger is being made, and the rest in its calls.
        if life >= 4:
            returned.append(hear(pipe))
        time.sleep(rng.uniform(0, 0.03 if life >= 4 else 0.004 * life))
        child.kill()
        child.join()
        with pytest.raises(EOFError):
            while True:
                returned.append(pipe.recv())

    with Ledger(place) as ledger:
        for name, *values in returned:
            assert getattr(ledger, name)(*values) in (False, [False] * 50)
        totals = ledger.check()
        assert totals.credited == totals.available + totals.held
        assert sum(hold.amount == 1 for hold in ledger.open_holds()) % 50 == 0


def test_a_call_waits_only_so_long_for_a_lock(ledger, place, outsider):
    outsider.execute("BEGIN")
    outsider.execute("UPDATE vorq_ledger SET format = 1")
    with Ledger(place, timeout=0.05) as impatient:
        with refused("ledger_unavailable"):
            impatient.reserve("job", "alice", 1)
        assert impatient.available("alice") == 1000
        outsider.execute("ROLLBACK")
        assert impatient.reserve("job", "alice", 1) is True


def test_postgres_hanging_up_between_calls_loses_nothing(new_schema, server):
    with Ledger(new_schema()) as ledger:
        ledger.credit("a", "alice", 1)
        ended = server[0].execute("""SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
            WHERE application_name = current_schema()""")
        assert (True,) in ended.fetchall()
        assert ledger.credit("b", "alice", 1) is True
        assert ledger.available("alice") == 2
