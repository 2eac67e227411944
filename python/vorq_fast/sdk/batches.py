"""`client.batches`: reads, plans, builds and uploads a batch, with the work off the event loop."""

import asyncio
import io
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .. import Ask, Fees, Network, Order, parse_usd, quote
from .._protocol import MAX_FILE, Demand
from .batch_handle import BatchHandle
from .lines import Lines, Source, too_large
from .models import schema_of
from .orders import Orders, result_key_of, window_of
from .placing import Placer, provider_ids
from .refusals import ordering, sdk_errors
from .spending import BalanceKeeper, SpendingLimits

if TYPE_CHECKING:
    from .client import Client

_CHUNK_LINES = 512
_TURN_SECONDS, _REST_SECONDS = 0.01, 0.0002


class Batches:
    def __init__(
        self, client: "Client", orders: Orders, limits: SpendingLimits, purse: BalanceKeeper
    ) -> None:
        self._client, self._orders, self._limits, self._purse = client, orders, limits, purse

    async def submit(
        self,
        requests: Source,
        completion_window: str = "batch",
        *,
        providers: list[int] | None = None,
        metadata: dict[str, str] | None = None,
        validate_params: bool = True,
        respell: bool = True,
    ) -> BatchHandle:
        """As the SDK's. `requests` may be any iterable of lines, or the path of a file of them.

        An error raised while the batch may exist has `job_ids` and `input_file_id`.
        """
        client, coordinator = self._client, self._client.coordinator
        with sdk_errors():
            result_key, allowed = result_key_of(client), provider_ids(providers, "providers")
            lines = Lines(respell)
            await _off_the_loop(lines.read(requests))
            network = await coordinator.catalog.network()
            window = window_of(completion_window, "completion_window", network)
            checked = lines.models if validate_params else ()
            schemas = {model: await schema_of(client, model) for model in checked}
            await _off_the_loop(lines.group(network, allowed, schemas))
            asks = await self._asks(lines, window)

            # The lines cannot be priced again, so the fees are as new as can be had.
            fees = await coordinator.catalog.fees(max_age=0)
            file = _BatchFile(lines, asks, network, fees)
            await _off_the_loop(file.price(self._limits))
            await _off_the_loop(file.write(self._orders, result_key))

            async with self._purse.earmarking(file.amount) as earmark:
                upload = await coordinator.batches.upload("batch", file.take())
                job_ids = [order.job_id for order in file.orders]
                note = f"A batch of the file {upload.id} may exist: see the error's job_ids."
                with ordering(note, job_ids=job_ids, input_file_id=upload.id):
                    batch = await coordinator.batches.create(upload.id, file.url, window, metadata)
                earmark.batch_id = batch["id"]
        handle = BatchHandle(client, batch["id"], file.orders)
        handle.request_counts = batch.get("request_counts")
        return handle

    def get(self, batch_id: str) -> BatchHandle:
        """A handle on an earlier batch. Nothing is fetched yet."""
        return BatchHandle(self._client, batch_id)

    async def _asks(self, lines: Lines, window: int) -> dict[int, Ask]:
        """Each line's ask, by its place."""
        coordinator = self._client.coordinator
        ids = {model: await coordinator.catalog.model_id(model) for model in lines.models}
        demands = [
            Demand(ids[model], len(group.places), group.units_in, group.units_out, limits)
            for (model, limits), group in lines.groups.items()
        ]
        placed = await Placer(coordinator, self._client.verifier, window).lines(demands)
        asks: dict[int, Ask] = {}
        for group, shares in zip(lines.groups.values(), placed, strict=True):
            asks.update(zip(group.places, shares, strict=True))
        return asks


class _BatchFile:
    """Prices every line before any is signed. Its generators do a line's work at each step."""

    def __init__(self, lines: Lines, asks: dict[int, Ask], network: Network, fees: Fees) -> None:
        self.url, self.amount = lines.parsed[0].endpoint, 0
        self.orders: list[Order] = []
        self._lines, self._asks, self._network, self._fees = lines, asks, network, fees
        self._content = io.BytesIO()

    def price(self, limits: SpendingLimits) -> Iterator[None]:
        lines, network, fees = self._lines, self._network, self._fees
        gas_fee = parse_usd(fees.gas_fee, network.decimals)
        limits.check("max_gas_fee", "each line's gas", gas_fee, network)
        for place, line in enumerate(lines.parsed):
            with lines.naming(place):
                price = quote(line, self._asks[place], network, fees, respell=lines.respelling)
                limits.check_job(price.cap, price.amount, network)
            self.amount += price.amount
            yield
        limits.check("max_batch_amount", "the batch", self.amount, network)

    def write(self, orders: Orders, result_key: str) -> Iterator[None]:
        """Each request is let go of as its order is built."""
        lines, terms = self._lines, (self._network, self._fees)
        while chunk := lines.parsed[:_CHUNK_LINES]:
            del lines.parsed[:_CHUNK_LINES]
            start = len(self.orders)
            asks = [self._asks[start + offset] for offset in range(len(chunk))]
            with lines.naming(start):
                started = orders.start(chunk, asks, *terms, result_key, respell=lines.respelling)
            for each in started:
                self.orders.append(order := orders.finish(each, *terms))
                self._content.writelines((order.batch_line(self.url), b"\n"))
                if self._content.tell() > MAX_FILE:
                    raise too_large()
                yield

    def take(self) -> bytes:
        with self._content:
            return self._content.getvalue()


async def _off_the_loop(steps: Iterator[None]) -> None:
    """Runs the steps in a thread. Once the caller is cancelled, no further step starts."""
    abandoned = threading.Event()

    def run() -> None:
        rested = time.monotonic()
        for _ in steps:
            if abandoned.is_set():
                return
            # Each short read of a file restarts the loop's wait for the GIL, which can then last
            # for as long as the reading does. A sleep really hands it over.
            if time.monotonic() - rested > _TURN_SECONDS:
                time.sleep(_REST_SECONDS)
                rested = time.monotonic()

    try:
        await asyncio.to_thread(run)
    finally:
        abandoned.set()
