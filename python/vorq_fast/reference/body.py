"""The body of `POST /v1/jobs`, written and read."""

from dataclasses import dataclass
from typing import Any

from ..errors import Code, Error
from . import messages
from .canonical import write_in_order
from .fields import invalid, read_base64, read_hex, read_root, read_uint, to_hex
from .money import decimal_text, read_wire_usd
from .network import Network, Terms
from .parsing import load
from .primitives import checksummed
from .values import as_integer, as_text


@dataclass(frozen=True)
class Paid:
    """A paid order's body, less its container."""

    terms: Terms
    owner: str
    job_id: str
    signature: str
    public_key: bytes | None
    amount: int
    auth_sig: str | None

    def write(self, network: Network, **payload: str) -> bytes:
        """`payload` carries or names the container. A body with none asks for a quote."""
        body = messages.order_fields(self.terms, self.owner, self.job_id, network)
        body["signature"] = self.signature
        if self.public_key:
            body |= messages.scheme_fields(self.public_key, network)
        if payload:
            body |= {**payload, "amount": decimal_text(self.amount, network.decimals)}
            if self.auth_sig:
                body["auth_sig"] = self.auth_sig
        return write_in_order(body)


def read_body(value: object, network: Network, uploaded: bytes | None = None) -> tuple[Paid, bytes]:
    """A body whose fields have the right types, and its container. Nothing else is checked."""
    body = read_root(load(value), "an order")
    public_key = _read_scheme(body, network)

    def hexed(key: str, size: int) -> bytes:
        return read_hex(body.get(key), key, size)

    def uint(key: str, bits: int = 32) -> int:
        return read_uint(body.get(key), key, bits)

    def usd(key: str) -> int:
        return read_wire_usd(body.get(key), key, network.decimals)

    signed = Paid(
        Terms(
            hexed("c", 32),
            uint("model_id"),
            uint("sla_secs"),
            usd("rate_in"),
            usd("rate_out"),
            uint("units_in"),
            uint("units_out"),
            uint("designated"),
            uint("expires_at", 64),
        ),
        checksummed(hexed("owner", 20)),
        to_hex(hexed("job_id", 32)),
        to_hex(hexed("signature", 64 if public_key else 65)),
        public_key,
        usd("amount"),
        to_hex(hexed("auth_sig", 65)) if network._pays_each_job else None,
    )
    if public_key:
        spelled = load(signed.write(network))
        for key in ("c", "job_id", "signature", "owner", "rate_in", "rate_out"):
            _require_spelling(body, key, spelled[key])
    return signed, _read_container(body, uploaded)


def _require_spelling(body: dict[str, Any], key: str, spelling: str) -> None:
    """Ed25519 signs the text of each field, so a private network takes one spelling of it."""
    if as_text(body[key]) != spelling:
        raise invalid(key, "in lowercase hex, checksummed if an owner, or without trailing zeros")


def _read_scheme(body: dict[str, Any], network: Network) -> bytes | None:
    """Checks that the body was made for this network, and gives its key on a private one."""
    ed25519 = as_text(body.get("scheme")) == messages.SCHEME
    network._require_scheme(ed25519=ed25519, path="scheme")
    if not ed25519:
        return None
    agreements = {
        "audience": as_text(body.get("audience")) == network.name,
        "rules": as_text(body.get("rules")) == network.rules,
        "decimals": as_integer(body.get("decimals")) == network.decimals,
    }
    for key, agrees in agreements.items():
        if not agrees:
            raise Error(Code.WRONG_NETWORK, "is not this network's", key)
    public_key = read_hex(body.get("public_key"), "public_key", 32)
    _require_spelling(body, "public_key", to_hex(public_key))
    return public_key


def _read_container(body: dict[str, Any], uploaded: bytes | None) -> bytes:
    inline, cid = body.get("container"), body.get("container_cid")
    if inline is not None:
        if cid is not None:
            raise Error(Code.CONTAINER_AMBIGUOUS, "stands beside container_cid", "container")
        return read_base64(inline, "container")
    if cid is not None:
        read_cid(cid, "container_cid")
    if uploaded is not None:
        return uploaded
    if cid is None:
        raise Error(Code.CONTAINER_REQUIRED, "is missing", "container")
    reason = "names an upload: fetch it, and pass its bytes as container="
    raise Error(Code.CONTAINER_REQUIRED, reason, "container_cid")


def read_cid(value: object, path: str) -> str:
    text = as_text(value)
    if not text or len(text) > 64:
        raise invalid(path, "a string of 1 to 64 characters")
    return text
