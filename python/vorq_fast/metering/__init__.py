"""What a chat reply costs, who has paid for it, and whether its worker's count is plausible."""

from .._core import Auditor, Charge, Tally, allowance, charge, kudos
from ._book import Hold
from ._entries import Totals
from ._ledger import Ledger
from ._statement import Entry, Statement, StatementStream

__all__ = [
    "Auditor",
    "Charge",
    "Entry",
    "Hold",
    "Ledger",
    "Statement",
    "StatementStream",
    "Tally",
    "Totals",
    "allowance",
    "charge",
    "kudos",
]
