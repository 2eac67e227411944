"""A fresh store, in both databases."""

import pytest

from databases import *  # noqa: F403
from vorq_fast._store import Store, StoreLocation
from vorq_fast.metering._ledger import ledger_in


@pytest.fixture
def store(place):
    """It has a table `notes`, beside ours."""
    store = Store(StoreLocation(place))
    store.write(lambda c: c.change("CREATE TABLE notes (id TEXT PRIMARY KEY, body BYTEA)"))
    yield store
    store.close()


@pytest.fixture
def ledger(store):
    """Alice has 1000."""
    ledger = ledger_in(store)
    ledger.credit("top-up", "alice", 1000)
    return ledger
