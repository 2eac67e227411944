"""Gives a run's waiting items to the client, which chooses their providers and their pace."""

import asyncio
import math
from collections import Counter, defaultdict, deque

from ... import _runtime as runtime
from ..._core import BatchLine, format_usd
from ...errors import Code, Error
from ...exchange import Exchange, Job
from ...exchange.tasks import until_set
from .folder import RunFolder
from .journal import ACCOUNT
from .lines import Lane
from .packs import Pack, Packer, Queue
from .settings import Settings
from .state import RunJob, RunState
from .vault import Vault, job_key

# These hold up every line alike, so they stop the run and fail no line.
WALLET_IS_SHORT = Code.INSUFFICIENT_BALANCE, Code.DEPOSIT_LIMIT

_FULL_CALL, _MOST_IN_A_CALL, _BYTES_IN_A_CALL = 128, 2000, 2 << 20
# Of jobs that are open, or whose results have yet to be read. Each takes some KB of memory.
_MOST_UNFINISHED = 10_000
# An item whose jobs end unpaid this often fails, until the next run.
_MOST_UNPAID_ENDINGS = 5
_PAUSE_SECONDS = 1.0
# The client's count of unclaimed jobs may be this old.
_OUTLOOK_SECONDS = 2


def cancelled() -> Error:
    return Error(Code.CANCELLED, "the run was cancelled")


class Placer:
    """`trouble` is why the last lane that had to wait could not go on."""

    def __init__(
        self,
        exchange: Exchange,
        state: RunState,
        vault: Vault,
        folder: RunFolder,
        settings: Settings,
    ) -> None:
        self.trouble: Error | None = None
        self._exchange, self._state, self._lines = exchange, state, state.lines
        self._vault, self._folder, self._settings = vault, folder, settings
        self._queues: dict[Lane, Queue] = {}
        self._packs: dict[str, Pack] = {}  # Of the jobs that this process made.
        self._unpaid_endings: Counter[int] = Counter()
        self._news = asyncio.Event()
        self._unfunded = 0  # The amount of a job that the wallet had no money for.
        self._stopped_jobs = False
        self._not_before: dict[Lane, float] = {}
        self._small_call_at: dict[Lane, float] = {}
        self._no_provider_since: dict[Lane, float] = {}
        self._short_of_money: set[Lane] = set()
        self._lately_placed: deque[tuple[float, int]] = deque()
        for item in state.waiting_items():
            self._queue_of(item).items.append(item)

    def _queue_of(self, item: int) -> Queue:
        lane = self._lines.lane(item)
        if (queue := self._queues.get(lane)) is None:
            largest = self._state.largest_packs.get(lane, 0)
            packer = lane.options is not None
            queue = Packer(self._lines, self._settings.pack, largest) if packer else Queue()
            self._queues[lane] = queue
        return queue

    def ended(self, key: str, job: RunJob, error: Error | None) -> None:
        """Queues again what a job has left unanswered, unless that is out of tries."""
        self._news.set()
        self._short_of_money.clear()
        if not job.wanted:
            return
        queue, pack = self._queue_of(job.wanted[0]), self._packs.pop(key, None)
        if pack:
            queue.open -= 1
        if error is None:
            return queue.worked(pack) if pack else None
        # An earlier process's job may have been built before the clock was set right.
        if error.code == Code.WRONG_CLOCK and pack:
            raise error
        left = list(dict.fromkeys(filter(self._state.is_waiting, job.wanted)))
        if error.code in WALLET_IS_SHORT:
            self._unfunded = max(self._unfunded, job.amount)
        elif error.code in (Code.JOB_FAILED, Code.BAD_ANSWER):
            if pack and len(left) > 1:
                return queue.failed(pack)
        elif error.code not in (Code.UNCLAIMED, Code.CANCELLED):
            self._not_before[self._lines.lane(job.wanted[0])] = runtime.monotonic() + self._pause
            self._unpaid_endings.update(left)
            for item in left:
                if self._unpaid_endings[item] >= _MOST_UNPAID_ENDINGS:
                    self._state.give_up(item, error)
        # Behind the items that have had no try yet, which the budget was checked for.
        for item in filter(self._state.is_waiting, left):
            self._queue_of(item).items.append(item)

    @property
    def _pause(self) -> float:
        return self._settings.poll or _PAUSE_SECONDS

    async def work(self) -> None:
        while True:
            self._news.clear()
            if await self._round():
                await asyncio.sleep(0)
            else:
                await until_set(self._news, min(self._pause, _PAUSE_SECONDS))

    async def _round(self) -> bool:
        """Returns whether anything moved."""
        moved = False
        for lane, queue in list(self._queues.items()):
            if self._folder.cancelled:
                await self._cancel()
                return False
            is_due = runtime.monotonic() >= self._not_before.get(lane, -math.inf)
            if queue and is_due and lane not in self._short_of_money:
                try:
                    moved |= await self._has_money() and await self._top_up(lane, queue)
                except Error as error:
                    self._wait_out(error, lane, queue)
        return moved

    async def _cancel(self) -> None:
        if not self._stopped_jobs:  # Some may have been stored after the cancelling process looked.
            await self._exchange.request_cancel(list(self._state.open))
            self._stopped_jobs = True
        for queue in self._queues.values():
            self._fail_all(queue, cancelled())

    def _fail_all(self, queue: Queue, error: Error) -> None:
        for item in queue.drain():
            self._state.give_up(item, error)

    async def _has_money(self) -> bool:
        """Waits for open jobs to give back what they can. Raises if that is not enough."""
        if self._unfunded and not self._state.open:
            await self._exchange.ensure_balance(self._unfunded)
            self._unfunded = 0
        return not self._unfunded

    def _wait_out(self, error: Error, lane: Lane, queue: Queue) -> None:
        """Raises what no waiting can mend."""
        now = runtime.monotonic()
        if error.code == Code.NO_PROVIDER:
            waited = now - self._no_provider_since.setdefault(lane, now)
            if waited > self._exchange.network.window(self._settings.window):
                return self._fail_all(queue, error)
        elif error.code == Code.UNKNOWN_MODEL:
            return self._fail_all(queue, error)
        # After `ledger_unavailable` a commit may stand, which only a new process would see.
        elif error.kind != "transient" or error.code in (*WALLET_IS_SHORT, Code.LEDGER_UNAVAILABLE):
            raise error.replace(index=None)
        self.trouble, self._not_before[lane] = error.replace(index=None), now + self._pause

    async def _top_up(self, lane: Lane, queue: Queue) -> bool:
        state, settings = self._state, self._settings
        outlook = await self._exchange.outlook(lane.model, settings.window)
        unfinished = len(state.open) + state.unread_jobs
        room = min(outlook.depth - queue.open, _MOST_UNFINISHED - unfinished, _MOST_IN_A_CALL)
        if settings.claim_within:
            room = min(room, self._claimable(outlook.claim_rate, outlook.waiting))
        elif room < _FULL_CALL and runtime.monotonic() < self._small_call_at.get(lane, -math.inf):
            return False  # A few large calls cost less than many small ones.
        by_tries: dict[int, list[Pack]] = defaultdict(list)
        size = taken = 0
        while taken < room and size < _BYTES_IN_A_CALL and (pack := queue.take()):
            # A pack gets its second try only at another provider, so as not to be halved for
            # the fault of one.
            tries = 2 if len(outlook.asks) > 1 and not pack.is_piece else 1
            by_tries[tries if len(pack.items) > 1 else state.tries_left(pack.items[0])].append(pack)
            size += sum(map(self._lines.size, pack.items))
            taken += 1
        if 0 < taken == room:
            self._small_call_at[lane] = runtime.monotonic() + _PAUSE_SECONDS
        if settings.claim_within and taken:
            self._lately_placed.append((runtime.monotonic(), taken))
        was_idle, refused = not state.open, []
        for tries, packs in by_tries.items():
            refused += await self._submit(lane, packs, tries)
        if len(refused) < taken:
            self.trouble = None
            self._no_provider_since.pop(lane, None)
        self._handle(refused, lane, queue, is_idle=was_idle and len(refused) == taken)
        return taken > 0

    def _claimable(self, claim_rate: float, waiting: int) -> int:
        """How many more jobs the providers could claim in half of `claim_within`."""
        lately = self._lately_placed
        while lately and lately[0][0] < runtime.monotonic() - _OUTLOOK_SECONDS:
            lately.popleft()
        unclaimed = min(len(self._state.open), waiting + sum(count for _, count in lately))
        # A provider claims for all of its models in one loop.
        models = {lane.model for lane, queue in self._queues.items() if queue or queue.open}
        seconds = (self._settings.claim_within or 0) / 2 / len(models)
        return max(1, int(claim_rate * seconds)) - unclaimed

    async def _submit(self, lane: Lane, packs: list[Pack], tries: int) -> list[tuple[Pack, Error]]:
        """Stores a job for each pack, and returns those that were refused."""
        state, lines, settings = self._state, self._lines, self._settings
        refused: list[tuple[Pack, Error]] = []
        jobs: dict[str, RunJob] = {}
        requests: list[BatchLine] = []
        for pack, request in zip(packs, lines.requests([p.items for p in packs]), strict=True):
            items = pack.items
            if isinstance(request, Error):
                refused.append((pack, request))
                continue
            state.last_serial += 1
            what = lines.digest_of(items[0]) if lane.options is None else len(items)
            key = job_key(state.last_serial, what)
            jobs[key], self._packs[key] = RunJob(items, list(map(lines.size, items))), pack
            state.add(key, jobs[key])
            requests.append(request)
        if lane.options is not None:
            self._vault.save_members(
                (key, list(zip(map(lines.digest_of, job.items), job.weights, strict=True)))
                for key, job in jobs.items()
            )
        try:
            stored: list[Job | Error] = await self._exchange.submit_many(
                *(lane.model, requests, list(jobs), ACCOUNT, settings.window),
                endpoint=lane.endpoint,
                return_exceptions=True,
                tries=tries,
                expect=settings.shape_of(lane.model),
                respell=settings.respell,
                claim_within=settings.claim_within,
            )
        except Error as error:
            if error.code == Code.LEDGER_UNAVAILABLE:
                raise
            stored = [error] * len(jobs)
        for (key, job), each in zip(jobs.items(), stored, strict=True):
            if isinstance(each, Error):
                state.withdraw(key)
                refused.append((self._packs.pop(key), each))
            else:
                job.amount = each.order.amount
        return refused

    def _handle(
        self, refused: list[tuple[Pack, Error]], lane: Lane, queue: Queue, is_idle: bool
    ) -> None:
        """`is_idle` says that no job is open, whose end could give money back."""
        obstacle = None
        for pack, error in reversed(refused):
            queue.open -= 1
            if error.code == Code.INSUFFICIENT_FUNDS and is_idle:
                for item in pack.items:
                    self._state.give_up(item, self._over_budget())
            elif error.code in (Code.INSUFFICIENT_FUNDS, *WALLET_IS_SHORT) and not is_idle:
                queue.put_back(pack)
                if self._state.open:
                    self._short_of_money.add(lane)
            elif error.kind != "request" or error.code in WALLET_IS_SHORT:
                queue.put_back(pack)
                obstacle = error
            elif len(pack.items) > 1:
                queue.halve(pack)
            else:
                self._state.give_up(pack.items[0], error)
        if obstacle:
            raise obstacle

    def _over_budget(self) -> Error:
        budget = format_usd(self._settings.atomic("budget"))
        return Error(Code.OVER_BUDGET, f"what is left of the budget of ${budget} does not cover it")
