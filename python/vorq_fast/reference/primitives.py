"""The cryptography, from PyNaCl and eth-account. Each is imported when it is first needed."""

import hashlib
import hmac
from contextlib import suppress
from typing import Any, NamedTuple

SECP256K1_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141


def keccak(data: bytes) -> bytes:
    from eth_utils.crypto import keccak as keccak256

    return keccak256(data)


def checksummed(address: bytes) -> str:
    from eth_utils.address import to_checksum_address

    return to_checksum_address(address)


def hkdf(secret: bytes, info: bytes) -> bytes:
    """32 bytes of HKDF-SHA256 with an empty salt."""
    return hmac.digest(hmac.digest(b"", secret, "sha256"), info + b"\x01", "sha256")


def box_public_key(secret: bytes) -> bytes:
    from nacl.bindings import crypto_scalarmult_base

    return crypto_scalarmult_base(secret)


def has_small_order(public_key: bytes) -> bool:
    """libsodium agrees on no secret with such a key."""
    from nacl.bindings import crypto_scalarmult
    from nacl.exceptions import CryptoError

    with suppress(CryptoError):
        return not crypto_scalarmult(bytes(32), public_key)
    return True


def seal_box(message: bytes, public_key: bytes, one_time_secret: bytes) -> bytes:
    """libsodium's sealed box, whose own call takes no one-time secret."""
    from nacl.bindings import crypto_box

    sender = box_public_key(one_time_secret)
    nonce = hashlib.blake2b(sender + public_key, digest_size=24).digest()
    return sender + crypto_box(message, nonce, public_key, one_time_secret)


def open_box(boxed: bytes, secret: bytes) -> bytes | None:
    from nacl.exceptions import CryptoError
    from nacl.public import PrivateKey, SealedBox

    with suppress(CryptoError):
        return SealedBox(PrivateKey(secret)).decrypt(boxed)
    return None


def encrypt(message: bytes, key: bytes, nonce: bytes) -> bytes:
    from nacl.secret import SecretBox

    return bytes(SecretBox(key).encrypt(message, nonce))


def decrypt(ciphertext: bytes, key: bytes) -> bytes | None:
    from nacl.exceptions import CryptoError
    from nacl.secret import SecretBox

    with suppress(CryptoError):
        return SecretBox(key).decrypt(ciphertext)
    return None


def ed25519_public_key(secret: bytes) -> bytes:
    from nacl.signing import SigningKey

    return bytes(SigningKey(secret).verify_key)


def ed25519_sign(message: bytes, secret: bytes) -> bytes:
    from nacl.signing import SigningKey

    return SigningKey(secret).sign(message).signature


def ed25519_holds(public_key: bytes, message: bytes, signature: bytes) -> bool:
    """libsodium is strict: it takes no small-order key or R, and no non-canonical S."""
    from nacl.exceptions import CryptoError
    from nacl.signing import VerifyKey

    with suppress(CryptoError):
        return VerifyKey(public_key).verify(message, signature) == message
    return False


class TypedData(NamedTuple):
    """An EIP-712 struct: its domain, its type as the standard writes it, and its values."""

    domain: dict[str, Any]
    kind: str
    values: tuple[Any, ...]

    def encode(self) -> Any:
        from eth_account.messages import encode_typed_data

        name, listed = self.kind.removesuffix(")").split("(")
        pairs = [member.split() for member in listed.split(",")]
        types = {name: [{"name": member, "type": kind} for kind, member in pairs]}
        message = {member: value for (_, member), value in zip(pairs, self.values, strict=True)}
        return encode_typed_data(self.domain, types, message)


def wallet_address(secret: bytes) -> str:
    from eth_account import Account

    return str(Account.from_key(secret).address)


def wallet_sign(message: TypedData | str, secret: bytes) -> bytes:
    """An EIP-712 signature, or of a text the EIP-191 personal one."""
    from eth_account import Account
    from eth_account.messages import encode_defunct

    signable = encode_defunct(text=message) if isinstance(message, str) else message.encode()
    return bytes(Account.sign_message(signable, secret).signature)


def wallet_signed(owner: str, message: TypedData, signature: bytes) -> bool:
    """Takes only the form that we make: low s, and v 27 or 28."""
    from eth_account import Account
    from eth_keys.exceptions import BadSignature

    r, s, v = int.from_bytes(signature[:32]), int.from_bytes(signature[32:64]), signature[64]
    if 0 < r < SECP256K1_ORDER and 0 < s <= SECP256K1_ORDER // 2 and v in (27, 28):
        with suppress(BadSignature):
            return bool(Account.recover_message(message.encode(), signature=signature) == owner)
    return False
