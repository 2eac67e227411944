"""`vorq-fast run`, `status` and `cancel` in processes of their own, killed and interrupted."""

import json
import os
import pty
import random
import shutil
import signal
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

import command
from common import ROOT
from run_files import (
    answers,
    chat,
    chats,
    check_outputs,
    embedding,
    errors,
    read,
    response,
    typed,
    until,
    write,
)
from vorq_fast.batch import RunReport
from vorq_fast.cli.progress import Progress
from vorq_fast.cli.runs import follow_progress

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
    check_outputs(lines, sandbox, SimpleNamespace(**report))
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
    assert "To send: 2 lines in 2 jobs, for about $0.006" in err and "gas $0.006)" in err
    assert "at most" not in err and "The only limit is the budget of $5." in err
    assert "run command to resume" in err and "vorq-fast cancel out.jsonl" in err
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
    check_outputs(lines, sandbox, SimpleNamespace(**json.loads(out)))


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
    assert process.returncode == 0 and b"of 10 done" in shown and b"spent" in shown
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
    code, out, _ = command.run(DEMO, env={})
    assert (code, len(answers())) == (0, 1) and "withdraw" not in out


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


def test_a_table_gets_one_error_and_many_bad_lines_get_twenty():
    Path("in.jsonl").write_text("id,text\n" + "1,Hello\n" * 4620)
    code, _, err = command.run(DEMO)
    assert (code, len(err.splitlines())) == (1, 1) and "looks like CSV" in err
    write(chats(4621, n=2))
    *shown, last = command.run(DEMO)[2].splitlines()
    assert len(shown) == 20 and "4,621 bad lines" in last


def test_a_dry_run_needs_no_key_output_or_budget(sandbox, folder):
    write([chat("a", prediction_hint=1), embedding("b"), embedding("c")])
    code, out, _ = command.run(f"run in.jsonl --dry-run --exchange {sandbox.url}", env={})
    assert code == 0 and "3 lines in 2 jobs" in out and "prediction_hint (1 line)" in out
    market = ROOT / "examples/market.json"
    code, out, _ = command.run(f"run in.jsonl --dry-run --market {market} --json", env={})
    assert (code, json.loads(out)["jobs"]) == (0, 2)
    assert not sandbox.report().jobs and [path.name for path in folder.iterdir()] == ["in.jsonl"]
    assert command.run("run in.jsonl -o out.jsonl --sandbox")[0] == 2


def test_a_few_lines_are_tried_then_the_rest_and_then_exported(sandbox):
    write(chats(5))
    code, out, _ = command.run(words(sandbox) + " --limit 2 --provider 8")
    assert (code, [row["vorq"]["provider"] for row in answers()]) == (0, [8, 8])
    assert "Deposited $1.0" in out and "was left" in out
    assert "3 lines in 3 jobs" in command.run(words(sandbox) + " --dry-run")[1]
    code, _, err = command.run(words(sandbox))
    assert code == 0 and "Already answered or on order: 2 lines" in err
    code, out, _ = command.run("export out.jsonl -o part.jsonl")
    assert (code, out, read("part.jsonl")) == (0, "5 answers in part.jsonl\n", answers())
    assert len(sandbox.report().jobs) == 5


def test_a_log_gets_the_rate_and_the_time_left_now_and_then(monkeypatch, capsys):
    now = 0
    monkeypatch.setattr("vorq_fast.cli.runs.time", SimpleNamespace(monotonic=lambda: now))
    show = follow_progress(Progress(), as_json=False)
    same = {"output": "out", "errors": "", "budget": 9, "decimals": 6, "lines": 1265}
    for now in range(100):
        show(RunReport(state="running", completed=now, cancelled=False, sandbox=False, **same))
    _, second = capsys.readouterr().err.splitlines()
    assert second.startswith("65 of 1,265 done") and second.endswith("60 a minute, 20 minutes left")
