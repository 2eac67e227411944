"""Cancels the queued orders that are no longer wanted, or that wait where they cannot succeed."""

import math

from .. import _runtime as runtime
from .._core import parse_usd
from .._protocol.job_rows import JobRow
from ..errors import Code, Error
from .events import Event, Stranded
from .machine import wants_cancel
from .open_jobs import OpenJobs
from .placement import Placer
from .services import Services
from .state import OpenJob
from .tasks import for_each

_CANCELS_AT_ONCE = 8
_FEES_AGE_SECONDS = 30
# A cancellation that has not taken effect is asked for again, ever less often.
_MAX_PAUSE_SECONDS = 10


class Canceller:
    def __init__(self, services: Services, jobs: OpenJobs) -> None:
        self._services, self._jobs = services, jobs
        # For each order that is being cancelled: when that began, and when to ask again.
        self._asked: dict[str, tuple[float, float]] = {}

    def seconds_to_go(self) -> float:
        """Until an order that is being cancelled should be looked at again."""
        now = runtime.monotonic()
        return min(((now - began) / 5 for began, _ in self._asked.values()), default=math.inf)

    async def cancel_stuck(self, open_rows: dict[str, JobRow]) -> None:
        """`open_rows` are by key. The next look reads how each order ended: a claim may win."""
        try:
            await self._note_stranded(open_rows)
        finally:
            await self._cancel(self._jobs.now_in("queued", open_rows))

    async def _cancel(self, queued: list[OpenJob]) -> None:
        now, clock = runtime.now(), runtime.monotonic()
        ids = [job.order.id for job in queued if wants_cancel(job, now)]
        self._asked = {id: self._asked.get(id, (clock, clock)) for id in ids}
        faults: list[Error] = []

        async def cancel(id: str) -> None:
            began = self._asked[id][0]
            self._asked[id] = began, clock + min((clock - began) / 2, _MAX_PAUSE_SECONDS)
            try:
                await self._services.coordinator.jobs.cancel(id)
            except Error as error:
                faults.append(error)

        await for_each([id for id in ids if self._asked[id][1] <= clock], cancel, _CANCELS_AT_ONCE)
        if faults:
            raise faults[0]

    async def _note_stranded(self, open_rows: dict[str, JobRow]) -> None:
        services, now = self._services, runtime.now()
        queued = [
            job for job in self._jobs.now_in("queued", open_rows) if not wants_cancel(job, now)
        ]
        if not queued:
            return
        catalog, poll = services.coordinator.catalog, services.poll
        fees = await catalog.fees(min(5 * (poll or math.inf), _FEES_AGE_SECONDS))
        stale: set[str] = set()
        if services.era.prepaid:
            stated = {job.key: open_rows[job.key].gas_fee() for job in queued}
            if {*stated.values()} != {parse_usd(fees.gas_fee)}:
                # A kept quote may be older than an order, so only a new one is acted on.
                fees = await catalog.fees(max_age=0)
                stale = {
                    key for key, gas_fee in stated.items() if gas_fee != parse_usd(fees.gas_fee)
                }
        surveys = await services.surveyor.for_jobs(queued)
        placer = Placer(services.providers, fees, now := runtime.now(), services.send_ahead)
        events: list[tuple[OpenJob, Event]] = []
        for job in queued:
            survey = surveys.get((job.terms.model, job.terms.sla_secs))
            if job.key in stale:
                events.append((job, Stranded(Code.GAS_CHANGED)))
            elif survey and placer.is_stranded(survey, job):
                events.append((job, Stranded(Code.NO_PROVIDER)))
                provider = services.providers.get(job.terms.model, job.order.provider)
                if provider.is_stalled(now):
                    provider.shun(now)
        await self._jobs.record(events)
