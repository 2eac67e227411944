"""Stores new orders and their holds in one transaction, unless their keys are taken."""

from collections.abc import Iterable
from typing import NamedTuple

from .. import _runtime as runtime
from .._core import Order
from .._protocol.funds import shortage
from .._store import Connection, Table
from ..errors import Code, Error
from ..metering._ledger import LedgerTransaction
from .billing import with_markup
from .drafts import Draft, Route
from .wallet_jobs import WalletJobs

_JOBS = Table(
    "vorq_jobs",
    {
        **dict.fromkeys(("key", "id", "account", "payee", "model", "note", "endpoint"), "text"),
        **dict.fromkeys(("wallet", "markup_bps", "max_amount", "amount", "size"), "int8"),
        **dict.fromkeys(("sla_secs", "provider", "rate_in", "rate_out", "expires_at"), "int8"),
        **{"created_at": "float8", "claim_by": "float8", "fingerprint": "bytea"},
    },
)
_ORDERS = Table(
    "vorq_orders", {"key": "text", "fee_bps": "int8", "gas_fee": "text", "body": "bytea"}
)


class Billing(NamedTuple):
    """The terms that this process stores with each job. `max_amount` is atomic."""

    max_amount: int
    markup_bps: int
    payee: str


class Admitted(NamedTuple):
    """A stored job. It is not `new` if an earlier call stored it."""

    key: str
    created_at: float
    new: bool


class Admission:
    def __init__(self, jobs: WalletJobs, billing: Billing) -> None:
        self._jobs, self._billing = jobs, billing

    async def admit(
        self,
        route: Route,
        drafts: list[Draft],
        endpoint: str,
        room: int | None,
        all_or_none: bool,
    ) -> list[Admitted | Error]:
        """Stores the orders with their holds, in one transaction. A key that is taken wins.

        `room` is how much of the wallet's balance the orders may use, or `None` for any amount.
        """

        def write(connection: Connection) -> list[Admitted | Error]:
            self._jobs.lock(connection)
            sql = "SELECT key, wallet, fingerprint, created_at FROM vorq_jobs WHERE key"
            keys = [draft.key for draft in drafts if draft.key]
            known = {row[0]: row[1:] for row in connection.rows_in(sql, keys)}
            fresh: dict[str, tuple[Draft, Order]] = {}
            for draft in drafts:
                if draft.order is not None and draft.key not in known:
                    fresh.setdefault(draft.key or draft.order.job_id, (draft, draft.order))
            refused = self._reserve(connection, fresh, room)
            now = runtime.now()
            stored = {key: each for key, each in fresh.items() if key not in refused}
            self._insert(connection, route, stored, endpoint, now)

            def verdict(draft: Draft) -> Admitted | Error:
                key = draft.key or (draft.order.job_id if draft.order else "")
                if key in stored and stored[key][0] is draft:
                    return Admitted(key, now, True)
                first = (
                    (self._jobs.id, stored[key][0].fingerprint, now)
                    if key in stored
                    else known.get(key)
                )
                if first is None or not draft.fingerprint:
                    return (draft.error or refused[key]).replace()
                if first[:2] != (self._jobs.id, draft.fingerprint):
                    reason = "was already used for another request, wallet or network"
                    return Error(Code.ID_CONFLICT, reason, "key")
                return Admitted(key, first[2], False)

            verdicts = list(map(verdict, drafts))
            for index, each in enumerate(verdicts if all_or_none else ()):
                if isinstance(each, Error):
                    raise each.replace(index=index)
            return verdicts

        return await self._jobs.store.awrite(write)

    def _reserve(
        self, connection: Connection, fresh: dict[str, tuple[Draft, Order]], room: int | None
    ) -> dict[str, Error]:
        """Makes the holds, and returns the refusal of each order that there is no money for."""
        refused: dict[str, Error] = {}

        def hold(keys: Iterable[str]) -> None:
            holds = {
                key: (order.job_id, draft.account, with_markup(order.amount, markup_bps))
                for key in keys
                for draft, order in [fresh[key]]
                if draft.account is not None
            }
            if holds:
                made = LedgerTransaction(connection).reserve_many(
                    holds.values(), return_exceptions=True
                )
                for key, each in zip(holds, made, strict=True):
                    if isinstance(each, Error):
                        refused[key] = each.replace(index=None, path="account")

        markup_bps = self._billing.markup_bps
        if room is None or sum(order.amount for _, order in fresh.values()) <= room:
            hold(fresh)
            return refused
        for key, (_, order) in fresh.items():
            if order.amount > room:
                refused[key] = shortage(order.amount, room, self._jobs.network)
            else:
                hold([key])
                room -= 0 if key in refused else order.amount
        return refused

    def _insert(
        self,
        connection: Connection,
        route: Route,
        jobs: dict[str, tuple[Draft, Order]],
        endpoint: str,
        now: float,
    ) -> None:
        max_amount, markup_bps, payee = self._billing
        rows, bodies = [], []
        for key, (draft, order) in jobs.items():
            terms, body, fees, within = order.terms, order.body, order.fees, draft.claim_within
            claim_by = float(min(terms.expires_at, now + within) if within else terms.expires_at)
            rows.append(
                (
                    *(key, order.job_id, draft.account, payee, route.model, draft.note, endpoint),
                    *(self._jobs.id, markup_bps, max_amount, order.amount, len(body)),
                    *(route.window, terms.designated, terms.rate_in, terms.rate_out),
                    *(terms.expires_at, now, claim_by, draft.fingerprint),
                )
            )
            bodies.append((key, fees.fee_bps, fees.gas_fee, body))
        connection.save(_JOBS, rows)
        connection.save(_ORDERS, bodies)
