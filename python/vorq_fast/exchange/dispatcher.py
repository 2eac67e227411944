"""Gives waiting jobs their turns: chooses providers, builds the orders, and hands them on."""

import asyncio
from typing import NamedTuple

from .. import _runtime as runtime
from .._core import Fees, Order
from .._protocol.era import MAX_CLOCK_SKEW
from ..errors import Error
from .events import Event, NewOrder, Refused, Taken, Unaffordable
from .open_jobs import OpenJobs
from .ordering import Rebuild
from .placement import Placer
from .sender import MAX_LINES_A_FILE, OutgoingOrder, Sender
from .services import Services
from .state import Offer, OpenJob, OrderTerms
from .tasks import Backoff, until_set

_RECONSIDER_SECONDS = 2
PLACING = "placing jobs"


class _Choice(NamedTuple):
    """`offer` is what to build a new order for, or `None` if the job's own order goes."""

    offer: Offer | None
    refusal: Error | None = None


class Dispatcher:
    def __init__(self, services: Services, jobs: OpenJobs, sender: Sender) -> None:
        self._services, self._jobs, self._sender = services, jobs, sender
        self._due, self._is_dealing = asyncio.Event(), False

    def wake(self) -> None:
        self._due.set()

    @property
    def is_busy(self) -> bool:
        return self._is_dealing or self._due.is_set()

    async def run(self) -> None:
        backoff = Backoff()
        while True:
            self._due.clear()
            self._is_dealing = True
            await self._jobs.review()
            try:
                while await self._deal():
                    pass
            except Error as error:
                self._services.health.note("exchange", PLACING, error)
                await backoff.wait()
                continue
            backoff.reset()
            self._services.health.clear(PLACING)
            self._is_dealing = False
            await until_set(self._due, _RECONSIDER_SECONDS if self._jobs.count("new") else None)

    async def _deal(self) -> bool:
        """Sends off the jobs that providers have room for. Returns whether there were any."""
        if not self._jobs.count("new"):
            return False
        unbound = (job for job in self._jobs.backlog.heads() if not job.is_bound)
        surveys = await self._services.surveyor.for_jobs(unbound)
        # A job that is bound to its order needs neither prices nor fees.
        fees = await self._services.coordinator.catalog.fees() if surveys else Fees(0, "0")
        room, now = self._sender.room(), runtime.now()
        placer = Placer(self._services.providers, fees, now, self._services.send_ahead)

        def place(job: OpenJob) -> _Choice | None:
            if not room.fits(job):
                return None
            offer = None
            if not job.is_bound:
                survey = surveys.get((job.terms.model, job.terms.sla_secs))
                if survey is None or (choice := placer.next(survey, job)) is None:
                    return None
                if isinstance(choice, Error):
                    return _Choice(None, choice)
                # The exchange refuses an order that has expired by its own clock.
                may_have_expired = job.order.expires_at < now + MAX_CLOCK_SKEW
                if job.order_has_ended or may_have_expired or not choice.fits(job.order):
                    offer = choice
            room.take(job)
            return _Choice(offer)

        turns = self._jobs.backlog.deal(place, MAX_LINES_A_FILE)
        if turns:
            self._sender.send(await self._take(turns, fees))
        return bool(turns)

    async def _take(self, turns: list[tuple[OpenJob, _Choice]], fees: Fees) -> list[OutgoingOrder]:
        """Marks the jobs as sent, which comes before sending them, and gives their orders."""
        wallet, jobs = self._services.wallet, self._jobs
        rebuilds = [Rebuild(job, choice.offer.ask) for job, choice in turns if choice.offer]
        built = iter(await self._services.maker.again(rebuilds, fees) if rebuilds else ())
        kept = [job.key for job, choice in turns if not (choice.offer or choice.refusal)]
        orders = await wallet.store.aread(lambda connection: wallet.orders(connection, kept))
        events: list[tuple[OpenJob, Event]] = []
        for job, (offer, refusal) in turns:
            order = next(built) if offer else refusal
            if isinstance(order, Error):
                events.append((job, Refused(order)))
            elif isinstance(order, Order) and offer:
                orders[job.key] = order
                terms = OrderTerms.of(order, offer.box_key)
                events.append((job, Taken(NewOrder(terms, order.body))))
            else:
                events.append((job, Taken()))
        unaffordable = await jobs.record(events)
        short = jobs.now_in("new", unaffordable)
        await jobs.record([(job, Unaffordable(unaffordable[job.key])) for job in short])
        taken = jobs.now_in("sent", (job.key for job, _ in turns))
        return [OutgoingOrder(job, orders[job.key]) for job in taken]
