"""`Exchange`: the durable client's public calls."""

import asyncio
import importlib
import math
import os
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Iterable, Mapping
from contextlib import AsyncExitStack
from functools import partial
from typing import Any, Literal, Self, Unpack, cast, overload

from .. import _runtime as runtime
from .._core import Ask, Fees, Network, WalletSigner
from .._protocol import Answer, Balance, Coordinator, Request, Send
from .._store import StoreLocation
from ..errors import Code, Error, WrongType
from ..market import Market
from ..metering import Ledger
from ..metering._book import read_name
from . import drafts
from .admission import Billing
from .drafts import Call, Options, Usd, read_seconds, read_usd, read_whole
from .fingerprints import Fingerprinter
from .health import Health
from .intake import Intake
from .job import Job, Parts, jobs_of, still_cancelling, stored_job
from .journal import Journal, count_open
from .ordering import OrderMaker
from .placement import Outlook, Placer
from .providers import Providers, ProviderStats
from .records import Record
from .results import Outcome, Results
from .sender import PAYING
from .services import Services
from .supervisor import Supervisor, closed
from .survey import Surveyor
from .wallet import WalletStore

_FLUSH_SECONDS = 5
_MAX_MARKUP_BPS = 1_000_000
_MAX_AMOUNT = 2**53 - 1


class Exchange:
    """Gets requests answered on a VORQ exchange, and keeps them in a store until they are billed.

        async with Exchange(signer, url, "jobs.db", top_up="5") as exchange:
            job = await exchange.submit("model-name", {"input": "Hi"}, key="request-1")
            done = await job.wait()

    `store` is a SQLite file, a `postgresql://` URL or `":memory:"`. Opening it resumes its jobs,
    and processes may share it. `max_amount` (USD) bounds each job. With `top_up` (USD), a short
    balance is met by one deposit of what is short plus that much; without it nothing is deposited.
    `poll` is the seconds between looks at running jobs. Accounts pay `markup_bps` on top of the
    true cost, to `payee`. `timeout` is how many seconds the exchange may keep silent.

    Jobs go to every provider at which they cost at most `spread` percent more than at the cheapest
    one that works, within `max_rate_in`, `max_rate_out` and `providers`. `send_ahead` keeps longer
    queues at the providers, for a client whose jobs need not take turns with newer ones.
    """

    network: Network
    journal: Journal
    ledger: Ledger
    wallet_id: int
    _parts: Parts | None = None
    _last_available = math.inf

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
        spread: float = 10,
        max_rate_in: Usd | None = None,
        max_rate_out: Usd | None = None,
        providers: Iterable[int] | None = None,
        send_ahead: bool = False,
    ) -> None:
        self._location = StoreLocation(store, "store")
        del store
        if not isinstance(signer, WalletSigner):
            del signer  # It may be a raw key.
            raise WrongType(Code.INVALID_FIELD, "must be a vorq_fast.WalletSigner", "signer")
        self._signer, self._fingerprinter = signer, Fingerprinter(signer)
        self._max_amount, self._top_up_usd = max_amount, top_up
        self._poll, self._timeout = read_seconds("poll", poll), read_seconds("timeout", timeout)
        self._markup_bps = read_whole("markup_bps", markup_bps, 0, _MAX_MARKUP_BPS)
        self._payee, retries = read_name("payee", payee), read_whole("retries", retries, 0, 100)
        self._policy = drafts.read_policy(max_rate_in, max_rate_out, providers, spread)
        self._send_ahead = bool(send_ahead)
        self._connect = partial(
            Coordinator, self._send, url, signer, storage=storage, rules=rules, retries=retries
        )
        self._coordinator = self._connect()
        self._transport: Send | None = None

    @property
    def is_open(self) -> bool:
        return self._parts is not None

    @property
    def tops_up(self) -> bool:
        """Whether a short balance is met by a deposit."""
        return self._top_up_usd is not None

    async def __aenter__(self) -> Self:
        if self.is_open:
            raise Error(Code.INVALID_FIELD, "is already open", "exchange")
        self._coordinator = coordinator = self._connect()
        async with AsyncExitStack() as stack:
            await self._open_transport(stack)
            self.network = network = await coordinator.catalog.network()
            most = min(read_usd("max_amount", self._max_amount), _MAX_AMOUNT)
            top_up = None if self._top_up_usd is None else read_usd("top_up", self._top_up_usd)
            self.journal = await runtime.to_thread(Journal, self._location)
            stack.push_async_callback(runtime.to_thread, self.journal.close)
            wallet = WalletStore(self.journal.store, self._signer.address, network)
            await wallet.register()
            self.ledger, self.wallet_id = self.journal.ledger, wallet.id
            coordinator.funds.slot = wallet
            era, providers = await coordinator.catalog.era(), Providers()
            maker = OrderMaker(self._signer, wallet, most)
            surveyor = Surveyor(coordinator, wallet, providers)
            stack.push_async_callback(surveyor.close)
            settings = top_up, self._poll, self._send_ahead
            self._services = services = Services(
                coordinator, era, wallet, maker, providers, surveyor, Health(), *settings
            )
            supervisor = Supervisor(services)
            stack.push_async_callback(supervisor.close)
            await supervisor.start()
            billing = Billing(self._payee, self._markup_bps, most)
            self._intake = Intake(services, supervisor, self._fingerprinter, billing)
            results = Results(services, self._signer.result_key, coordinator.session.retries)
            self._parts = Parts(wallet, supervisor, results, asyncio.get_running_loop())
            self._exit = stack.pop_all()
        return self

    async def _open_transport(self, stack: AsyncExitStack) -> None:
        # aiohttp takes long to import, so that is done off the loop and only when it is needed.
        http = await runtime.to_thread(importlib.import_module, ".transport", __package__)
        transport = runtime.CURRENT.get().transport(lambda: http.Transport(self._timeout or 90))
        stack.push_async_callback(transport.close)
        stack.callback(setattr, self, "_transport", None)
        self._transport = transport.send

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """Gives jobs whose turn has come a few seconds to go out, unless an exception is raised."""
        supervisor, self._parts = self._open().supervisor, None
        async with self._exit:
            await self._intake.drain()
            if kind is None:
                await supervisor.flush(_FLUSH_SECONDS)

    async def submit(
        self,
        model: str,
        request: Any,
        key: str | None = None,
        account: str | None = None,
        window: str | int = "batch",
        **options: Unpack[Options],
    ) -> Job:
        """Stores a job for a request, with its hold on `account`, and returns before sending it.

        The same `key` gives the same job, and with another request it is `id_conflict`.
        """
        parts, call = self._open(), self._call(model, account, window, options)
        draft = drafts.read_request(call, request, options.get("units_out"))
        draft.key = None if key is None else read_name("key", key)
        (verdict,) = await self._intake.submit([draft])
        if isinstance(verdict, Error):
            raise verdict
        return cast(Job, (await jobs_of(parts, [draft], [verdict]))[0])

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
        """As `submit`, in one transaction, for jobs that may share batch files.

        With `overflow` off, lines beyond the providers' free slots are `no_provider`. One refusal
        stores nothing, and its `index` names the line, unless `return_exceptions` puts each
        refusal in its job's place.
        """
        parts = self._open()
        call = self._call(model, account, window, options)._replace(endpoint=endpoint)
        lines = await drafts.read_requests(call, requests, keys, options.get("units_out"))
        verdicts = await self._intake.submit(lines, not return_exceptions, overflow)
        return await jobs_of(parts, lines, verdicts)

    async def job(self, key_or_id: str) -> Job | None:
        """This wallet's job with that key or id, or `None`."""
        parts = self._open()
        record = await parts.wallet.look_up(read_name("key_or_id", key_or_id))
        return None if record is None else stored_job(parts, record)

    def fingerprint(
        self,
        model: str,
        request: Any,
        account: str | None = None,
        window: str | int = "batch",
        **options: Unpack[Options],
    ) -> str:
        """Equal for calls of `submit` that a `key` would join. Only the wallet can compute it."""
        call = self._call(model, account, window, options)
        draft = drafts.read_request(call, request, options.get("units_out"))
        return self._fingerprinter.of(draft)[0].hex()

    async def endings(self, after: int = 0) -> AsyncIterator[list[Record]]:
        """The wallet's ended jobs for ever, in order from the `ending` number `after`.

        An empty list comes whenever there is no news, several times a second. If the store goes
        back to an earlier state, the jobs that end again come again.
        """
        setbacks = len(self._open().supervisor.setbacks)
        while True:
            wallet, supervisor, *_ = self._open()
            after = min([after, *supervisor.setbacks[setbacks:]])
            setbacks = len(supervisor.setbacks)
            if records := await wallet.ended(after):
                after = records[-1].ending or after
            else:
                await asyncio.sleep(supervisor.tick)
            yield records

    async def outcomes(self, records: Iterable[Record], keep: bool = True) -> list[Outcome]:
        """Fetches and opens ended jobs' results. With `keep`, the store keeps them, sealed."""
        return await self._open().results.outcomes(list(records), keep)

    def stream_outcomes(
        self, records: Iterable[Record], keep: bool = True
    ) -> AsyncGenerator[list[Outcome], None]:
        """As `outcomes`, a few at a time as they are ready, so that memory stays bounded."""
        return self._open().results.stream(list(records), keep)

    async def count_open(self, account: str) -> int:
        """How many of an account's jobs have not ended."""
        name = read_name("account", account)
        return await self._open().wallet.store.aread(lambda c: count_open(c, name))

    async def request_cancel(self, keys: Iterable[str]) -> None:
        """Asks for these jobs to be cancelled, and does not wait. Those that are claimed run on."""
        await self._open().supervisor.stop([read_name("keys", key) for key in keys])

    async def cancel_all(self, timeout: float = 600) -> tuple[int, int]:
        """Cancels the wallet's open jobs. Returns how many it stopped, and how many still run."""
        (wallet, supervisor, *_), deadline = self._open(), runtime.monotonic() + timeout
        before = await supervisor.stop(None)
        while await self._open().wallet.is_stopping():
            if runtime.monotonic() > deadline:
                raise still_cancelling(timeout)
            await asyncio.sleep(supervisor.tick)
        return await wallet.count_stopped(before)

    async def models(self) -> list[str]:
        """The names of the models that can be ordered."""
        self._open()
        return list(await self._coordinator.catalog.models())

    async def fees(self) -> Fees:
        self._open()
        return await self._coordinator.catalog.fees(max_age=0)

    async def asks(self, model: str, window: str | int = "batch") -> list[Ask]:
        """Every provider's ask for a model, cheapest first. A provider may be offline."""
        self._open()
        call, catalog = self._call(model, None, window, {}), self._coordinator.catalog
        return await catalog.asks(call.window, await catalog.model_id(call.model))

    async def market(self, window: str | int = "batch") -> Market:
        """The network, the fees, and each model's cheapest ask, from a live provider if any is."""
        self._open()
        asks = await self._coordinator.catalog.best_asks(self._call("", None, window, {}).window)
        if not asks:
            raise Error(Code.NO_PROVIDER, "no model has an ask for this window")
        return Market(self.network, await self.fees(), asks)

    async def outlook(self, model: str, window: str | int = "batch") -> Outlook:
        """What the market can do for a model, as of at most two seconds ago."""
        self._open()
        call = self._call(model, None, window, {})
        survey = await self._intake.survey(call.model, call.window)
        fees = await self._coordinator.catalog.fees()
        placer = Placer(self._services.providers, fees, runtime.now(), self._send_ahead)
        return placer.outlook(survey, call.policy)

    def provider_stats(self) -> list[ProviderStats]:
        """What the store's clients have seen of each provider, for each model."""
        return self._open_services().providers.stats()

    async def balance(self) -> Balance:
        self._open()
        balance = await self._coordinator.funds.balance()
        if balance.available > self._last_available:  # Someone else may have made a deposit.
            self._services.health.clear(PAYING)
        self._last_available = balance.available
        return balance

    async def deposit(self, usd: Usd) -> Balance:
        """Moves USDC from the wallet. The balance gains that amount less the deposit fee."""
        balance = await self._coordinator.funds.deposit(self._positive(usd))
        self._services.health.clear(PAYING)
        return balance

    async def withdraw(self, usd: Usd) -> Balance:
        """Moves USDC from the available balance back to the wallet."""
        return await self._coordinator.funds.withdraw(self._positive(usd))

    async def ensure_balance(self, amount: int) -> None:
        """Has an atomic amount available beside the stored jobs, by one top-up if it must."""
        amount = read_whole("amount", amount, 0, _MAX_AMOUNT)
        waiting = await self._open().wallet.waiting_amount()
        await self._coordinator.funds.ensure(amount + waiting, self._services.top_up)
        self._services.health.clear(PAYING)

    @property
    def deposited(self) -> int:
        """The atomic amount that has left the wallet since opening, deposit fees included."""
        return self._coordinator.funds.deposited

    @property
    def extra_top_up(self) -> int:
        """An atomic amount that each top-up brings beside `top_up`, for work that is to come."""
        return self._coordinator.funds.extra_top_up

    @extra_top_up.setter
    def extra_top_up(self, amount: int) -> None:
        self._coordinator.funds.extra_top_up = read_whole("extra_top_up", amount, 0, 2**63)

    @property
    def troubles(self) -> dict[str, Error]:
        """What now keeps jobs from being sent, followed, billed or delivered, by its name."""
        return self._open_services().health.troubles()

    @property
    def trouble(self) -> Error | None:
        """The latest of `troubles`. The client keeps trying meanwhile."""
        return next(reversed(self.troubles.values()), None)

    def _open(self) -> Parts:
        """For calls that wait, which only the client's own event loop can serve."""
        if self._parts is None:
            raise closed()
        self._parts.require_usable()
        return self._parts

    def _open_services(self) -> Services:
        if self._parts is None:
            raise closed()
        return self._services

    def _call(self, model: Any, account: Any, window: Any, options: Mapping[str, Any]) -> Call:
        network = self._open_services().wallet.network
        return drafts.read_call(network, self._policy, model, account, window, options)

    def _send(self, request: Request) -> Awaitable[Answer]:
        if self._transport is None:
            raise closed()
        return self._transport(request)

    def _positive(self, usd: Usd) -> int:
        if not 0 < (amount := read_usd("usd", usd, self._open().wallet.network)) <= _MAX_AMOUNT:
            raise Error(Code.INVALID_USD, "must be above 0, and below 2^53 atomic units", "usd")
        return amount

    def __repr__(self) -> str:
        return f"Exchange({self._coordinator.session.url!r})" if self.is_open else "Exchange()"
