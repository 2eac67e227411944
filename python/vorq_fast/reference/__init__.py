"""The pure-Python twin of the Rust core, under the same names. Property tests hold the two equal.

It is here to be read and compared with: nothing falls back to it. Its counts, quotes, settlements
and charges equal the core's, but neither side takes the other's objects as arguments. JSON,
units and money need only the standard library. The rest needs the `reference` extra, PyNaCl and
eth-account.
"""

from ..errors import Code, Error
from .builder import OrderBuilder, Sealer
from .canonical import canonical_json, canonicalize
from .keys import BoxKey
from .lines import BatchLine, parse_lines
from .money import Fees, Quote, Rates, format_usd, parse_usd
from .network import Ask, Network, Terms
from .opening import OpenedOrder, open_order, open_orders
from .order import Order, SealedOrder, SignedOrder
from .quotes import dropped_keys, measure, quote, respell
from .results import (
    EmbeddingResult,
    JobResult,
    MediaResult,
    TextResult,
    read_result,
    read_results,
    seal_result,
)
from .settlement import Settlement, settle
from .signers import Ed25519Signer, Signer, WalletSigner, verify_ed25519
from .units import Units, count_units
from .verify import VerifiedOrder, verify_order, verify_orders

__all__ = [
    "Ask",
    "BatchLine",
    "BoxKey",
    "Code",
    "Ed25519Signer",
    "EmbeddingResult",
    "Error",
    "Fees",
    "JobResult",
    "MediaResult",
    "Network",
    "OpenedOrder",
    "Order",
    "OrderBuilder",
    "Quote",
    "Rates",
    "SealedOrder",
    "Sealer",
    "Settlement",
    "SignedOrder",
    "Signer",
    "Terms",
    "TextResult",
    "Units",
    "VerifiedOrder",
    "WalletSigner",
    "canonical_json",
    "canonicalize",
    "count_units",
    "dropped_keys",
    "format_usd",
    "measure",
    "open_order",
    "open_orders",
    "parse_lines",
    "parse_usd",
    "quote",
    "read_result",
    "read_results",
    "respell",
    "seal_result",
    "settle",
    "verify_ed25519",
    "verify_order",
    "verify_orders",
]
