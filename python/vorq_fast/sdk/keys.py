"""Our keys behind the SDK's `Signer` and `Cipher` protocols."""

import os
from functools import lru_cache
from typing import cast

import vorq

from .. import BoxKey, Error, Network, Signer, Terms, WalletSigner
from .._core import seal_box
from ..errors import Code
from ._private import ChainContext, OrderTerms, wallet_of
from .refusals import invalid

AnySigner = vorq.Signer | WalletSigner
AnyCipher = vorq.Cipher | BoxKey


@lru_cache(maxsize=8)
def network_of(ctx: ChainContext) -> Network:
    """The chain under rules 0.2.0, the only ones that the SDK can pay under."""
    body = {
        "chain_id": ctx.chain_id,
        "decimals": ctx.decimals,
        "token_domain": vars(ctx.token_domain),
        "contracts": ctx.contracts,
    }
    try:
        return Network.from_wire(body, rules="0.2.0")
    except Error as error:
        raise invalid(
            f"the vorq SDK pays under rules 0.2.0 only, and cannot order here: {error.reason}. "
            "vorq_fast.OrderBuilder builds orders for a registry that runs 0.3.1"
        ) from error


class FastCipher:
    """A `BoxKey` for `cipher=`. `encrypt` seals to `recipient_public_key`."""

    def __init__(self, key: BoxKey, *, recipient_public_key: str | None = None) -> None:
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

    def __init__(self, wallet: WalletSigner) -> None:
        self.wallet = wallet
        self.address = wallet.address
        self.cipher = FastCipher(wallet.result_key)

    def sign_order_v2(self, terms: OrderTerms, ctx: ChainContext) -> str:
        return self.wallet.sign_order(Terms(**vars(terms)), network_of(ctx))

    def sign_payment_authorization(
        self, *, amount: int, job_id: str, expires_at: int, ctx: ChainContext
    ) -> str:
        return self.wallet.sign_payment(job_id, amount, expires_at, network_of(ctx))

    def sign_cancel(self, job_id: str, issued_at: int, ctx: ChainContext) -> str:
        return self.wallet.sign_cancel(job_id, issued_at, network_of(ctx))

    def sign_nonce(self, nonce: str, chain_id: int) -> str:
        return self.wallet.sign_login(nonce, chain_id)

    def __repr__(self) -> str:
        return f"FastSigner({self.wallet!r})"


class CheckedWalletSigner(vorq.WalletSigner):
    """The SDK's signer, but a key that is one digit short is refused, not taken for another."""

    def __init__(self, private_key: str | None = None, *, key_env: str = "VORQ_WALLET_KEY") -> None:
        try:
            WalletSigner(private_key) if private_key else WalletSigner.from_env(key_env)
        except Error:
            del private_key  # A traceback can show this frame's locals.
            raise
        super().__init__(private_key, key_env=key_env)


def accelerated(signer: vorq.Signer) -> vorq.Signer:
    """Ours in place of the SDK's own signer. A subclass may have a policy, so it is left alone."""
    plain = type(signer) in (vorq.WalletSigner, CheckedWalletSigner)
    return FastSigner(wallet_of(cast(vorq.WalletSigner, signer))) if plain else signer


def keys_of(client: vorq.Client) -> tuple[vorq.Signer, vorq.Cipher]:
    if client.signer is None or client.cipher is None:
        raise invalid("an order is signed and sealed: set VORQ_WALLET_KEY, or signer= and cipher=")
    return client.signer, client.cipher


def signer_from_env() -> FastSigner | None:
    return FastSigner(WalletSigner.from_env()) if os.environ.get("VORQ_WALLET_KEY") else None


def sdk_signer(signer: AnySigner | None) -> vorq.Signer | None:
    if isinstance(signer, WalletSigner):
        return FastSigner(signer)
    if isinstance(signer, Signer):
        raise Error(Code.WRONG_SCHEME, "the public exchange takes a wallet, not Ed25519", "signer")
    return signer


def sdk_cipher(cipher: AnyCipher | None, signer: vorq.Signer | None) -> vorq.Cipher | None:
    """The given cipher, or else the wallet's own. `None` leaves the choice to the SDK."""
    if cipher is None and signer is not None:
        fast = accelerated(signer)
        return fast.cipher if isinstance(fast, FastSigner) else None
    return FastCipher(cipher) if isinstance(cipher, BoxKey) else cipher
