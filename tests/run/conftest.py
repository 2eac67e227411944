"""Each test of a run has a folder and a sandbox of its own."""

import pytest

from vorq_fast.sandbox import Sandbox


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def rules():
    return "0.3.1"


@pytest.fixture
def sandbox(rules):
    with Sandbox(rules) as sandbox:
        yield sandbox
