"""What keeps jobs from moving, by name: the client's troubles, and those that the gateway finds."""

import asyncio
import logging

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

    async def watch(self) -> None:
        while True:
            try:
                async with asyncio.timeout(_PROBE_SECONDS):
                    await self._probe()
                self.set("exchange", None)
            except TimeoutError:
                self.set("exchange", silent_exchange())
            except Error as error:
                self.set("exchange", error)
            await asyncio.sleep(_PROBE_SECONDS)

    async def _probe(self) -> None:
        exchange = self._exchange
        gas_fee = parse_usd((await exchange.fees()).gas_fee)
        if exchange.network.rules == "0.2.0":  # Each job is paid by itself, from no balance.
            return
        self.balance = await exchange.balance()
        if (available := self.balance.available) > gas_fee or exchange.tops_up:
            self.set("wallet", None)
        else:
            reason = f"only ${format_usd(available)} is available: deposit more, or set a top-up"
            self.set("wallet", Error(Code.INSUFFICIENT_BALANCE, reason))


def silent_exchange() -> Error:
    return Error(Code.EXCHANGE_UNAVAILABLE, "the exchange does not answer")
