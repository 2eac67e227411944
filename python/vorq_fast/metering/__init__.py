"""What a chat reply costs, who has paid for it, and whether its worker's count is plausible."""

from .._core import Auditor, Charge, Tally, allowance, charge, kudos
from ._book import Hold
from ._ledger import Ledger, Totals

__all__ = ["Auditor", "Charge", "Hold", "Ledger", "Tally", "Totals", "allowance", "charge", "kudos"]
