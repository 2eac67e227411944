"""What can happen to an open job."""

from dataclasses import dataclass

from .._core import Settlement
from ..errors import Code, Error
from .state import OrderTerms


class Event:
    __slots__ = ()


@dataclass(slots=True)
class NewOrder:
    """An order that takes the place of the job's last one."""

    terms: OrderTerms
    body: bytes


# Events of the client's own


class Inherited(Event):
    """A driver has begun, and found the job in the store."""


class Reviewed(Event):
    """The job may have been stopped, or have run out of time."""


class Abandoned(Event):
    """An operator has given the job up."""


@dataclass(slots=True)
class Taken(Event):
    """It is the job's turn to be sent, with the order that it has or with another."""

    order: NewOrder | None = None


@dataclass(slots=True)
class Repriced(Event):
    """The fees moved before the exchange took the order."""

    order: NewOrder


@dataclass(slots=True)
class Unaffordable(Event):
    """The job's limits do not cover the order that was chosen for it."""

    error: Error


@dataclass(slots=True)
class Stranded(Event):
    """The order waits where it will not be claimed, or where it would fail."""

    cause: Code


# What came of sending


class Accepted(Event):
    """The exchange took the order."""


@dataclass(slots=True)
class Deferred(Event):
    """Sending failed for a passing reason. With `unsure`, a copy may have arrived."""

    unsure: bool = False


@dataclass(slots=True)
class Refused(Event):
    """The order cannot be placed. With `unsure`, an earlier copy may have arrived."""

    error: Error
    unsure: bool = False


@dataclass(slots=True)
class Uploaded(Event):
    """The order is a line of this file, of which a batch is about to be made."""

    file: str


class BatchInDoubt(Event):
    """The file's lines may become jobs even after they seem to have been skipped."""


@dataclass(slots=True)
class BatchRead(Event):
    """The exchange has held or skipped each line. With `unsure`, as after `BatchInDoubt`."""

    unsure: bool


# What the exchange says of the order


class Open(Event):
    """It waits for a claim."""


class Claimed(Event):
    """A provider is working on it."""


class Settling(Event):
    """It shows as settled, but its row does not have its counts and result yet."""


@dataclass(slots=True)
class Settled(Event):
    """It is answered and paid for."""

    paid: Settlement
    result_cid: str


@dataclass(slots=True)
class Failed(Event):
    """It was claimed and not answered, which costs gas."""

    paid: Settlement
    reason: str


class Cancelled(Event):
    """Its owner cancelled it."""


class Expired(Event):
    """Nobody claimed it before its expiry."""


@dataclass(slots=True)
class Absent(Event):
    """The exchange had no such order, when it was asked at the time `asked_at`."""

    asked_at: float


@dataclass(slots=True)
class Found(Event):
    """The exchange has an order for the job that the store did not know to be there."""

    order: NewOrder | None


@dataclass(slots=True)
class Unreadable(Event):
    """The exchange's row for it makes no sense."""

    error: Error
