"""`Exchange`: the durable client's public calls."""

import asyncio
import importlib
import os
from collections.abc import AsyncIterator, Awaitable, Iterable
from contextlib import AsyncExitStack
from functools import lru_cache, partial
from typing import Any, Literal, Self, Unpack, cast, overload

from .. import _runtime as runtime
from .._core import Ask, Fees, Network, OrderBuilder, WalletSigner, format_usd
from .._protocol import Answer, Balance, Coordinator, Request, Send
from .._store import StoreLocation
from ..errors import Code, Error, WrongType
from ..market import Market
from ..metering import Ledger
from ..metering._book import read_name
from . import drafts
from .admission import Billing
from .background import Background, closed
from .drafts import Fingerprinter, Options, Usd, read_seconds, read_usd, read_whole
from .intake import Intake
from .job import Job, Parts, jobs_of, still_cancelling, stored_jobs
from .journal import Journal, Record
from .results import Outcome, Results
from .wallet_jobs import WalletJobs

_FLUSH = 5
_MAX_MARKUP_BPS = 1_000_000
_MAX_AMOUNT = 2**53 - 1


class Exchange:
    """Places orders on a VORQ exchange, and keeps them in a store until they are billed.

        async with Exchange(signer, url, "jobs.db", top_up="5") as exchange:
            job = await exchange.submit("model-name", {"input": "Hi"}, key="request-1")
            done = await job.wait()

    `store` is a SQLite file, a `postgresql://` URL or `":memory:"`. Opening it resumes its jobs,
    and processes may share it. `max_amount` (USD) bounds each job. With `top_up` (USD), a short
    balance is met by one deposit of what is short plus that much; without it nothing is deposited.
    `poll` is the seconds between looks at running jobs. Accounts pay `markup_bps` on top of the
    true cost, to `payee`. `timeout` is how many seconds the exchange may keep silent.
    """

    network: Network
    journal: Journal
    ledger: Ledger
    _parts: Parts | None = None

    def __init__(
        self,
        signer: WalletSigner,
        url: str,
        store: str | os.PathLike[str] | StoreLocation,
        storage: str | None = None,
        max_amount: Usd = "10",
        top_up: Usd | None = None,
        poll: float | None = None,
        *,
        rules: str | None = None,
        markup_bps: int = 0,
        payee: str = "gateway",
        timeout: float = 90,
        retries: int = 6,
    ) -> None:
        self._place = StoreLocation(store, "store")
        del store
        if not isinstance(signer, WalletSigner):
            del signer  # It may be a raw key.
            raise WrongType(Code.INVALID_FIELD, "must be a vorq_fast.WalletSigner", "signer")
        self._signer, self._fingerprinter = signer, Fingerprinter(signer)
        self._max_amount, self._top_up_usd = max_amount, top_up
        self._poll, self._timeout = read_seconds("poll", poll), read_seconds("timeout", timeout)
        self._markup_bps = read_whole("markup_bps", markup_bps, 0, _MAX_MARKUP_BPS)
        self._payee, retries = read_name("payee", payee), read_whole("retries", retries, 0, 100)
        self._connect = partial(
            Coordinator, self._send, url, signer, storage=storage, rules=rules, retries=retries
        )
        self._coordinator = self._connect()
        self._transport: Send | None = None

    @property
    def is_open(self) -> bool:
        return self._parts is not None

    async def __aenter__(self) -> Self:
        if self.is_open:
            raise Error(Code.INVALID_FIELD, "is already open", "exchange")
        self._coordinator = self._connect()
        self._coordinator.jobs.fetch_retries = self._coordinator.session.retries + 1
        async with AsyncExitStack() as stack:
            http = await runtime.to_thread(importlib.import_module, ".transport", __package__)
            transport = runtime.CURRENT.get().transport(lambda: http.Transport(self._timeout or 90))
            stack.push_async_callback(transport.close)
            stack.callback(setattr, self, "_transport", None)
            self._transport = transport.send
            self.network = network = await self._coordinator.catalog.network()
            most = min(read_usd("max_amount", self._max_amount, network), _MAX_AMOUNT)
            usd = self._top_up_usd
            self._top_up = top_up = None if usd is None else read_usd("top_up", usd, network)
            self.journal = await runtime.to_thread(Journal, self._place)
            stack.push_async_callback(runtime.to_thread, self.journal.close)
            self.ledger, coordinator, signer = self.journal.ledger, self._coordinator, self._signer
            billing = Billing(most, self._markup_bps, self._payee)
            jobs = WalletJobs(self.journal.store, signer.address, network)
            await jobs.register()
            coordinator.funds.slot = jobs
            # A stored job is re-priced under the limit that it was stored with, not under ours.
            unbounded = lru_cache(2)(partial(OrderBuilder, signer, network))
            limit = format_usd(most, network.decimals)
            bounded = lru_cache(2)(partial(OrderBuilder, signer, network, max_amount=limit))
            background = Background(coordinator, jobs, unbounded, top_up, self._poll)
            stack.push_async_callback(background.close)
            self._intake = Intake(
                coordinator,
                jobs,
                background,
                bounded,
                self._fingerprinter,
                billing,
                top_up is not None,
            )
            self._parts = Parts(jobs, background, Results(coordinator, jobs, signer.result_key))
            self._exit = stack.pop_all()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """Gives stored jobs a few seconds to be sent, unless an exception is on its way."""
        background, self._parts = self._open().background, None
        async with self._exit:
            await self._intake.drain()
            if kind is None:
                await background.flush(_FLUSH)

    async def submit(
        self,
        model: str,
        request: Any,
        key: str | None = None,
        account: str | None = None,
        window: str | int = "batch",
        **options: Unpack[Options],
    ) -> Job:
        """Stores an order for a request, with its hold on `account`, and returns before sending it.

        The same `key` gives the same job, and with another request it is `id_conflict`.
        """
        parts = self._open()
        route, draft = drafts.read_one(self.network, model, request, account, window, options)
        draft.key = None if key is None else read_name("key", key)
        if isinstance(verdict := await self._intake.one(route, draft), Error):
            raise verdict
        return cast(Job, (await jobs_of(parts, route, [draft], [verdict]))[0])

    @overload
    async def submit_many(
        self,
        model: str,
        requests: Iterable[Any],
        keys: Iterable[str] | None = None,
        account: str | None = None,
        window: str | int = "batch",
        *,
        endpoint: str = "/v1/responses",
        overflow: bool = True,
        return_exceptions: Literal[False] = False,
        **options: Unpack[Options],
    ) -> list[Job]: ...

    @overload
    async def submit_many(
        self,
        model: str,
        requests: Iterable[Any],
        keys: Iterable[str] | None = None,
        account: str | None = None,
        window: str | int = "batch",
        *,
        endpoint: str = "/v1/responses",
        overflow: bool = True,
        return_exceptions: bool,
        **options: Unpack[Options],
    ) -> list[Job | Error]: ...

    async def submit_many(
        self,
        model: str,
        requests: Iterable[Any],
        keys: Iterable[str] | None = None,
        account: str | None = None,
        window: str | int = "batch",
        *,
        endpoint: str = "/v1/responses",
        overflow: bool = True,
        return_exceptions: bool = False,
        **options: Unpack[Options],
    ) -> list[Any]:
        """As `submit`, in one transaction, for jobs that go through batch files.

        Lines are spread over the providers' free slots. With `overflow` the rest queue behind
        them, and without it they are `no_provider`. One refusal stores nothing, and its `index`
        names the line, unless `return_exceptions` puts each refusal in its job's place.
        """
        parts = self._open()
        route, blank = drafts.read_call(self.network, model, account, window, options)
        units_out = options.get("units_out")
        lines = await drafts.read_lines(requests, keys, units_out, endpoint, blank)
        verdicts = await self._intake.many(route, lines, endpoint, overflow, not return_exceptions)
        return await jobs_of(parts, route, lines, verdicts)

    async def job(self, key_or_id: str) -> Job | None:
        """This wallet's job with that key or id, or `None`."""
        parts = self._open()
        key = await parts.jobs.key_of(read_name("key_or_id", key_or_id))
        return None if key is None else (await stored_jobs(parts, [key])).get(key)

    def fingerprint(
        self,
        model: str,
        request: Any,
        account: str | None = None,
        window: str | int = "batch",
        **options: Unpack[Options],
    ) -> str:
        """Equal for calls of `submit` that a `key` would join. Only the wallet can compute it."""
        route, draft = drafts.read_one(
            self._open().jobs.network, model, request, account, window, options
        )
        self._fingerprinter.mark(route, [draft])
        if draft.error:
            raise draft.error
        return draft.fingerprint.hex()

    async def endings(self, after: int = 0) -> AsyncIterator[list[Record]]:
        """The wallet's ended jobs for ever, in order from the `ending` number `after`.

        An empty list comes whenever there is no news, several times a second.
        """
        while True:
            jobs, background, _ = self._open()
            if records := await jobs.ended(after):
                after = records[-1].ending or after
            else:
                await asyncio.sleep(background.tick)
            yield records

    async def outcomes(self, records: Iterable[Record], keep: bool = True) -> list[Outcome]:
        """Fetches and opens ended jobs' results. With `keep`, the store keeps them, sealed."""
        return await self._open().results.outcomes(list(records), keep)

    async def cancel_all(self, timeout: float = 600) -> tuple[int, int]:
        """Cancels the wallet's open jobs. Returns how many it stopped, and how many still run."""
        jobs, deadline = self._open().jobs, runtime.monotonic() + timeout
        before = await jobs.stop(None)
        while await jobs.stopping():
            if runtime.monotonic() > deadline:
                raise still_cancelling(timeout)
            await asyncio.sleep(self._open().background.tick)
        return await jobs.count_stopped(before)

    async def models(self) -> list[str]:
        """The names of the models that can be ordered."""
        return list(await self._coordinator.catalog.models())

    async def fees(self) -> Fees:
        return await self._coordinator.catalog.fees(max_age=0)

    async def asks(self, model: str, window: str | int = "batch") -> list[Ask]:
        """Every provider's ask for a model, cheapest first. A provider may be offline."""
        route, _ = drafts.read_call(self._open().jobs.network, model, None, window, {})
        catalog = self._coordinator.catalog
        return await catalog.asks(route.window, await catalog.model_id(route.model))

    async def market(self, window: str | int = "batch") -> Market:
        """The network, the fees, and each model's cheapest ask, from a live provider if any is."""
        route, _ = drafts.read_call(self._open().jobs.network, "", None, window, {})
        asks = await self._coordinator.catalog.best_asks(route.window)
        if not asks:
            raise Error(Code.NO_PROVIDER, "no model has an ask for this window")
        return Market(self.network, await self.fees(), asks)

    async def balance(self) -> Balance:
        return await self._coordinator.funds.balance()

    async def deposit(self, usd: Usd) -> Balance:
        """Moves USDC from the wallet. The balance gains that amount less the deposit fee."""
        return await self._coordinator.funds.deposit(self._positive(usd))

    async def withdraw(self, usd: Usd) -> Balance:
        """Moves USDC from the available balance back to the wallet."""
        return await self._coordinator.funds.withdraw(self._positive(usd))

    async def ensure_balance(self, amount: int) -> None:
        """Has an atomic amount available beside the stored jobs, by one top-up if it must."""
        amount = read_whole("amount", amount, 0, _MAX_AMOUNT)
        unsent = await self._open().jobs.unsent("'new'")
        await self._coordinator.funds.ensure(amount + unsent, self._top_up)

    @property
    def extra_top_up(self) -> int:
        """An atomic amount that each top-up brings beside `top_up`, for work that is to come."""
        return self._coordinator.funds.extra_top_up

    @extra_top_up.setter
    def extra_top_up(self, amount: int) -> None:
        self._coordinator.funds.extra_top_up = read_whole("extra_top_up", amount, 0, 2**63)

    @property
    def trouble(self) -> Error | None:
        """What now keeps jobs from being sent, followed or billed. It is tried again meanwhile."""
        return self._open().background.troubles.latest()

    def _open(self) -> Parts:
        if self._parts is None:
            raise closed()
        return self._parts

    def _send(self, request: Request) -> Awaitable[Answer]:
        if self._transport is None:
            raise closed()
        return self._transport(request)

    def _positive(self, usd: Usd) -> int:
        if not 0 < (amount := read_usd("usd", usd, self._open().jobs.network)) <= _MAX_AMOUNT:
            raise Error(Code.INVALID_USD, "must be above 0, and below 2^53 atomic units", "usd")
        return amount

    def __repr__(self) -> str:
        return f"Exchange({self._coordinator.session.url!r})" if self.is_open else "Exchange()"
