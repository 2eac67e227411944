"""What a ledger opens, and what it refuses and leaves untouched."""

import shutil
import sqlite3
import traceback
from contextlib import closing
from pathlib import Path

import pytest

from common import refused
from vorq_fast.metering import Hold, Ledger

FORMAT_1 = Path(__file__).with_name("format_1.sql").read_text(encoding="utf-8")


def test_format_1_opens(place, outsider):
    for statement in FORMAT_1.split(";")[:-1]:
        outsider.execute(statement)
    with Ledger(place) as ledger:
        assert ledger.check() == (1000, 850, 150)
        assert ledger.open_holds() == [Hold("resized", "alice", 100, 1700000001.5, 150)]
        assert ledger.credit("top-up", "alice", 1000) is False
        assert ledger.reserve("resized", "alice", 100) is False
        assert ledger.settle("paid", 40, "worker") is False
        assert ledger.release("freed") is False
        assert ledger.settle("resized", 150, "worker") is True
        assert (ledger.available("alice"), ledger.available("worker")) == (810, 190)


def test_a_newer_format_is_refused_even_by_an_open_ledger(ledger, place, outsider):
    outsider.execute("UPDATE vorq_ledger SET format = 3")
    with refused("newer_format"):
        Ledger(place)
    with refused("newer_format"):
        ledger.reserve("job", "alice", 1)
    assert outsider.execute("SELECT * FROM vorq_accounts").fetchall() == [("alice", 1000, 0)]


def test_a_foreign_table_under_our_name(place, outsider):
    outsider.execute("CREATE TABLE vorq_holds (note TEXT)")
    with refused("not_a_ledger"):
        Ledger(place)


def assert_untouched(path, code):
    def contents():
        # The -shm file is SQLite's scratch memory, which any reader writes.
        kept = [file for file in path.parent.iterdir() if not file.name.endswith("-shm")]
        return {file.name: file.read_bytes() for file in kept}

    before = contents()
    with refused(code):
        Ledger(path)
    assert contents() == before


@pytest.mark.parametrize("content", [b"\n", b'{"alice": 5}', b"alice,5\n" * 900], ids=len)
def test_another_file_is_untouched(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    assert_untouched(tmp_path / "file", "not_a_ledger")


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
@pytest.mark.parametrize("crashed", [False, True])
@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("CREATE TABLE notes (text)", "not_a_ledger"),
        ("PRAGMA application_id = 7", "not_a_ledger"),
        (FORMAT_1 + "UPDATE vorq_ledger SET format = 3", "newer_format"),
    ],
    ids=["tables", "marked", "newer"],
)
def test_another_database_is_untouched(tmp_path, journal, crashed, script, code):
    (tmp_path / "live").mkdir()
    with closing(sqlite3.connect(tmp_path / "live/db", isolation_level=None)) as db:
        db.executescript(f"PRAGMA journal_mode = {journal}; {script}")
        db.executescript("BEGIN; CREATE TABLE unfinished (text)")
        shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    assert_untouched(tmp_path / ("crashed" if crashed else "live") / "db", code)


def test_a_ledger_that_was_cut_short_is_untouched(tmp_path):
    path = tmp_path / "ledger.db"
    Ledger(path).close()
    path.write_bytes(path.read_bytes()[:6000])
    assert_untouched(path, "ledger_corrupt")


def test_an_empty_file_with_an_odd_name_becomes_a_ledger(tmp_path):
    path = tmp_path / "a b?mode=ro#%41é.db"
    path.touch()
    with Ledger(path) as ledger:
        assert ledger.credit("c", "alice", 1) is True
    assert list(tmp_path.iterdir()) == [path]


def test_a_place_that_cannot_hold_a_ledger(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in (tmp_path, tmp_path / "missing/ledger.db"):
        with refused("ledger_unavailable"):
            Ledger(path)
    for path in ("", ":memory:", None, "sqlite:///ledger.db", "dbname=a password=secret"):
        with refused("invalid_field", "path"):
            Ledger(path)
    assert list(tmp_path.iterdir()) == []


def test_a_password_is_never_shown(new_schema):
    from psycopg.conninfo import conninfo_to_dict

    url = new_schema()
    password = conninfo_to_dict(url).get("password") or pytest.skip("the server has no password")
    with Ledger(url) as ledger:
        assert password not in repr(ledger)
    for wrong, code in ((f"{password}x", "ledger_unavailable"), (f"{password}%", "invalid_field")):
        with refused(code) as caught:
            Ledger(url.replace(f":{password}@", f":{wrong}@"))
        assert password not in "".join(traceback.format_exception(caught.value))
