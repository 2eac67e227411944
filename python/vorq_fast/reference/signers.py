"""The two signers. Each signs only fixed forms, and derives its own result key."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Self

from ..errors import Code, Error
from . import messages, primitives
from .batch import Batch, read_instance
from .fields import invalid, read_bytes, read_fixed, read_text, read_uint, to_hex
from .keys import BoxKey, Hex, Secret, secret_from_env
from .network import Network, Terms
from .values import Bytes


class Signer(ABC):
    """What both signers can do."""

    _secret: Secret
    _address: str
    _result_key: BoxKey
    _ed25519_key: bytes | None = None

    @property
    def address(self) -> str:
        """The checksummed address that owns this signer's orders."""
        return self._address

    @property
    def result_key(self) -> BoxKey:
        """The key that opens this signer's results."""
        return self._result_key

    @abstractmethod
    def sign_order(self, terms: Terms, network: Network) -> str: ...

    def sign_orders(
        self, terms: Iterable[Terms], network: Network, threads: int | None = None
    ) -> list[str]:
        self._require(network)
        return Batch("terms", terms, threads).run(
            lambda one: self.sign_order(read_instance(one, "terms", Terms), network), False
        )

    def _require(self, network: Network) -> None:
        _read_network(network)._require_scheme(ed25519=self._ed25519_key is not None)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(address={self.address!r})"


class WalletSigner(Signer):
    """A secp256k1 wallet, which makes the EIP-712 signatures of the public exchange."""

    def __init__(self, key: Hex | Secret) -> None:
        self._secret = key = Secret.of(key, "key")
        if not 0 < int.from_bytes(key.reveal()) < primitives.SECP256K1_ORDER:
            raise Error(Code.INVALID_KEY, "is not a secp256k1 key", key.path)
        self._address = primitives.wallet_address(key.reveal())
        self._result_key = BoxKey(
            primitives.keccak(primitives.wallet_sign("VORQ-ENC-V1", key.reveal()))
        )

    @classmethod
    def generate(cls) -> Self:
        return cls(os.urandom(32))

    @classmethod
    def from_env(cls, variable: str = "VORQ_WALLET_KEY") -> Self:
        return cls(secret_from_env(variable))

    def sign_order(self, terms: Terms, network: Network) -> str:
        terms = read_instance(terms, "terms", Terms)
        return self._sign(messages.order(terms, _read_network(network)))

    def sign_payment(self, job_id: Hex, amount: int, expires_at: int, network: Network) -> str:
        """The payment for one job under rules 0.2.0: a body's `auth_sig`."""
        amount, network = read_uint(amount, "amount", 256), _read_network(network)
        job = read_fixed(job_id, "job_id", 32)
        expires_at = read_uint(expires_at, "expires_at", 64)
        payment = messages.payment(self.address, job, amount, expires_at, network)
        _require_rules(network, "0.2.0", "a payment for one job")
        return self._sign(payment)

    def sign_cancel(self, job_id: Hex, issued_at: int, network: Network) -> str:
        network, job = _read_network(network), read_fixed(job_id, "job_id", 32)
        return self._sign(messages.cancel(job, read_uint(issued_at, "issued_at", 64), network))

    def sign_login(self, nonce: str, chain_id: int) -> str:
        nonce, chain_id = read_text(nonce, "nonce"), read_uint(chain_id, "chain_id", 64)
        return self._sign(messages.login(self.address, nonce, chain_id))

    def sign_deposit(self, amount: int, valid_before: int, nonce: Hex, network: Network) -> str:
        """Funds the prepaid balance under rules 0.3.1."""
        amount, network = read_uint(amount, "amount", 256), _read_network(network)
        before, once = read_uint(valid_before, "valid_before", 64), read_fixed(nonce, "nonce", 32)
        deposit = messages.transfer(self.address, amount, before, once, network)
        _require_rules(network, "0.3.1", "a deposit")
        return self._sign(deposit)

    def sign_withdrawal(self, amount: int, issued_at: int, network: Network) -> str:
        """Takes from the prepaid balance under rules 0.3.1."""
        network = _read_network(network)
        amount, issued_at = read_uint(amount, "amount", 128), read_uint(issued_at, "issued_at", 64)
        withdrawal = messages.withdrawal(amount, issued_at, network)
        _require_rules(network, "0.3.1", "a withdrawal")
        return self._sign(withdrawal)

    def _sign(self, message: primitives.TypedData) -> str:
        return to_hex(primitives.wallet_sign(message, self._secret.reveal()))


def _read_network(network: object) -> Network:
    return read_instance(network, "network", Network)


def _require_rules(network: Network, rules: str, what: str) -> None:
    if network.rules != rules:
        raise Error(Code.WRONG_NETWORK, f"{what} exists only under rules {rules}")


class Ed25519Signer(Signer):
    """An Ed25519 key, which signs orders on a private network."""

    _ed25519_key: bytes

    def __init__(self, secret: Hex | Secret) -> None:
        self._secret = secret = Secret.of(secret, "secret")
        self._ed25519_key = primitives.ed25519_public_key(secret.reveal())
        self._address = ed25519_owner(self._ed25519_key)
        self._result_key = BoxKey(primitives.hkdf(secret.reveal(), b"vorq-fast-result-key"))

    @classmethod
    def generate(cls) -> Self:
        return cls(os.urandom(32))

    @classmethod
    def from_env(cls, variable: str = "VORQ_ED25519_KEY") -> Self:
        return cls(secret_from_env(variable))

    @property
    def public_key(self) -> bytes:
        return self._ed25519_key

    def sign_order(self, terms: Terms, network: Network) -> str:
        terms = read_instance(terms, "terms", Terms)
        self._require(network)
        message = messages.ed25519_order(terms, self.address, self.public_key, network)
        return to_hex(primitives.ed25519_sign(message, self._secret.reveal()))

    def sign(self, message: Bytes) -> bytes:
        """Signs a plain message, such as a receipt, but none that starts as an order does."""
        message = read_bytes(message, "message")
        if message.startswith(messages.ORDER_LINE.rstrip()):
            raise invalid("message", "no order; use sign_order for one")
        return primitives.ed25519_sign(message, self._secret.reveal())


def ed25519_owner(public_key: bytes) -> str:
    return primitives.checksummed(primitives.keccak(public_key)[-20:])


def verify_ed25519(public_key: Hex, message: Bytes, signature: Hex) -> None:
    """Raises unless `signature` is strictly valid for `message`."""
    key, message = read_fixed(public_key, "public_key", 32), read_bytes(message, "message")
    if not primitives.ed25519_holds(key, message, read_fixed(signature, "signature", 64)):
        raise Error(Code.INVALID_SIGNATURE, "is not this key's for this message", "signature")
