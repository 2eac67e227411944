"""Checks an order as the coordinator does, cheapest check first."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..errors import Code, Error
from . import messages, primitives
from .batch import Batch, read_instance
from .body import Paid, read_body
from .container import check as check_container
from .fields import from_hex, invalid, read_bytes, read_hex, read_uint, to_hex
from .lines import ENDPOINTS
from .money import Fees, Tariff, order_cap
from .network import DAY, WINDOWS, Ask, Network, Terms
from .parsing import load
from .signers import ed25519_owner
from .twin import Twin
from .values import Bytes, Json, as_text, members


@dataclass(frozen=True, eq=False)
class VerifiedOrder(Twin):
    """An order that passed every check. It has an `amount` if it is signed or fees were given."""

    owner: str
    job_id: str
    terms: Terms
    cap: int
    amount: int | None
    url: str | None = field(default=None, kw_only=True)

    __match_args__ = ("owner", "job_id", "terms", "cap", "amount", "url")


class Submission(NamedTuple):
    signed: Paid
    container: bytes
    url: str | None


def _require(holds: bool, code: Code, path: str, reason: str) -> None:
    if not holds:
        raise Error(code, reason, path)


def _read_now(now: object) -> int:
    if isinstance(now, float) and now >= 0:
        return int(min(now, 2**64 - 1))
    return int(time.time()) if now is None else read_uint(now, "now", 64)


def _read_owners(owners: object) -> set[str]:
    """A member of a set or dict that is no address matches nobody. Any other is refused."""
    if isinstance(owners, str | bytes) or not isinstance(owners, Iterable):
        raise invalid("owners", "a collection of addresses")
    if isinstance(owners, set | frozenset | dict):
        owners = [owner for owner in owners if from_hex(owner, 20, prefix="0x")]
    return {to_hex(read_hex(owner, "owners", 20)) for owner in owners}


def require_types(network: object, fees: object, ask: object) -> None:
    read_instance(network, "network", Network)
    for name, value, kind in (("fees", fees, Fees), ("ask", ask, Ask)):
        if value is not None:
            read_instance(value, name, kind)


class Verifier:
    """What the verifier knows."""

    def __init__(
        self,
        network: Network,
        owners: Iterable[str] | None,
        fees: Fees | None,
        ask: Ask | None,
        now: float | None,
    ) -> None:
        self.network, self.ask, self.now = network, ask, _read_now(now)
        self.owners = None if owners is None else _read_owners(owners)
        self.tariff = Tariff.of(fees, network.decimals) if fees else None
        if network.name is not None and owners is None:
            reason = "anyone can make an Ed25519 key: pass the addresses that may order"
            raise Error(Code.OWNERS_REQUIRED, reason, "owners")
        if ask:
            network._require_ask(ask)

    def verify(self, submission: Submission) -> VerifiedOrder:
        signed, container, url = submission
        terms, owner, on_a_chain = signed.terms, signed.owner, self.network.name is None
        follows = terms.job_id(owner) == signed.job_id
        _require(follows, Code.JOB_ID_MISMATCH, "job_id", "does not follow from owner and c")
        left = terms.expires_at - self.now
        _require(left > 0, Code.ORDER_EXPIRED, "expires_at", "has passed")
        _require(left <= DAY, Code.EXPIRY_TOO_FAR, "expires_at", "is more than a day ahead")
        _require(terms.sla_secs <= DAY, Code.SLA_TOO_LONG, "sla_secs", "is more than a day")
        offered = terms.sla_secs in WINDOWS or not on_a_chain
        _require(offered, Code.WINDOW_NOT_OFFERED, "sla_secs", "is no window of the exchange")
        cap = order_cap(terms._cap)
        allowed = self.owners is None or owner.lower() in self.owners
        _require(allowed, Code.UNKNOWN_OWNER, "owner", "is not among those who may order")
        check_container(container, terms.c)
        self._check_signatures(signed)
        due = self.tariff.amount(cap) if self.tariff else None
        if on_a_chain:
            right = signed.amount == due if due else signed.amount >= cap
        else:
            right = signed.amount >= (due or 0)
        _require(right, Code.INSUFFICIENT_PAYMENT, "amount", "is not the cap and the fees")
        if self.ask:
            _check_ask(terms, self.ask)
        amount = signed.amount if signed.auth_sig else due
        return VerifiedOrder(owner, signed.job_id, terms, cap, amount, url=url)

    def _check_signatures(self, signed: Paid) -> None:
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


def receive(body: Json, network: Network, container: Bytes | None = None) -> Submission:
    """`container` is the upload that the body names."""
    uploaded = None if container is None else read_bytes(container, "container")
    signed, sealed = read_body(body, network, uploaded)
    fields = members(load(body))
    url = as_text(fields.get("url"))
    known = "url" not in fields or url in ENDPOINTS
    _require(known, Code.ENDPOINT_MISMATCH, "url", "is no endpoint of a batch")
    return Submission(signed, sealed, url)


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
    require_types(network, fees, ask)
    submission = receive(body, network, container)
    return Verifier(network, owners, fees, ask, now).verify(submission)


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
    require_types(network, fees, ask)
    batch, verifier = Batch("bodies", bodies, threads), Verifier(network, owners, fees, ask, now)
    return batch.run(lambda body: verifier.verify(receive(body, network)), return_exceptions)
