"""The sandbox's chain, models and providers. The prices are those of the example market."""

from functools import cache
from hashlib import sha256
from typing import Any, NamedTuple

from .._core import BoxKey, Rates
from ..errors import Code, Error
from ..market import Shape

# No real chain has this id, so nothing that is signed for the sandbox is money anywhere.
CHAIN_ID = int.from_bytes(b"vorq")
WINDOWS = {"1h": 3600, "24h": 86400}
DAY = 86400
ESCROW = 0  # What an open order names in place of a provider.

# Clients take the rules from the job registry, and the core knows these two.
_REGISTRIES = {"0.2.0": "0x" + "20".zfill(40), "0.3.1": "0x" + "31".zfill(40)}


class Model(NamedTuple):
    name: str
    shape: Shape
    rates: Rates
    embeds: bool = False


MODELS = {
    3: Model("chat-small", "text", Rates("0.05", "0.40")),
    4: Model("chat-large", "text", Rates("0.60", "2.20")),
    5: Model("embed", "text", Rates("0.02", "0"), embeds=True),
    11: Model("image", "image", Rates("0.01", "0.02")),
    12: Model("video", "video", Rates("0.01", "0.05")),
}
PROVIDERS: dict[int, dict[str, Any]] = {
    7: {},
    8: {"price": 1.25},
    9: {"media": True},
    10: {"media": True, "price": 1.25},
}


@cache
def box_key(holder: int, version: int = 0) -> BoxKey:
    """Anyone can derive these keys, so what is sealed to them is no secret."""
    name = f"{holder} {version}" if version else holder
    return BoxKey(sha256(f"vorq-fast sandbox key {name}".encode()).digest())


def chain_body(rules: str, unknown_registry: bool) -> dict[str, Any]:
    if not isinstance(rules, str) or rules not in _REGISTRIES:
        raise Error(Code.INVALID_FIELD, 'must be "0.2.0" or "0.3.1"', "rules")
    return {
        "chain_id": CHAIN_ID,
        "contracts": {
            "job_registry": "0x" + "33" * 20 if unknown_registry else _REGISTRIES[rules],
            "provider_registry": "0x" + "11" * 20,
            "ask_registry": "0x" + "22" * 20,
            "usdc": "0x" + "44" * 20,
        },
        "decimals": 6,
        "token_domain": {"name": "USD Coin", "version": "2"},
    }
