"""One running server for the tests that leave it running."""

import pytest

from databases import *  # noqa: F403
from gateway.rig import Rig
from vorq_fast.exchange import supervisor

MARKUP_BPS = 500


@pytest.fixture
def slow_ticks(monkeypatch):
    """A client looks at its store ten times a second, which is most of a long simulation's cost."""
    monkeypatch.setattr(supervisor, "_MAX_TICK_SECONDS", 1)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    with Rig(str(folder / "store.db"), folder) as rig:
        rig.server = rig.serve(f"--markup-bps {MARKUP_BPS} --max-body 400000")
        yield rig


@pytest.fixture
def rig(shared):
    """After each test, the ledger equals the wallet, and the log has no key or prompt."""
    yield shared
    shared.assert_square(MARKUP_BPS)
    log = shared.log.read_text()
    assert "sk-vorq" not in log and "Traceback" not in log and "ERROR" not in log
    assert not any(mark in log for mark in shared.box.report().runs if mark)


@pytest.fixture
def key(rig):
    return rig.tenant()[1]


@pytest.fixture
def client(rig, key):
    return rig.server.client(key)
