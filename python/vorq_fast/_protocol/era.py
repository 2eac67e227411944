"""How the two rule sets differ for a client, and when an unclaimed order is safely over."""

from typing import NamedTuple, Self

# The coordinator refuses a signed time that is further than this from its own clock.
MAX_CLOCK_SKEW = 600
# How long after an order's expiry a claim from its last second may first show.
_LATE_CLAIM_SECONDS = 60
# How long a lost request may still be on its way through the coordinator's queues.
_MAX_IN_FLIGHT_SECONDS = 600
_SECOND_LOOK_SECONDS = 2


class Era(NamedTuple):
    """Under rules 0.3.1 jobs are `prepaid` from a balance. The coordinator holds orders until they
    are claimed, and a change of the gas fee leaves them unclaimable.

    Under rules 0.2.0 each order carries its own payment and is `relayed` as a transaction, which
    may be mined long after the coordinator has answered.
    """

    prepaid: bool
    relayed: bool

    @classmethod
    def of(cls, rules: str) -> Self:
        return cls(prepaid=rules != "0.2.0", relayed=rules == "0.2.0")

    def last_arrival(self, expires_at: int, now: float) -> float:
        """From when a copy of an order that was lost just now can no longer become a job."""
        if self.relayed:
            return expires_at + MAX_CLOCK_SKEW + _LATE_CLAIM_SECONDS
        return float(int(now) + _MAX_IN_FLIGHT_SECONDS)


def expiry_is_final(expires_at: int, first_seen: float | None, now: float) -> bool:
    """Whether an order that shows as expired can no longer turn out to have been claimed.

    The exchange works out expiry as it reads, so a claim from an order's last second may yet show.
    `first_seen` is when the row first said expired. Without it our clock must be right.
    """
    # Far from the order's expiry by any clock, it is enough that the exchange says so twice.
    early = now < expires_at - MAX_CLOCK_SKEW
    if first_seen is None:
        return early or now > expires_at + _LATE_CLAIM_SECONDS
    wait = _SECOND_LOOK_SECONDS if early else _LATE_CLAIM_SECONDS
    return now > min(first_seen + wait, expires_at + MAX_CLOCK_SKEW + _LATE_CLAIM_SECONDS)
