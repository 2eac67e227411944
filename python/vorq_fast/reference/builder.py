"""Seals requests, and with a key at hand signs and pays for them too."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from ..errors import Error
from . import container
from .batch import Batch, Each, EachOptional, read_instance
from .fields import invalid, read_custom_id, read_fixed, read_int
from .keys import BoxKey, Hex, read_public_key
from .lines import BatchLine
from .money import Fees, Quote, Tariff, Usd
from .network import DAY, Ask, Network, Terms
from .order import Order, SealedOrder, allowed, read_limit
from .primitives import checksummed
from .quotes import Request, placed, price, quote
from .signers import Signer, ed25519_owner
from .units import Hints, Shape


class Sealer:
    """Counts and seals for an owner whose key is elsewhere, or whose fees are not yet known."""

    def __init__(
        self, owner: Hex, result_key: Hex | BoxKey, network: Network, max_amount: Usd | None = None
    ) -> None:
        self._network = read_instance(network, "network", Network)
        self._public_key = None if network.name is None else read_fixed(owner, "owner", 32)
        if self._public_key:
            self._owner = ed25519_owner(self._public_key)
        else:
            self._owner = checksummed(read_fixed(owner, "owner", 20))
        self._result_key = read_public_key(result_key, "result_key").hex()
        self._limit, self._tariff = read_limit(max_amount, network), Tariff(0, 0)

    def seal(
        self,
        request: Request,
        ask: Ask,
        units_out: int | None = None,
        custom_id: str | None = None,
        expires_at: int | None = None,
        expect: Shape | None = None,
        *,
        respell: bool = True,
    ) -> SealedOrder:
        """Respells, counts and seals one request."""
        return self._seal(request, ask, units_out, custom_id, expires_at, expect, respell=respell)

    def seal_many(
        self,
        requests: Iterable[Request],
        ask: Each[Ask],
        threads: int | None = None,
        return_exceptions: bool = False,
        *,
        units_out: EachOptional[int] = None,
        custom_id: EachOptional[str] = None,
        expires_at: EachOptional[int] = None,
        expect: EachOptional[Shape] = None,
        respell: bool = True,
    ) -> list[SealedOrder | Error]:
        """`seal` for many requests. `ask` and each of its keywords may be a list."""
        return Batch("requests", requests, threads).run(
            self.seal,
            return_exceptions,
            units_out=units_out,
            custom_id=custom_id,
            expires_at=expires_at,
            expect=expect,
            ask=ask,
            respell=respell,
        )

    def _seal(
        self,
        request: Request,
        ask: Ask,
        units_out: int | None = None,
        custom_id: str | None = None,
        expires_at: int | None = None,
        expect: Shape | None = None,
        *,
        respell: bool = True,
        entropy: bytes | None = None,
        now: int | None = None,
    ) -> SealedOrder:
        """Only the tests give `entropy` and `now`, to compare sealed bytes."""
        read_instance(ask, "ask", Ask)
        hints, custom_id = Hints.read(units_out, expect), read_custom_id(custom_id)
        if isinstance(request, BatchLine):
            custom_id = custom_id or request.custom_id
        now = int(time.time()) if now is None else now
        if expires_at is None:
            expires_at = now + min(ask.sla_secs + 3600, DAY - 60)
        else:
            # Below lies a duration and above milliseconds, each given by mistake.
            expires_at = read_int(expires_at, "expires_at", 10**9, 10**11 - 1)
        units, cap, written = price(request, ask, self._network, hints, respell)
        with placed(request):
            allowed(self._tariff.amount(cap), self._limit, self._network)
        sealed = container.seal(
            container.write_envelope(written, self._owner, self._result_key, custom_id),
            self._owner,
            bytes.fromhex(ask.box_key),
            entropy or os.urandom(container.ENTROPY),
        )
        terms = Terms(
            c=container.commitment(sealed),
            model_id=ask.model_id,
            sla_secs=ask.sla_secs,
            rate_in=ask.rates.rate_in,
            rate_out=ask.rates.rate_out,
            units_in=units.units_in,
            units_out=units.units_out,
            designated=ask.provider_id,
            expires_at=expires_at,
        )
        return SealedOrder(self._owner, terms, sealed, self._network, self._public_key)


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
        self._signer = read_instance(signer, "signer", Signer)  # type: ignore[type-abstract]
        self.network, self.owner = read_instance(network, "network", Network), signer.address
        self.fees, self._max_amount = read_instance(fees, "fees", Fees), max_amount
        tariff = Tariff.of(fees, network.decimals)
        read_limit(max_amount, network)
        key = read_public_key(signer.result_key if result_key is None else result_key, "result_key")
        signer._require(network)
        self._sealer = Sealer(signer._ed25519_key or signer.address, key, network, max_amount)
        self._sealer._tariff = tariff

    def quote(
        self,
        request: Request,
        ask: Ask,
        units_out: int | None = None,
        expect: Shape | None = None,
        *,
        respell: bool = True,
    ) -> Quote:
        """The worst case of a request, with nothing signed. `max_amount` does not limit it."""
        return quote(request, ask, self.network, self.fees, units_out, expect, respell=respell)

    def build(
        self,
        request: Request,
        ask: Ask,
        units_out: int | None = None,
        custom_id: str | None = None,
        expires_at: int | None = None,
        expect: Shape | None = None,
        *,
        respell: bool = True,
    ) -> Order:
        """Respells, counts, prices, seals and signs one request."""
        return self._build(request, ask, units_out, custom_id, expires_at, expect, respell=respell)

    def build_many(
        self,
        requests: Iterable[Request],
        ask: Each[Ask],
        threads: int | None = None,
        return_exceptions: bool = False,
        **keywords: Any,
    ) -> list[Order | Error]:
        """`build` for many requests. The keywords are those of `Sealer.seal_many`."""
        sealed = self._sealer.seal_many(requests, ask, threads, return_exceptions, **keywords)
        return [one if isinstance(one, Error) else self._finish(one) for one in sealed]

    def reprice(self, order: Order, fees: Fees | None = None) -> Order:
        """The same job under new fees, by default this builder's. Nothing is sealed again."""
        read_instance(order, "order", Order)
        fees = self.fees if fees is None else read_instance(fees, "fees", Fees)
        Tariff.of(fees, order.network.decimals)
        signed = None
        with suppress(Error):
            signed = order.signed
        if not signed or (order.owner, order.network) != (self.owner, self.network):
            raise invalid("order", "signed by this signer for this network")
        return signed.pay(fees, self._signer, max_amount=self._max_amount)

    def _build(self, *arguments: Any, **keywords: Any) -> Order:
        return self._finish(self._sealer._seal(*arguments, **keywords))

    def _finish(self, sealed: SealedOrder) -> Order:
        return sealed.sign(self._signer).pay(self.fees, self._signer)

    def __repr__(self) -> str:
        return f"OrderBuilder(owner={self.owner!r}, network={self.network}, fees={self.fees})"
