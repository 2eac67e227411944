"""Counts, prices, seals and signs: the whole path from a request to the body of a paid job."""

import os
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ..errors import Code, Error
from . import container
from .batch import Batch, Each, EachOptional, read_instance
from .body import Signed
from .canonical import canonical_json
from .fields import invalid, read_custom_id, read_int, to_base64
from .keys import BoxKey, Hex, read_public_key
from .money import Fees, Quote, Tariff, Usd, decimal_text, order_cap, read_usd
from .network import DAY, Ask, Network, Terms
from .order import Order
from .parsing import load_request
from .signers import Signer, WalletSigner
from .units import Hints, Shape, count
from .values import Json


def quote(
    request: Json,
    ask: Ask,
    network: Network,
    fees: Fees,
    units_out: int | None = None,
    expect: Shape | None = None,
) -> Quote:
    """The worst case of a request. It refuses every request that building refuses."""
    tariff, hints = Tariff.of(fees, network.decimals), Hints.read(units_out, expect)
    return _price(request, ask, network, tariff, hints)[0]


def _price(
    request: Json, ask: Ask, network: Network, tariff: Tariff, hints: Hints
) -> tuple[Quote, bytes]:
    """A request's worst case, and its canonical JSON."""
    value = load_request(request)
    network._require_ask(ask)
    units, written = count(value, network.rules, hints), canonical_json(value)
    cap = order_cap(ask.rates.cap(units))
    return Quote(units, cap, tariff.fee(cap), tariff.gas_fee), written


class OrderBuilder:
    """Builds orders for one signer on one network."""

    def __init__(
        self,
        signer: Signer,
        network: Network,
        fees: Fees,
        max_amount: Usd | None = None,
        result_key: Hex | BoxKey | None = None,
    ) -> None:
        self._signer, self._network, self._fees = signer, network, fees
        self._tariff = Tariff.of(fees, network.decimals)
        self._max_amount = 2**128 - 1
        if max_amount is not None:
            self._max_amount = read_usd(max_amount, "max_amount", network.decimals)
        result_key = signer.result_key if result_key is None else result_key
        self._result_key = read_public_key(result_key, "result_key").hex()
        signer._require(network)

    @property
    def owner(self) -> str:
        return self._signer.address

    @property
    def network(self) -> Network:
        return self._network

    @property
    def fees(self) -> Fees:
        return self._fees

    def quote(
        self, request: Json, ask: Ask, units_out: int | None = None, expect: Shape | None = None
    ) -> Quote:
        """The worst case of a request, with nothing signed. `max_amount` does not limit it."""
        return quote(request, ask, self.network, self.fees, units_out, expect)

    def build(
        self,
        request: Json,
        ask: Ask,
        units_out: int | None = None,
        custom_id: str | None = None,
        expires_at: int | None = None,
        expect: Shape | None = None,
    ) -> Order:
        """Counts, prices, seals and signs one request."""
        return self._build(request, ask, units_out, custom_id, expires_at, expect)

    def build_many(
        self,
        requests: Iterable[Json],
        ask: Each[Ask],
        threads: int | None = None,
        return_exceptions: bool = False,
        *,
        units_out: EachOptional[int] = None,
        custom_id: EachOptional[str] = None,
        expires_at: EachOptional[int] = None,
        expect: EachOptional[Shape] = None,
    ) -> list[Order | Error]:
        """`build` for many requests. `ask` and each of its keywords may be a list."""

        def build(request: Json, ask: object, **keywords: Any) -> Order:
            return self.build(request, read_instance(ask, "ask", Ask), **keywords)

        return Batch("requests", requests, threads).run(
            build,
            return_exceptions,
            units_out=units_out,
            custom_id=custom_id,
            expires_at=expires_at,
            expect=expect,
            ask=ask,
        )

    def reprice(self, order: Order, fees: Fees | None = None) -> Order:
        """The same job under new fees, by default this builder's. Nothing is sealed again."""
        fees = fees or self.fees
        tariff = Tariff.of(fees, order._network.decimals)
        if (
            (order.owner, order._network) != (self.owner, self.network)
            or order.job_id != order.terms.job_id(self.owner)
            or order.signature != self._signer.sign_order(order.terms, self.network)
        ):
            raise invalid("order", "signed by this signer for this network")
        amount = self._allowed(tariff.amount(order.cap))
        return self._pay(replace(order._signed, amount=amount), order.container, fees)

    def _build(
        self,
        request: Json,
        ask: Ask,
        units_out: int | None = None,
        custom_id: str | None = None,
        expires_at: int | None = None,
        expect: Shape | None = None,
        *,
        entropy: bytes | None = None,
        now: int | None = None,
    ) -> Order:
        """Only the tests give `entropy` and `now`, to compare sealed bytes."""
        hints, custom_id = Hints.read(units_out, expect), read_custom_id(custom_id)
        now = int(time.time()) if now is None else now
        if expires_at is None:
            expires_at = now + min(ask.sla_secs + 3600, DAY - 60)
        else:
            # Below lies a duration and above milliseconds, each given by mistake.
            expires_at = read_int(expires_at, "expires_at", 10**9, 10**11 - 1)
        priced, written = _price(request, ask, self.network, self._tariff, hints)
        amount = self._allowed(priced.amount)
        sealed = container.seal(
            container.write_envelope(written, self.owner, self._result_key, custom_id),
            self.owner,
            bytes.fromhex(ask.box_key),
            entropy or os.urandom(container.ENTROPY),
        )
        terms = Terms(
            c=container.commitment(sealed),
            model_id=ask.model_id,
            sla_secs=ask.sla_secs,
            rate_in=ask.rates.rate_in,
            rate_out=ask.rates.rate_out,
            units_in=priced.units.units_in,
            units_out=priced.units.units_out,
            designated=ask.provider_id,
            expires_at=expires_at,
        )
        job_id, signature = terms.job_id(self.owner), self._signer.sign_order(terms, self.network)
        key = self._signer._ed25519_key
        signed = Signed(terms, self.owner, job_id, signature, key, amount, auth_sig=None)
        return self._pay(signed, sealed, self.fees)

    def _allowed(self, amount: int) -> int:
        if amount > self._max_amount:
            due, most = (decimal_text(n, self.network.decimals) for n in (amount, self._max_amount))
            reason = f"the order would lock ${due}, and max_amount is ${most}"
            raise Error(Code.OVER_MAX_AMOUNT, reason)
        return amount

    def _pay(self, signed: Signed, sealed: bytes, fees: Fees) -> Order:
        network, signer = self.network, self._signer
        if network._pays_each_job and isinstance(signer, WalletSigner):
            expires_at = signed.terms.expires_at
            auth_sig = signer.sign_payment(signed.job_id, signed.amount, expires_at, network)
            signed = replace(signed, auth_sig=auth_sig)
        return Order(signed.write(network, container=to_base64(sealed)), network, fees)

    def __repr__(self) -> str:
        return f"OrderBuilder(owner={self.owner!r}, network={self.network}, fees={self.fees})"
