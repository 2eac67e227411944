"""The exchange's client: orders that are stored before they are sent, and billed exactly."""

from .._protocol import Balance
from .client import Exchange
from .job import Job
from .journal import Journal, Record
from .results import Outcome

__all__ = ["Balance", "Exchange", "Job", "Journal", "Outcome", "Record"]
