"""1,000 jobs over real sockets, through every fault and `kill -9`, must each run exactly once."""

import os
import random
import subprocess
import sys
import time

import pytest

import vorq_fast as vf
from common import WALLET_KEY
from exchange import spender
from exchange.venues import CREDIT, OWNER
from vorq_fast.exchange import Journal
from vorq_fast.sandbox import Sandbox

SEED = int(os.environ.get("VORQ_FAST_TEST_SEED", "1"))
KILLS = 6
FAULTS = ("drop_before", "drop_after", "bad_gateway", "timeout", "cut_body", "unavailable")
SWITCHES = dict.fromkeys(FAULTS, 0.005) | {"expire_session": 0.1, "fee_change": 0.01, "fail": 0.02}


def start(sandbox, place):
    command = [sys.executable, spender.__file__, sandbox.url, place]
    return subprocess.Popen(command, env=os.environ | {"VORQ_WALLET_KEY": WALLET_KEY})


def requests_to(sandbox):
    return sandbox.report(jobs=False).requests.total()


def test_no_job_runs_twice_or_goes_missing_and_the_ledger_equals_the_wallet(rules, place):
    if (
        rules == "0.2.0"
        and place.startswith("postgres")
        and "VORQ_FAST_TEST_SEED" not in os.environ
    ):
        pytest.skip("runs when VORQ_FAST_TEST_SEED is set")
    chance, total = random.Random(f"{SEED} {rules}"), spender.SINGLES + spender.LINES
    with Journal(place) as journal:
        journal.ledger.credit("opening", "ada", CREDIT)
    with Sandbox(rules, seed=SEED, claim_after=0.01, work_time=0.02, **SWITCHES) as sandbox:
        runs = [start(sandbox, place) for _ in range(2 if place.startswith("postgres") else 1)]
        try:
            deadline, kills = time.monotonic() + 500, 0
            while kills < KILLS and all(run.poll() is None for run in runs):
                due = requests_to(sandbox) + chance.randrange(3, 300)
                while requests_to(sandbox) < due and all(run.poll() is None for run in runs):
                    assert time.monotonic() < deadline
                    time.sleep(0.01)
                time.sleep(chance.random() / 50)
                victim = runs.pop(chance.randrange(len(runs)))
                victim.kill()
                assert victim.wait() in (0, -9)
                kills += victim.returncode == -9
                runs.append(start(sandbox, place))
                if victim.returncode == 0:
                    break
            assert kills >= 2
            assert [run.wait(deadline - time.monotonic()) for run in runs] == [0] * len(runs)
        finally:
            for run in runs:
                run.kill()
                run.wait()
    report = sandbox.report()
    assert report.runs == {f"prompt {number}": 1 for number in range(total)}
    assert {"drop_after", "bad_gateway", "timeout", "fee_change"} <= report.faults.keys()
    with Journal(place) as journal:
        records, ledger = journal.records(limit=10 * total), journal.ledger
        assert ledger.check().held == 0
        assert CREDIT - ledger.available("ada") == ledger.available("gateway") == report.paid(OWNER)
    assert {id for each in records for id in each.order_ids} == report.jobs.keys()
    for each in records:
        orders = [report.jobs[id] for id in each.order_ids]
        assert each.status == orders[-1].status
        assert each.paid.total == each.charged == sum(order.paid for order in orders)
    assert sorted(each.ending for each in records) == list(range(1, len(records) + 1))
    wallet = report.wallets[OWNER.lower()]
    assert wallet.locked == wallet.reserved == 0
    # What is left over shows that no deposit was made twice.
    assert wallet.deposits <= 24 and wallet.balance < vf.parse_usd("2.5")
