"""What a run over a batch file reports: its totals, or its bad lines."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from .._core import format_usd, parse_usd
from ..errors import Code, Error
from ..market import Market

_KEPT_ERRORS = 100


class Totals(NamedTuple):
    """Sums over orders, in atomic units. `amount`, their worst case, is charge + fee + gas_fee."""

    orders: int
    units_in: int
    units_out: int
    amount: int
    charge: int
    fee: int
    gas_fee: int


@dataclass(frozen=True)
class Summary:
    """`files`, `manifest` and `set_aside` are those that were written."""

    models: Mapping[str, Totals]
    decimals: int
    bad_lines: int = 0
    files: tuple[Path, ...] = ()
    manifest: Path | None = None
    set_aside: Path | None = None

    @property
    def total(self) -> Totals:
        return Totals(*map(sum, zip(*self.models.values(), strict=True)))

    @property
    def amount_usd(self) -> str:
        """The worst case, with fees and gas."""
        return format_usd(self.total.amount, self.decimals)

    @property
    def charge_usd(self) -> str:
        """The most that the providers can charge."""
        return format_usd(self.total.charge, self.decimals)

    @property
    def fee_usd(self) -> str:
        """The exchange's share of the largest charge."""
        return format_usd(self.total.fee, self.decimals)

    @property
    def gas_fee_usd(self) -> str:
        """The flat fee for each job that is claimed, however small."""
        return format_usd(self.total.gas_fee, self.decimals)


class BadLines(Error):
    """Has the code, path and line of the first bad line. `errors` holds the first hundred."""

    count: int
    errors: list[Error]


class Refusals:
    """Counts bad lines, tells `on_error` of each, and keeps the first hundred."""

    def __init__(self, on_error: Callable[[Error], object] | None) -> None:
        self.count = 0
        self._on_error = on_error
        self._errors: list[Error] = []

    def add(self, error: Error) -> None:
        self.count += 1
        if len(self._errors) < _KEPT_ERRORS:
            self._errors.append(error)
        if self._on_error:
            self._on_error(error)

    def raise_any(self) -> None:
        if not self.count:
            return
        first = self._errors[0]
        more = f" (the first of {self.count:,} bad lines)" if self.count > 1 else ""
        refusal = BadLines(first.code, first.reason + more, first.path, line=first.line)
        refusal.count, refusal.errors = self.count, self._errors
        raise refusal


class Sums:
    """Adds up good lines and counts bad ones."""

    def __init__(
        self,
        market: Market,
        max_amount: str | Decimal | None,
        on_error: Callable[[Error], object] | None,
    ) -> None:
        self.refusals = Refusals(on_error)
        self._decimals = decimals = market.network.decimals
        self._gas_fee = parse_usd(market.fees.gas_fee, decimals)
        self._sums: dict[str, list[int]] = {}
        try:
            self._limit = None if max_amount is None else parse_usd(max_amount, decimals)
        except Error as error:
            raise error.replace(path="max_amount") from None

    def too_dear(self, amount: int) -> Error | None:
        if self._limit is None or amount <= self._limit:
            return None
        cost, limit = (format_usd(each, self._decimals) for each in (amount, self._limit))
        return Error(
            Code.OVER_MAX_AMOUNT, f"the worst case is ${cost}, above the limit of ${limit}"
        )

    def add(self, model: str, units_in: int, units_out: int, amount: int, cap: int) -> None:
        sums = self._sums.get(model) or self._sums.setdefault(model, [0, 0, 0, 0, 0])
        sums[0] += 1
        sums[1] += units_in
        sums[2] += units_out
        sums[3] += amount
        sums[4] += cap

    def refuse(self, error: Error) -> None:
        self.refusals.add(error)

    def summary(self, bad_lines_allowed: bool = False) -> Summary:
        if not (bad_lines_allowed and self._sums):
            self.refusals.raise_any()
        if not self._sums:
            raise Error(Code.EMPTY_FILE, "the file has no lines")
        models = {model: self._totals(*sums) for model, sums in sorted(self._sums.items())}
        return Summary(models, self._decimals, self.refusals.count)

    def _totals(self, orders: int, units_in: int, units_out: int, amount: int, cap: int) -> Totals:
        gas_fee = orders * self._gas_fee
        return Totals(orders, units_in, units_out, amount, cap, amount - cap - gas_fee, gas_fee)
