"""The market file: a network, its fees, and the ask for each model."""

import difflib
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from ._core import Ask, Fees, Network, Rates, canonicalize, parse_usd, require_loadable
from ._files.jsonl import require_utf8
from .errors import Code, Error

_MAX_BYTES = 16 << 20

# Further keys are ignored, but not one that looks like these: a default would silently set a price.
_SETTINGS = {
    "sla": '"sla" belongs in an ask',
    "window": 'the window is "sla", in an ask',
    "rules": '"rules" belongs at the top level',
    "decimals": '"decimals" belongs in the network',
    "max_amount": "the limit on an order is an option of the command",
}


@dataclass(frozen=True)
class Market:
    """What a gateway reads from the coordinator. `asks` goes by the `model` of a batch line."""

    network: Network
    fees: Fees
    asks: Mapping[str, Ask]

    def __hash__(self) -> int:
        return hash((self.network, self.fees, frozenset(self.asks.items())))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        with open(path, "rb") as file:
            return cls.from_json(file.read(_MAX_BYTES + 1))

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        if len(text) > _MAX_BYTES:
            raise Error(Code.TOO_LARGE, f"a market file holds at most {_MAX_BYTES >> 20} MiB")
        require_utf8(text)
        canonicalize(text)  # Names the field of a NaN or a lone surrogate.
        require_loadable(text)
        top = _unique(json.loads(text, object_pairs_hook=tuple))
        _check_keys(top, ("network", "fees", "asks"), "rules")
        network = _network(top["network"], top.get("rules"))
        with _inside("fees"):
            _check_keys(top["fees"], ("fee_bps", "gas_fee"))
            fees = Fees(top["fees"]["fee_bps"], top["fees"]["gas_fee"])
            with _inside("gas_fee", whole=True):
                parse_usd(fees.gas_fee, network.decimals)
        with _inside("asks"):
            if not isinstance(top["asks"], dict) or not top["asks"]:
                raise Error(
                    Code.INVALID_FIELD, "must be an object with an ask for each model's name"
                )
            asks = {model: _ask(model, ask, network) for model, ask in top["asks"].items()}
        return cls(network, fees, asks)


def _network(body: Any, rules: Any) -> Network:
    try:
        with _inside("network"):
            if not (isinstance(body, dict) and "private" in body):
                _require_object(body)
                return Network.from_wire(body, rules)
            if "chain_id" in body:
                raise Error(Code.INVALID_FIELD, "must be absent on a private network", "chain_id")
            _check_keys(body, ("private",), "decimals")
            return Network.private(body["private"], rules, body.get("decimals", 6))
    except Error as error:
        # The core names its own arguments, which stand elsewhere in the file.
        moved = {"network.name": "network.private"}
        if error.code != Code.UNKNOWN_FIELD:
            moved["network.rules"] = "rules"
        reason = re.sub(r'rules=("[\d.]+")', r'"rules": \1', error.reason)
        raise Error(error.code, reason, moved.get(error.path or "", error.path)) from None


def _ask(model: str, ask: Any, network: Network) -> Ask:
    with _inside(model):
        _check_keys(ask, ("model_id", "provider_id", "box_key", "rate_in", "rate_out"), "sla")
        rates = Rates(ask["rate_in"], ask["rate_out"], network.decimals)
        sla = ask.get("sla", "batch")
        return Ask(ask["model_id"], ask["provider_id"], ask["box_key"], rates, sla)


def _unique(value: Any) -> Any:
    """Turns the parser's tuples of pairs into dicts. No list in a market file is read."""
    if not isinstance(value, tuple):
        return value
    members = {}
    for key, member in value:
        with _inside(key):
            if key in members:
                raise Error(Code.DUPLICATE_KEY, "is given twice")
            members[key] = _unique(member)
    return members


def _require_object(value: Any) -> None:
    if not isinstance(value, dict):
        raise Error(Code.NOT_AN_OBJECT, "must be a JSON object")


def _check_keys(value: Any, required: tuple[str, ...], *optional: str) -> None:
    _require_object(value)
    for key in required:
        if value.get(key) is None:
            raise Error(Code.INVALID_FIELD, "is missing", key)
    for key in value:
        if key in required or key in optional:
            continue
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", key[:64])
        for word in [key[:64], *words]:
            if meant := difflib.get_close_matches(word.lower(), _SETTINGS, 1, 0.66):
                with _inside(key):
                    raise Error(Code.UNKNOWN_FIELD, f"is not read: {_SETTINGS[meant[0]]}")


@contextmanager
def _inside(key: str, whole: bool = False) -> Iterator[None]:
    """Places a refusal under a key, or with `whole` at the key itself."""
    try:
        yield
    except Error as error:
        step = key if re.fullmatch(r"[\w-]+", key, re.ASCII) else f"[{json.dumps(key)}]"
        rest = "" if whole or not error.path else error.path
        dot = "." if rest and not rest.startswith("[") else ""
        raise error.replace(path=step + dot + rest) from None
