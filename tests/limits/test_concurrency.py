"""One builder under threads, forks and Ctrl-C."""

import gc
import multiprocessing
import os
import re
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import vorq_fast as vf
from common import ASK, BUILDER, CHAIN, CHAT, ED25519, FEES, PRIVATE, PROVIDER, RATES, ROOT

BUILDERS = pytest.mark.parametrize(
    "builder", [BUILDER, vf.OrderBuilder(ED25519, PRIVATE, FEES)], ids=["wallet", "ed25519"]
)


def newcomer():
    """A provider that has no table yet, so that its first users race to make one."""
    key = vf.BoxKey.generate()
    return key, vf.Ask(3, 7, key, RATES)


def build(builder, ask, name):
    singles = [builder.build(CHAT, ask, custom_id=name) for _ in range(4)]
    return singles + builder.build_many([CHAT] * 60, ask, threads=2, custom_id=name)


def assert_valid_and_distinct(builder, key, orders_by_name):
    for name, orders in orders_by_name.items():
        bodies = [order.body for order in orders]
        opened = vf.open_orders(bodies, builder.network, key, owners=[builder.owner], fees=FEES)
        assert opened and all((each.custom_id, each.input) == (name, CHAT) for each in opened)
    orders = [order for each in orders_by_name.values() for order in each]
    for part in (
        lambda order: order.job_id,
        lambda order: order.container[1:33],  # The one-time key.
        lambda order: key.decrypt(order.container[1:81]),  # The seed.
        lambda order: order.container[81:105],  # The nonce.
    ):
        assert len(set(map(part, orders))) == len(orders)


@BUILDERS
def test_eight_threads_share_one_builder(builder):
    (key, ask), together = newcomer(), threading.Barrier(8)

    def work(name):
        together.wait()
        return name, build(builder, ask, name)

    with ThreadPoolExecutor(8) as pool:
        assert_valid_and_distinct(builder, key, dict(pool.map(work, "abcdefgh")))


@BUILDERS
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_fork_in_the_middle_of_another_threads_batch(builder):
    (key, ask), context = newcomer(), multiprocessing.get_context("fork")
    entered, forked, busy = threading.Semaphore(0), threading.Event(), []

    def requests():
        yield from [CHAT] * 200
        # The next thing to let go of the GIL is the batch itself, once it has started its threads.
        entered.release()

    def keep_building():
        while not forked.is_set():
            busy.extend(builder.build_many(requests(), ask, threads=2, custom_id="parent"))

    def child(name, sender):
        sender.send(build(builder, ask, name))

    children = {}
    with ThreadPoolExecutor(1) as pool:
        building = pool.submit(keep_building)
        try:
            for name in "abcd":
                receiver, sender = context.Pipe(duplex=False)
                process = context.Process(target=child, args=(name, sender), daemon=True)
                assert entered.acquire(timeout=120)
                process.start()
                sender.close()
                children[name] = process, receiver
        finally:
            forked.set()
        building.result()
    orders = {"parent": busy}
    for name, (process, receiver) in children.items():
        assert receiver.poll(120), "the child hangs"
        orders[name] = receiver.recv()
        process.join()
    assert_valid_and_distinct(builder, key, orders)


def test_a_fork_during_another_threads_first_calls(program):
    for _ in range(4):
        children, failed = map(int, program("first_calls.py", "60"))
        assert children > 0 and failed == 0


def test_the_core_has_no_cell_that_a_fork_could_leave_locked():
    locking = re.compile(r"\b(intern!|import_exception!|(Py)?OnceLock|LazyLock|sync::Once\b)")
    sources = list((ROOT / "src").rglob("*.rs"))
    assert sources and not [path for path in sources if locking.search(path.read_text("utf-8"))]


@pytest.mark.parametrize("call", [BUILDER.quote, BUILDER.build], ids=["quote", "build"])
def test_other_threads_run_while_large_text_is_parsed(call):
    # Its order is small, so only the parsing can let go.
    text, ran, go = (
        b"{" + b'"input": "Hello",' * 100_000 + b'"max_tokens": 5}',
        [],
        threading.Event(),
    )
    other, interval = (
        threading.Thread(target=lambda: ran.append(go.wait())),
        sys.getswitchinterval(),
    )
    # Now a thread gets the GIL only when its holder lets go.
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(call(text, ASK) and ran for _ in range(200))
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_batch_that_would_pass_the_caps(threads, capped):
    def work():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        requests = [CHAT] * 2_000_000
        gc.callbacks.append(lambda phase, info: None)  # An exception raised in here is lost.
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
            BUILDER.build_many(requests, ASK, threads)
        assert vf.open_order(BUILDER.build(CHAT, ASK).body, CHAIN, PROVIDER).input == CHAT

    capped(work, 300)
