"""What gets signed: the EIP-712 structs of the exchange, and an order's line for Ed25519."""

from dataclasses import astuple
from typing import Any

from .canonical import canonical_json
from .fields import to_hex
from .money import decimal_text
from .network import Network, Terms
from .primitives import TypedData

ORDER_LINE = b"vorq-fast order v1\n"
SCHEME = "ed25519-v1"


def order(terms: Terms, network: Network) -> TypedData:
    kind = (
        "Order(bytes32 c,uint32 modelId,uint32 slaSecs,uint128 rateIn,uint128 rateOut,"
        "uint32 unitsIn,uint32 unitsOut,uint32 designated,uint64 expiresAt)"
    )
    return TypedData(network._domain(), kind, astuple(terms))


def cancel(job_id: bytes, issued_at: int, network: Network) -> TypedData:
    kind = "Cancel(bytes32 jobId,uint64 issuedAt)"
    return TypedData(network._domain(), kind, (job_id, issued_at))


def withdrawal(amount: int, issued_at: int, network: Network) -> TypedData:
    kind = "Withdraw(uint128 amount,uint64 issuedAt)"
    return TypedData(network._domain(), kind, (amount, issued_at))


def transfer(owner: str, value: int, before: int, nonce: bytes, network: Network) -> TypedData:
    """Lets the job registry take `value` from `owner`, once, before a time."""
    kind = (
        "ReceiveWithAuthorization(address from,address to,uint256 value,"
        "uint256 validAfter,uint256 validBefore,bytes32 nonce)"
    )
    values = (owner, network.job_registry, value, 0, before, nonce)
    return TypedData(network._domain(token=True), kind, values)


def payment(owner: str, job_id: bytes, amount: int, expires_at: int, network: Network) -> TypedData:
    return transfer(owner, amount, expires_at + 1, job_id, network)


def login(address: str, nonce: str, chain_id: int) -> TypedData:
    domain = {"name": "VORQ Session", "version": "1", "chainId": chain_id}
    return TypedData(domain, "VorqSession(address address,string nonce)", (address, nonce))


def order_fields(terms: Terms, owner: str, job_id: str, network: Network) -> dict[str, Any]:
    """The eleven members that every body starts with."""
    return {
        "c": to_hex(terms.c),
        "owner": owner,
        "job_id": job_id,
        "model_id": terms.model_id,
        "sla_secs": terms.sla_secs,
        "rate_in": decimal_text(terms.rate_in, network.decimals),
        "rate_out": decimal_text(terms.rate_out, network.decimals),
        "units_in": terms.units_in,
        "units_out": terms.units_out,
        "designated": terms.designated,
        "expires_at": terms.expires_at,
    }


def scheme_fields(public_key: bytes, network: Network) -> dict[str, Any]:
    """The five more that a body has on a private network."""
    return {
        "scheme": SCHEME,
        "audience": network.name,
        "rules": network.rules,
        "decimals": network.decimals,
        "public_key": to_hex(public_key),
    }


def ed25519_order(terms: Terms, owner: str, public_key: bytes, network: Network) -> bytes:
    fields = order_fields(terms, owner, terms.job_id(owner), network)
    return ORDER_LINE + canonical_json(fields | scheme_fields(public_key, network))
