"""Turns requests into stored jobs, by one path for a single request and for many."""

import asyncio
from collections import deque
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field

from .. import _runtime as runtime
from .._core import Units, format_usd, measure
from .._protocol import MAX_LINES, Demand, Limits
from ..errors import Code, Error
from .admission import Admission, Admitted, Billing
from .drafts import Draft
from .fingerprints import Fingerprinter
from .placement import Placer, Survey
from .sender import PAYING
from .services import Services
from .state import LARGE_BYTES
from .supervisor import Supervisor
from .tasks import off_loop

_DRAFTS_A_GROUP = 256
_SURVEY_AGE_SECONDS, _REFRESH_AFTER_SECONDS, _BALANCE_AGE_SECONDS = 2, 1.5, 5

_Verdicts = list[Admitted | Error]


@dataclass
class _Submission:
    """The requests of one call. With `overflow` off, only as many as there are free slots."""

    drafts: list[Draft]
    all_or_none: bool
    overflow: bool
    verdicts: "asyncio.Future[_Verdicts]" = field(default_factory=asyncio.Future)

    @property
    def can_share(self) -> bool:
        return self.overflow and not self.all_or_none


class Intake:
    def __init__(
        self,
        services: Services,
        supervisor: Supervisor,
        fingerprinter: Fingerprinter,
        billing: Billing,
    ) -> None:
        self._services, self._supervisor, self._fingerprinter = services, supervisor, fingerprinter
        self._catalog, self._wallet = services.coordinator.catalog, services.wallet
        self._admission = Admission(services.wallet, services.maker, billing)
        self._queues: dict[object, deque[_Submission]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._room, self._room_at = 0, float("-inf")

    async def submit(
        self, drafts: list[Draft], all_or_none: bool = False, overflow: bool = True
    ) -> _Verdicts:
        """Calls that arrive while a model's last group is being stored make up its next group."""
        if not drafts:
            return []
        call, submission = drafts[0].call, _Submission(drafts, all_or_none, overflow)
        # Bulky calls have a queue of their own, so that small ones do not wait for them.
        is_bulky = len(drafts) > _DRAFTS_A_GROUP or _size(drafts) >= LARGE_BYTES
        if (lane := (call.model, call.window, is_bulky)) not in self._queues:
            self._queues[lane] = deque()
            self._start(self._serve(lane))
        self._queues[lane].append(submission)
        try:
            return await submission.verdicts
        except asyncio.CancelledError:
            future = submission.verdicts
            if future.done() and not (future.cancelled() or future.exception()):
                self._start(self._disown(drafts, future.result()))
            raise

    async def survey(self, model: str, window: int) -> Survey:
        surveyor, model_id = self._services.surveyor, await self._catalog.model_id(model)
        survey = await surveyor.survey(model, model_id, window, _SURVEY_AGE_SECONDS)
        surveyor.refresh_ahead(model, model_id, window, _REFRESH_AFTER_SECONDS)
        return survey

    async def drain(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)

    def _start(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _disown(self, drafts: list[Draft], verdicts: _Verdicts) -> None:
        """Cancels the jobs of a caller who has gone, if they have no key to be asked for by."""
        keyless = (each for draft, each in zip(drafts, verdicts, strict=True) if draft.key is None)
        if keys := [each.key for each in keyless if isinstance(each, Admitted)]:
            with suppress(Error):
                await self._supervisor.stop(keys)

    async def _serve(self, lane: object) -> None:
        queue = self._queues[lane]
        while queue:
            group = [queue.popleft()]
            count = len(group[0].drafts)
            while queue and group[0].can_share and queue[0].can_share and count < _DRAFTS_A_GROUP:
                group.append(queue.popleft())
                count += len(group[-1].drafts)
            try:
                await self._admit(group)
            except Exception as fault:
                for each in group:
                    if not each.verdicts.done():
                        copy = fault.replace() if isinstance(fault, Error) else fault
                        each.verdicts.set_exception(copy)
        del self._queues[lane]

    async def _admit(self, group: list[_Submission]) -> None:
        await self._build([draft for each in group for draft in each.drafts], group[0].overflow)
        if not (group := [each for each in group if not each.verdicts.cancelled()]):
            return
        drafts = [draft for each in group for draft in each.drafts]
        room = await self._room_for(sum(draft.order.amount for draft in drafts if draft.order))
        verdicts = await self._admission.admit(drafts, room, group[0].all_or_none)
        self._supervisor.notice()
        for verdict in verdicts:
            if isinstance(verdict, Error) and verdict.code == Code.INSUFFICIENT_BALANCE:
                self._services.health.note("wallet", PAYING, verdict)
                break
        else:
            if room is not None:
                self._services.health.clear(PAYING)
        start = 0
        for each in group:
            own, start = verdicts[start : start + len(each.drafts)], start + len(each.drafts)
            if each.verdicts.cancelled():
                self._start(self._disown(each.drafts, own))
            else:
                each.verdicts.set_result(own)

    async def _build(self, drafts: list[Draft], overflow: bool) -> None:
        """Gives each draft whose key is free its first order, or an error."""
        keys = [draft.key for draft in drafts if draft.key]
        # This only saves work. A single request's key is looked up when it is stored.
        taken = await self._wallet.taken(keys) if keys and drafts[0].call.endpoint else set()
        counted = await off_loop(_size(drafts), self._count, drafts, taken)
        try:
            if counted and not overflow:
                counted = counted[: await self._free_slots(counted[0][0])]
            if counted:
                await self._order(counted)
            reason = "no live provider has a free slot for this model and window"
            error = Error(Code.NO_PROVIDER, reason)
        except Error as refusal:
            error = refusal
        for draft in drafts:
            if draft.order is None and draft.error is None:
                draft.error = error

    def _count(self, drafts: list[Draft], taken: set[str]) -> list[tuple[Draft, Units]]:
        """Takes every draft's fingerprint, and counts the units of those that need an order."""
        network, counted = self._wallet.network, []
        for draft in (draft for draft in drafts if draft.error is None):
            body, units_out, expect, respell, _ = draft.request
            try:
                draft.fingerprints, draft.canonical = self._fingerprinter.of(draft), None
                if draft.key not in taken:
                    units = measure(body, network, units_out, expect, respell=respell)
                    counted.append((draft, units))
            except Error as error:
                draft.error = error.replace()
        return counted

    async def _order(self, counted: list[tuple[Draft, Units]]) -> None:
        services, call = self._services, counted[0][0].call
        survey, fees = await self.survey(call.model, call.window), await self._catalog.fees()
        placer = Placer(services.providers, fees, runtime.now(), services.send_ahead)
        drafts, asks = [], []
        for number, (draft, units) in enumerate(counted, 1):
            try:
                draft.offer = placer.first(survey, draft.policy, units)
                drafts.append(draft)
                asks.append(draft.offer.ask)
            except Error as error:
                draft.error = error.replace()
            if number % (4 * _DRAFTS_A_GROUP) == 0:
                await asyncio.sleep(0)
        requests = [draft.request for draft in drafts]
        built = await off_loop(_size(drafts), services.maker.first, requests, asks, fees)
        for draft, each in zip(drafts, built, strict=True):
            if isinstance(each, Error):
                draft.error = each
            else:
                draft.order = each

    async def _free_slots(self, draft: Draft) -> int:
        """What live providers have room for, less the jobs that are ahead in our store."""
        call, policy = draft.call, draft.policy
        rate_in, rate_out = (None if rate is None else format_usd(rate) for rate in policy[:2])
        limits = Limits(rate_in, rate_out, policy.providers)
        demand = Demand(await self._catalog.model_id(call.model), MAX_LINES, 1, 1, limits)
        unsent = await self._wallet.count_unsent(call.model)
        (offers,) = await self._catalog.plan(call.window, [demand])
        return max(0, sum(offer.lines for offer in offers) - unsent)

    async def _room_for(self, amount: int) -> int | None:
        """What new orders may use of a balance that nobody tops up, or `None` if that is unknown.

        It errs on the high side. An order that the exchange then finds no money for ends so.
        """
        if self._services.top_up is not None or not amount or not self._services.era.prepaid:
            return None
        if amount > self._room or runtime.monotonic() - self._room_at > _BALANCE_AGE_SECONDS:
            try:
                available = (await self._services.coordinator.funds.balance()).available
            except Error:
                return None
            waiting = await self._wallet.waiting_amount()
            self._room, self._room_at = available - waiting, runtime.monotonic()
        room, self._room = self._room, self._room - amount
        return room


def _size(drafts: list[Draft]) -> int:
    return sum(draft.request.size() for draft in drafts)
