"""What keeps jobs from moving, by name: the client's troubles, and those that the gateway finds."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from .._core import format_usd, parse_usd
from ..errors import Code, Error
from ..exchange import Balance, Exchange

_LOG = logging.getLogger("vorq_fast.gateway")
_PROBE_SECONDS = 10.0


class Health:
    """An idle client asks the exchange nothing, so the gateway asks for itself."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._own: dict[str, Error] = {}
        self.balance: Balance | None = None

    @property
    def troubles(self) -> dict[str, Error]:
        return self._own | (self._exchange.troubles if self._exchange.is_open else {})

    def set(self, name: str, error: Error | None) -> None:
        """Logs the start and the end of a trouble."""
        earlier = self._own.get(name)
        if error is None:
            if self._own.pop(name, None):
                _LOG.info("the trouble with the %s is over", name)
            return
        if earlier is None or earlier.code != error.code:
            _LOG.warning("trouble with the %s: %s: %s", name, error.code, error)
        self._own[name] = error.replace()

    @contextmanager
    def noting(self, name: str) -> Iterator[None]:
        """An error in the block is a trouble of this name, until the block next succeeds."""
        try:
            yield
        except Error as error:
            self.set(name, error)
        else:
            self.set(name, None)

    async def watch(self) -> None:
        while True:
            with self.noting("exchange"):
                try:
                    async with asyncio.timeout(_PROBE_SECONDS):
                        await self._probe()
                except TimeoutError:
                    raise silent_exchange() from None
            await asyncio.sleep(_PROBE_SECONDS)

    async def _probe(self) -> None:
        exchange = self._exchange
        if exchange.network.rules == "0.2.0":  # Each job is paid by itself, from no balance.
            await exchange.fees()
            return
        self.balance = await exchange.balance()
        available, trouble = self.balance.available, None
        # The fees cost the coordinator more to tell, so they are asked for only when it matters.
        low = not exchange.tops_up and available < parse_usd("1")
        if low and available <= parse_usd((await exchange.fees()).gas_fee):
            reason = f"only ${format_usd(available)} is available: deposit more, or set a top-up"
            trouble = Error(Code.INSUFFICIENT_BALANCE, reason)
        self.set("wallet", trouble)


def silent_exchange() -> Error:
    return Error(Code.EXCHANGE_UNAVAILABLE, "the exchange does not answer")
