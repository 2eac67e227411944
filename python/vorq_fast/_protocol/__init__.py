"""The coordinator's protocol under both rule sets, over any function that sends a request."""

from .batches import BatchCalls, Upload
from .catalog import MAX_LINES, Catalog, Demand, Limits, Offer
from .era import Era
from .funds import Balance, DepositSlot, Funds
from .jobs import Jobs
from .session import MAX_FILE, Reply, Session
from .wire import Answer, Lost, Request, Send, Wallet, WireError, is_retryable, reading

__all__ = [
    "MAX_FILE",
    "MAX_LINES",
    "Answer",
    "Balance",
    "Coordinator",
    "Demand",
    "DepositSlot",
    "Era",
    "Limits",
    "Lost",
    "Offer",
    "Reply",
    "Request",
    "Send",
    "Upload",
    "Wallet",
    "WireError",
    "is_retryable",
    "reading",
]


class Coordinator:
    """The parts of the protocol, on one session. It stores nothing.

    `rules` names the rule set. `assume` does so only for a registry that is not known.
    """

    def __init__(
        self,
        send: Send,
        url: str,
        wallet: Wallet | None = None,
        *,
        storage: str | None = None,
        rules: str | None = None,
        assume: str | None = None,
        token: str | None = None,
        retries: int = 6,
    ) -> None:
        self.session = Session(send, url, wallet, token, retries)
        self.catalog = Catalog(self.session, rules, assume)
        self.funds = Funds(self.session, self.catalog)
        self.batches = BatchCalls(self.session)
        self.jobs = Jobs(self.session, self.catalog, self.batches, storage)
