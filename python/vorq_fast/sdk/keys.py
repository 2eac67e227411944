"""Our keys behind the SDK's `Signer` and `Cipher` protocols."""

import os
from dataclasses import dataclass, field
from functools import lru_cache

import vorq

from .. import BoxKey, Error, Network, Signer, Terms, WalletSigner
from .._core import seal_box
from ..errors import Code
from ._private import ChainContext, OrderTerms, wallet_of
from .refusals import hiding_arguments, invalid

AnySigner = vorq.Signer | WalletSigner
AnyCipher = vorq.Cipher | BoxKey


@dataclass(frozen=True)
class Context(ChainContext):
    """The `ctx` that our client gives to a signer. It knows its rules, as the SDK's does not."""

    network: Network = field(repr=False)


@lru_cache(maxsize=8)
def _network_of(ctx: ChainContext) -> Network:
    if isinstance(ctx, Context):
        return ctx.network
    body = {**vars(ctx), "token_domain": vars(ctx.token_domain), "contracts": ctx.contracts}
    try:
        return Network.from_wire(body, rules="0.2.0")
    except Error as error:
        raise invalid(
            f"the vorq SDK pays under rules 0.2.0 only, and cannot order here: {error.reason}. "
            "vorq_fast.sdk.Client orders on a registry that runs 0.3.1"
        ) from error


class FastCipher:
    """A `BoxKey` for `cipher=`. `encrypt` seals to `recipient_public_key`."""

    @hiding_arguments
    def __init__(self, key: BoxKey, *, recipient_public_key: str | None = None) -> None:
        if not isinstance(key, BoxKey):
            raise Error(Code.INVALID_FIELD, "must be a vorq_fast.BoxKey", "key")
        self.key = key
        self._recipient = recipient_public_key

    @property
    def public_key(self) -> str:
        return self.key.public_key

    def encrypt(self, data: bytes) -> bytes:
        if self._recipient is None:
            raise Error(Code.KEY_REQUIRED, "must be given to encrypt", "recipient_public_key")
        return seal_box(self._recipient, data)

    def decrypt(self, data: bytes) -> bytes:
        return self.key.decrypt(data)

    def __repr__(self) -> str:
        return f"FastCipher({self.key!r})"


class FastSigner:
    """A `vorq_fast.WalletSigner` for `signer=`.

    The stock client cannot derive the wallet's result key from it: pass `cipher=signer.cipher` too.
    """

    @hiding_arguments
    def __init__(self, wallet: WalletSigner) -> None:
        if not isinstance(wallet, WalletSigner):
            raise Error(Code.INVALID_FIELD, "must be a vorq_fast.WalletSigner", "wallet")
        self.wallet = wallet
        self.address = wallet.address
        self.cipher = FastCipher(wallet.result_key)

    def sign_order_v2(self, terms: OrderTerms, ctx: ChainContext) -> str:
        return self.wallet.sign_order(Terms(**vars(terms)), _network_of(ctx))

    def sign_payment_authorization(
        self, *, amount: int, job_id: str, expires_at: int, ctx: ChainContext
    ) -> str:
        """A job's payment. Under rules 0.3.1 it is a deposit, and `job_id` is its nonce."""
        network = _network_of(ctx)
        if network.rules == "0.2.0":
            return self.wallet.sign_payment(job_id, amount, expires_at, network)
        return self.wallet.sign_deposit(amount, expires_at + 1, job_id, network)

    def sign_withdraw(self, amount: int, issued_at: int, ctx: ChainContext) -> str:
        return self.wallet.sign_withdrawal(amount, issued_at, _network_of(ctx))

    def sign_cancel(self, job_id: str, issued_at: int, ctx: ChainContext) -> str:
        return self.wallet.sign_cancel(job_id, issued_at, _network_of(ctx))

    def sign_nonce(self, nonce: str, chain_id: int) -> str:
        return self.wallet.sign_login(nonce, chain_id)

    def __repr__(self) -> str:
        return f"FastSigner({self.wallet!r})"


class CheckedWalletSigner(vorq.WalletSigner):
    """The SDK's signer, with our reading of a key.

    White space around it is dropped, and one that is a digit short is refused.
    """

    @hiding_arguments
    def __init__(self, private_key: str | None = None, *, key_env: str = "VORQ_WALLET_KEY") -> None:
        WalletSigner(private_key) if private_key else WalletSigner.from_env(key_env)
        key = private_key or os.environ[key_env]
        super().__init__(key.strip() if isinstance(key, str) else key)


def signer_from_env() -> FastSigner:
    if not os.environ.get("VORQ_WALLET_KEY"):
        raise Error(Code.KEY_REQUIRED, "no wallet: set VORQ_WALLET_KEY, or pass signer=")
    return FastSigner(WalletSigner.from_env())


def sdk_signer(signer: AnySigner | None) -> vorq.Signer | None:
    if isinstance(signer, WalletSigner):
        return FastSigner(signer)
    if isinstance(signer, Signer):
        raise Error(Code.WRONG_SCHEME, "the public exchange takes a wallet, not Ed25519", "signer")
    if signer is None or hasattr(signer, "sign_nonce") or hasattr(signer, "sign_order_v2"):
        return signer
    reason = f"must be a signer, such as WalletSigner(key), and is a {type(signer).__name__}"
    raise Error(Code.INVALID_FIELD, reason, "signer")


def sdk_cipher(cipher: AnyCipher | None, signer: vorq.Signer | None) -> vorq.Cipher | None:
    """The given cipher, or else the wallet's own, or else that of `VORQ_CIPHER_KEY`."""
    if isinstance(cipher, BoxKey):
        return FastCipher(cipher)
    if hasattr(cipher, "decrypt"):
        return cipher
    if cipher is not None:
        reason = f"must be a cipher, such as BoxKey(key), and is a {type(cipher).__name__}"
        raise Error(Code.INVALID_FIELD, reason, "cipher")
    if isinstance(signer, FastSigner):
        return signer.cipher
    if isinstance(signer, vorq.WalletSigner):
        return FastCipher(wallet_of(signer).result_key)
    from_env = os.environ.get("VORQ_CIPHER_KEY")
    return FastCipher(BoxKey.from_env("VORQ_CIPHER_KEY")) if from_env else None
