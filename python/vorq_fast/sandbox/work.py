"""What providers do with orders: poll, lease, claim, and then settle or fail."""

import re
from collections.abc import Iterator
from itertools import islice
from math import inf

from .._core import BoxKey, OpenedOrder, Terms, seal_result
from ..errors import Code, Error
from .book import Book, EndCause, Job
from .catalogue import ESCROW, MODELS
from .made_up import mark, prompts_of, reply_to
from .provider import Provider
from .providers import offers, within

_FATES = ("fail", "unclaimed", "abandon", "forge")
_WISH = re.compile(rf"\[sandbox:({'|'.join(_FATES)})\]")
_JOBS_IN_A_ROUND = 500


def new_job(
    book: Book, owner: str, terms: Terms, cap: int, opened: OpenedOrder | Error, key: BoxKey
) -> Job:
    """Decides what will become of an admitted order, which was opened with `key`."""
    if isinstance(opened, Error):
        # The official provider sees a short count before it claims, and other faults after.
        fate = "unclaimed" if opened.code is Code.UNITS_IN_SHORT else "fail"
        return Job(terms.job_id(owner), owner, terms, cap, None, key, fate, ())
    prompts = prompts_of(opened.input, MODELS[terms.model_id])
    wish = _WISH.search(" ".join(prompts))
    fate = wish[1] if wish else next(filter(book.happens, _FATES), "answer")
    return Job(opened.job_id, owner, terms, cap, opened, key, fate, tuple(map(mark, prompts)))


def work(book: Book) -> None:
    """One round: jobs expire, are claimed, and end. Each part says when it is next due."""
    now = book.now()
    if now >= book.first_deadline:
        for job in [job for job in book.open.values() if now >= job.deadline]:
            book.end(job, EndCause.EXPIRED)
        book.first_deadline = min((job.deadline for job in book.open.values()), default=inf)
    book.wake_at(book.first_deadline)
    if book.pace.claim:
        for provider in book.providers.values():
            _take_steps(book, provider, now)
    else:
        _claim_at_once(book, now)
    ended = 0
    for job in list(book.claimed.values()):
        ended += _run(book, job, now)
        if ended == _JOBS_IN_A_ROUND:
            return book.wake_at(now)


def _claimable(book: Book, now: float) -> Iterator[tuple[Job, list[Provider]]]:
    """Open orders, oldest first, each with the providers whose asks it meets."""
    takers: dict[tuple[int, ...], list[Provider]] = {}
    for job in () if book.switches.paused else list(book.open.values()):
        if (visible_at := job.since + book.switches.claim_after) > now:
            return book.wake_at(visible_at)
        if job.fate == "unclaimed":
            continue
        terms = job.terms
        bid = terms.model_id, terms.sla_secs, terms.rate_in, terms.rate_out, terms.designated
        if bid not in takers:
            named = None if terms.designated == ESCROW else [terms.designated]
            met = within(offers(book, *bid[:2]), bid[2:4], named)
            providers = (book.providers[offer.provider] for offer in met)
            takers[bid] = [each for each in providers if not each.switches.gone]
        yield job, takers[bid]


def _claim_at_once(book: Book, now: float) -> None:
    claims = 0
    for job, takers in _claimable(book, now):
        free = (each for each in takers if each.running < book.capacity(each.id))
        if book.can_claim(job) and (provider := next(free, None)):
            book.claim(job, provider)
            claims += 1
            if claims == _JOBS_IN_A_ROUND:
                return book.wake_at(now)


def _take_steps(book: Book, provider: Provider, now: float) -> None:
    """The provider's loop: it polls, claims what it has leased one at a time, and rests."""
    if provider.switches.gone:
        return
    rest = book.pace.rest / provider.switches.speed
    while (at := provider.next_step_at) <= now:
        if provider.leased:
            provider.next_step_at = _claim_next(book, provider, at)
            provider.next_step_at += 0 if provider.leased else rest
        else:
            _poll(book, provider, at)
            if provider.idle:  # The polls that were due before now would have found nothing too.
                provider.next_step_at = now + rest - (now - at) % rest
    if book.open or not provider.idle:
        book.wake_at(provider.next_step_at)


def _poll(book: Book, provider: Provider, at: float) -> None:
    mine = (
        job
        for job, takers in _claimable(book, at)
        if any(each is provider for each in takers)
        and (job.leased_until <= at or job.leased_by == provider.id)
    )
    for job in islice(mine, max(0, book.capacity(provider.id) - provider.running)):
        job.leased_by, job.leased_until = provider.id, at + book.pace.lease
        provider.leased.append(job.job_id)
    provider.polled_at, provider.idle = at, not provider.leased


def _claim_next(book: Book, provider: Provider, at: float) -> float:
    """Returns when the receipt comes. A claim that the chain would refuse is never sent."""
    job = book.open.get(provider.leased.popleft())
    if job is None or book.switches.paused or not book.can_claim(job):
        return at
    book.claim(job, provider)
    pace = book.pace
    job.since = (
        book.relayer.take(at, pace.relay) + pace.claim / provider.switches.speed - pace.relay
    )
    return job.since


def _run(book: Book, job: Job, now: float) -> bool:
    """Moves a claimed job on, and says whether it has ended."""
    late_at = job.since + job.terms.sla_secs
    if now >= late_at:
        book.end(job, EndCause.RECLAIM)
        return True
    done_at = job.since + book.switches.work_time + book.pace.work
    if job.fate == "abandon" or done_at > book.now():
        book.wake_at(late_at if job.fate == "abandon" else min(late_at, done_at))
        return False
    if book.pace.relay:
        job.relayed_at = job.relayed_at or book.relayer.take(done_at, book.pace.relay)
        if job.relayed_at > now:
            book.wake_at(job.relayed_at)
            return False
    _finish(book, job)
    return True


def _finish(book: Book, job: Job) -> None:
    order = None if _fails(book, job) else job.opened
    reply = order and reply_to(order, MODELS[job.terms.model_id])
    if not order or not reply:
        book.end(job, EndCause.PROVIDER_FAIL)
    elif job.fate != "forge":
        book.settle(job, reply, order.seal_result(reply.output))
    elif book.random.random() < 0.5:
        book.settle(job, reply, b'{"text": "forged"}')
    else:
        book.settle(job, reply, seal_result({"text": "forged"}, order.result_key, bytes(32)))


def _fails(book: Book, job: Job) -> bool:
    provider = book.providers[job.provider]
    share = provider.switches.fail
    return (
        job.fate == "fail"
        or 0 < book.switches.max_pack < len(job.marks)
        or (share > 0 and book.random.random() < share)
    )
