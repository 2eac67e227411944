"""The market file: a network, its fees, and the ask for each model."""

import difflib
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias, get_args

from ._core import Ask, Fees, Network, Rates, canonicalize, format_usd, parse_usd, require_loadable
from ._files.jsonl import require_utf8
from .errors import Code, Error, WrongType

Shape: TypeAlias = Literal["text", "image", "video"]

_MAX_BYTES = 16 << 20

# Unknown keys are ignored, unless they look like one of these settings. A misspelt or misplaced
# setting would leave its default in force, and so change the price with no warning.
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

    def __post_init__(self) -> None:
        refusal = (
            wrong_type(self.network, "network", Network)
            or wrong_type(self.fees, "fees", Fees)
            or wrong_type(self.asks, "asks", Mapping)
        )
        for ask in () if refusal else self.asks.values():
            refusal = refusal or wrong_type(ask, "asks", Ask)
        if refusal:
            raise refusal

    def __hash__(self) -> int:
        return hash((self.network, self.fees, frozenset(self.asks.items())))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a market file."""
        with open(path, "rb") as file:
            return cls.from_json(file.read(_MAX_BYTES + 1))

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        """Reads the contents of a market file."""
        if refusal := wrong_type(text, "text", bytes | bytearray):
            raise refusal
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

    def to_json(self) -> bytes:
        """The market as the contents of a market file."""
        network = self.network
        private = {"private": network.name, "decimals": network.decimals}
        top = {
            "network": private if network.name else json.loads(network.to_wire()),
            "rules": network.rules,
            "fees": {"fee_bps": self.fees.fee_bps, "gas_fee": self.fees.gas_fee},
            "asks": {model: _ask_as_json(ask) for model, ask in self.asks.items()},
        }
        return json.dumps(top, indent=2).encode() + b"\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a market file. A reader sees the whole of the old file or of the new one."""
        draft = Path(path).with_name(f".vorq-fast-{os.urandom(8).hex()}.tmp")
        try:
            draft.write_bytes(self.to_json())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def wrong_type(value: object, name: str, kind: Any) -> Error | None:
    """The refusal of an argument that is not a `kind`. It never shows the value."""
    if isinstance(value, kind):
        return None
    reason = f"must be a {getattr(kind, '__name__', kind)}, not {type(value).__name__}"
    advice = ": Market.load(path) reads a market file" if kind is Market else ""
    return WrongType(Code.INVALID_FIELD, reason + advice, name)


def _network(body: Any, rules: Any) -> Network:
    with _inside("network"):
        _require_object(body)
        if private := "private" in body:
            if "chain_id" in body:
                raise Error(Code.INVALID_FIELD, "must be absent on a private network", "chain_id")
            _check_keys(body, ("private",), "decimals")
    try:
        if private:
            return Network.private(body["private"], rules, body.get("decimals"))
        return Network.from_wire(body, rules)
    except Error as error:
        if error.code == Code.UNKNOWN_REGISTRY:
            advice = ' (in a market file, "rules": "0.2.0" or "rules": "0.3.1" at the top level)'
            raise error.replace(reason=error.reason + advice).under("network") from None
        # The core names its own arguments, which stand elsewhere in the file.
        moved: dict[str | None, str] = {"name": "network.private", "rules": "rules"}
        raise error.replace(path=moved.get(error.path, error.under("network").path)) from None


def _ask(model: str, ask: Any, network: Network) -> Ask:
    with _inside(model):
        _check_keys(ask, ("model_id", "provider_id", "box_key", "rate_in", "rate_out"), "sla")
        rates = Rates(ask["rate_in"], ask["rate_out"], network.decimals)
        window, shape = network.window(ask.get("sla")), ask.get("shape")
        return Ask(ask["model_id"], ask["provider_id"], ask["box_key"], rates, window, shape)


def _ask_as_json(ask: Ask) -> dict[str, object]:
    rates = ask.rates
    return {
        "model_id": ask.model_id,
        "provider_id": ask.provider_id,
        "box_key": "0x" + ask.box_key,
        "rate_in": format_usd(rates.rate_in, rates.decimals),
        "rate_out": format_usd(rates.rate_out, rates.decimals),
        "sla": ask.sla_secs,
        **({"shape": ask.shape} if ask.shape else {}),
    }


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
        raise (error.replace(path=step) if whole else error.under(step)) from None


def read_shapes(shapes: Mapping[str, Shape] | None) -> dict[str, Shape]:
    """Each model's shape, as a caller states it for an exchange, which lists none."""
    shapes = {} if shapes is None else shapes
    if isinstance(shapes, Mapping) and all(each in get_args(Shape) for each in shapes.values()):
        return dict(shapes)
    raise Error(Code.INVALID_FIELD, "must give each model text, image or video", "shapes")
