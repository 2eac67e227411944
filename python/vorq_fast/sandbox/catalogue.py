"""The sandbox's chain, models and providers. The prices are those of the example market."""

from hashlib import sha256
from typing import Any, NamedTuple

from .._core import BoxKey, Rates
from ..errors import Code, Error
from ..market import Shape

CHAIN_ID = 8453
WINDOWS = {"1h": 3600, "24h": 86400}
DAY = 86400
ESCROW = 0  # What an open order names in place of a provider.

# Clients take the rules from the job registry, so the sandbox names the recorded ones.
_REGISTRIES = {
    "0.2.0": "0x166d56cBB58ba59d1a948729CfC2AB31d4d340Ab",
    "0.3.1": "0xe09855d7f6d63322Ed625B6Df7138aa03c219888",
}


class Model(NamedTuple):
    name: str
    shape: Shape
    rates: Rates
    markups: dict[int, float]  # Each provider that serves it, and its rates as a multiple.
    embeds: bool = False


_TEXT, _MEDIA = {7: 1.0, 8: 1.25}, {9: 1.0, 10: 1.25}
MODELS = {
    3: Model("chat-small", "text", Rates("0.05", "0.40"), _TEXT),
    4: Model("chat-large", "text", Rates("0.60", "2.20"), _TEXT),
    5: Model("embed", "text", Rates("0.02", "0"), _TEXT, embeds=True),
    11: Model("image", "image", Rates("0.01", "0.02"), _MEDIA),
    12: Model("video", "video", Rates("0.01", "0.05"), _MEDIA),
}
PROVIDERS = (*_TEXT, *_MEDIA)

# Anyone can derive these keys, so what is sealed to them is no secret.
KEYS = {
    holder: BoxKey(sha256(b"vorq-fast sandbox key %d" % holder).digest())
    for holder in (ESCROW, *PROVIDERS)
}


def chain_body(rules: str, unknown_registry: bool) -> dict[str, Any]:
    if not isinstance(rules, str) or rules not in _REGISTRIES:
        raise Error(Code.INVALID_FIELD, 'must be "0.2.0" or "0.3.1"', "rules")
    return {
        "chain_id": CHAIN_ID,
        "contracts": {
            "job_registry": "0x" + "33" * 20 if unknown_registry else _REGISTRIES[rules],
            "provider_registry": "0x" + "11" * 20,
            "ask_registry": "0x" + "22" * 20,
            "usdc": "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913",
        },
        "decimals": 6,
        "token_domain": {"name": "USD Coin", "version": "2"},
    }
