"""The container: version 1, the seed sealed to the provider, then the encrypted envelope."""

from contextlib import suppress
from typing import Any, NamedTuple

from ..errors import Code, Error
from . import primitives
from .canonical import write_in_order
from .fields import from_hex, invalid, read_custom_id, read_hex, read_object, read_root
from .keys import BoxKey, Secret
from .parsing import MAX_BYTES, load

ENTROPY = 96
INLINE_LIMIT = 15_679_488

_VERSION = b"\x01"
_HEAD = 81
_LARGEST = MAX_BYTES + (1 << 20)
_ENVELOPE_VERSION = "vorq-env-v1"


class Envelope(NamedTuple):
    request: Any
    result_key: str
    custom_id: str | None


def write_envelope(request: bytes, owner: str, result_key: str, custom_id: str | None) -> bytes:
    """The envelope's canonical JSON, around that of the request."""
    before = write_in_order({"custom_id": custom_id})[:-1] + b"," if custom_id else b"{"
    after = write_in_order({"owner": owner, "result_key": result_key, "v": _ENVELOPE_VERSION})
    return before + b'"input":' + request + b"," + after[1:]


def _envelope_key(seed: Secret, owner: str) -> bytes:
    return primitives.hkdf(seed.reveal(), b"vorq-dek" + bytes.fromhex(owner[2:]))


def seal(envelope: bytes, owner: str, provider_key: bytes, entropy: bytes) -> bytes:
    seed, one_time_secret, nonce = Secret(entropy[:32], "seed"), entropy[32:64], entropy[64:88]
    wrap = primitives.seal_box(seed.reveal(), provider_key, one_time_secret)
    return _VERSION + wrap + primitives.encrypt(envelope, _envelope_key(seed, owner), nonce)


def commitment(container: bytes) -> bytes:
    return primitives.keccak(container[:_HEAD] + primitives.keccak(container[_HEAD:]))


def check(container: bytes, c: bytes) -> None:
    if len(container) < _HEAD:
        raise Error(Code.TOO_SHORT, f"has fewer than {_HEAD} bytes", "container")
    if len(container) > _LARGEST:
        raise Error(Code.TOO_LARGE, f"has more than {_LARGEST >> 20} MiB", "container")
    if not container.startswith(_VERSION):
        raise Error(Code.BAD_VERSION, "does not start with version 1", "container")
    if commitment(container) != c:
        raise Error(Code.COMMITMENT_MISMATCH, "is not the one that c commits to", "container")


def unseal(container: bytes, key: BoxKey, owner: str) -> Envelope:
    seed = None
    with suppress(Error):
        seed = Secret(key.decrypt(container[1:_HEAD]), "seed")
    if seed is None:
        raise Error(Code.UNWRAP_FAILED, "is not sealed to this key", "container")
    envelope = primitives.decrypt(container[_HEAD:], _envelope_key(seed, owner))
    if envelope is None:
        raise Error(Code.DECRYPT_FAILED, "does not open under the order's owner", "container")
    try:
        return _read_envelope(envelope, owner)
    except Error as cause:
        path = f"envelope.{cause.path}" if cause.path else "envelope"
        raise Error(Code.BAD_ENVELOPE, cause.reason, path) from None


def _read_envelope(text: bytes, owner: str) -> Envelope:
    envelope = read_root(load(text), "it")
    if envelope.get("v") != _ENVELOPE_VERSION:
        raise invalid("v", _ENVELOPE_VERSION)
    if primitives.checksummed(read_hex(envelope.get("owner"), "owner", 20)) != owner:
        raise invalid("owner", "the order's owner")
    result_key = from_hex(envelope.get("result_key"), 32)
    if result_key is None or primitives.has_small_order(result_key):
        raise invalid("result_key", "a usable X25519 key in hex")
    custom_id = read_custom_id(envelope.get("custom_id"))
    return Envelope(read_object(envelope.get("input"), "input"), result_key.hex(), custom_id)
