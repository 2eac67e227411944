"""`client.batches`: reads, plans, builds and uploads a batch, with the work off the event loop."""

import asyncio
import io
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import cast

import vorq

from .. import Ask, Error, Fees
from . import _private
from .handles import BatchHandle
from .keys import keys_of
from .lines import MAX_BYTES, Lines, Source, too_large
from .orders import GasLimit, Orders, Unpaid, Window
from .plan import OPEN, Planner, Share
from .refusals import as_validation_error
from .schemas import schema_of

# Few enough orders at a time to stay under the garbage collector's first threshold, of 700.
_CHUNK_LINES = 512
_CHUNK_BYTES = 4 << 20

_TURN_SECONDS, _REST_SECONDS = 0.01, 0.0002


class Batches(_private.Batches):
    def __init__(self, client: vorq.Client, gas_limit: GasLimit) -> None:
        super().__init__(client)
        self._owner, self._gas_limit = client, gas_limit

    async def submit(
        self,
        requests: Source,
        completion_window: str = "batch",
        *,
        providers: list[int] | None = None,
        metadata: dict[str, str] | None = None,
        validate_params: bool = True,
    ) -> BatchHandle:
        """As the SDK's. `requests` may be any iterable of lines, or the path of a file of them."""
        client, coordinator = self._owner, _private.Coordinator(self._owner)
        keys = keys_of(client)
        with as_validation_error():
            window = Window.read(completion_window)
            lines = Lines(_private.allow_list(providers))
            await _off_the_loop(lines.read(requests))
            if validate_params:
                schemas = {model: await schema_of(client, model) for model in lines.models()}
                await _off_the_loop(lines.check(schemas))

            ctx = await client.chain_context()
            orders = Orders(coordinator, *keys, ctx, window, self._gas_limit)
            shares = await Planner(coordinator, window.name, ctx.decimals).plan(lines)
            named = {share.provider for share in shares}
            if OPEN in named and client.verifier is None:
                raise vorq.EscrowKeyUnverified(
                    "some lines find no provider within their ceilings, and would be sealed to the "
                    "coordinator's escrow key. Checking that key needs verifier=vorq.Verifier(...)"
                )
            box_keys = {provider: await coordinator.box_key(provider) for provider in sorted(named)}

            file = _BatchFile(lines, orders)
            first = await asyncio.to_thread(file.begin, shares, box_keys)
            await _off_the_loop(file.write(first, await orders.batch_fees(first)))

        # httpx sends a file object in pieces, where it would copy bytes whole.
        uploaded = await coordinator.upload("batch.jsonl", "batch", cast(bytes, file.content))
        order = {
            "input_file_id": uploaded["id"],
            "endpoint": lines.url,
            "completion_window": window.name,
            **({"metadata": metadata} if metadata else {}),
        }
        created = await coordinator.request("POST", "/v1/batches", json=order, retry=False)
        handle = BatchHandle(client, created.json())
        handle.job_ids = file.job_ids
        return handle

    def get(self, batch_id: str) -> BatchHandle:
        """A handle on an earlier batch. Nothing is fetched yet."""
        return BatchHandle(self._owner, batch_id)


class _BatchFile:
    """The signed file. Each request is let go of as its line is written."""

    def __init__(self, lines: Lines, orders: Orders) -> None:
        self.content = io.BytesIO()
        self.job_ids: list[str] = []
        self._lines, self._orders = lines, orders
        self._asks: dict[int, Ask] = {}

    def begin(self, shares: list[Share], box_keys: dict[int, str]) -> Unpaid:
        """The first line's order, whose quote gives the fees for all."""
        ask = cache(self._orders.ask)
        for model_id, provider, rate_in, rate_out, places in shares:
            shared = ask(model_id, provider, box_keys[provider], rate_in, rate_out)
            self._asks.update(dict.fromkeys(places, shared))
        requests, options = self._lines.take(0, 1, _CHUNK_BYTES)
        with self._naming_lines():
            [sealed] = self._orders.seal(requests, [self._asks[0]], **options)
        return self._orders.sign(*sealed)

    def write(self, first: Unpaid, fees: Fees) -> Iterator[None]:
        """Writes one line at each step."""
        url = self._lines.url
        self._append(first.job_id, self._orders.line(first, fees, url))
        while (start := len(self.job_ids)) < len(self._lines):
            requests, options = self._lines.take(start, _CHUNK_LINES, _CHUNK_BYTES)
            asks = [self._asks[start + offset] for offset in range(len(requests))]
            with self._naming_lines():
                for job_id, line in self._orders.lines(requests, asks, fees, url, **options):
                    self._append(job_id, line)
                    yield

    def _append(self, job_id: str, line: bytes) -> None:
        self.content.writelines((line, b"\n"))
        self.job_ids.append(job_id)
        if self.content.tell() > MAX_BYTES:
            raise too_large()

    @contextmanager
    def _naming_lines(self) -> Iterator[None]:
        """Turns a refusal's place in the next chunk into its line."""
        start = len(self.job_ids)
        try:
            yield
        except Error as error:
            if error.index is None:
                raise
            raise error.at_line(self._lines.numbers[start + error.index]) from None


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
