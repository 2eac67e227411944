"""Builds orders with the core's builder, or step by step where another signer does the signing."""

from functools import lru_cache
from typing import Any

import vorq

from .. import Ask, Error, Fees, Network, Order, OrderBuilder
from .._core import SealedOrder, Sealer, SignedOrder
from ..errors import Code
from .signing import Signing


def result_key_of(client: vorq.Client) -> str:
    if client.signer is None or client.cipher is None:
        reason = "an order is signed and sealed: set VORQ_WALLET_KEY, or pass signer= and cipher="
        raise Error(Code.KEY_REQUIRED, reason)
    return client.cipher.public_key


def window_of(sla: str | int, name: str, network: Network) -> int:
    try:
        return network.window(sla)
    except Error as error:
        raise error.replace(path=name) from None


class Orders:
    def __init__(self, signing: Signing) -> None:
        self._signing = signing
        self._builder, self._sealer = lru_cache(1)(OrderBuilder), lru_cache(1)(Sealer)

    def start(
        self,
        requests: list[Any],
        asks: list[Ask],
        network: Network,
        fees: Fees,
        result_key: str,
        **options: Any,
    ) -> list[Order] | list[SealedOrder]:
        """The heavy part, which calls no code of the user's. `options` go to `build_many`."""
        if wallet := self._signing.wallet():
            builder = self._builder(wallet, network, fees, result_key=result_key)
            return builder.build_many(requests, asks, **options)
        sealer = self._sealer(self._signing.address, result_key, network)
        return sealer.seal_many(requests, asks, **options)

    def finish(self, started: Order | SealedOrder, network: Network, fees: Fees) -> Order:
        if isinstance(started, Order):
            return started
        signature = self._signing.sign_order(started.terms, network)
        return self.pay(started.with_signature(signature), network, fees)

    def pay(self, signed: SignedOrder, network: Network, fees: Fees) -> Order:
        if signed.payment_to_sign(fees) is None:
            return signed.pay(fees)
        payment = signed.job_id, signed.amount(fees), signed.terms.expires_at
        return signed.pay(fees, auth_sig=self._signing.sign_payment(*payment, network))
