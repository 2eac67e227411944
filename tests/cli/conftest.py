"""A working folder for the commands."""

import pytest

from batch_files import line, market_json


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "market.json").write_bytes(market_json())
    (tmp_path / "requests.jsonl").write_bytes(line("a") + line("b"))
    return tmp_path
