"""`BlockingExchange`: the client's calls from plain threads, and across a fork."""

import inspect
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from common import WALLET, refused
from vorq_fast.exchange import BlockingExchange, Exchange
from vorq_fast.sandbox import Sandbox


@pytest.fixture(scope="module")
def sandbox():
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def client(sandbox, tmp_path):
    sandbox.set(paused=False)
    store = tmp_path / "jobs.db"
    return BlockingExchange(WALLET, sandbox.url, store, sandbox.storage, top_up="5", poll=0.05)


def test_it_has_every_public_name_of_the_client_and_none_needs_await():
    names = {name for name in (*dir(Exchange), *Exchange.__annotations__) if name[0] != "_"}
    assert names - set(dir(BlockingExchange)) == set()
    assert not any(inspect.iscoroutinefunction(getattr(BlockingExchange, name)) for name in names)


def test_threads_share_it_and_a_key_is_one_job(client, sandbox):
    def ask(number):
        text = f"shared {number % 4}"
        return client.submit("chat-small", text, key=text, account="ada").wait(60)

    with client, ThreadPoolExecutor(8) as pool:
        client.ledger.credit("opening", "ada", 1_000_000)
        outcomes = list(pool.map(ask, range(8)))
        assert [each.result.text[-8:] for each in outcomes] == [f"shared {n}" for n in "01230123"]
        assert client.ledger.available("ada") == 1_000_000 - sum(o.charged for o in outcomes[:4])
        job = client.job("shared 1")
        assert (job.new, job.status(), job.order.job_id) == (False, "completed", outcomes[1].id)
        assert (client.job("no such"), client.trouble) == (None, None)
        assert "embed" in client.models()
    assert {sandbox.report().runs[f"shared {n}"] for n in range(4)} == {1}


def test_many_are_read_on_the_callers_thread_and_followed_by_iterators(client):
    def requests():
        request = {}
        for text in ("first", "second", ""):
            assert threading.current_thread() is threading.main_thread()
            request["input"] = text
            yield request

    with client:
        *jobs, error = client.submit_many("chat-small", requests(), return_exceptions=True)
        assert error.index == 2
        records, endings = [], client.endings()
        while len(records) < 2:
            records += next(endings)
        texts = {o.id: o.result.text for some in client.stream_outcomes(records) for o in some}
        assert [texts[job.id].split()[-1] for job in jobs] == ["first", "second"]


def test_timeouts_cancels_and_a_close_under_a_waiting_thread(client, sandbox):
    sandbox.set(paused=True)
    with ThreadPoolExecutor(1) as pool:
        with client:
            dropped, kept = client.submit("chat-small", "a"), client.submit("chat-small", "b")
            waiting = pool.submit(kept.wait)
            with pytest.raises(TimeoutError):
                dropped.wait(0.05)
            assert dropped.cancel().status == "cancelled"
        assert waiting.exception(60).code == "closed"
    with refused("closed"):
        client.balance()
    assert "vorq_fast exchange" not in [thread.name for thread in threading.enumerate()]
    sandbox.set(paused=False)
    with client:
        assert kept.wait(60).status == "completed"


def test_wrong_arguments_and_an_exchange_that_is_down(sandbox):
    with refused("invalid_field", "signer"):
        BlockingExchange("a key", sandbox.url, ":memory:", sandbox.storage)
    sandbox.set(paused=False)
    options = {"retries": 0, "providers": iter([8]), "top_up": "1"}
    client = BlockingExchange(WALLET, sandbox.url, ":memory:", sandbox.storage, **options)
    sandbox.script("GET /evm/chain", "unavailable")
    with refused("exchange_unavailable"):
        client.open()
    with client:
        assert client.submit("chat-small", "Hi").wait(60).provider == 8


FORKING = """
import os, sys
import vorq_fast as vf
from vorq_fast.exchange import BlockingExchange

url, store = sys.argv[1:]
with BlockingExchange(vf.WalletSigner.generate(), url, store, url, top_up="5", poll=0.05) as client:
    early = client.submit("chat-small", "forked early")
    for number in range(2):
        if os.fork() == 0:
            assert client.submit("chat-small", f"forked {number}").wait(60).result
            assert early.wait(60).result
            sys.exit()
    assert [os.wait()[1] for _ in range(2)] == [0, 0]
    assert client.submit("chat-small", "forked late").wait(60).result
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_children_of_a_fork_use_it_and_leave_the_parents_alone(sandbox, tmp_path):
    sandbox.set(paused=False)
    command = [sys.executable, "-c", FORKING, sandbox.url, tmp_path / "jobs.db"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    assert {sandbox.report().runs[f"forked {n}"] for n in ("early", 0, 1, "late")} == {1}
