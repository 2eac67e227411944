"""Checks an order as the coordinator does, cheapest check first."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from ..errors import Code, Error
from . import messages, primitives
from .batch import Batch
from .body import Signed, read_body
from .container import check as check_container
from .fields import invalid, read_bytes, read_hex, read_uint, to_hex
from .money import Fees, Tariff, order_cap
from .network import DAY, Ask, Network, Terms
from .signers import ed25519_owner
from .twin import Twin
from .values import Bytes, Json


@dataclass(frozen=True, eq=False)
class VerifiedOrder(Twin):
    """An order that passed every check. It has an `amount` if it is signed or fees were given."""

    owner: str
    job_id: str
    terms: Terms
    cap: int
    amount: int | None


def _require(holds: bool, code: Code, path: str, reason: str) -> None:
    if not holds:
        raise Error(code, reason, path)


def _read_now(now: object) -> int:
    if isinstance(now, float) and now >= 0:
        return int(min(now, 2**64 - 1))
    return int(time.time()) if now is None else read_uint(now, "now", 64)


def _read_owners(owners: object, owner: str | None) -> set[str]:
    """A set or dict that holds `owner` is not read any further."""
    hashed = owners if isinstance(owners, set | frozenset | dict) else ()
    if owner and (owner in hashed or owner.lower() in hashed):
        return {owner.lower()}
    if isinstance(owners, str | bytes) or not isinstance(owners, Iterable):
        raise invalid("owners", "a collection of addresses")
    return {to_hex(read_hex(owner, "owners", 20)) for owner in owners}


class Verifier:
    """What the verifier knows. `owner` is given when only one order is to be checked."""

    def __init__(
        self,
        network: Network,
        owners: Iterable[str] | None,
        fees: Fees | None,
        ask: Ask | None,
        now: float | None,
        owner: str | None = None,
    ) -> None:
        self.network, self.ask, self.now = network, ask, _read_now(now)
        self.owners = None if owners is None else _read_owners(owners, owner)
        self.tariff = Tariff.of(fees, network.decimals) if fees else None
        if network.name is not None and owners is None:
            reason = "anyone can make an Ed25519 key: pass the addresses that may order"
            raise Error(Code.OWNERS_REQUIRED, reason, "owners")
        if ask:
            network._require_ask(ask)

    def verify(self, signed: Signed, container: bytes) -> VerifiedOrder:
        terms, owner = signed.terms, signed.owner
        follows = terms.job_id(owner) == signed.job_id
        _require(follows, Code.JOB_ID_MISMATCH, "job_id", "does not follow from owner and c")
        left = terms.expires_at - self.now
        _require(left > 0, Code.ORDER_EXPIRED, "expires_at", "has passed")
        _require(left <= DAY, Code.EXPIRY_TOO_FAR, "expires_at", "is more than a day ahead")
        cap = order_cap(terms._cap)
        allowed = self.owners is None or owner.lower() in self.owners
        _require(allowed, Code.UNKNOWN_OWNER, "owner", "is not among those who may order")
        check_container(container, terms.c)
        self._check_signatures(signed)
        due = self.tariff.amount(cap) if self.tariff else None
        enough = signed.amount >= (due or (cap if signed.auth_sig else 0))
        _require(enough, Code.INSUFFICIENT_PAYMENT, "amount", "does not cover the cap and the fees")
        if self.ask:
            _check_ask(terms, self.ask)
        amount = signed.amount if signed.auth_sig else due
        return VerifiedOrder(owner, signed.job_id, terms, cap, amount)

    def _check_signatures(self, signed: Signed) -> None:
        terms, owner, key = signed.terms, signed.owner, signed.public_key
        signature = bytes.fromhex(signed.signature[2:])
        if key:
            line = messages.ed25519_order(terms, owner, key, self.network)
            valid = ed25519_owner(key) == owner and primitives.ed25519_holds(key, line, signature)
        else:
            valid = primitives.wallet_signed(owner, messages.order(terms, self.network), signature)
        _require(
            valid, Code.INVALID_ORDER_SIGNATURE, "signature", "is not the owner's for the terms"
        )
        if signed.auth_sig:
            job = bytes.fromhex(signed.job_id[2:])
            payment = messages.payment(owner, job, signed.amount, terms.expires_at, self.network)
            valid = primitives.wallet_signed(owner, payment, bytes.fromhex(signed.auth_sig[2:]))
            _require(valid, Code.INVALID_PAYMENT_SIGNATURE, "auth_sig", "is not for this amount")


def _check_ask(terms: Terms, ask: Ask) -> None:
    demands = {
        "model_id": terms.model_id == ask.model_id,
        "designated": terms.designated == ask.provider_id,
        "sla_secs": terms.sla_secs == ask.sla_secs,
        "rate_in": terms.rate_in >= ask.rates.rate_in,
        "rate_out": terms.rate_out >= ask.rates.rate_out,
    }
    for path, holds in demands.items():
        _require(holds, Code.ASK_MISMATCH, path, "does not meet the ask")


def receive(body: Json, network: Network, container: Bytes | None) -> tuple[Signed, bytes]:
    """`container` is the upload that the body names."""
    uploaded = None if container is None else read_bytes(container, "container")
    return read_body(body, network, uploaded)


def verify_order(
    body: Json,
    network: Network,
    owners: Iterable[str] | None = None,
    fees: Fees | None = None,
    ask: Ask | None = None,
    now: float | None = None,
    *,
    container: Bytes | None = None,
) -> VerifiedOrder:
    """Checks an order as the coordinator does, and raises if anything is wrong."""
    signed, sealed = receive(body, network, container)
    return Verifier(network, owners, fees, ask, now, signed.owner).verify(signed, sealed)


def verify_orders(
    bodies: Iterable[Json],
    network: Network,
    owners: Iterable[str] | None = None,
    fees: Fees | None = None,
    ask: Ask | None = None,
    now: float | None = None,
    *,
    threads: int | None = None,
    return_exceptions: bool = False,
) -> list[VerifiedOrder | Error]:
    """`verify_order` for many bodies."""
    batch, verifier = Batch("bodies", bodies, threads), Verifier(network, owners, fees, ask, now)
    return batch.run(lambda body: verifier.verify(*read_body(body, network)), return_exceptions)
