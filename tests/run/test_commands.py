"""`vorq-fast run`, `status` and `cancel` in processes of their own, killed and interrupted."""

import json
import os
import pty
import random
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import pytest

import command
from common import ROOT
from run_files import (
    answers,
    chat,
    check_outputs,
    embedding,
    errors,
    read,
    response,
    typed,
    until,
    write,
)

DEMO = "run in.jsonl -o out.jsonl --budget 5 --sandbox"


def words(sandbox):
    where = f"--exchange {sandbox.url} --storage {sandbox.storage}"
    return f"run in.jsonl -o out.jsonl --budget 5 --top-up 1 --poll 0.05 {where}"


def status():
    return json.loads(command.run("status out.jsonl --json", env={})[1])


@pytest.mark.parametrize("rules", ["0.2.0", "0.3.1"])
def test_killed_at_random_under_faults_each_line_is_answered_once_and_billed_exactly(
    sandbox, rules
):
    seed = int(os.environ.get("RUN_SEED", 0))
    chance = random.Random(f"{rules} {seed}")
    forms = chance.choices([chat, response, embedding], k=160)
    lines = [form(f"line {number}") for number, form in enumerate(forms)]
    write(lines)
    faults = "drop_before drop_after bad_gateway timeout cut_body unavailable expire_session"
    sandbox.set(**dict.fromkeys(faults.split(), 0.01), fee_change=0.05, capacity=20)
    sandbox.set(fail=0.08, cut_file=0.3, repeat_row=0.3)
    run = f"{words(sandbox)} --retries 30 --pack 8 --json"

    def requests():
        return sandbox.report(jobs=False).requests.total()

    kills = 0
    for _ in range(6):
        due = requests() + chance.randrange(10, 70)
        with command.start(run) as process:
            until(lambda due=due: requests() >= due or process.poll() is not None)
            process.kill()
        assert process.returncode in (0, -signal.SIGKILL)
        kills += process.returncode != 0
        assert len(answers()) in (0, len(lines))
    with command.start(run) as process:
        out, err = process.communicate(timeout=300)
    assert process.returncode == 0, err
    report = json.loads(out)
    assert (report["completed"], report["failed"], errors()) == (len(lines), 0, {})
    assert report["paid"] == report["charge"] + report["fee"] + report["gas_fee"]
    check_outputs(lines, sandbox, report["paid"])
    seen = sandbox.report()
    assert kills >= 3 and seen.faults["fail"] and len(seen.faults) > 3
    assert all(wallet.deposits <= 1 for wallet in seen.wallets.values())


def test_ctrl_c_stops_only_the_watching_and_cancel_stops_what_is_not_claimed(sandbox):
    lines = [chat("a"), chat("[sandbox:unclaimed]")]
    write(lines)
    sandbox.set(work_time=3600)
    with command.start(words(sandbox), **command.hearing(signal.SIGINT)) as process:
        until(lambda: sandbox.report().runs["a"] and len(sandbox.report().jobs) == 2)
        process.send_signal(signal.SIGINT)
        err = process.communicate(timeout=60)[1].decode()
    assert process.returncode == 130 and "Traceback" not in err
    assert "To send: 2 lines in 2 jobs, for at most $0.006" in err and "gas $0.006)" in err
    assert "same command to resume" in err and "vorq-fast cancel out.jsonl" in err
    assert (status()["state"], status()["running"]) == ("stopped", 2)
    code, out, _ = command.run("cancel out.jsonl")
    assert code == 0 and "1 running" in out and "cancelled" in out
    assert sorted(job.status for job in sandbox.report().jobs.values()) == [
        "cancelled",
        "in_progress",
    ]
    sandbox.set(work_time=0)
    code, out, _ = command.run(words(sandbox) + " --json")
    assert (code, errors()) == (1, {"[sandbox:unclaimed]": "cancelled"})
    check_outputs(lines, sandbox, json.loads(out)["paid"])


def test_the_example_goes_through_a_sandbox_and_is_never_taken_for_a_real_run(sandbox):
    shutil.copy(ROOT / "examples/requests.jsonl", "in.jsonl")
    terminal, its_end = pty.openpty()
    with command.start(DEMO, env={}, stderr=its_end) as process:
        os.close(its_end)
        shown = b""
        with suppress(OSError), open(terminal, "rb", 0) as screen:
            while more := screen.read(4096):
                shown += more
        out = process.stdout.read().decode()
    assert process.returncode == 0 and b"of 10 sent" in shown and b"spent" in shown
    assert "10 answers in out.jsonl" in out and "made up" in out
    first = answers()
    for line, row in zip(read("in.jsonl"), first, strict=True):
        assert typed(row, line["url"]).model == line["body"]["model"]
        assert (row["custom_id"], row["vorq"]["sandbox"]) == (line["custom_id"], True)
    assert status()["sandbox"] is True
    assert "made up" in command.run("cancel out.jsonl", env={})[2]

    code, _, err = command.run(words(sandbox))
    assert (code, sandbox.report().jobs, answers()) == (1, {}, first) and "made-up answers" in err
    write([chat("a")])
    assert command.run(DEMO, env={})[0] == 0 and len(answers()) == 1


def test_a_sandbox_never_replaces_a_real_run(sandbox):
    write([chat("a")])
    assert command.run(words(sandbox))[0] == 0
    before = Path("out.jsonl").read_bytes()
    code, _, err = command.run(DEMO)
    assert (code, Path("out.jsonl").read_bytes()) == (1, before) and "a real run" in err
    assert "--exchange: does not go with" in command.run(words(sandbox) + " --sandbox")[2]


def test_status_says_when_the_output_is_gone_and_running_again_restores_it(sandbox):
    write([chat("a")])
    assert command.run(words(sandbox))[0] == 0 and "gone" not in command.run("status out.jsonl")[1]
    first, paid = answers(), status()["paid"]
    os.remove("out.jsonl")
    assert "gone" in command.run("status out.jsonl")[1]
    assert command.run(words(sandbox))[0] == 0
    assert (answers(), status()["paid"], len(sandbox.report().jobs)) == (first, paid, 1)


def test_a_run_needs_no_standard_input():
    write([chat("a")])
    with command.start(DEMO, env={}, preexec_fn=lambda: os.close(0)) as process:
        assert b"1 answer in" in process.communicate()[0] and process.returncode == 0


def test_bad_lines_are_named_on_standard_error():
    write([chat("a", n=2), chat("b"), chat("b")])
    code, out, err = command.run(DEMO)
    assert (code, out) == (1, "")
    assert [line.split(":")[0] for line in err.splitlines()] == ["line 1", "line 3", "vorq-fast"]
