"""What a ledger opens, and what it refuses and leaves untouched."""

import asyncio
import shutil
import sqlite3
import traceback
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path

import pytest

import vorq_fast as vf
from common import refused
from vorq_fast.gateway.tenants import Authenticator
from vorq_fast.metering import Hold, Ledger

FORMAT_1 = Path(__file__).with_name("format_1.sql").read_text(encoding="utf-8")
FORMAT_2 = Path(__file__).with_name("format_2.sql").read_text(encoding="utf-8")
FORMAT_3 = Path(__file__).with_name("format_3.sql").read_text(encoding="utf-8")


def load(outsider, script):
    for statement in script.split(";")[:-1]:
        outsider.execute(statement)


@pytest.mark.parametrize("script", [FORMAT_1, FORMAT_2, FORMAT_3], ids=["1", "2", "3"])
def test_each_format_opens(place, outsider, script):
    load(outsider, script)
    with Ledger(place) as ledger:
        assert ledger.check() == (1000, 850, 150)
        assert ledger.open_holds() == [Hold("resized", "alice", 100, 1700000001.5, 150)]
        assert ledger.credit("top-up", "alice", 1000) is False
        assert ledger.reserve("resized", "alice", 100) is False
        assert ledger.settle("paid", 40, "worker") is False
        assert ledger.release("freed") is False
        assert ledger.settle("resized", 150, "worker") is True
        assert (ledger.available("alice"), ledger.available("worker")) == (810, 190)
        charges = ledger.statement("alice", 1700000001, 1700000003).entries
        assert [(entry.id, entry.balance) for entry in charges] == [("paid", 960)]
    assert outsider.execute("SELECT * FROM vorq_ledger").fetchall() == [(3,)]


def test_new_and_migrated_stores_have_the_frozen_tables(tmp_path):
    def tables(name, script):
        with closing(sqlite3.connect(tmp_path / name)) as db:
            db.executescript(script)
            Ledger(tmp_path / name).close()
            return db.execute("SELECT name, sql FROM sqlite_master ORDER BY name").fetchall()

    assert tables("new", "") == tables("one", FORMAT_1) == tables("two", FORMAT_2)
    assert tables("new", "") == tables("three", FORMAT_3)


def test_a_frozen_tenants_key_still_lets_it_in(place, outsider):
    load(outsider, FORMAT_2)
    with Ledger(place) as ledger:
        assert asyncio.run(Authenticator(ledger._store).tenant("sk-vorq-frozen")) == "alice"


def test_a_writer_of_format_1_finishes_before_the_migration_and_then_finds_a_newer(place, outsider):
    """It starts each transaction as below, and refuses any format above 1."""
    load(outsider, FORMAT_1)
    on_server = place.startswith("postgres")

    def begin():
        outsider.execute("BEGIN" if on_server else "BEGIN IMMEDIATE")
        return outsider.execute(f"SELECT * FROM vorq_ledger {'FOR UPDATE' * on_server}").fetchall()

    assert begin() == [(1,)]
    with ThreadPoolExecutor(3) as pool:
        opening = [pool.submit(Ledger, place) for _ in range(3)]
        assert not wait(opening, timeout=0.2).done
        outsider.execute("INSERT INTO vorq_credits VALUES ('last', 'worker', 5, 1700000004)")
        outsider.execute("UPDATE vorq_accounts SET available = 45 WHERE account = 'worker'")
        outsider.execute("COMMIT")
        for opened in opening:
            with opened.result() as ledger:
                assert ledger.check() == (1005, 855, 150)
    assert begin() == [(3,)]
    outsider.execute("ROLLBACK")


def test_a_migration_that_fails_leaves_format_1_whole(place, outsider):
    load(outsider, FORMAT_1 + "CREATE TABLE vorq_tenants (mine TEXT);")
    with pytest.raises(vf.Error):
        Ledger(place)
    assert outsider.execute("SELECT * FROM vorq_ledger").fetchall() == [(1,)]
    assert len(outsider.execute("SELECT * FROM vorq_holds").fetchall()[0]) == len(Hold._fields)


def test_a_newer_format_is_refused_even_by_an_open_ledger(ledger, place, outsider):
    outsider.execute("UPDATE vorq_ledger SET format = 4")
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
        (FORMAT_1 + "UPDATE vorq_ledger SET format = 4", "newer_format"),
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
    strings = ("sqlite:///ledger.db", "file:ledger.db", "dbname=a password=b", "me:secret@db")
    variables = ("$DATABASE_URL", "${LEDGER}.db", "%LEDGER%", "{{ ledger }}", "DATABASE_URL")
    for path in ("", " ", ":memory:", None, *strings, *variables):
        with refused("invalid_field", "path"):
            Ledger(path)
    assert list(tmp_path.iterdir()) == []


def test_a_ledger_that_was_made_under_a_variables_name_still_opens(tmp_path):
    with Ledger(tmp_path / "ledger.db") as ledger:
        ledger.credit("c", "alice", 1)
    with Ledger((tmp_path / "ledger.db").rename(tmp_path / "$DATABASE_URL")) as ledger:
        assert ledger.available("alice") == 1


def assert_hidden(secret, url, code, **options):
    with pytest.raises(vf.Error) as caught:
        Ledger(url, **options)
    error = caught.value
    assert error.code == code
    error.__traceback__ = error.__traceback__.tb_next
    shown = traceback.TracebackException.from_exception(error, capture_locals=True)
    assert len(shown.stack) > 0 and secret not in "".join(shown.format())
    return str(error)


def test_a_url_that_cannot_be_used_names_its_fault_and_not_its_password():
    url, code = "postgresql://me:hunter2@127.0.0.1/db", "invalid_field"
    assert "'pgbouncer'" in assert_hidden("hunter2", f"{url}?sslmode=require&pgbouncer=true", code)
    assert "password" in assert_hidden("hunter2", url.replace("2@", "2%@"), code)
    assert "password" in assert_hidden("hunter2", url.replace(":h", ":a@h"), code)
    assert_hidden("hunter2", "postgresql://127.0.0.1/db?password=a&hunter2=b", code)
    assert_hidden("hunter2", url.replace("postgresql", "mysql"), code)
    assert_hidden("hunter2", url, code, timeout=0)


def test_a_server_that_refuses_shows_no_password(new_schema):
    from psycopg.conninfo import conninfo_to_dict

    url = new_schema()
    password = conninfo_to_dict(url).get("password") or pytest.skip("the server has no password")
    with Ledger(url) as ledger:
        assert password not in repr(ledger)
    assert_hidden(password, url.replace(f":{password}@", f":{password}x@"), "ledger_unavailable")
