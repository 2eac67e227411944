"""A handle on one stored job."""

import asyncio
import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from .. import _runtime as runtime
from .._core import Fees, Network, Order, Rates, Settlement, Terms, Units, settle_row
from .._store import Connection
from ..errors import Code, Error
from . import rows
from .admission import Admitted
from .drafts import Draft
from .records import Record, Status
from .results import Outcome, Results
from .supervisor import Supervisor, closed
from .wallet import WalletStore, forgotten

_JOBS_A_STEP = 2000
_FRESH_SECONDS = 1


class Parts(NamedTuple):
    """What a job needs of its client."""

    wallet: WalletStore
    supervisor: Supervisor
    results: Results
    loop: asyncio.AbstractEventLoop

    def require_usable(self) -> None:
        if self.supervisor.closed:
            raise closed()
        if asyncio.get_running_loop() is not self.loop:
            reason = (
                "the client was opened on another event loop: use it there, or BlockingExchange"
            )
            raise Error(Code.CLOSED, reason)


@dataclass(frozen=True, eq=False)
class EndedOrder:
    """What is left of an order once its job has ended, and its sealed request has been deleted."""

    job_id: str
    owner: str
    terms: Terms
    network: Network
    fees: Fees
    gas_fee: int
    amount: int

    @property
    def cap(self) -> int:
        terms = self.terms
        units = Units("text", terms.units_in, terms.units_out)
        return Rates.from_atomic(terms.rate_in, terms.rate_out).cap(units)

    @property
    def fee(self) -> int:
        return self.amount - self.cap - self.gas_fee

    def settle(self, job: Any) -> Settlement:
        """As `Order.settle`."""
        return settle_row(self.terms, self.job_id, self.network, self.fees, job)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Order | EndedOrder):
            return NotImplemented
        return (self.job_id, self.terms, self.amount) == (other.job_id, other.terms, other.amount)

    def __hash__(self) -> int:
        return hash(self.job_id)


def still_cancelling(seconds: float) -> Error:
    reason = f"the exchange confirmed no cancellation in {seconds:g} s; it stays asked for"
    return Error(Code.EXCHANGE_UNAVAILABLE, reason)


class Job:
    """A stored request. It runs and is billed whether or not anyone waits for it.

    `id` is that of its first order, and `key` is the id if none was given. `new` is false if an
    earlier call stored the job.
    """

    __slots__ = ("_note", "_order", "_parts", "account", "created_at", "id", "key", "model", "new")

    def __init__(
        self,
        parts: Parts,
        key: str,
        id: str,
        account: str | None,
        model: str,
        note: str | None,
        created_at: float,
        first_order: Order | None = None,
    ) -> None:
        self._parts, self.key, self.id, self.account, self.model = parts, key, id, account, model
        self._note, self.created_at, self.new = note, created_at, first_order is not None
        self._order: Order | EndedOrder | None = first_order

    @property
    def note(self) -> Any:
        return None if self._note is None else json.loads(self._note)

    @property
    def order(self) -> Order | EndedOrder:
        """The latest order that this handle knows of. It is read from the store if need be."""
        if self._order is None:
            self._order = self._parts.wallet.store.read(self._read_order)
        return self._order

    async def status(self) -> Status:
        """The status as last seen. It asks only the store."""
        return (await self._record()).status

    async def wait(self, timeout: float | None = None) -> Outcome:
        """Waits until the job can no longer be charged, and fetches its result.

        A job that fails is an `Outcome` too. Giving up, as with `TimeoutError`, leaves it running.
        """
        async with asyncio.timeout(timeout):
            return await self._outcome(await self._open().supervisor.ending(self.key))

    async def cancel(self, timeout: float = 60) -> Outcome:
        """Stops the job at no cost. Raises `not_cancellable` once a provider has claimed it."""
        deadline = runtime.monotonic() + timeout
        await self._open().supervisor.stop([self.key])
        while (record := await self._record()).status == "queued":
            if runtime.monotonic() > deadline:
                raise still_cancelling(timeout)
            await asyncio.sleep(self._parts.supervisor.tick)
        if record.status != "cancelled":
            reason = f"a provider has claimed job {self.id}, and its status is {record.status}"
            raise Error(Code.NOT_CANCELLABLE, reason)
        return await self._outcome(record)

    async def _record(self) -> Record:
        return await self._open().wallet.record(self.key)

    async def _outcome(self, record: Record) -> Outcome:
        wallet, _, results, _ = self._open()
        order = self._order
        if order and (order.job_id, order.amount) != (record.order_id, record.amount):
            self._order = await wallet.store.aread(self._read_order)
        fresh = abs(runtime.now() - (record.ended_at or 0)) < _FRESH_SECONDS
        return (await results.outcomes([record], keep=False, fresh=fresh))[0]

    def _read_order(self, connection: Connection) -> Order | EndedOrder:
        wallet = self._parts.wallet
        for order in wallet.orders(connection, [self.key]).values():
            return order
        for job in rows.read_jobs(connection, "key = ?", (self.key,)):
            last, terms = job.order, job.order.signed(job.terms.sla_secs)
            price = rows.fees_of(last.fee_bps, last.gas_fee), last.gas_fee, last.amount
            return EndedOrder(last.id, wallet.owner, terms, wallet.network, *price)
        raise forgotten()

    def _open(self) -> Parts:
        self._parts.require_usable()
        return self._parts

    def __repr__(self) -> str:
        return f"Job({self.id!r})"


def stored_job(parts: Parts, row: Record) -> Job:
    return Job(parts, row.key, row.id, row.account, row.model, row.note, row.created_at)


async def jobs_of(
    parts: Parts, drafts: list[Draft], verdicts: list[Admitted | Error]
) -> list[Job | Error]:
    old = [each.key for each in verdicts if isinstance(each, Admitted) and not each.new]
    stored = await parts.wallet.records(old) if old else {}
    jobs: list[Job | Error] = []
    for index, (draft, each) in enumerate(zip(drafts, verdicts, strict=True)):
        if isinstance(each, Error):
            jobs.append(each.replace(index=index))
        elif each.new and (order := draft.order):
            about = draft.call.account, draft.call.model, draft.call.note, each.created_at
            jobs.append(Job(parts, each.key, order.job_id, *about, order))
        else:
            jobs.append(stored_job(parts, stored[each.key]))
        if index and index % _JOBS_A_STEP == 0:
            await asyncio.sleep(0)
    return jobs
