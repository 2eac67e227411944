"""Compares a wallet's jobs in a store with its orders on the exchange. It changes nothing."""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack
from typing import Any, Literal, NamedTuple

from .. import _runtime as runtime
from .._core import Fees, Network, Terms, settle_row
from .._protocol import Coordinator, reading
from .._protocol.job_rows import State, read_job_row
from ..errors import Code, Error
from .journal import Journal
from .records import Record
from .transport import Transport
from .wallet import WalletStore

Kind = Literal["not_in_store", "not_on_exchange", "still_open", "not_billed", "paid_differs"]

_TIMEOUT_SECONDS = 90
_CHARGEABLE, _UNPAID = ("open", "claimed"), ("cancelled", "expired")


class Difference(NamedTuple):
    """`id` is the job's, or the order's if the store has no job for it. Amounts are atomic."""

    kind: Kind
    id: str
    account: str | None
    paid_in_store: int
    paid_on_exchange: int
    message: str


class Comparison(NamedTuple):
    jobs: int
    orders: int
    differences: list[Difference]


class _Order(NamedTuple):
    """An order as the exchange shows it. `placed_at` is worked out from its expiry."""

    state: State
    paid: int
    placed_at: int


async def reconcile(
    journal: Journal, url: str, rules: str | None, owners: Iterable[str], since: float
) -> Comparison:
    """For the store's wallets on this exchange, and `owners`, from the time `since` on."""
    async with AsyncExitStack() as stack:
        transport = runtime.CURRENT.get().transport(lambda: Transport(_TIMEOUT_SECONDS))
        stack.push_async_callback(transport.close)
        coordinator = Coordinator(transport.send, url, storage="", rules=rules)
        network = await coordinator.catalog.network()
        known = {each.id: each.owner for each in await runtime.to_thread(journal.wallets)}
        wallets = [WalletStore(journal.store, each, network) for each in known.values()]
        wallets = [wallet for wallet in wallets if wallet.id in known]
        wallets += [WalletStore(journal.store, each, network) for each in owners]
        if not wallets:
            reason = "no wallet has used this store on this exchange: name one with --owner"
            raise Error(Code.WRONG_NETWORK, reason)
        jobs, orders, differences = 0, 0, []
        for wallet in {wallet.id: wallet for wallet in wallets}.values():
            state = await wallet.state() if wallet.id in known else None
            driven = bool(state and state.driver and state.lease_until > runtime.now())
            one = await _compare(coordinator, journal, wallet, since, driven)
            jobs, orders = jobs + one.jobs, orders + one.orders
            differences += one.differences
        return Comparison(jobs, orders, differences)


async def _compare(
    coordinator: Coordinator, journal: Journal, wallet: WalletStore, since: float, driven: bool
) -> Comparison:
    """With `driven`, a client is following the open jobs, and will catch up with them by itself.

    An order is stored before it is sent, so the store is read last, and cannot seem to lack one.
    """
    network = wallet.network
    listed: dict[str, _Order] = {}
    differences: list[Difference] = []
    async for rows in coordinator.session.pages(f"/evm/jobs?owner={wallet.owner}&", "jobs"):
        listed |= dict(_read_order(row, network) for row in rows)
    jobs, orders = 0, len(listed)
    async for record in _records(journal, wallet.id):
        ids = list(dict.fromkeys((*record.order_ids, record.id, record.order_id)))
        own = {id: listed.pop(id) for id in ids if id in listed}
        jobs += 1
        if record.created_at >= since and _difference(record, own, driven):
            # A list can miss an order, and this one may have moved on since.
            found = [await coordinator.jobs.get(id) for id in ids]
            own = dict(_read_order(job, network) for job in found if job)
            differences += filter(None, [_difference(record, own, driven)])
    for id, order in listed.items():
        if order.state not in _UNPAID and order.placed_at >= since:
            why = f"the wallet has this order ({order.state}), and the store has no job for it"
            differences.append(Difference("not_in_store", id, None, 0, order.paid, why))
    return Comparison(jobs, orders, differences)


async def _records(journal: Journal, wallet: int) -> AsyncIterator[Record]:
    after = ""
    while page := await runtime.to_thread(journal.records, after):
        after = page[-1].key
        for record in page:
            if record.wallet == wallet:
                yield record


def _difference(record: Record, orders: Mapping[str, _Order], driven: bool) -> Difference | None:
    ours = record.paid.total if record.paid else 0
    theirs = sum(order.paid for order in orders.values())
    latest = orders.get(record.order_id)

    def differs(kind: Kind, message: str) -> Difference:
        return Difference(kind, record.id, record.account, ours, theirs, message)

    if record.ending is None:
        if driven and not record.trouble:
            return None
        if latest is None and record.stage in ("queued", "in_progress"):
            return differs("not_on_exchange", "the exchange does not know this open job's order")
        if latest and latest.paid:
            return differs("not_billed", "it has ended on the exchange; a client will bill it")
        return None
    if any(order.state in _CHARGEABLE for order in orders.values()):
        return differs("still_open", f"it is {record.status} here, but can still be charged")
    if ours and not orders:
        return differs("not_on_exchange", "it was billed, and the exchange has no order of it")
    if ours != theirs:
        return differs("paid_differs", "the wallet paid another amount than the store says")
    return None


def _read_order(raw: dict[str, Any], network: Network) -> tuple[str, _Order]:
    row = read_job_row(raw)
    provider, rates, expires_at = row.bid()
    with reading("job"):
        facts, paid = raw.get("vorq", raw), 0
        if row.state not in (*_CHARGEABLE, *_UNPAID):
            priced = rates.rate_in, rates.rate_out, facts["units_in"], facts["units_out"]
            about = facts["model_id"], facts["sla_secs"], *priced, provider, expires_at
            # The row states its own fees, and the commitment has no part in the bill.
            terms, fees = Terms(bytes(32), *about), Fees(0, facts["gas_fee"])
            paid = settle_row(terms, facts["job_id"], network, fees, raw).total
        return facts["job_id"].lower(), _Order(row.state, paid, expires_at - facts["sla_secs"])
