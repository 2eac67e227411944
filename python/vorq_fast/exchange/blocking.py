"""`BlockingExchange`: the durable client for threads, with an event loop of its own."""

import asyncio
import copy
import os
import selectors
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from .._core import Network, Order, WalletSigner
from .._store import StoreLocation
from ..errors import Code, Error
from ..metering import Ledger
from .client import Exchange
from .drafts import Options
from .job import EndedOrder, Job
from .journal import Journal
from .records import Record, Status
from .results import Outcome

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _closed() -> Error:
    return Error(Code.CLOSED, "the client is not open: use it under `with`, or call `open()`")


class _LoopThread:
    """An `Exchange`, and the thread that runs it, in one process. It starts on first use."""

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self._lock = threading.Lock()
        self._running: tuple[threading.Thread, asyncio.AbstractEventLoop] | None = None
        self._stopped = False

    def call(self, work: Callable[[Exchange], Awaitable[_T]]) -> _T:
        async def perform() -> _T:
            return await work(self.exchange)

        with self._lock:
            if self._stopped:
                raise _closed()
            _, loop = self._running or self._start()
            future = asyncio.run_coroutine_threadsafe(perform(), loop)
        return _result(future)

    def _start(self) -> tuple[threading.Thread, asyncio.AbstractEventLoop]:
        # A forked child shares its parent's epoll or kqueue, and could spoil it. poll has no state.
        selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
        loop = asyncio.SelectorEventLoop(selector())
        thread = threading.Thread(target=_run, args=[loop], name="vorq_fast exchange", daemon=True)
        thread.start()
        self._running = thread, loop
        try:
            _result(asyncio.run_coroutine_threadsafe(self.exchange.__aenter__(), loop))
        except BaseException:
            self._end_thread()
            raise
        return thread, loop

    def stop(self, failure: type[BaseException] | None) -> None:
        with self._lock:
            self._stopped = True
            try:
                if self._running:
                    closing = self.exchange.__aexit__(failure)
                    _result(asyncio.run_coroutine_threadsafe(closing, self._running[1]))
            finally:
                self._end_thread()

    def _end_thread(self) -> None:
        if self._running:
            (thread, loop), self._running = self._running, None
            loop.call_soon_threadsafe(loop.stop)
            thread.join()


def _run(loop: asyncio.AbstractEventLoop) -> None:
    """When the loop stops, the runner cancels the calls that are left."""
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.get_loop().run_forever()


def _result(future: Future[_T]) -> _T:
    try:
        return future.result()
    except CancelledError:
        raise _closed() from None
    finally:
        future.cancel()  # After Ctrl-C, the call must not go on unseen.


def _blocking(
    method: Callable[Concatenate[Exchange, _P], Awaitable[_T]],
) -> Callable[Concatenate["BlockingExchange", _P], _T]:
    @wraps(method, assigned=("__name__", "__doc__"))
    def call(self: "BlockingExchange", /, *arguments: _P.args, **options: _P.kwargs) -> _T:
        return self._call(lambda exchange: method(exchange, *arguments, **options))

    return call


def _on_the_loop(
    method: Callable[Concatenate[Exchange, _P], _T],
) -> Callable[Concatenate["BlockingExchange", _P], _T]:
    @wraps(method, assigned=("__name__", "__doc__"))
    async def call(exchange: Exchange, /, *arguments: _P.args, **options: _P.kwargs) -> _T:
        return method(exchange, *arguments, **options)

    return _blocking(call)


class BlockingExchange:
    """`Exchange`, with the same arguments and calls, and no `await`.

        with BlockingExchange(signer, url, "jobs.db", top_up="5") as exchange:
            done = exchange.submit("model-name", {"input": "Hi"}, key="request-1").wait()

    Threads may share it. It may be opened before a fork: each child connects on its first call,
    and closing it in one process leaves it open in the others.
    """

    def __init__(
        self,
        signer: WalletSigner,
        url: str,
        store: str | os.PathLike[str] | StoreLocation,
        *arguments: Any,
        **options: Any,
    ) -> None:
        location = StoreLocation(store, "store")
        options = {name: _read_here(value) for name, value in options.items()}
        self._new_exchange = partial(Exchange, signer, url, location, *arguments, **options)
        del store, signer  # Either may hold a secret, which a traceback would show.
        self._new_exchange()  # Wrong arguments are refused now.
        self._is_open = False
        # By process id. A child never uses its parent's, nor lets it be finalized.
        self._threads: dict[int, _LoopThread] = {}

    @property
    def is_open(self) -> bool:
        return self._is_open

    def open(self) -> Self:
        """For a client that lives as long as its process, where `with` does not fit."""
        if self._is_open:
            raise Error(Code.INVALID_FIELD, "is already open", "exchange")
        thread = _LoopThread(self._new_exchange())
        thread.call(lambda _: asyncio.sleep(0))
        self._threads[os.getpid()], self._is_open = thread, True
        return self

    def close(self) -> None:
        """Calls that still wait raise `closed`. Their jobs stay in the store."""
        self.__exit__(None)

    __enter__ = open

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._is_open = False
        if thread := self._threads.get(os.getpid()):
            thread.stop(kind)

    def _thread(self) -> _LoopThread:
        if not self._is_open:
            raise _closed()
        if (pid := os.getpid()) not in self._threads:
            self._threads.setdefault(pid, _LoopThread(self._new_exchange()))
        return self._threads[pid]

    def _call(self, work: Callable[[Exchange], Awaitable[_T]]) -> _T:
        return self._thread().call(work)

    def _get(self, read: Callable[[Exchange], _T]) -> _T:
        return _on_the_loop(read)(self)

    def submit(
        self,
        model: str,
        request: Any,
        key: str | None = None,
        account: str | None = None,
        window: str | int = "batch",
        **options: Unpack[Options],
    ) -> "BlockingJob":
        given = model, request, key, account, window
        return BlockingJob(self, self._call(lambda exchange: exchange.submit(*given, **options)))

    def submit_many(
        self,
        model: str,
        requests: Iterable[Any],
        keys: Iterable[str] | None = None,
        *arguments: Any,
        **options: Any,
    ) -> list[Any]:
        """Gives a `BlockingJob` for each request, or with `return_exceptions` its `Error`."""
        given = _read_here(requests), _read_here(keys), *arguments
        jobs = self._call(lambda exchange: exchange.submit_many(model, *given, **options))
        return [BlockingJob(self, each) if isinstance(each, Job) else each for each in jobs]

    def job(self, key_or_id: str) -> "BlockingJob | None":
        job = self._call(lambda exchange: exchange.job(key_or_id))
        return None if job is None else BlockingJob(self, job)

    def endings(self, after: int = 0) -> Iterator[list[Record]]:
        return self._iterate(lambda exchange: exchange.endings(after))

    def outcomes(self, records: Iterable[Record], keep: bool = True) -> list[Outcome]:
        listed = list(records)
        return self._call(lambda exchange: exchange.outcomes(listed, keep))

    def stream_outcomes(
        self, records: Iterable[Record], keep: bool = True
    ) -> Iterator[list[Outcome]]:
        listed = list(records)
        return self._iterate(lambda exchange: exchange.stream_outcomes(listed, keep))

    def _iterate(self, start: Callable[[Exchange], AsyncIterator[_T]]) -> Iterator[_T]:
        # The loop closes an abandoned generator by itself, once it is collected.
        items = self._get(start)
        with suppress(StopAsyncIteration):
            while True:
                yield self._call(lambda _: anext(items))

    cancel_all = _blocking(Exchange.cancel_all)
    request_cancel = _blocking(Exchange.request_cancel)
    count_open = _blocking(Exchange.count_open)
    models = _blocking(Exchange.models)
    fees = _blocking(Exchange.fees)
    asks = _blocking(Exchange.asks)
    market = _blocking(Exchange.market)
    outlook = _blocking(Exchange.outlook)
    balance = _blocking(Exchange.balance)
    deposit = _blocking(Exchange.deposit)
    withdraw = _blocking(Exchange.withdraw)
    ensure_balance = _blocking(Exchange.ensure_balance)
    fingerprint = _on_the_loop(Exchange.fingerprint)
    provider_stats = _on_the_loop(Exchange.provider_stats)

    @property
    def network(self) -> Network:
        return self._get(lambda exchange: exchange.network)

    @property
    def journal(self) -> Journal:
        return self._get(lambda exchange: exchange.journal)

    @property
    def ledger(self) -> Ledger:
        return self._get(lambda exchange: exchange.ledger)

    @property
    def wallet_id(self) -> int:
        return self._get(lambda exchange: exchange.wallet_id)

    @property
    def tops_up(self) -> bool:
        return self._get(lambda exchange: exchange.tops_up)

    @property
    def trouble(self) -> Error | None:
        return self._get(lambda exchange: exchange.trouble)

    @property
    def troubles(self) -> dict[str, Error]:
        return self._get(lambda exchange: dict(exchange.troubles))

    @property
    def deposited(self) -> int:
        return self._get(lambda exchange: exchange.deposited)

    @property
    def extra_top_up(self) -> int:
        return self._get(lambda exchange: exchange.extra_top_up)

    @extra_top_up.setter
    def extra_top_up(self, amount: int) -> None:
        self._get(lambda exchange: setattr(exchange, "extra_top_up", amount))

    def __repr__(self) -> str:
        return f"BlockingExchange({'open' if self._is_open else 'closed'})"


def _read_here(values: Any) -> Any:
    """Runs a caller's iterator once, on the caller's thread, which its database may insist on."""
    if isinstance(values, list | tuple | str | bytes | dict) or not isinstance(values, Iterable):
        return values
    # An iterator may yield one dict again and again, changing it in between.
    return [copy.deepcopy(each) if isinstance(each, dict) else each for each in values]


class BlockingJob:
    """A `Job` whose calls block. Threads and forked children may share it."""

    def __init__(self, client: BlockingExchange, job: Job) -> None:
        self._client, self._job, self._thread = client, job, client._threads[os.getpid()]
        self.id, self.key, self.account, self.model = job.id, job.key, job.account, job.model
        self.note, self.created_at, self.new = job.note, job.created_at, job.new

    @property
    def order(self) -> Order | EndedOrder:
        return self._own_job().order

    def status(self) -> Status:
        job = self._own_job()
        return self._client._call(lambda _: job.status())

    def wait(self, timeout: float | None = None) -> Outcome:
        job = self._own_job()
        return self._client._call(lambda _: job.wait(timeout))

    def cancel(self, timeout: float = 60) -> Outcome:
        job = self._own_job()
        return self._client._call(lambda _: job.cancel(timeout))

    def _own_job(self) -> Job:
        """The job's handle on the client that is open now, in this process."""
        if self._thread is not self._client._thread():
            if (found := self._client.job(self.key)) is None:
                raise Error(Code.UNKNOWN_JOB, "the store no longer has this job")
            self._job, self._thread = found._job, found._thread
        return self._job

    def __repr__(self) -> str:
        return f"BlockingJob({self.id!r})"
