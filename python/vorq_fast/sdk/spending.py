"""The limits on what a client signs, and the balance that its orders draw on."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from decimal import Decimal

from .. import Error, Network, format_usd, parse_usd
from .._protocol import Coordinator
from ..errors import Code

Usd = str | Decimal

# A limit is read before the token's own decimals are known.
_FINE_DECIMALS = 18


def read_usd(usd: Usd, name: str, decimals: int) -> int:
    try:
        return parse_usd(usd, decimals)
    except Error as error:
        raise error.replace(path=name) from None


class SpendingLimits:
    """Takes USD by the client's keywords, and judges atomic amounts."""

    def __init__(self, **limits: Usd) -> None:
        self._fine = {name: read_usd(usd, name, _FINE_DECIMALS) for name, usd in limits.items()}

    def atomic(self, name: str, network: Network) -> int:
        return int(self._fine[name] * 10**network.decimals // 10**_FINE_DECIMALS)

    def check(self, name: str, what: str, amount: int, network: Network, besides: int = 0) -> None:
        if amount > (most := self.atomic(name, network) + besides):
            wanted, allowed = (format_usd(each, network.decimals) for each in (amount, most))
            reason = f"{what} would be ${wanted}, and {name} allows ${allowed}"
            raise Error(Code.OVER_MAX_AMOUNT, reason)

    def check_job(self, cap: int, amount: int, network: Network) -> None:
        """The coordinator names the rates and the fees, so neither bounds the other."""
        self.check("max_gas_fee", "the job, with its fees,", amount, network, cap + cap // 10)
        self.check("max_amount", "the job", amount, network)


@dataclass(eq=False)
class Earmark:
    """Money for a batch whose lines the coordinator has not reserved yet."""

    amount: int
    batch_id: str | None = None


class BalanceKeeper:
    """Tops up the balance. It does nothing under rules 0.2.0."""

    def __init__(self, coordinator: Coordinator, top_up: Usd | None) -> None:
        self._coordinator = coordinator
        self._top_up = None if top_up is None else SpendingLimits(top_up=top_up)
        self._earmarks: list[Earmark] = []
        self._turn = asyncio.Lock()

    async def cover(self, amount: int) -> None:
        network = await self._coordinator.catalog.network()
        top_up = self._top_up.atomic("top_up", network) if self._top_up else None
        await self._coordinator.funds.ensure(amount, top_up)

    async def spare_the_batches(self, amount: int) -> None:
        """Has `amount` available besides what is earmarked, if anything is."""
        if self._earmarks:
            async with self._turn:
                if earmarked := await self._earmarked():
                    await self.cover(amount + earmarked)

    @asynccontextmanager
    async def earmarking(self, amount: int) -> AsyncIterator[Earmark]:
        """Covers a batch. The money stays set aside if the block gives it the batch's id."""
        earmark = Earmark(amount)
        if (await self._coordinator.catalog.era()).prepaid:
            async with self._turn:
                await self.cover(amount + await self._earmarked())
                self._earmarks.append(earmark)
        try:
            yield earmark
        finally:
            if earmark.batch_id is None and earmark in self._earmarks:
                self._earmarks.remove(earmark)

    async def _earmarked(self) -> int:
        for earmark in list(self._earmarks):
            batch = earmark.batch_id and await self._coordinator.batches.get(earmark.batch_id)
            if batch and batch["status"] != "validating":
                self._earmarks.remove(earmark)
        return sum(earmark.amount for earmark in self._earmarks)
