"""Seals, signs and pays one submit's orders, with our wallet or with a signer from elsewhere."""

import base64
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import vorq

from .. import Ask, Error, Fees, OrderBuilder, Rates, Terms, Units, canonical_json, parse_usd
from .._core import Sealer
from ._private import ChainContext, Coordinator, OrderTerms, format_usd, window_from_seconds
from .keys import FastSigner, accelerated, network_of
from .refusals import invalid

DEFAULT_MAX_GAS_FEE = "0.10"

# The limit on gas is read before the token's own decimals are known.
_FINE_DECIMALS = 18
# A minute inside the coordinator's limit, for a clock that runs fast.
_LONGEST_LIFE = 86_340
_BASE_POINT = bytes([9]) + bytes(31)


class Window(NamedTuple):
    name: str
    seconds: int

    @classmethod
    def read(cls, sla: str | int) -> "Window":
        """The core's reading of `sla`, under a name that the SDK reads in the same way."""
        seconds = Ask(0, 0, _BASE_POINT, Rates("0", "0"), sla).sla_secs
        plain = re.fullmatch("[0-9]+[hms]", str(sla))
        return cls(str(sla if plain else window_from_seconds(seconds)), seconds)


class GasLimit:
    """The most that the user agrees to pay for one job's gas."""

    def __init__(self, usd: str | Decimal) -> None:
        try:
            self._fine = parse_usd(usd, _FINE_DECIMALS)
        except Error as error:
            raise invalid(f"max_gas_fee: {error.reason}") from error

    def atomic(self, decimals: int) -> int:
        return int(self._fine * 10**decimals // 10**_FINE_DECIMALS)


@dataclass(frozen=True)
class Unpaid:
    """A sealed and signed order. `fields` alone asks for a quote."""

    job_id: str
    expires_at: int
    cap: int
    fields: dict[str, Any]
    container: bytes


class Orders:
    def __init__(
        self,
        coordinator: Coordinator,
        signer: vorq.Signer,
        cipher: vorq.Cipher,
        ctx: ChainContext,
        window: Window,
        gas_limit: GasLimit,
    ) -> None:
        self._coordinator, self._ctx, self._window = coordinator, ctx, window
        self._network = network_of(ctx)
        self._signer = accelerated(signer)
        self._owner, self._result_key = signer.address, cipher.public_key
        self._sealer = Sealer(self._owner, self._result_key, self._network)
        self._max_gas = gas_limit.atomic(ctx.decimals)

    def ask(self, model_id: int, provider: int, box_key: str, rate_in: int, rate_out: int) -> Ask:
        rates = Rates.from_atomic(rate_in, rate_out, self._ctx.decimals)
        return Ask(model_id, provider, box_key, rates, self._window.seconds)

    def seal(
        self, requests: list[Any], asks: list[Ask], **options: Any
    ) -> list[tuple[Terms, bytes]]:
        """`options` are the keywords of `OrderBuilder.build_many`."""
        return self._sealer.seal_many(requests, asks, expires_at=self._expiry(), **options)

    def sign(self, terms: Terms, container: bytes) -> Unpaid:
        theirs = OrderTerms(**{name: getattr(terms, name) for name in Terms.__match_args__})
        job_id = terms.job_id(self._owner)
        fields = theirs.to_wire(
            owner=self._owner,
            job_id=job_id,
            signature=self._signer.sign_order_v2(theirs, self._ctx),
            decimals=self._ctx.decimals,
        )
        rates = Rates.from_atomic(terms.rate_in, terms.rate_out)
        cap = rates.cap(Units("text", terms.units_in, terms.units_out))
        return Unpaid(job_id, terms.expires_at, cap, fields, container)

    def pay(self, order: Unpaid, amount: int) -> dict[str, str]:
        """The payment's fields. The limit uses nothing that the quote says about its own parts."""
        most = order.cap + order.cap // 10 + self._max_gas
        if amount > most:
            raise invalid(
                f"the coordinator quotes ${self._usd(amount)} for an order capped at "
                f"${self._usd(order.cap)}. With a tenth for fees and max_gas_fee the limit is "
                f"${self._usd(most)}, so this quote was not signed"
            )
        signature = self._signer.sign_payment_authorization(
            amount=amount, job_id=order.job_id, expires_at=order.expires_at, ctx=self._ctx
        )
        return {"auth_sig": signature, "amount": self._usd(amount)}

    async def batch_fees(self, order: Unpaid) -> Fees:
        gas_fee, fee_bps = await self._coordinator.fees(order.fields, self._ctx.decimals)
        if gas_fee > self._max_gas:
            raise invalid(
                f"the coordinator wants ${self._usd(gas_fee)} of gas for each line, and "
                f"max_gas_fee is ${self._usd(self._max_gas)}, so no payment was signed"
            )
        return Fees(fee_bps, self._usd(gas_fee))

    def line(self, order: Unpaid, fees: Fees, url: str) -> bytes:
        """Pays for an order, and writes it as a line of a batch file."""
        gas_fee = parse_usd(fees.gas_fee, self._ctx.decimals)
        payment = self.pay(order, order.cap + order.cap * fees.fee_bps // 10_000 + gas_fee)
        container = base64.b64encode(order.container).decode()
        return canonical_json({"url": url, **order.fields, "container": container, **payment})

    def lines(
        self, requests: list[Any], asks: list[Ask], fees: Fees, url: str, **options: Any
    ) -> Iterator[tuple[str, bytes]]:
        """Each request's job id and batch line. Another's signer is called as they are taken."""
        if type(self._signer) is FastSigner:
            builder = OrderBuilder(
                self._signer.wallet, self._network, fees, result_key=self._result_key
            )
            for order in builder.build_many(requests, asks, expires_at=self._expiry(), **options):
                yield order.job_id, order.batch_line(url)
        else:
            for sealed in self.seal(requests, asks, **options):
                unpaid = self.sign(*sealed)
                yield unpaid.job_id, self.line(unpaid, fees, url)

    def _expiry(self) -> int:
        return min(self._coordinator.expiry(self._window.name), int(time.time()) + _LONGEST_LIFE)

    def _usd(self, amount: int) -> str:
        return format_usd(amount, self._ctx.decimals)
