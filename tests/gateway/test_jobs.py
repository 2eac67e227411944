"""`vorq-fast jobs` and `vorq-fast reconcile`."""

import json
import shutil

import pytest

from common import WALLET
from vorq_fast.cli import main
from vorq_fast.exchange import BlockingExchange
from vorq_fast.sandbox import Sandbox


@pytest.fixture
def rules():
    return "0.3.1"


@pytest.fixture
def sandbox(rules):
    with Sandbox(rules) as sandbox:
        yield sandbox


@pytest.fixture
def connect(sandbox, place):
    def connect(store=place):
        return BlockingExchange(WALLET, sandbox.url, store, sandbox.storage, top_up="5", poll=0.02)

    return connect


@pytest.fixture
def run(sandbox, place, capfd, monkeypatch):
    """Gives a command's exit code, and its JSON, its error's code, or else its text."""
    monkeypatch.setenv("VORQ_STORE", place)
    monkeypatch.setenv("VORQ_EXCHANGE_URL", sandbox.url)

    def run(*words):
        code = main(list(map(str, words)))
        out, err = capfd.readouterr()
        if "--json" not in words:
            return code, out
        return code, json.loads(out) if out else json.loads(err)["error"]["code"]

    return run


def kinds(report):
    return sorted((each["kind"], each["id"]) for each in report["differences"])


def test_jobs_are_listed_explained_cancelled_and_abandoned(connect, run, sandbox):
    with connect() as client:
        assert run("jobs", "list") == (0, "There are no open jobs.\n")
        client.ledger.credit_many([("a", "ada\x1b[2J", 10**6), ("b", "bob", 10**6)])
        done = client.submit("chat-small", "done", account="bob").wait(60)
        stuck = client.submit("chat-small", "[sandbox:abandon] secret", account="bob")
        waiting = client.submit("chat-small", "[sandbox:unclaimed] secret", "k", "ada\x1b[2J")
        while stuck.status() == "queued":
            pass

        table = run("jobs", "list")[1]
        assert len(table.splitlines()) == 3 and "ada\\x1b[2J" in table and "secret" not in table
        listed = run("jobs", "list", "--all", "--tenant", "bob", "--json")[1]["jobs"]
        assert {(each["id"], each["status"], each["paid"]) for each in listed} == {
            (done.id, "completed", done.paid.total),
            (stuck.id, "in_progress", None),
        }
        assert "can no longer be cancelled" in run("jobs", "show", "resp_" + stuck.id[2:])[1]
        assert "wallet paid: $0.003" in run("jobs", "show", done.id)[1]

        assert run("jobs", "show", "no such", "--json") == (1, "unknown_job")
        assert run("jobs", "cancel", "--json") == (1, "invalid_field")
        assert run("jobs", "cancel", "k", stuck.id, "--json") == (1, "not_cancellable")
        assert run("jobs", "show", "k", "--json")[1]["cancel_requested"] is False
        assert run("jobs", "cancel", "--all", "--json") == (0, {"cancelling": [waiting.id]})
        assert waiting.wait(60).status == "cancelled"
        assert run("reconcile", "--json")[0] == 0

        assert run("jobs", "abandon", stuck.id, done.id, "--json") == (0, {"abandoned": [stuck.id]})
        assert (stuck.wait(60).error.code, client.ledger.open_holds()) == ("abandoned", [])
    code, report = run("reconcile", "--json")
    assert (code, kinds(report)) == (1, [("still_open", stuck.id)])
    sandbox.advance(3 * 86_400)
    while not sandbox.report().jobs[stuck.id].paid:
        pass
    [difference] = run("reconcile", "--json")[1]["differences"]
    assert (difference["kind"], difference["paid_on_exchange"]) == ("paid_differs", 3000)


@pytest.mark.parametrize("rules", ["0.2.0", "0.3.1"])
def test_reconcile_adds_up_all_of_a_jobs_orders(connect, run, sandbox):
    sandbox.set(page_rows=2)
    with connect() as client:
        cached = {
            "messages": [{"role": role, "content": "Hi " * 999} for role in ("system", "user")]
        }
        jobs = [
            client.submit("chat-small", "[sandbox:fail] twice", tries=2),
            client.submit("chat-large", cached),
            *client.submit_many("embed", ["a", "b"], endpoint="/v1/embeddings"),
        ]
        assert [len(job.wait(60).order_ids) for job in jobs] == [2, 1, 1, 1]
    assert run("reconcile", "--json") == (0, {"jobs": 4, "orders": 5, "differences": []})


@pytest.mark.parametrize("new_place", ["sqlite"], indirect=True)
def test_reconcile_names_what_a_restore_lost(connect, run, sandbox, place, tmp_path):
    sandbox.set(paused=True)
    with connect() as client:
        early = client.submit("chat-small", "before the backup")
    shutil.copy(place, backup := tmp_path / "backup.db")
    sandbox.set(paused=False)
    with connect() as client:
        late = client.submit("chat-small", "after it").wait(60)
        client.job(early.id).wait(60)

    code, report = run("reconcile", "--store", backup, "--json")
    assert (code, kinds(report)) == (1, [("not_billed", early.id), ("not_in_store", late.id)])
    with connect(backup) as client:
        client.job(early.id).wait(60)
    code, text = run("reconcile", "--store", backup)
    assert code == 1 and late.id in text and early.id not in text
    assert run("reconcile", "--store", backup, "--from", "2100-01-01")[0] == 0

    with Sandbox() as another:
        report = run("reconcile", "--exchange", another.url, "--json")[1]
    assert kinds(report) == sorted(("not_on_exchange", each.id) for each in (early, late))
