"""What is known of an open job. `machine.py` has the rules that change it."""

from typing import Literal, NamedTuple, Self, TypeAlias

from .._core import Ask, Order, Terms

Stage: TypeAlias = Literal[
    "new",  # Waits in our store for its turn.
    "recovering",  # Is being looked for on the exchange, in case the store has lost a commit.
    "sent",  # Its order is being sent, alone or as a line of the upload `file`.
    "filed",  # Its batch was read, and it is not yet known whether its line was skipped.
    "doubtful",  # Is to end unpaid, but a lost copy of its order may still arrive.
    "queued",  # The exchange has its order.
    "in_progress",  # A provider has claimed its order.
    "completed",
    "failed",
    "cancelled",
]

# An order of this many bytes is sent apart from the small ones, so that it cannot hold them up.
LARGE_BYTES = 1 << 20


class Policy(NamedTuple):
    """What each of a job's orders must keep to. Rates are atomic, and `None` is no limit."""

    max_rate_in: int | None = None
    max_rate_out: int | None = None
    providers: tuple[int, ...] | None = None
    spread: float = 0
    claim_within: float | None = None
    tries: int = 1


class JobTerms(NamedTuple):
    """What is fixed when a job is stored.

    `endpoint` is that of the batch file in which it may travel, or empty if it must go alone.
    `policy` is `None` for a job of store format 2, which kept no request to order again from.
    """

    account: str | None
    payee: str
    markup_bps: int
    max_amount: int
    model: str
    sla_secs: int
    endpoint: str
    created_at: float
    policy: Policy | None


class OrderTerms(NamedTuple):
    """An order without its sealed request: enough to follow it and to bill it."""

    id: str
    c: bytes
    model_id: int
    provider: int
    box_key: str | None
    rate_in: int
    rate_out: int
    units_in: int
    units_out: int
    expires_at: int
    fee_bps: int
    gas_fee: int
    amount: int
    size: int

    @classmethod
    def of(cls, order: Order, box_key: str | None) -> Self:
        terms = order.terms
        return cls(
            *(order.job_id, terms.c, terms.model_id, terms.designated, box_key),
            *(terms.rate_in, terms.rate_out, terms.units_in, terms.units_out, terms.expires_at),
            *(order.fees.fee_bps, order.gas_fee, order.amount, len(order.body)),
        )

    def signed(self, sla_secs: int) -> Terms:
        """What the order's signature covers."""
        prices = self.rate_in, self.rate_out, self.units_in, self.units_out
        return Terms(self.c, self.model_id, sla_secs, *prices, self.provider, self.expires_at)


class Progress(NamedTuple):
    """The part of a job that events change, and that the store keeps."""

    stage: Stage
    # When the job is given up, if nobody has claimed it.
    claim_by: float
    # Whether the order has ever left this machine. Until then it may be replaced by another.
    sent: bool = False
    # The ids of the orders that the exchange had, and that ended without an answer.
    past_orders: tuple[str, ...] = ()
    # The provider of each failed try, and the gas that those tries cost.
    failed_at: tuple[int, ...] = ()
    spent: int = 0
    file: str | None = None
    # How often a batch skipped the order's line.
    skips: int = 0
    # Until when a lost copy of the order may still arrive, or 0 if there is none.
    doubt_until: float = 0
    # Why the order is being cancelled in favour of another, as an error code.
    withdrawn: str | None = None
    # Why the job is to end, once it is certain that it can no longer be charged.
    error_code: str | None = None
    error_reason: str | None = None
    # Why the job cannot go on, for an operator to read.
    trouble: str | None = None


class OpenJob(NamedTuple):
    """A job that has not ended. The fields after `progress` are not stored."""

    key: str
    id: str
    terms: JobTerms
    order: OrderTerms
    # The error code with which a caller has asked it to end.
    stop: str | None
    progress: Progress
    # The job was in the store before this driver began. The store may since have been restored
    # from a backup, so the exchange may have orders for it that the store does not know of.
    unverified: bool = False
    # Its account could not pay for a dearer order.
    capped: bool = False
    # Something unusual that the exchange has kept saying about the order, and since when.
    anomaly: tuple[str, float] | None = None

    @property
    def stage(self) -> Stage:
        return self.progress.stage

    @property
    def order_has_ended(self) -> bool:
        return self.order.id in self.progress.past_orders

    @property
    def is_bound(self) -> bool:
        """Whether it must stay with its order, since the exchange may have seen that."""
        return self.progress.sent and not self.order_has_ended

    @property
    def is_large(self) -> bool:
        return self.order.size >= LARGE_BYTES


class Offer(NamedTuple):
    """A provider's ask, with its members at hand as plain values."""

    provider: int
    rate_in: int
    rate_out: int
    box_key: str
    ask: Ask

    @classmethod
    def of(cls, ask: Ask) -> Self:
        return cls(ask.provider_id, ask.rates.rate_in, ask.rates.rate_out, ask.box_key, ask)

    def fits(self, order: OrderTerms) -> bool:
        """Whether an order that was built for this offer now would have the same terms."""
        return self[:4] == (order.provider, order.rate_in, order.rate_out, order.box_key)
