"""The life of a job, as one pure function: `step` takes a job and an event to a change.

Nothing here reads a clock, the store or the network. `TABLE` lists every move, and the manual's
diagram is drawn from it. Two rules keep a request from being paid for twice:

- A job has at most one order that can be charged. It gets another only after the exchange has
  shown that the last one ended.
- A job ends unpaid only once no copy of its order can still arrive.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._core import Settlement
from .._protocol.era import Era, expiry_is_final
from ..errors import Code, Error
from . import events as on
from .events import Event, NewOrder
from .state import OpenJob, Stage

# How long the exchange may take to show an order that it has accepted.
_INDEX_LAG_SECONDS = 10
# How long the exchange may say something unusual of a claimed job before that is trouble.
_TROUBLE_AFTER_SECONDS = 60
# Orders that end unpaid are free, but fees that never stop moving must not keep a job for ever.
_MAX_ORDERS = 100

_UNPAID = {
    Code.CANCELLED: "the job was cancelled",
    Code.UNCLAIMED: "no provider claimed the job in time",
    Code.GAS_CHANGED: "the gas fee changed, so no provider could claim the job; it was cancelled",
    Code.NO_PROVIDER: "its provider could no longer claim the job, so it was cancelled",
}


class Ending(NamedTuple):
    """`paid` covers all of the job's orders."""

    paid: Settlement
    error: Error | None = None
    result_cid: str | None = None


class Change(NamedTuple):
    """The job after an event, and what must be written in the same commit.

    `body` is that of a new or repriced order. With `needs_hold`, the change stands only if the
    job's limit and its account's money cover that order.
    """

    job: OpenJob
    body: bytes | None = None
    needs_hold: bool = False
    ending: Ending | None = None


def step(job: OpenJob, event: Event, now: float, era: Era) -> Change:
    """An event for which the job's stage has no move leaves the job as it is."""
    move = _MOVES.get((job.stage, type(event)))
    if move is None:
        return Change(job)
    change = move.rule(job, event, now, era)
    if change.job.stage != job.stage and change.job.stage not in move.to:
        raise AssertionError(f"{type(event).__name__} may not lead to {change.job.stage}")
    return change


def reason_to_stop(job: OpenJob, now: float) -> Code | None:
    """Why a job that nobody has claimed is no longer wanted."""
    if job.stop:
        return Code(job.stop)
    return Code.UNCLAIMED if now > job.progress.claim_by else None


def wants_cancel(job: OpenJob, now: float) -> bool:
    return job.stage == "queued" and bool(job.progress.withdrawn or reason_to_stop(job, now))


def _with(job: OpenJob, **progress: Any) -> OpenJob:
    return job._replace(progress=job.progress._replace(**progress))


def _to_end_with(job: OpenJob, error: Error) -> OpenJob:
    return _with(job, error_code=error.code.value, error_reason=error.reason)


def _unpaid(code: Code) -> Error:
    return Error(code, _UNPAID[code])


def _in_doubt(job: OpenJob, now: float, era: Era) -> OpenJob:
    return _with(job, doubt_until=era.last_arrival(job.order.expires_at, now))


def _past(job: OpenJob) -> OpenJob:
    """The job after the exchange has shown that its order can no longer be charged."""
    past_orders = (*job.progress.past_orders, job.order.id)
    return _with(job, past_orders=past_orders, doubt_until=0, withdrawn=None, skips=0)


def _end(job: OpenJob, stage: Stage, ending: Ending) -> Change:
    if spent := job.progress.spent:
        paid = ending.paid
        total = Settlement(paid.charge, paid.fee, paid.gas_fee + spent, paid.refund)
        ending = ending._replace(paid=total)
    return Change(_with(job, stage=stage, file=None, trouble=None), ending=ending)


def _go_on_or_end(job: OpenJob, now: float) -> Change:
    """For a job that has no order on the exchange, as far as the store knows."""
    job = _with(job._replace(anomaly=None), file=None, trouble=None)
    progress = job.progress
    if job.unverified:
        return Change(_with(job, stage="recovering"))
    if progress.error_code:
        error = Error(progress.error_code, progress.error_reason or "")
    elif code := reason_to_stop(job, now):
        error = _unpaid(code)
    else:
        return Change(_with(job, stage="new"))
    if progress.doubt_until:
        return Change(_with(job, stage="doubtful"))
    if not progress.failed_at:
        return _end(job, "cancelled", Ending(Settlement(0, 0, 0, 0), error))
    reason = f"a provider failed the job, whose gas fee is paid, and then: {error.reason}"
    return _end(job, "failed", Ending(Settlement(0, 0, 0, 0), Error(Code.JOB_FAILED, reason)))


def _noticed(job: OpenJob, what: str, now: float) -> tuple[OpenJob, float]:
    """Notes something unusual that the exchange says, and gives when it began to say so."""
    if job.anomaly and job.anomaly[0] == what:
        return job, job.anomaly[1]
    return job._replace(anomaly=(what, now)), now


def _stuck(job: OpenJob, what: str, now: float, after: float = _TROUBLE_AFTER_SECONDS) -> Change:
    """The job stays open with its hold, until the exchange makes sense or an operator ends it."""
    job, since = _noticed(job, what, now)
    return Change(_with(job, trouble=what) if now >= since + after else job)


def _on_exchange(job: OpenJob, stage: Stage) -> OpenJob:
    """The order is alive, so no later one can exist, and lost copies of it no longer matter."""
    if job.stage == stage and not (job.unverified or job.anomaly or job.progress.trouble):
        return job
    progress = job.progress._replace(
        stage=stage, file=None, doubt_until=0, error_code=None, error_reason=None, trouble=None
    )
    return job._replace(progress=progress, unverified=False, anomaly=None)


def _ordered(job: OpenJob, order: NewOrder | None, stage: Stage) -> Change:
    job = _with(job, stage=stage, sent=True, error_code=None, error_reason=None)
    return Change(job._replace(order=order.terms), order.body) if order else Change(job)


def _inherit(job: OpenJob, event: Event, now: float, era: Era) -> Change:
    job = job._replace(unverified=True)
    if job.stage == "sent" and not job.progress.file:
        return _go_on_or_end(_in_doubt(job, now, era), now)
    return _go_on_or_end(job, now) if job.stage == "new" else Change(job)


def _review(job: OpenJob, event: Event, now: float, era: Era) -> Change:
    return _go_on_or_end(job, now) if reason_to_stop(job, now) else Change(job)


def _abandon(job: OpenJob, event: Event, now: float, era: Era) -> Change:
    error = Error(Code.ABANDONED, "an operator gave the job up; the wallet may have paid for it")
    return _end(job, "failed", Ending(Settlement(0, 0, 0, 0), error))


def _take(job: OpenJob, event: on.Taken, now: float, era: Era) -> Change:
    if reason_to_stop(job, now):
        return _go_on_or_end(job, now)
    # A bound job may only send its order again, and an order that has ended is never sent.
    if (job.is_bound and event.order) or (job.order_has_ended and not event.order):
        return Change(job)
    return _ordered(job, event.order, "sent")._replace(needs_hold=event.order is not None)


def _reprice(job: OpenJob, event: on.Repriced, now: float, era: Era) -> Change:
    return Change(job._replace(order=event.order.terms), event.order.body, needs_hold=True)


def _cap(job: OpenJob, event: on.Unaffordable, now: float, era: Era) -> Change:
    """The first time, the job waits for a provider that is no dearer than its last."""
    if not job.capped:
        return Change(job._replace(capped=True))
    return _go_on_or_end(_to_end_with(job, event.error), now)


def _withdraw(job: OpenJob, event: on.Stranded, now: float, era: Era) -> Change:
    return Change(_with(job, withdrawn=event.cause.value))


def _defer(job: OpenJob, event: on.Deferred, now: float, era: Era) -> Change:
    return _go_on_or_end(_in_doubt(job, now, era) if event.unsure else job, now)


def _refuse(job: OpenJob, event: on.Refused, now: float, era: Era) -> Change:
    job = _to_end_with(job, event.error)
    return _go_on_or_end(_in_doubt(job, now, era) if event.unsure else job, now)


def _upload(job: OpenJob, event: on.Uploaded, now: float, era: Era) -> Change:
    return Change(_with(job, file=event.file))


def _doubt_batch(job: OpenJob, event: Event, now: float, era: Era) -> Change:
    return Change(_in_doubt(job, now, era))


def _file(job: OpenJob, event: on.BatchRead, now: float, era: Era) -> Change:
    return Change(_with(_in_doubt(job, now, era) if event.unsure else job, stage="filed"))


def _queue(job: OpenJob, event: Event, now: float, era: Era) -> Change:
    return Change(_on_exchange(job, "queued"))


def _claim(job: OpenJob, event: Event, now: float, era: Era) -> Change:
    job = _on_exchange(job, "in_progress")
    return Change(_with(job, withdrawn=None) if job.progress.withdrawn else job)


def _await_counts(job: OpenJob, event: Event, now: float, era: Era) -> Change:
    what = "the exchange shows it as settled, but has no counts or result for it"
    return _stuck(_with(job, stage="in_progress"), what, now)


def _settle(job: OpenJob, event: on.Settled, now: float, era: Era) -> Change:
    return _end(job, "completed", Ending(event.paid, None, event.result_cid))


def _fail(job: OpenJob, event: on.Failed, now: float, era: Era) -> Change:
    policy, progress = job.terms.policy, job.progress
    job = _with(job, failed_at=(*progress.failed_at, job.order.provider))
    if policy is None or len(job.progress.failed_at) >= policy.tries:
        return _end(job, "failed", Ending(event.paid, Error(Code.JOB_FAILED, event.reason)))
    # The next try gets a deadline of its own for being claimed.
    claim_by = now + (policy.claim_within or job.terms.sla_secs)
    job = _with(_past(job), spent=progress.spent + event.paid.total, claim_by=claim_by)
    return _go_on_or_end(job, now)


def _cancel(job: OpenJob, event: Event, now: float, era: Era) -> Change:
    withdrawn, job = job.progress.withdrawn, _past(job)
    if reason_to_stop(job, now):
        return _go_on_or_end(job, now)
    if withdrawn and job.terms.policy and len(job.progress.past_orders) < _MAX_ORDERS:
        return _go_on_or_end(job, now)
    # If it was not withdrawn, another holder of the wallet's key has cancelled it.
    return _go_on_or_end(_to_end_with(job, _unpaid(Code(withdrawn or Code.CANCELLED))), now)


def _expire(job: OpenJob, event: Event, now: float, era: Era) -> Change:
    job, since = _noticed(job, "expired", now)
    if not expiry_is_final(job.order.expires_at, since, now):
        return Change(job)
    error = _unpaid(reason_to_stop(job, now) or Code.UNCLAIMED)
    return _go_on_or_end(_to_end_with(_past(job), error), now)


def _skip(job: OpenJob, event: Event, now: float, era: Era) -> Change:
    return _go_on_or_end(_with(job, skips=job.progress.skips + 1), now)


def _vanish(job: OpenJob, event: Event, now: float, era: Era) -> Change:
    """An accepted order is missing if its transaction was reverted, and is then sent again."""
    job, since = _noticed(job, "absent", now)
    if now <= since + _INDEX_LAG_SECONDS:
        return Change(job)
    return _go_on_or_end(_in_doubt(job, now, era), now)


def _lose(job: OpenJob, event: Event, now: float, era: Era) -> Change:
    return _stuck(job, "a provider claimed it, but the exchange no longer knows it", now)


def _outwait_doubt(job: OpenJob, event: on.Absent, now: float, era: Era) -> Change:
    if event.asked_at <= job.progress.doubt_until:
        return Change(_noticed(job, "absent", now)[0])
    return _go_on_or_end(_with(job, doubt_until=0), now)


def _verify(job: OpenJob, event: on.Absent, now: float, era: Era) -> Change:
    if event.asked_at > job.progress.doubt_until:
        job = _with(job, doubt_until=0)
    return _go_on_or_end(job._replace(unverified=False), now)


def _adopt(job: OpenJob, event: on.Found, now: float, era: Era) -> Change:
    """The job stays unverified, since this order too may have ended and been replaced."""
    return _ordered(_with(job, doubt_until=0, trouble=None), event.order, "queued")


def _puzzle(job: OpenJob, event: on.Unreadable, now: float, era: Era) -> Change:
    return _stuck(job, event.error.reason, now, after=0)


class Move(NamedTuple):
    """In these `stages`, this `event` may lead `to` those, as `rule` decides."""

    stages: tuple[Stage, ...]
    event: type[Event]
    to: tuple[Stage, ...]
    rule: Callable[[OpenJob, Any, float, Era], Change]


WATCHED: tuple[Stage, ...] = ("filed", "doubtful", "queued", "in_progress")
OPEN: tuple[Stage, ...] = ("new", "recovering", "sent", *WATCHED)
# Where `_go_on_or_end` can lead.
UNPLACED: tuple[Stage, ...] = ("new", "recovering", "doubtful", "cancelled", "failed")

TABLE = (
    Move(OPEN, on.Inherited, ("recovering",), _inherit),
    Move(OPEN, on.Abandoned, ("failed",), _abandon),
    Move(("recovering",), on.Absent, UNPLACED, _verify),
    Move(("recovering",), on.Found, ("queued",), _adopt),
    Move(("new",), on.Reviewed, UNPLACED, _review),
    Move(("new",), on.Taken, ("sent", *UNPLACED), _take),
    Move(("new",), on.Unaffordable, UNPLACED, _cap),
    Move(("new", "sent"), on.Refused, UNPLACED, _refuse),
    Move(("sent",), on.Repriced, (), _reprice),
    Move(("sent",), on.Accepted, ("queued",), _queue),
    Move(("sent",), on.Deferred, UNPLACED, _defer),
    Move(("sent",), on.Uploaded, (), _upload),
    Move(("sent",), on.BatchInDoubt, (), _doubt_batch),
    Move(("sent",), on.BatchRead, ("filed",), _file),
    Move(("queued",), on.Stranded, (), _withdraw),
    Move(WATCHED, on.Open, ("queued",), _queue),
    Move(WATCHED, on.Claimed, ("in_progress",), _claim),
    Move(WATCHED, on.Settling, ("in_progress",), _await_counts),
    Move(WATCHED, on.Settled, ("completed",), _settle),
    Move(WATCHED, on.Failed, UNPLACED, _fail),
    Move(WATCHED, on.Cancelled, UNPLACED, _cancel),
    Move(WATCHED, on.Expired, UNPLACED, _expire),
    Move(("recovering", *WATCHED), on.Unreadable, (), _puzzle),
    Move(("filed",), on.Absent, UNPLACED, _skip),
    Move(("doubtful",), on.Absent, UNPLACED, _outwait_doubt),
    Move(("queued",), on.Absent, UNPLACED, _vanish),
    Move(("in_progress",), on.Absent, (), _lose),
)
_MOVES = {(stage, move.event): move for move in TABLE for stage in move.stages}
