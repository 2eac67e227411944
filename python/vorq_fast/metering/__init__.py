"""What a chat reply costs, who has paid for it, and whether its worker told the truth."""

from ._book import Hold
from ._ledger import Ledger, Totals

__all__ = ["Hold", "Ledger", "Totals"]
