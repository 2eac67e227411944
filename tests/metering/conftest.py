"""A fresh ledger, in both databases."""

import pytest

from databases import *  # noqa: F403
from vorq_fast.metering import Ledger


@pytest.fixture
def ledger(place):
    """Alice has 1000."""
    with Ledger(place) as ledger:
        ledger.credit("top-up", "alice", 1000)
        yield ledger
