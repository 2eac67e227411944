"""Holds secrets where no `repr`, error or traceback shows them, and X25519 keys."""

import os
from typing import Never, Self, TypeAlias

from ..errors import Code, Error
from . import primitives
from .fields import from_hex, read_bytes, read_fixed, under
from .values import Bytes, as_bytes

Hex: TypeAlias = str | Bytes


class Secret:
    """32 bytes behind a plain `repr`. Python cannot wipe them.

    Making one never raises, so that its maker can drop the raw argument before any refusal.
    """

    def __init__(self, value: object, path: str) -> None:
        text = value.removeprefix("\ufeff").strip(" \t\n\f\r") if isinstance(value, str) else None
        self._bytes, self.path = from_hex(text, 32) or as_bytes(value) or b"", path
        self._mistake = None if text is None else _mistaken_for_a_key(text)

    @staticmethod
    def of(value: object, path: str) -> "Secret":
        return value if isinstance(value, Secret) else Secret(value, path)

    def reveal(self) -> bytes:
        if len(self._bytes) != 32:
            reason = "must be 32 bytes, or exactly 64 hex digits with no quotes"
            known = self._mistake and f"is {self._mistake}; a key is 64 hex digits"
            raise Error(Code.INVALID_KEY, known or reason, self.path)
        return self._bytes

    def __reduce__(self) -> Never:
        raise TypeError("a secret key is never pickled: make it again in each process")


def _mistaken_for_a_key(text: str) -> str | None:
    signs = {
        "empty": not text,
        "JSON, such as an encrypted keystore": text.startswith("{"),
        "a PEM file": text.startswith("-----BEGIN"),
        "a mnemonic (a recovery phrase)": len(text.split()) >= 12,
        "an address": from_hex(text, 20),
    }
    return next((what for what, seen in signs.items() if seen), None)


def secret_from_env(variable: str) -> Secret:
    if variable not in os.environ:
        raise Error(Code.KEY_REQUIRED, "is not set", under(None, variable))
    return Secret(os.environ[variable], under(None, variable))


class BoxKey:
    """An X25519 secret: a provider's, which opens orders, or a client's, which opens results."""

    def __init__(self, secret: Hex | Secret) -> None:
        self._secret = secret = Secret.of(secret, "secret")
        self._public_key = primitives.box_public_key(secret.reveal())

    @classmethod
    def generate(cls) -> Self:
        return cls(os.urandom(32))

    @classmethod
    def from_env(cls, variable: str = "VORQ_BOX_KEY") -> Self:
        return cls(secret_from_env(variable))

    @property
    def public_key(self) -> str:
        """64 lowercase hex digits, without `0x`."""
        return self._public_key.hex()

    def decrypt(self, ciphertext: Bytes) -> bytes:
        """Opens a libsodium sealed box."""
        message = primitives.open_box(read_bytes(ciphertext, "ciphertext"), self._secret.reveal())
        if message is None:
            raise Error(Code.DECRYPT_FAILED, "does not open with this key", "ciphertext")
        return message

    def __repr__(self) -> str:
        return f"BoxKey(public_key={self.public_key!r})"


def read_public_key(value: object, path: str) -> bytes:
    """A `BoxKey`'s public half, or a public key as bytes or hex."""
    key = read_fixed(value.public_key if isinstance(value, BoxKey) else value, path, 32)
    if primitives.has_small_order(key):
        raise Error(Code.INVALID_KEY, "anyone could open a box to a small-order key", path)
    return key
