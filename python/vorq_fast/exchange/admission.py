"""Stores new jobs and their holds in one transaction, unless their keys are taken."""

from collections.abc import Iterable
from typing import NamedTuple

from .. import _runtime as runtime
from .._core import Order
from .._protocol.funds import shortage
from .._store import Connection
from ..errors import Code, Error
from ..metering._ledger import LedgerTransaction
from . import rows
from .drafts import Draft
from .ordering import OrderMaker
from .rows import NewJob, with_markup
from .state import JobTerms, OpenJob, OrderTerms, Progress
from .wallet import WalletStore


class Billing(NamedTuple):
    """The terms that this process stores with each job. `max_amount` is atomic."""

    payee: str
    markup_bps: int
    max_amount: int


class Admitted(NamedTuple):
    """A stored job. It is not `new` if an earlier call stored it."""

    key: str
    created_at: float
    new: bool


class Admission:
    def __init__(self, wallet: WalletStore, maker: OrderMaker, billing: Billing) -> None:
        self._wallet, self._maker, self._billing = wallet, maker, billing

    async def admit(
        self, drafts: list[Draft], room: int | None, all_or_none: bool
    ) -> list[Admitted | Error]:
        """Stores the jobs with their holds. A key that is taken wins over a draft's own error.

        `room` is how much of the wallet's balance the orders may use, or `None` for any amount.
        """
        now, wallet = runtime.now(), self._wallet

        def write(connection: Connection) -> list[Admitted | Error]:
            wallet.lock(connection)
            sql = "SELECT key, wallet, fingerprint, created_at FROM vorq_jobs WHERE key"
            keys = [draft.key for draft in drafts if draft.key]
            known = {row[0]: row[1:] for row in connection.rows_in(sql, keys)}
            fresh: dict[str, tuple[Draft, Order]] = {}
            for draft in drafts:
                if draft.order is not None and draft.key not in known:
                    fresh.setdefault(draft.key or draft.order.job_id, (draft, draft.order))
            refused = self._reserve(connection, fresh, room)
            stored = {key: each for key, each in fresh.items() if key not in refused}
            new_jobs = [self._new_job(key, *each, now) for key, each in stored.items()]
            rows.insert(connection, wallet.id, new_jobs)

            def verdict(draft: Draft) -> Admitted | Error:
                key = draft.key or (draft.order.job_id if draft.order else "")
                if key in stored and stored[key][0] is draft:
                    return Admitted(key, now, True)
                first = known.get(key)
                if key in stored:
                    first = wallet.id, stored[key][0].fingerprints[0], now
                if first is None or not draft.fingerprints:
                    return (draft.error or refused[key]).replace()
                if first[0] != wallet.id or first[1] not in draft.fingerprints:
                    reason = "was already used for another request, wallet or network"
                    return Error(Code.ID_CONFLICT, reason, "key")
                return Admitted(key, first[2], False)

            verdicts = list(map(verdict, drafts))
            for index, each in enumerate(verdicts if all_or_none else ()):
                if isinstance(each, Error):
                    raise each.replace(index=index)
            return verdicts

        return await wallet.store.awrite(write)

    def _reserve(
        self, connection: Connection, fresh: dict[str, tuple[Draft, Order]], room: int | None
    ) -> dict[str, Error]:
        """Makes the holds, and returns the refusal of each order that there is no money for."""
        refused: dict[str, Error] = {}
        ledger, markup_bps = LedgerTransaction(connection), self._billing.markup_bps

        def hold(keys: Iterable[str]) -> None:
            holds = {
                key: (order.job_id, draft.call.account, with_markup(order.amount, markup_bps))
                for key in keys
                for draft, order in [fresh[key]]
                if draft.call.account is not None
            }
            made = ledger.reserve_many(holds.values(), return_exceptions=True) if holds else []
            for key, each in zip(holds, made, strict=True):
                if isinstance(each, Error):
                    refused[key] = each.replace(index=None, path="account")

        if room is None or sum(order.amount for _, order in fresh.values()) <= room:
            hold(fresh)
            return refused
        for key, (_, order) in fresh.items():
            if order.amount > room:
                refused[key] = shortage(order.amount, room, self._wallet.network)
            else:
                hold([key])
                room -= 0 if key in refused else order.amount
        return refused

    def _new_job(self, key: str, draft: Draft, order: Order, now: float) -> NewJob:
        call, policy = draft.call, draft.policy
        first = OrderTerms.of(order, draft.offer.box_key if draft.offer else None)
        route = call.model, call.window, call.endpoint
        terms = JobTerms(call.account, *self._billing, *route, now, policy)
        claim_by = float(first.expires_at)
        if policy.claim_within:
            claim_by = min(claim_by, now + policy.claim_within)
        job = OpenJob(key, first.id, terms, first, None, Progress("new", claim_by))
        request = self._maker.encrypt(draft.request, first.id)
        return NewJob(job, draft.fingerprints[0], call.note, order.body, request)
