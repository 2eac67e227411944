"""How a job ended: its bill from the store, and its result from the store or the storage."""

import asyncio
import base64
import json
from collections import deque
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import islice
from operator import itemgetter

from .. import _runtime as runtime
from .._core import BoxKey, JobResult, Rates, Settlement, read_results, require_loadable
from .._protocol.session import pause
from .._protocol.wire import cleaned, reworded
from .._store import Connection, Table
from ..errors import Code, Error
from .fetching import FETCHING, Fetcher
from .journal import Journal
from .records import PAGE, Record, Status
from .services import Services
from .tasks import MAX_BYTES_AT_ONCE, by_size, for_each, halt, off_loop, until_set

_WORKERS = 32
_OPENED_AT_ONCE = 256
# Fetched results are opened and stored together, unless the next one takes longer than this.
_GATHER_SECONDS = 0.5
_KEPT = Table(
    "vorq_results",
    {"key": "text", "kept_at": "float8", "sealed": "bytea"},
    "ON CONFLICT (key) DO NOTHING",
)
_NOT_THIS_JOBS = (Code.NOT_SEALED, Code.DECRYPT_FAILED, Code.WRONG_JOB)

_rates = lru_cache(256)(Rates.from_atomic)


@dataclass(slots=True)
class Outcome:
    """A job's end. Without a `result`, `error` says why, and `paid` is owed all the same.

    `paid` is what the wallet paid for all of the job's orders. `charged` is what the job's account
    paid, with any markup.
    """

    id: str
    key: str
    status: Status
    paid: Settlement
    charged: int
    error: Error | None
    result: JobResult | None = field(repr=False)
    record: Record = field(repr=False)

    @property
    def provider(self) -> int | None:
        """Who ran the job, or `None` if nobody claimed it."""
        return self.record.ran_by

    @property
    def order_ids(self) -> list[str]:
        """Every order that was sent, in turn."""
        return self.record.order_ids


class _Inbox:
    """Fetched results that wait to be opened. Fetching pauses while it has no room."""

    def __init__(self) -> None:
        self.fetched: list[tuple[Outcome, bytes]] = []
        self._size, self._is_closed = 0, False
        self._has_some, self._is_full, self.has_room = (asyncio.Event() for _ in range(3))
        self.has_room.set()

    def add(self, outcome: Outcome, sealed: bytes) -> None:
        self.fetched.append((outcome, sealed))
        self._size += len(sealed)
        self._has_some.set()
        # The caller still has the last lot, which is the other half of the bytes.
        if self._size >= MAX_BYTES_AT_ONCE // 2 or len(self.fetched) >= PAGE:
            self.has_room.clear()
            self._is_full.set()

    def close(self) -> None:
        """Says that nothing more will be added."""
        self._is_closed = True
        self._has_some.set()
        self._is_full.set()

    async def take(self) -> list[tuple[Outcome, bytes]]:
        """Waits for a result, and briefly for more. It gives none once it is closed and empty."""
        if not self._is_closed:
            await self._has_some.wait()
            await until_set(self._is_full, _GATHER_SECONDS)
        taken, self.fetched, self._size = self.fetched, [], 0
        self._has_some.clear()
        self._is_full.clear()
        self.has_room.set()
        return taken


class Results:
    def __init__(self, services: Services, key: BoxKey, retries: int) -> None:
        self._wallet, self._health, self._key = services.wallet, services.health, key
        self._fetcher = Fetcher(services.coordinator, services.health)
        # A new result takes some seconds to show in the storage.
        self._tries = retries + 2

    async def outcomes(
        self, records: list[Record], keep: bool, fresh: bool = False
    ) -> list[Outcome]:
        """`fresh` jobs have only just ended, so the store is not asked for their results."""
        outcomes = list(map(_outcome, records))
        async with aclosing(self._complete(outcomes, keep, fresh)) as parts:
            async for _ in parts:
                pass
        return outcomes

    def stream(self, records: list[Record], keep: bool) -> AsyncGenerator[list[Outcome], None]:
        return self._complete(map(_outcome, records), keep, False)

    async def _complete(
        self, outcomes: Iterable[Outcome], keep: bool, fresh: bool
    ) -> AsyncGenerator[list[Outcome], None]:
        """Gives each outcome its result or an error, and yields them as they become ready.

        It keeps no reference to those that it has yielded, so their results can be freed.
        """
        completed: dict[str, list[Outcome]] = {}
        unanswered = []
        for outcome in outcomes:
            if outcome.status == "completed":
                completed.setdefault(outcome.key, []).append(outcome)
            else:
                unanswered.append(outcome)
        if unanswered:
            yield unanswered
        if completed and not fresh:
            sizes = await self._wallet.store.aread(partial(_sizes, list(completed)))
            for keys in by_size(sizes, sizes.__getitem__):
                yield await self._open_kept(keys, completed)
        missing = deque(each for same in completed.values() for each in same)
        del completed
        for attempt in range(self._tries):
            if not missing:
                return
            if attempt:
                await pause(attempt - 1)
            unserved: deque[Outcome] = deque()
            async with aclosing(self._fetch(missing, unserved)) as parts:
                async for fetched in parts:
                    if opened := await self._open_fetched(fetched, unserved, keep):
                        yield opened
            missing = unserved
        for error in (each.error for each in missing):
            if error and error.code == Code.RESULT_UNAVAILABLE:
                self._health.note("storage", FETCHING, error)
        if missing:
            yield list(missing)

    async def _open_kept(
        self, keys: list[str], completed: dict[str, list[Outcome]]
    ) -> list[Outcome]:
        """Opens the results that the store has kept, and takes their jobs out of `completed`."""
        sealed = await self._wallet.store.aread(partial(_sealed, keys))
        kept = [(each, sealed[key]) for key in sealed for each in completed.pop(key)]
        size = sum(map(len, sealed.values()))
        await off_loop(size, _open, kept, self._key, self._wallet.network.decimals)
        return [outcome for outcome, _ in kept]

    async def _open_fetched(
        self, fetched: list[tuple[Outcome, bytes]], unserved: deque[Outcome], keep: bool
    ) -> list[Outcome]:
        """Only a result that opened can be judged. Anything else may be the storage's mistake."""
        size = sum(len(sealed) for _, sealed in fetched)
        unserved += await off_loop(size, _open, fetched, self._key, self._wallet.network.decimals)
        now = runtime.now()
        rows = [(each.key, now, sealed) for each, sealed in fetched if keep and not each.error]
        if rows:
            await self._wallet.store.awrite(lambda connection: connection.save(_KEPT, rows))
        again = set(map(id, unserved))
        return [outcome for outcome, _ in fetched if id(outcome) not in again]

    async def _fetch(
        self, missing: deque[Outcome], unserved: deque[Outcome]
    ) -> AsyncGenerator[list[tuple[Outcome, bytes]], None]:
        """Fetches each of `missing` once. Those that are not served go to `unserved`."""
        inbox = _Inbox()

        async def work(_: int) -> None:
            while missing:
                if not inbox.has_room.is_set():
                    await inbox.has_room.wait()
                    continue
                outcome = missing.popleft()
                try:
                    inbox.add(outcome, await self._fetcher.fetch(outcome.record.result_cid or ""))
                except Error as error:
                    outcome.error = _unusable(outcome, error)
                    unserved.append(outcome)

        if len(missing) == 1:
            await work(0)
            yield inbox.fetched
            return
        workers = asyncio.create_task(for_each(range(min(len(missing), _WORKERS)), work, _WORKERS))
        workers.add_done_callback(lambda _: inbox.close())
        try:
            while fetched := await inbox.take():
                yield fetched
            workers.result()
        finally:
            await halt(workers)


def kept_outcomes(
    journal: Journal, records: Iterable[Record], key: BoxKey, decimals: int = 6
) -> Iterator[Outcome]:
    """The outcome of each ended job, with the result that the store has kept. It blocks."""
    remaining = iter(records)
    while page := list(islice(remaining, PAGE)):
        sizes = journal.store.read(partial(_sizes, [record.key for record in page]))
        for some in by_size([(each, sizes.get(each.key, 0)) for each in page], itemgetter(1)):
            outcomes = [_outcome(record) for record, _ in some]
            sealed = journal.store.read(partial(_sealed, [each.key for each in outcomes]))
            _open([(o, sealed[o.key]) for o in outcomes if o.key in sealed], key, decimals)
            for outcome in outcomes:
                if outcome.status == "completed" and outcome.key not in sealed:
                    error = Error(Code.RESULT_UNAVAILABLE, "it has not been fetched")
                    outcome.error = _unusable(outcome, error)
                yield outcome


def _sizes(keys: list[str], connection: Connection) -> dict[str, int]:
    return dict(connection.rows_in("SELECT key, length(sealed) FROM vorq_results WHERE key", keys))


def _sealed(keys: list[str], connection: Connection) -> dict[str, bytes]:
    return dict(connection.rows_in("SELECT key, sealed FROM vorq_results WHERE key", keys))


def _open(pairs: list[tuple[Outcome, bytes]], key: BoxKey, decimals: int) -> list[Outcome]:
    """Gives each outcome its result or an error. Returns those whose bytes are not their own."""
    strays = []
    for start in range(0, len(pairs), _OPENED_AT_ONCE):
        some = pairs[start : start + _OPENED_AT_ONCE]
        results = read_results(
            [sealed for _, sealed in some],
            [_rates(each.record.rate_in, each.record.rate_out, decimals) for each, _ in some],
            key,
            [each.record.order_id for each, _ in some],
        )
        for (outcome, sealed), result in zip(some, results, strict=True):
            if not isinstance(result, Error):
                outcome.result, outcome.error = result, None
                continue
            if result.code in _NOT_THIS_JOBS:
                strays.append(outcome)
            elif not _opens(sealed, key):
                strays.append(outcome)
                result = Error(Code.RESULT_UNAVAILABLE, "the result storage served something else")
            outcome.error = _unusable(outcome, result)
    return strays


def _opens(sealed: bytes, key: BoxKey) -> bool:
    with suppress(ValueError, LookupError, TypeError):
        require_loadable(sealed)
        key.decrypt(base64.b64decode(json.loads(sealed)["ciphertext"]))
        return True
    return False


def _outcome(record: Record) -> Outcome:
    if (paid := record.paid) is None:
        raise Error(Code.NOT_SETTLED, f"job {record.id} has not ended")
    charged = record.charged or 0
    return Outcome(record.id, record.key, record.status, paid, charged, record.error, None, record)


def _unusable(outcome: Outcome, error: Error) -> Error:
    """A result that the core refuses as input is the provider's fault, not the caller's."""
    code = Code.BAD_ANSWER if error.kind == "request" else error.code
    why = cleaned(str(error.replace(index=None)))
    reason = f"job {outcome.id} is paid for, but its result cannot be used: {why}"
    return reworded(error.replace(index=None, path=None), code, reason)
