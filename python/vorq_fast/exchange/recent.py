"""The orders that a driver has in memory, which spares it reading them back from the store."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping

from .._core import Order
from .._store import Connection
from .wallet_jobs import MOST_BYTES_AT_ONCE, WalletJobs


class RecentOrders:
    """It lasts one turn at driving, in which nobody else can re-price an order.

    An order is added before it is stored, and dropped before it is re-priced, so it is never
    older than the store's. Only the event loop changes what is here.
    """

    def __init__(self, jobs: WalletJobs) -> None:
        self._jobs, self._size = jobs, 0
        self._orders: OrderedDict[str, Order] = OrderedDict()

    def __contains__(self, id: str) -> bool:
        return id in self._orders

    def add(self, orders: Iterable[Order]) -> None:
        for order in orders:
            self._orders[order.job_id] = order
            self._size += len(order.body)
        while self._size > MOST_BYTES_AT_ONCE:
            self._size -= len(self._orders.popitem(last=False)[1].body)

    def drop(self, ids: Iterable[str]) -> None:
        for id in ids:
            if order := self._orders.pop(id, None):
                self._size -= len(order.body)

    def read(self, connection: Connection, ids: Mapping[str, str]) -> dict[str, Order]:
        """The order of each key, given its job's id."""
        found = {key: order for key, id in ids.items() if (order := self._orders.get(id))}
        return found | self._jobs.orders(connection, ids.keys() - found.keys())
