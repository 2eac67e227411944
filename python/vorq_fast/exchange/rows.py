"""Open jobs in the store's tables: how they are read, and the one place that writes them."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from .._core import Fees, Order, format_usd
from .._store import Connection, Row, Table
from ..errors import Code, Error
from ..metering._ledger import LedgerTransaction
from .machine import Change, Ending
from .records import ORDER_ID
from .state import JobTerms, OpenJob, OrderTerms, Policy, Progress

OPEN = "wallet = ? AND ending IS NULL"

# The columns of `OrderTerms`, in its order. A job's own `gas_fee` is what it paid in all.
_ORDER_COLUMNS = {
    **{"order_id": "text", "c": "bytea", "model_id": "int8", "provider": "int8", "box_key": "text"},
    **dict.fromkeys(("rate_in", "rate_out", "units_in", "units_out", "expires_at"), "int8"),
    **dict.fromkeys(("order_fee_bps", "order_gas_fee", "amount", "size"), "int8"),
}
_TERMS_TYPES = ("text", "text", "int8", "int8", "text", "int8", "text", "float8", "text")
_NEW_JOBS = Table(
    "vorq_jobs",
    {
        **{"key": "text", "id": "text", "wallet": "int8", "arrival": "int8", "sent": "int8"},
        **{"fingerprint": "bytea", "note": "text", "claim_by": "float8"},
        **dict(zip(JobTerms._fields, _TERMS_TYPES, strict=True)),
        **_ORDER_COLUMNS,
    },
)
_NEW_ORDERS = Table(
    "vorq_orders",
    {"key": "text", "fee_bps": "int8", "gas_fee": "text", "body": "bytea", "request": "bytea"},
)
_LAST_PAID = Table(
    "vorq_rates",
    {"wallet": "int8", "model": "text", "rate_in": "int8", "rate_out": "int8"},
    """ON CONFLICT (wallet, model) DO UPDATE
    SET rate_in = excluded.rate_in, rate_out = excluded.rate_out""",
)


def _assignments(columns: Collection[str]) -> str:
    return ", ".join(f"{column} = ?" for column in columns)


_COLUMNS = ("key", "id", "stop", *JobTerms._fields, ORDER_ID, *list(_ORDER_COLUMNS)[1:])
_JOBS = f"SELECT {', '.join((*_COLUMNS, *Progress._fields))} FROM vorq_jobs WHERE"
_ORDER_AT, _PROGRESS_AT = _COLUMNS.index(ORDER_ID), len(_COLUMNS)
_SET_PROGRESS = f"UPDATE vorq_jobs SET {_assignments(Progress._fields)} WHERE key"
_SET_ORDER = f"UPDATE vorq_jobs SET {_assignments(_ORDER_COLUMNS)} WHERE key = ?"
_SET_BODY = "UPDATE vorq_orders SET fee_bps = ?, gas_fee = ?, body = ? WHERE key = ?"
_ENDING = ("ending", "ended_at", "charge", "fee", "gas_fee", "charged", "result_cid")
_SET_ENDING = f"""UPDATE vorq_jobs SET {_assignments((*_ENDING, *Progress._fields))},
    box_key = NULL WHERE key = ?"""


class OutOfStep(Exception):
    """The store is not as the driver left it: it has gone back to an earlier state."""


class NewJob(NamedTuple):
    """A job to store. `request` is encrypted."""

    job: OpenJob
    fingerprint: bytes
    note: str | None
    body: bytes
    request: bytes


def with_markup(amount: int, markup_bps: int) -> int:
    return amount + amount * markup_bps // 10_000


@lru_cache(64)
def fees_of(fee_bps: int, gas_fee: int) -> Fees:
    return Fees(fee_bps, format_usd(gas_fee))


@lru_cache(256)
def _policy_text(policy: Policy | None) -> str:
    return json.dumps(policy, separators=(",", ":"))


@lru_cache(256)
def _policy(text: str) -> Policy:
    policy = Policy(*json.loads(text))
    return policy._replace(providers=policy.providers and tuple(policy.providers))


def _progress(row: Row) -> Progress:
    stage, claim_by, sent, past, failed_at, *rest = row
    providers = tuple(map(int, failed_at.split()))
    return Progress(stage, claim_by, bool(sent), tuple(past.split()), providers, *rest)


def _progress_row(progress: Progress) -> Row:
    stage, claim_by, sent, past, failed_at, *rest = progress
    return stage, claim_by, int(sent), " ".join(past), " ".join(map(str, failed_at)), *rest


def read_jobs(
    connection: Connection,
    condition: str,
    values: Sequence[Any],
    order_of: Callable[[str], Order] | None = None,
) -> list[OpenJob]:
    """A job of store format 2 has most of its terms only in its order, which `order_of` reads."""
    jobs = []
    for row in connection.rows(f"{_JOBS} {condition}", values):
        policy = row[_ORDER_AT - 1]
        terms = JobTerms._make((*row[3 : _ORDER_AT - 1], policy and _policy(policy)))
        order = OrderTerms._make(row[_ORDER_AT:_PROGRESS_AT])
        if policy is None and order_of:
            order = OrderTerms.of(order_of(row[0]), None)
        jobs.append(OpenJob(row[0], row[1], terms, order, row[2], _progress(row[_PROGRESS_AT:])))
    return jobs


def insert(connection: Connection, wallet: int, new_jobs: list[NewJob]) -> None:
    """Stores jobs whose holds are made. Their `arrival` tells the driver that they are new."""
    if not new_jobs:
        return
    sql = "UPDATE vorq_wallets SET arrivals = arrivals + ? WHERE id = ? RETURNING arrivals"
    ((last,),) = connection.rows(sql, (len(new_jobs), wallet))
    jobs, orders = [], []
    for arrival, (job, fingerprint, note, body, request) in enumerate(
        new_jobs, last - len(new_jobs) + 1
    ):
        terms, order = job.terms, job.order
        own = job.key, job.id, wallet, arrival, 0, fingerprint, note, job.progress.claim_by
        jobs.append((*own, *terms[:-1], _policy_text(terms.policy), None, *order[1:]))
        gas_fee = fees_of(order.fee_bps, order.gas_fee).gas_fee
        orders.append((job.key, order.fee_bps, gas_fee, body, request))
    connection.save(_NEW_JOBS, jobs)
    connection.save(_NEW_ORDERS, orders)


def apply(
    connection: Connection, wallet: int, changes: list[tuple[OpenJob, Change]], now: float
) -> dict[str, Error]:
    """Writes each change to the job beside it, and moves the ledger, in the caller's transaction.

    The caller has locked the wallet's row. A change whose order the job cannot pay for is left
    out, and its error is returned under the job's key.
    """
    sql = "SELECT key, stage FROM vorq_jobs WHERE key"
    stages: dict[str, str] = dict(connection.rows_in(sql, [job.key for job, _ in changes]))
    if any(stages.get(job.key) != job.stage for job, _ in changes):
        raise OutOfStep
    ledger = LedgerTransaction(connection)
    unaffordable = _grow_holds(ledger, [pair for pair in changes if pair[1].needs_hold])
    alike: defaultdict[Progress, list[str]] = defaultdict(list)
    orders, bodies, endings = [], [], []
    for before, (job, body, _, ending) in changes:
        if job.key in unaffordable:
            continue
        if body is not None:
            order = job.order
            orders.append((None if order.id == job.id else order.id, *order[1:], job.key))
            gas_fee = fees_of(order.fee_bps, order.gas_fee).gas_fee
            bodies.append((order.fee_bps, gas_fee, body, job.key))
        if ending:
            endings.append((job, ending))
        elif job.progress != before.progress:
            alike[job.progress].append(job.key)
    for progress, keys in alike.items():
        connection.rows_in(_SET_PROGRESS, keys, _progress_row(progress))
    if orders:
        connection.change_many(_SET_ORDER, orders)
        connection.change_many(_SET_BODY, bodies)
    if endings:
        _end(connection, wallet, endings, now)
    return unaffordable


def _grow_holds(
    ledger: LedgerTransaction, changes: list[tuple[OpenJob, Change]]
) -> dict[str, Error]:
    """A hold never shrinks here, since a copy of the order at its earlier price may yet run."""
    refused = {}
    for before, change in changes:
        job, terms = change.job, change.job.terms
        amount = job.progress.spent + job.order.amount
        if amount <= before.order.amount:
            continue
        try:
            if amount > terms.max_amount:
                reason = f"the job would hold ${format_usd(amount)}, which is above max_amount"
                raise Error(Code.OVER_MAX_AMOUNT, reason)
            hold = None if terms.account is None else ledger.hold(job.id)
            if hold and hold.amount < (needed := with_markup(amount, terms.markup_bps)):
                ledger.resize(job.id, needed)
        except Error as error:
            refused[job.key] = error.replace(reason=f"the job's cost rose: {error.reason}")
    return refused


def _end(
    connection: Connection, wallet: int, endings: list[tuple[OpenJob, Ending]], now: float
) -> None:
    sql = "UPDATE vorq_wallets SET endings = endings + ? WHERE id = ? RETURNING endings"
    ((last,),) = connection.rows(sql, (len(endings), wallet))
    charged = _charge(LedgerTransaction(connection), endings)
    rows, last_paid = [], {}
    for number, (job, (paid, error, cid)) in enumerate(endings, last - len(endings) + 1):
        progress = job.progress
        if error:
            progress = progress._replace(error_code=error.code.value, error_reason=error.reason)
        else:
            progress = progress._replace(error_code=None, error_reason=None)
            last_paid[job.terms.model] = job.order.rate_in, job.order.rate_out
        money = paid.charge, paid.fee, paid.gas_fee, charged.get(job.key, 0)
        rows.append((number, now, *money, cid, *_progress_row(progress), job.key))
    connection.change_many(_SET_ENDING, rows)
    connection.save(_LAST_PAID, [(wallet, model, *rates) for model, rates in last_paid.items()])
    # The order of a job of store format 2 stays, since nothing else has its terms.
    sealed = [job.key for job, _ in endings if job.terms.policy]
    connection.rows_in("DELETE FROM vorq_orders WHERE key", sealed)


def _charge(ledger: LedgerTransaction, endings: list[tuple[OpenJob, Ending]]) -> dict[str, int]:
    """Closes the jobs' holds, and returns what each one's account was charged."""
    free, owed, charged = [], {}, {}
    for job, ending in endings:
        terms, total = job.terms, ending.paid.total
        if terms.account is not None and total:
            amount = with_markup(min(total, terms.max_amount), terms.markup_bps)
            owed[job.key] = job.id, amount, terms.payee
        elif terms.account is not None:
            free.append(job.id)
    if free:
        ledger.release_many(free, return_exceptions=True)
    outcomes = ledger.settle_many(owed.values(), return_exceptions=True) if owed else []
    for (key, (id, amount, payee)), outcome in zip(owed.items(), outcomes, strict=True):
        if isinstance(outcome, Error):
            # Fees rose after the claim, or else an operator has closed the hold by hand.
            if outcome.code != Code.EXCEEDS_HOLD or not (hold := ledger.hold(id)):
                continue
            amount = min(amount, hold.amount + ledger.available(hold.account))
            ledger.resize(id, amount)
            ledger.settle(id, amount, payee)
        charged[key] = amount
    return charged


def request_stop(connection: Connection, wallet: int, keys: Collection[str] | None) -> int:
    """Asks the wallet's driver to cancel these jobs, or all. Returns the last `ending` so far."""
    sql = "UPDATE vorq_wallets SET stops = stops + 1 WHERE id = ? RETURNING endings"
    ((endings,),) = connection.rows(sql, (wallet,))
    sql = f"UPDATE vorq_jobs SET stop = 'cancelled' WHERE {OPEN}"
    if keys is None:
        connection.change(sql, (wallet,))
    else:
        connection.rows_in(f"{sql} AND key", keys, (wallet,))
    return int(endings)
