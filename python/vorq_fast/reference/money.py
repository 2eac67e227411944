"""Money in whole atomic units: USD text, rates, fees and the worst case at submit."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeAlias

from ..errors import Code, Error
from .batch import read_instance
from .fields import read_int, read_uint
from .twin import Twin
from .units import Units
from .values import as_text

Usd: TypeAlias = str | Decimal

_USD = re.compile(r"(0|[1-9][0-9]*)(?:\.([0-9]+))?")


def read_decimals(value: object) -> int:
    return 6 if value is None else read_int(value, "decimals", 0, 36)


def _split(usd: object, path: str) -> tuple[str, str]:
    """The whole and the fraction digits."""
    # A far exponent would be written out in full, and no amount has one.
    if isinstance(usd, Decimal) and -128 <= usd.adjusted() < 128:
        usd = format(usd, "f")
    found = _USD.fullmatch(as_text(usd) or "")
    if not found:
        reason = 'USD is a string or Decimal in plain notation, such as "0.05"'
        raise Error(Code.INVALID_USD, reason, path)
    return found[1], found[2] or ""


def _join(whole: str, fraction: str) -> str:
    return f"{whole}.{fraction}".rstrip("0").removesuffix(".")


def trim_usd(usd: object, path: str) -> str:
    """The same USD without trailing zeros."""
    return _join(*_split(usd, path))


def read_usd(usd: object, path: str, decimals: int) -> int:
    whole, fraction = _split(usd, path)
    if len(fraction) > decimals:
        raise Error(Code.INVALID_USD, f"the token has only {decimals} fraction digits", path)
    if len(whole) > 39 or (atomic := int(whole + fraction.ljust(decimals, "0"))) >= 2**128:
        raise Error(Code.INVALID_USD, "the atomic amount does not fit 128 bits", path)
    return atomic


def read_wire_usd(usd: object, path: str, decimals: int) -> int:
    """On the wire, USD is a string."""
    return read_usd(as_text(usd), path, decimals)


def decimal_text(number: int, decimals: int) -> str:
    whole, fraction = divmod(number, 10**decimals)
    return _join(str(whole), str(fraction).zfill(decimals))


def parse_usd(usd: Usd, decimals: int = 6) -> int:
    """The atomic amount of USD. It is never rounded."""
    return read_usd(usd, "usd", read_decimals(decimals))


def format_usd(amount: int, decimals: int = 6) -> str:
    """An atomic amount as USD text, with no exponent and no trailing zeros."""
    return decimal_text(read_uint(amount, "amount", 256), read_decimals(decimals))


def price(raw: int) -> int:
    """Whole atomic units from a sum of rates times units: rounded up, and at least 1."""
    return max(1, -(-raw // 1_000_000))


def order_cap(cap: int) -> int:
    if cap > 2**53 - 1:
        raise Error(Code.CAP_OVERFLOW, "the cap is above 2^53 - 1 atomic units")
    return cap


@dataclass(frozen=True, init=False)
class Rates:
    """The prices of a million input and output units. They are given in USD and held as atomic."""

    rate_in: int
    rate_out: int
    decimals: int

    def __init__(self, rate_in: Usd, rate_out: Usd, decimals: int = 6) -> None:
        decimals = read_decimals(decimals)
        vars(self).update(
            rate_in=read_usd(rate_in, "rate_in", decimals),
            rate_out=read_usd(rate_out, "rate_out", decimals),
            decimals=decimals,
        )

    @staticmethod
    def from_atomic(rate_in: int, rate_out: int, decimals: int = 6) -> "Rates":
        atomic = read_uint(rate_in, "rate_in", 128), read_uint(rate_out, "rate_out", 128)
        return Rates(format_usd(atomic[0], decimals), format_usd(atomic[1], decimals), decimals)

    def cap(self, units: Units) -> int:
        """The most that these units can be charged, before fees."""
        read_instance(units, "units", Units)
        return price(self.rate_in * units.units_in + self.rate_out * units.units_out)


@dataclass(frozen=True, init=False)
class Fees:
    """The coordinator's fees: basis points of the price, and a flat gas fee in USD."""

    fee_bps: int
    gas_fee: str

    def __init__(self, fee_bps: int, gas_fee: Usd) -> None:
        vars(self).update(
            fee_bps=read_int(fee_bps, "fee_bps", 0, 1000),
            gas_fee=trim_usd(gas_fee, "gas_fee"),
        )


@dataclass(frozen=True)
class Tariff:
    """Fees in the atomic units of one network's token."""

    fee_bps: int
    gas_fee: int

    @staticmethod
    def of(fees: Fees, decimals: int) -> "Tariff":
        return Tariff(fees.fee_bps, read_usd(fees.gas_fee, "gas_fee", decimals))

    def fee(self, price: int) -> int:
        return price * self.fee_bps // 10_000

    def amount(self, cap: int) -> int:
        return cap + self.fee(cap) + self.gas_fee


@dataclass(frozen=True, eq=False)
class Quote(Twin):
    """The worst case of a request, with nothing signed."""

    units: Units
    cap: int
    fee: int
    gas_fee: int

    @property
    def amount(self) -> int:
        return self.cap + self.fee + self.gas_fee
