"""How long each stage of the exchange takes."""

from math import ceil
from typing import NamedTuple


class Pace(NamedTuple):
    """Seconds. The defaults describe an exchange in which nothing takes time."""

    claim: float = 0  # From a provider's claim to its receipt. It makes one claim at a time.
    rest: float = 0  # A provider's rest between its last claim and its next poll.
    liveness: float = 0  # How long a provider counts as live after a poll.
    lease: float = 0  # How long an order cannot be cancelled after a provider has polled it.
    work: float = 0  # A model's work on one job.
    relay: float = 0  # The one relayer's turn for a transaction.
    indexing: float = 0  # Until a settled row has its counts, fee and result.
    checks: float = 0  # A submission's chain reads and pinning, which run side by side.
    turn: float = 0  # A submission's turn in its wallet's queue.
    tick: float = 0  # Between the batch worker's rounds.
    pin_line: float = 0  # The batch worker's time for one line.


# Read from the default settings of VORQ's coordinator and provider, or inferred from them.
LIVE = Pace(
    claim=4.3,
    rest=5,
    liveness=15,
    lease=20,
    work=2,
    relay=0.15,
    indexing=2,
    checks=0.5,
    turn=0.1,
    tick=15,
    pin_line=0.03,
)
LIVE_FETCHES_A_MINUTE = 200


class Turns:
    """Something that serves one caller at a time, in the order in which they came."""

    def __init__(self) -> None:
        self._free_at = 0.0

    def take(self, now: float, seconds: float) -> float:
        """Joins the queue, and returns the time at which that turn ends."""
        self._free_at = max(now, self._free_at) + seconds
        return self._free_at


def next_tick(now: float, period: float) -> float:
    return ceil(now / period) * period if period else now
