"""The providers: what they ask, which jobs they claim, and how those end."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from itertools import islice
from typing import NamedTuple

from .._core import OpenedOrder, Terms, format_usd, seal_result
from ..errors import Code, Error
from .book import Book, Ending, Job
from .catalogue import ESCROW, KEYS, MODELS, WINDOWS
from .made_up import mark, prompts_of, reply_to
from .wire import Json

_FATES = ("fail", "unclaimed", "abandon", "forge")
_WISH = re.compile(rf"\[sandbox:({'|'.join(_FATES)})\]")
_JOBS_IN_A_ROUND = 500


class Offer(NamedTuple):
    provider: int
    rate_in: int
    rate_out: int


def offers(book: Book, model_id: int, sla_secs: int) -> list[Offer]:
    """Every ask for a model and window, cheapest first."""
    if model_id not in MODELS or sla_secs not in WINDOWS.values():
        return []
    model, factor = MODELS[model_id], book.switches.price_factor
    rates = model.rates.rate_in, model.rates.rate_out
    return [
        Offer(provider, *(round(rate * markup * factor) for rate in rates))
        for provider, markup in model.markups.items()
    ]


def within(
    asked: list[Offer], ceilings: Sequence[int | None], providers: Container[int] | None
) -> list[Offer]:
    return [
        offer
        for offer in asked
        if (providers is None or offer.provider in providers)
        and all(
            most is None or rate <= most for rate, most in zip(offer[1:], ceilings, strict=True)
        )
    ]


def free_slots(book: Book, provider: int) -> int:
    return max(0, book.switches.capacity - book.load[provider])


def show_rates(book: Book, offer: Offer) -> Json:
    cached = {"rate_in_cached": format_usd(offer.rate_in // 2)} if book.prepaid else {}
    rates = {"rate_in": format_usd(offer.rate_in), "rate_out": format_usd(offer.rate_out)}
    return {"provider_id": offer.provider, **rates, **cached}


def show_candidate(book: Book, offer: Offer) -> Json:
    return show_rates(book, offer) | {"box_key": "0x" + KEYS[offer.provider].public_key}


def new_job(book: Book, owner: str, terms: Terms, cap: int, opened: OpenedOrder | Error) -> Job:
    """Decides what will become of an admitted order."""
    if isinstance(opened, Error):
        # The official provider sees a short count before it claims, and other faults after.
        fate = "unclaimed" if opened.code is Code.UNITS_IN_SHORT else "fail"
        return Job(terms.job_id(owner), owner, terms, cap, None, fate, ())
    prompts = prompts_of(opened.input, MODELS[terms.model_id])
    wish = _WISH.search(" ".join(prompts))
    fate = wish[1] if wish else next(filter(book.happens, _FATES), "answer")
    return Job(opened.job_id, owner, terms, cap, opened, fate, tuple(map(mark, prompts)))


def work(book: Book) -> None:
    """One round: jobs expire, are claimed, and end."""
    now = book.now()
    for job in [job for job in book.open.values() if now >= job.deadline]:
        book.end(job, Ending.EXPIRED)
    if not book.switches.paused:
        _claim(book, now - book.switches.claim_after)
    for job in [job for job in book.claimed.values() if now > job.since + job.terms.sla_secs]:
        book.end(job, Ending.RECLAIM)
    started = book.now() - book.switches.work_time
    done = (job for job in book.claimed.values() if job.since <= started and job.fate != "abandon")
    for job in list(islice(done, _JOBS_IN_A_ROUND)):
        _finish(book, job)


def _claim(book: Book, posted_by: float) -> None:
    busy = Counter(job.provider for job in book.claimed.values())
    takers: dict[tuple[int, ...], list[Offer]] = {}
    claims = 0
    for job in list(book.open.values()):
        if job.fate == "unclaimed" or job.since > posted_by or not book.can_claim(job):
            continue
        terms = job.terms
        bid = terms.model_id, terms.sla_secs, terms.rate_in, terms.rate_out, terms.designated
        if bid not in takers:
            named = None if terms.designated == ESCROW else [terms.designated]
            takers[bid] = within(offers(book, *bid[:2]), bid[2:4], named)
        for provider, _, _ in takers[bid]:
            if busy[provider] < book.switches.capacity:
                book.claim(job, provider)
                busy[provider] += 1
                claims += 1
                break
        if claims == _JOBS_IN_A_ROUND:
            book.changed.set()
            return


def _finish(book: Book, job: Job) -> None:
    order = job.opened if job.fate != "fail" else None
    reply = order and reply_to(order, MODELS[job.terms.model_id])
    if not order or not reply:
        book.end(job, Ending.PROVIDER_FAIL)
    elif job.fate != "forge":
        book.settle(job, reply, order.seal_result(reply.output))
    elif book.random.random() < 0.5:
        book.settle(job, reply, b'{"text": "forged"}')
    else:
        book.settle(job, reply, seal_result({"text": "forged"}, order.result_key, bytes(32)))
