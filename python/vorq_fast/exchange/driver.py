"""The work of the process with the lease: it turns replies into events, and decides no stage."""

import asyncio
import json
from collections.abc import Callable

from .. import _runtime as runtime
from ..errors import Code, Error
from .batch_sender import FILING
from .dispatcher import PLACING, Dispatcher
from .lease import RENEW_AFTER_SECONDS, Lease
from .machine import OPEN, WATCHED
from .open_jobs import OpenJobs
from .recovery import RECOVERING, Recovery
from .sender import SENDING, Sender
from .services import Services
from .state import Stage
from .tasks import until_set
from .wallet import WalletState
from .watcher import WATCHING, Watcher

_PROVIDERS, _STUCK = "providers", "a job"
# A failing provider stays a trouble for this long after its rest, if it gets no job meanwhile.
_FAILURE_MEMORY_SECONDS = 600
_MOVING_SECONDS = 1


class Driver:
    """One turn with the lease. Any fault ends it, and the next starts from the store."""

    def __init__(
        self, services: Services, lease: Lease, settled_at: float, on_ending: Callable[[], None]
    ) -> None:
        self._services, self._lease, self._on_ending = services, lease, on_ending
        self._tasks, self._news = asyncio.TaskGroup(), asyncio.Event()
        self._jobs = jobs = OpenJobs(lease, services.era, services.providers, self._changed)
        self._sender = Sender(services, jobs, self._tasks, lambda: self._dispatcher.wake())
        self._dispatcher: Dispatcher = Dispatcher(services, jobs, self._sender)
        self._watcher, self._recovery = (
            Watcher(services, jobs),
            Recovery(services, jobs, settled_at),
        )

    def notice(self, state: WalletState | None = None) -> None:
        """Says that there may be new jobs or stops in the store."""
        if state is None or self._jobs.is_behind(state):
            self._news.set()

    def is_sending(self, state: WalletState) -> bool:
        """Whether some job that could go to the exchange now has yet to reach it."""
        is_busy = self._dispatcher.is_busy or self._sender.is_busy
        # On a fast exchange, the jobs that wait will soon have their turns too.
        is_moving = self._jobs.count("new") > 0 and self._watcher.quiet_for() < _MOVING_SECONDS
        is_behind = self._jobs.is_behind(state) or self._jobs.count("recovering") > 0
        return is_busy or is_moving or is_behind

    def report(self) -> str:
        troubles = self._services.health.dump()
        return json.dumps({"troubles": troubles, **self._services.providers.dump()})

    async def run(self, state: WalletState) -> None:
        try:
            await self._jobs.inherit(state)
            async with self._tasks as tasks:
                self._sender.resume_files()
                for part in (self._dispatcher, self._watcher, self._recovery):
                    tasks.create_task(part.run())
                await self._keep_up()
        finally:
            activities = PLACING, SENDING, FILING, WATCHING, RECOVERING, _PROVIDERS, _STUCK
            self._services.health.clear(*activities)

    async def _keep_up(self) -> None:
        """Reads what other calls have stored, and shows that this driver is alive."""
        renew_at = runtime.monotonic() + RENEW_AFTER_SECONDS
        while True:
            await until_set(self._news, renew_at - runtime.monotonic())
            if self._news.is_set():
                self._news.clear()
                await self._jobs.catch_up()
            if runtime.monotonic() >= renew_at - 0.01:
                self._note_troubles()
                await self._jobs.renew(self.report())
                renew_at = runtime.monotonic() + RENEW_AFTER_SECONDS

    def _changed(self, stages: set[Stage]) -> None:
        """Some jobs have entered these stages."""
        has_ended = not stages.issubset(OPEN)
        if has_ended:
            self._on_ending()
            self._note_failing_providers()
        if has_ended or not stages.isdisjoint(WATCHED):
            self._watcher.wake()
        if "recovering" in stages:
            self._recovery.wake()
        if stages - {"sent", "filed"}:
            self._dispatcher.wake()

    def _note_troubles(self) -> None:
        health, jobs = self._services.health, self._jobs
        stuck = [job for job in jobs.in_stage("recovering", *WATCHED) if job.progress.trouble]
        error = None
        if stuck:
            more = f" (and {len(stuck) - 1} more)" if len(stuck) > 1 else ""
            reason = f"job {stuck[0].id}{more} is stuck: {stuck[0].progress.trouble}"
            error = Error(Code.BAD_ANSWER, reason)
        health.set("jobs", _STUCK, error)
        self._note_failing_providers()
        if not jobs.count("new", "sent"):
            health.clear(SENDING)

    def _note_failing_providers(self) -> None:
        providers, now, error = self._services.providers, runtime.now(), None
        for each in providers:
            if each.failing and now < each.rest_until + _FAILURE_MEMORY_SECONDS:
                reason = f"provider {each.id} has failed its last {each.failures} jobs"
                error = Error(Code.JOB_FAILED, f"{reason} of the model {each.model!r}")
        for model in {each.model for each in providers if each.unclaimed or each.drafted}:
            if all(each.is_stalled(now) or not each.is_there(now) for each in providers.of(model)):
                reason = f"jobs of the model {model!r} wait, and no provider is claiming them"
                error = Error(Code.NO_PROVIDER, reason)
        self._services.health.set("providers", _PROVIDERS, error)
