"""SQLite's log is never checkpointed while anyone can write, and still stays small."""

import os
import sqlite3
from contextlib import closing

import pytest

from vorq_fast._store import Store, StoreLocation, sqlite


@pytest.mark.parametrize("was_wal", [False, True])
def test_checkpoints_happen_only_under_the_write_lock(tmp_path, monkeypatch, was_wal):
    path, locked_out = tmp_path / "ledger.db", []
    if was_wal:
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA journal_mode = WAL")
    rows = sqlite.Link.rows

    def watched(self, sql, *rest, **options):
        if "wal_checkpoint" in sql:
            with closing(sqlite3.connect(path, timeout=0)) as rival:
                try:
                    rival.execute("BEGIN IMMEDIATE")
                except sqlite3.OperationalError:
                    locked_out.append(True)
                else:
                    locked_out.append(False)
        return rows(self, sql, *rest, **options)

    monkeypatch.setattr(sqlite.Link, "rows", watched)
    stores = [Store(StoreLocation(path)), Store(StoreLocation(path))]
    stores[0].write(lambda c: c.change("CREATE TABLE notes (body BYTEA)"))
    note = bytes(sqlite.LOG_BYTES // 4)
    for turn in range(20):
        stores[turn % 2].write(lambda c: c.change("INSERT INTO notes VALUES (?)", [note]))
        assert os.path.getsize(f"{path}-wal") < sqlite.LOG_BYTES + 2 * len(note)
    assert len(locked_out) >= 3 and all(locked_out)
    for store in stores:
        assert store.write(lambda c: c.rows("PRAGMA wal_autocheckpoint")) == [(0,)]
        assert store.read(lambda c: c.rows("SELECT COUNT(*) FROM notes")) == [(20,)]
        store.close()
    assert list(tmp_path.iterdir()) == [path]


def test_a_new_file_and_its_log_are_private_and_an_old_one_keeps_its_mode(tmp_path):
    path, umask = tmp_path / "store.db", os.umask(0o022)
    try:
        with closing(Store(StoreLocation(path))) as store:
            store.write(lambda c: c.change("DELETE FROM vorq_tenants"))
            modes = {each.name: each.stat().st_mode & 0o777 for each in tmp_path.iterdir()}
    finally:
        os.umask(umask)
    assert modes == dict.fromkeys(("store.db", "store.db-wal", "store.db-shm"), 0o600)
    path.chmod(0o640)
    Store(StoreLocation(path)).close()
    assert path.stat().st_mode & 0o777 == 0o640
