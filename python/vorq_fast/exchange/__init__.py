"""The exchange's client: requests that are stored before they are sent, and billed exactly."""

from .._protocol import Balance
from .blocking import BlockingExchange, BlockingJob
from .client import Exchange
from .job import EndedOrder, Job
from .journal import Journal, WalletSummary
from .placement import Outlook
from .providers import ProviderStats
from .records import Record
from .results import Outcome

__all__ = [
    "Balance",
    "BlockingExchange",
    "BlockingJob",
    "EndedOrder",
    "Exchange",
    "Job",
    "Journal",
    "Outcome",
    "Outlook",
    "ProviderStats",
    "Record",
    "WalletSummary",
]
