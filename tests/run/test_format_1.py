"""A run folder of release 0.2.0 resumes whole, and can then grow.

`format_1/` is what that release left when it was killed, with `--pack 4` and the journal dumped as
SQL. It had five results, one pack that failed, four open jobs and two lines with no job.
"""

import hashlib
import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from common import WALLET, refused
from run_files import answers, chat, embedding, errors, read, start, typed, write
from simulation import simulated
from vorq_fast.batch import export_run, run_status
from vorq_fast.sandbox import made_up_vector

STORED = Path(__file__).with_name("format_1")
KILLED_AT, PAID = 1_798_888_056, 18_019
UNANSWERED = {"text 2", "text 3", "line 2", "line 3"}


@pytest.fixture(autouse=True)
def open_jobs(monkeypatch):
    """Lays the folder out, and gives the ids of its open jobs, which providers now claim."""
    monkeypatch.setattr("simulation.world._EPOCH", KILLED_AT + 60)
    monkeypatch.setattr("vorq_fast.sandbox.work._WISH", re.compile(r"\[sandbox:(fail)\]"))
    Path("out.jsonl.run").mkdir()
    Path("out.jsonl.run/lock").touch()
    shutil.copy(STORED / "in.jsonl", ".")
    shutil.copy(STORED / "run.json", "out.jsonl.run")
    with closing(sqlite3.connect("out.jsonl.run/journal.db")) as journal:
        journal.executescript((STORED / "journal.sql").read_text())
        return {id for (id,) in journal.execute("SELECT id FROM vorq_jobs WHERE ending IS NULL")}


@simulated()
async def test_it_resumes_with_nothing_bought_again_and_then_grows(world, open_jobs):
    before = run_status("out.jsonl")
    assert (before.state, before.completed, before.running, before.paid) == ("stopped", 7, 4, PAID)
    report, jobs = await start(), world.report().jobs
    assert (report.completed, errors()) == (15, {"[sandbox:fail]": "job_failed"})
    rows = answers() + read("out.errors.jsonl")
    assert report.paid == PAID + world.paid() == sum(row["vorq"]["paid"] for row in rows)
    assert {jobs[id].status for id in open_jobs} == {"completed"}
    answered = world.report().answered
    assert set(answered.values()) == {1} and len(answered) == len(UNANSWERED) + len(open_jobs)
    assert answered.keys() > UNANSWERED
    two = typed(answers()[2], "/v1/embeddings")
    assert [each.embedding for each in two.data] == list(map(made_up_vector, ("one", "text 0")))

    digest = json.loads((STORED / "run.json").read_text())["digest"]
    assert digest not in Path("out.jsonl.run/run.json").read_text()
    write([chat("new"), embedding("one"), *read("in.jsonl")[::-1]])
    assert (await start()).completed == 17 and len(world.report().jobs) == len(jobs) + 1


@simulated()
async def test_until_it_has_resumed_once_lines_may_only_be_added_at_the_end(world):
    lines = read("in.jsonl")
    with refused("input_changed"):
        await start(lines[::-1])
    with refused("unknown_run"):
        await export_run("out.jsonl", "part.jsonl", WALLET)
    assert not world.sent()
    write([*lines, chat("new")])
    assert (await start()).completed == 16 and len(world.report().answered) == 9


@simulated()
async def test_an_output_that_the_release_wrote_is_replaced(world):
    Path("out.jsonl").write_bytes(b"its rows")
    manifest = json.loads(Path("out.jsonl.run/run.json").read_text())
    manifest["outputs"] = [hashlib.sha256(b"its rows").hexdigest()]
    Path("out.jsonl.run/run.json").write_text(json.dumps(manifest))
    assert (await start()).completed == len(answers()) == 15
