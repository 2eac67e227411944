"""Turns requests into stored orders: finds providers, builds the orders, and commits them."""

import asyncio
import itertools
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress

from .. import _runtime as runtime
from .._core import Ask, Fees, OrderBuilder, Units, measure
from .._protocol import Coordinator, Demand
from ..errors import Code, Error
from .admission import Admission, Admitted, Billing
from .background import Background
from .drafts import Draft, Fingerprinter, Route
from .tasks import halt, off_loop
from .wallet_jobs import WalletJobs

_GROUP = 256
_PROBE_AGE, _BALANCE_AGE = 2, 5
# From these ages on, providers and fees are asked for again while the last answers still serve.
_PROBE_AHEAD, _FEES_AHEAD = 1.5, 3
_MOST_PROBES = 1024
# Lines whose units stand for a whole call's when providers are ranked.
_SAMPLE = 32

_Waiting = tuple[Draft, "asyncio.Future[Admitted | Error]"]


def _no_provider() -> Error:
    reason = "no live provider has a free slot for this model and window, within the limits given"
    return Error(Code.NO_PROVIDER, reason)


class Intake:
    def __init__(
        self,
        coordinator: Coordinator,
        jobs: WalletJobs,
        background: Background,
        builder: Callable[[Fees], OrderBuilder],
        fingerprinter: Fingerprinter,
        billing: Billing,
        tops_up: bool,
    ) -> None:
        self._coordinator, self._catalog, self._jobs = coordinator, coordinator.catalog, jobs
        self._background, self._builder, self._fingerprinter = background, builder, fingerprinter
        self._admission, self._tops_up = Admission(jobs, billing), tops_up
        self._queues: dict[Route, deque[_Waiting]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._probes: dict[Route, tuple[float, list[Ask]]] = {}
        self._refreshes: dict[Route, asyncio.Task[None]] = {}
        self._room, self._room_at = 0, float("-inf")

    async def one(self, route: Route, draft: Draft) -> Admitted | Error:
        """Calls that arrive while a route's last group is being stored make up its next group."""
        future = asyncio.get_running_loop().create_future()
        if route not in self._queues:
            self._queues[route] = deque()
            self._start(self._serve(route))
        self._queues[route].append((draft, future))
        try:
            verdict: Admitted | Error = await future
        except asyncio.CancelledError:
            if future.done() and not (future.cancelled() or future.exception()):
                self._start(self._disown([draft], [future.result()]))
            raise
        return verdict

    def _start(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _disown(self, drafts: list[Draft], verdicts: list[Admitted | Error]) -> None:
        """Cancels the jobs of a caller who has gone, if they have no key to be asked for by."""
        keyless = (each for draft, each in zip(drafts, verdicts, strict=True) if draft.key is None)
        if keys := [each.key for each in keyless if isinstance(each, Admitted)]:
            with suppress(Error):
                await self._jobs.stop(keys)

    async def drain(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)
        await halt(*self._refreshes.values())

    async def _serve(self, route: Route) -> None:
        queue = self._queues[route]
        while queue:
            group = [queue.popleft() for _ in range(min(len(queue), _GROUP))]
            try:
                await self._admit_group(route, group)
            except Exception as fault:
                for _, future in group:
                    if not future.done():
                        future.set_exception(fault.replace() if isinstance(fault, Error) else fault)
        del self._queues[route]

    async def _admit_group(self, route: Route, group: list[_Waiting]) -> None:
        drafts = [draft for draft, _ in group]
        sized = await off_loop(sum(map(Draft.size, drafts)), self._measure, route, drafts, _GROUP)
        try:
            if sized:
                asks = await self._probe(route, sized[0][1])
                turns = itertools.cycle(asks[n:] + asks[:n] for n in range(len(asks)))
                chosen = [min(next(turns), key=lambda a: a.rates.cap(units)) for _, units in sized]
                await self._build(route, [draft for draft, _ in sized], chosen)
        except Error as error:
            _refuse(drafts, error)
        if not (group := [(draft, future) for draft, future in group if not future.cancelled()]):
            return
        verdicts = await self._admit(route, [draft for draft, _ in group], "", False)
        for (draft, future), verdict in zip(group, verdicts, strict=True):
            if future.cancelled():
                self._start(self._disown([draft], [verdict]))
            else:
                future.set_result(verdict)

    async def many(
        self, route: Route, drafts: list[Draft], endpoint: str, overflow: bool, all_or_none: bool
    ) -> list[Admitted | Error]:
        sample = await runtime.to_thread(self._measure, route, drafts, _SAMPLE)
        taken = await self._jobs.taken([draft.key for draft in drafts if draft.key])
        fresh = [draft for draft in drafts if draft.error is None and draft.key not in taken]
        try:
            if fresh:
                asks = await self._plan(route, [units for _, units in sample], len(fresh), overflow)
                await self._build(route, fresh[: len(asks)], asks)
        except Error as error:
            _refuse(fresh, error)
        _refuse(drafts, _no_provider())
        storing = asyncio.ensure_future(self._admit(route, drafts, endpoint, all_or_none))

        async def disown() -> None:
            with suppress(Error):
                await self._disown(drafts, await storing)

        try:
            return await asyncio.shield(storing)
        except asyncio.CancelledError:
            self._start(disown())
            raise

    def _measure(self, route: Route, drafts: list[Draft], most: int) -> list[tuple[Draft, Units]]:
        """Takes every draft's fingerprint, and counts the units of the first good ones."""
        self._fingerprinter.mark(route, drafts)
        network, sized = self._jobs.network, []
        for draft in (draft for draft in drafts if draft.error is None):
            try:
                options = draft.units_out, draft.expect
                sized.append(
                    (draft, measure(draft.request, network, *options, respell=route.respell))
                )
            except Error as error:
                draft.error = error.replace()
            if len(sized) == most:
                break
        return sized

    async def _probe(self, route: Route, units: Units) -> list[Ask]:
        at, asks = self._probes.get(route, (0, []))
        if not asks or (age := runtime.monotonic() - at) > _PROBE_AGE:
            return await self._probe_anew(route, units)
        if age > _PROBE_AHEAD and route not in self._refreshes:
            self._refreshes[route] = task = asyncio.create_task(self._refresh(route, units))
            task.add_done_callback(lambda _: self._refreshes.pop(route))
        return asks

    async def _refresh(self, route: Route, units: Units) -> None:
        try:
            await self._probe_anew(route, units)
            await self._catalog.fees(_FEES_AHEAD)
        except Error:  # The next call asks for itself, and is told why.
            self._probes.pop(route, None)

    async def _probe_anew(self, route: Route, units: Units) -> list[Ask]:
        model_id = await self._catalog.model_id(route.model)
        offers = await self._catalog.probe(model_id, route.window, units, route.limits)
        if not (asks := [offer.ask for offer in offers]):
            raise _no_provider()
        if len(self._probes) >= _MOST_PROBES:
            self._probes.clear()
        self._probes[route] = runtime.monotonic(), asks
        return asks

    async def _plan(
        self, route: Route, sample: list[Units], lines: int, overflow: bool
    ) -> list[Ask]:
        """An ask for each free slot, up to `lines`, or with `overflow` for every line."""
        # Our unsent jobs will take some slots first.
        unsent = await self._jobs.unsent_by_provider()
        demand = Demand(
            await self._catalog.model_id(route.model),
            lines + sum(unsent.values()),
            sum(units.units_in for units in sample) * lines // len(sample),
            sum(units.units_out for units in sample) * lines // len(sample),
            route.limits,
        )
        (offers,) = await self._catalog.plan(route.window, [demand])
        if not offers:
            raise _no_provider()
        asks: list[Ask] = []
        for ask, slots, _ in offers:
            asks += [ask] * min(slots - unsent.get(ask.provider_id, 0), lines - len(asks))
        if overflow:
            # Each provider gets a share of the rest that is in proportion to its slots.
            planned, more = (
                [ask for ask, slots, _ in offers for _ in range(slots)],
                lines - len(asks),
            )
            asks += [planned[n * len(planned) // more] for n in range(more)]
        return asks

    async def _build(self, route: Route, drafts: list[Draft], asks: list[Ask]) -> None:
        builder = self._builder(await self._catalog.fees())

        def build() -> None:
            # In steps, since the core keeps the GIL while it reads requests and hands orders over.
            for start in range(0, len(drafts), _GROUP):
                some = drafts[start : start + _GROUP]
                built = builder.build_many(
                    [draft.request for draft in some],
                    asks[start : start + _GROUP],
                    threads=1,
                    return_exceptions=True,
                    units_out=[draft.units_out for draft in some],
                    expect=[draft.expect for draft in some],
                    respell=route.respell,
                )
                for draft, each in zip(some, built, strict=True):
                    if isinstance(each, Error):
                        draft.error = each.replace(index=None)
                    else:
                        draft.order = each

        await off_loop(sum(map(Draft.size, drafts)), build)

    async def _admit(
        self, route: Route, drafts: list[Draft], endpoint: str, all_or_none: bool
    ) -> list[Admitted | Error]:
        orders = [draft.order for draft in drafts if draft.order]
        room = await self._room_for(sum(order.amount for order in orders))
        self._background.expect(orders)
        verdicts = await self._admission.admit(route, drafts, endpoint, room, all_or_none)
        self._background.wake_sender(singles=not endpoint, lines=bool(endpoint))
        return verdicts

    async def _room_for(self, amount: int) -> int | None:
        """What new orders may use of a balance that nobody tops up, or `None` if that is unknown.

        It errs on the high side. An order that the exchange then finds no money for ends so.
        """
        if self._tops_up or not amount or not await self._catalog.prepaid():
            return None
        if amount > self._room or runtime.monotonic() - self._room_at > _BALANCE_AGE:
            available = None
            with suppress(Error):
                available = (await self._coordinator.funds.balance()).available
            if available is None:
                return None
            unsent = await self._jobs.unsent("'new'")
            self._room, self._room_at = available - unsent, runtime.monotonic()
        room, self._room = self._room, self._room - amount
        return room


def _refuse(drafts: list[Draft], error: Error) -> None:
    for draft in drafts:
        if draft.order is None and draft.error is None:
            draft.error = error
