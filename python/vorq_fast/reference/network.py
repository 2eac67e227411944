"""What an order is made for and of: a network, a provider's ask, and the signed terms."""

import re
from dataclasses import dataclass, field
from typing import Any

from ..errors import Code, Error
from .batch import read_instance
from .canonical import write_in_order
from .fields import (
    invalid,
    read_fixed,
    read_hex,
    read_int,
    read_object,
    read_root,
    read_text,
    read_uint,
    to_hex,
)
from .keys import BoxKey, Hex, read_public_key
from .money import Rates, price, read_decimals
from .parsing import load
from .primitives import checksummed, keccak
from .twin import Twin
from .units import Shape, read_rules, read_shape
from .values import Json, as_integer, as_text

DAY = 86_400
WINDOWS = (3600, DAY)

_CONTRACTS = ("job_registry", "provider_registry", "ask_registry", "usdc")
_SANDBOX_CHAIN = 1_987_015_281
_REGISTRIES = {
    (84532, "0x5AAe62B7f27ad375610f8B559359De7c2136b760"): "0.2.0",
    (8453, "0x166d56cBB58ba59d1a948729CfC2AB31d4d340Ab"): "0.2.0",
    (8453, "0xF7a0b0444d069aEB58091Ff846b64a11C9e7BcdA"): "superseded",
    (8453, "0xe09855d7f6d63322Ed625B6Df7138aa03c219888"): "0.3.1",
    (_SANDBOX_CHAIN, "0x0000000000000000000000000000000000000020"): "0.2.0",
    (_SANDBOX_CHAIN, "0x0000000000000000000000000000000000000031"): "0.3.1",
}


@dataclass(frozen=True)
class Network:
    """The public exchange on one chain, or a gateway's private network."""

    rules: str
    decimals: int
    name: str | None = None
    chain_id: int | None = None
    _contracts: tuple[str, ...] = field(default=(), repr=False)
    _token: tuple[str, ...] = field(default=(), repr=False)

    @staticmethod
    def from_wire(body: Json, rules: str | None = None) -> "Network":
        """From the body of `GET /evm/chain`. `rules` serves a registry that is not known here."""
        stated = None if rules is None else read_rules(rules)
        chain = read_root(load(body), "a chain body")
        chain_id = read_int(chain.get("chain_id"), "chain_id", 1, 2**64 - 1)
        decimals = read_int(chain.get("decimals"), "decimals", 0, 36)
        domain = read_object(chain.get("token_domain"), "token_domain")
        token = tuple(read_text(domain.get(k), f"token_domain.{k}") for k in ("name", "version"))
        listed = read_object(chain.get("contracts"), "contracts")
        contracts = tuple(
            checksummed(read_hex(listed.get(key), f"contracts.{key}", 20)) for key in _CONTRACTS
        )
        rules = _rules_of(chain_id, contracts[0], stated)
        if (chain_id, contracts[0]) in _REGISTRIES and decimals != 6:
            raise invalid("decimals", "6: this registry is paid in USDC")
        return Network(rules, decimals, None, chain_id, contracts, token)

    @staticmethod
    def private(name: str, rules: str = "0.2.0", decimals: int = 6) -> "Network":
        """A network whose orders are signed with Ed25519, and are valid under this name alone."""
        name = read_text(name, "name")
        return Network(read_rules(rules), read_decimals(decimals), name)

    @property
    def job_registry(self) -> str | None:
        return self._contracts[0] if self._contracts else None

    def to_wire(self) -> bytes:
        """A chain as the JSON that `from_wire` reads."""
        self._require_scheme(ed25519=False)
        body = {
            "chain_id": self.chain_id,
            "decimals": self.decimals,
            "token_domain": dict(zip(("name", "version"), self._token, strict=True)),
            "contracts": dict(zip(_CONTRACTS, self._contracts, strict=True)),
        }
        return write_in_order(body)

    def window(self, sla: str | int) -> int:
        """The seconds of a window such as `"batch"` or `"1h"`, if this network offers it."""
        seconds = _sla_seconds(sla)
        if self.name is None and seconds not in WINDOWS:
            reason = 'the exchange offers only the windows "1h" and "24h"'
            raise Error(Code.WINDOW_NOT_OFFERED, reason, "sla")
        return seconds

    @property
    def _pays_each_job(self) -> bool:
        return self.name is None and self.rules == "0.2.0"

    def _require_scheme(self, *, ed25519: bool, path: str | None = None) -> None:
        if ed25519 and self.name is None:
            raise Error(Code.WRONG_SCHEME, "the public exchange takes a wallet, not Ed25519", path)
        if not ed25519 and self.name is not None:
            raise Error(Code.WRONG_SCHEME, "a private network takes Ed25519, not a wallet", path)

    def _require_ask(self, ask: "Ask") -> None:
        if ask.rates.decimals != self.decimals:
            reason = f"must be made with the network's decimals={self.decimals}"
            raise Error(Code.WRONG_NETWORK, reason, "rates")

    def _domain(self, *, token: bool = False) -> dict[str, Any]:
        """The EIP-712 domain of jobs, or of the token."""
        self._require_scheme(ed25519=False)
        name, version = self._token if token else ("VORQ Jobs", "2")
        return {
            "name": name,
            "version": version,
            "chainId": self.chain_id,
            "verifyingContract": self._contracts[-1 if token else 0],
        }


def _rules_of(chain_id: int, registry: str, stated: str | None) -> str:
    rules, path = _REGISTRIES.get((chain_id, registry), stated), "contracts.job_registry"
    if rules == "superseded":
        raise Error(
            Code.SUPERSEDED_REGISTRY, f"{registry} is superseded, and no rule set fits", path
        )
    if rules is None:
        reason = f'the rules of {registry} are not known: pass rules="0.2.0" or rules="0.3.1"'
        raise Error(Code.UNKNOWN_REGISTRY, reason, path)
    if stated not in (None, rules):
        raise Error(Code.WRONG_NETWORK, f"registry {registry} runs rules {rules}", "rules")
    return rules


def _sla_seconds(sla: object) -> int:
    if sla is None:
        return DAY
    text = as_text(sla) or ""
    name = text.lower() if text.isascii() else ""
    seconds = {"async": 3600, "batch": DAY}.get(name, as_integer(sla))
    if window := re.fullmatch("0*([1-9][0-9]{0,4})([hms]?)", name):
        seconds = int(window[1]) * {"h": 3600, "m": 60}.get(window[2], 1)
    if seconds is None or not 1 <= seconds <= DAY:
        raise invalid("sla", '"async", "batch", or a window of 1 to 86400 seconds such as "15m"')
    return seconds


@dataclass(frozen=True, init=False)
class Ask:
    """A provider's offer for one model in one window of time."""

    model_id: int
    provider_id: int
    box_key: str
    rates: Rates
    sla_secs: int
    shape: Shape | None

    def __init__(
        self,
        model_id: int,
        provider_id: int,
        box_key: Hex | BoxKey,
        rates: Rates,
        sla: str | int = "batch",
        shape: Shape | None = None,
    ) -> None:
        read_instance(rates, "rates", Rates)
        vars(self).update(
            model_id=read_uint(model_id, "model_id", 32),
            provider_id=read_uint(provider_id, "provider_id", 32),
            box_key=read_public_key(box_key, "box_key").hex(),
            rates=rates,
            sla_secs=_sla_seconds(sla),
            shape=None if shape is None else read_shape(shape, "shape"),
        )


@dataclass(frozen=True, init=False, eq=False)
class Terms(Twin):
    """What an order's signature covers. The rates are atomic."""

    c: bytes
    model_id: int
    sla_secs: int
    rate_in: int
    rate_out: int
    units_in: int
    units_out: int
    designated: int
    expires_at: int

    def __init__(
        self,
        c: Hex,
        model_id: int,
        sla_secs: int,
        rate_in: int,
        rate_out: int,
        units_in: int,
        units_out: int,
        designated: int,
        expires_at: int,
    ) -> None:
        vars(self).update(
            c=read_fixed(c, "c", 32),
            model_id=read_uint(model_id, "model_id", 32),
            sla_secs=read_uint(sla_secs, "sla_secs", 32),
            rate_in=read_uint(rate_in, "rate_in", 128),
            rate_out=read_uint(rate_out, "rate_out", 128),
            units_in=read_uint(units_in, "units_in", 32),
            units_out=read_uint(units_out, "units_out", 32),
            designated=read_uint(designated, "designated", 32),
            expires_at=read_uint(expires_at, "expires_at", 64),
        )

    def job_id(self, owner: Hex) -> str:
        """The id of the job that `owner` orders with these terms."""
        return to_hex(keccak(read_fixed(owner, "owner", 20) + self.c))

    @property
    def _cap(self) -> int:
        return price(self.rate_in * self.units_in + self.rate_out * self.units_out)
