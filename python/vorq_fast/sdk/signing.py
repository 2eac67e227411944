"""An SDK signer behind the protocol's `Wallet`. The core signs for it only if it is untouched."""

import json
from collections.abc import Callable
from functools import lru_cache

import vorq

from .. import Error, Network, Terms, WalletSigner
from ..errors import Code
from ._private import ChainContext, OrderTerms, wallet_of
from .keys import CheckedWalletSigner, Context, FastSigner

_AS_SHIPPED: dict[type, dict[str, object]] = {
    kind: {name: getattr(kind, name) for name in dir(kind) if "sign" in name}
    for kind in (vorq.WalletSigner, CheckedWalletSigner, FastSigner)
}


def _untouched(signer: vorq.Signer) -> bool:
    """A subclass, or a method replaced on the class or on the instance, may be a policy."""
    methods = _AS_SHIPPED.get(type(signer), {})
    kept = all(getattr(type(signer), name, None) is method for name, method in methods.items())
    return bool(methods) and kept and not any(map(callable, vars(signer).values()))


@lru_cache(maxsize=8)
def context_of(network: Network) -> Context:
    return Context(**vars(ChainContext.from_wire(json.loads(network.to_wire()))), network=network)


class Signing:
    """`current` is asked at each signature, as a program may change its signer at any time."""

    def __init__(self, current: Callable[[], vorq.Signer | None]) -> None:
        self._current = current
        self._copied: tuple[vorq.Signer, WalletSigner] | None = None

    @property
    def signer(self) -> vorq.Signer:
        if (signer := self._current()) is None:
            raise Error(Code.KEY_REQUIRED, "this call needs a wallet", "signer")
        return signer

    @property
    def address(self) -> str:
        return self.signer.address

    def wallet(self) -> WalletSigner | None:
        """The key, if the core may sign with it."""
        signer = self.signer
        if not _untouched(signer):
            return None
        if isinstance(signer, FastSigner):
            return signer.wallet
        assert isinstance(signer, vorq.WalletSigner)
        if self._copied is None or self._copied[0] is not signer:
            self._copied = signer, wallet_of(signer)
        return self._copied[1]

    def _quickest(self) -> vorq.Signer:
        return FastSigner(wallet) if (wallet := self.wallet()) else self.signer

    def sign_login(self, nonce: str, chain_id: int) -> str:
        return self._quickest().sign_nonce(nonce, chain_id)

    def sign_order(self, terms: Terms, network: Network) -> str:
        theirs = OrderTerms(**{name: getattr(terms, name) for name in Terms.__match_args__})
        return self._quickest().sign_order_v2(theirs, context_of(network))

    def sign_payment(self, job_id: str, amount: int, expires_at: int, network: Network) -> str:
        return self._quickest().sign_payment_authorization(
            amount=amount, job_id=job_id, expires_at=expires_at, ctx=context_of(network)
        )

    def sign_deposit(self, amount: int, valid_before: int, nonce: str, network: Network) -> str:
        """A job's payment is the same authorization, so a signer of either SDK can make it."""
        if sign := getattr(self.signer, "sign_deposit_authorization", None):
            return str(sign(amount, nonce, valid_before, context_of(network)))
        return self.sign_payment(nonce, amount, valid_before - 1, network)

    def sign_cancel(self, job_id: str, issued_at: int, network: Network) -> str:
        return self._quickest().sign_cancel(job_id, issued_at, context_of(network))

    def sign_withdrawal(self, amount: int, issued_at: int, network: Network) -> str:
        if sign := getattr(self._quickest(), "sign_withdraw", None):
            return str(sign(amount, issued_at, context_of(network)))
        reason = "has no sign_withdraw(amount, issued_at, ctx), which a withdrawal needs"
        raise Error(Code.INVALID_FIELD, reason, "signer")
