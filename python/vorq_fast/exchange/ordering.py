"""Builds a job's orders: the first from the caller's request, and later ones from the store's."""

import json
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from .. import _runtime as runtime
from .._core import Ask, BatchLine, Fees, Order, OrderBuilder, StoreKey, WalletSigner, format_usd
from ..errors import Code, Error
from .rows import OutOfStep
from .state import OpenJob
from .tasks import off_loop
from .wallet import WalletStore

# The core keeps the GIL while it reads requests and hands orders over, so it gets this many a call.
_ORDERS_A_STEP = 256
_LABEL_BYTES = 16


class Request(NamedTuple):
    """A request, and all that decides how it is sealed."""

    body: bytes | BatchLine
    units_out: Any
    expect: Any
    respell: bool
    custom_id: str | None = None

    def size(self) -> int:
        return len(self.body.request if isinstance(self.body, BatchLine) else self.body)


class Rebuild(NamedTuple):
    """A stored job, and the ask to order it at. `expires_at` is by default the usual one."""

    job: OpenJob
    ask: Ask
    expires_at: int | None = None


class OrderMaker:
    def __init__(self, signer: WalletSigner, wallet: WalletStore, max_amount: int) -> None:
        self._key, self._wallet = StoreKey(signer), wallet
        builder = partial(OrderBuilder, signer, wallet.network)
        self._first_builder = lru_cache(2)(partial(builder, max_amount=format_usd(max_amount)))
        # A stored job is held to the limit that it was stored with, by `rows.apply`.
        self._builder = lru_cache(2)(builder)

    def first(
        self, requests: Sequence[Request], asks: Sequence[Ask], fees: Fees
    ) -> list[Order | Error]:
        """Each order is a new job. This blocks."""
        random = runtime.random_bytes(_LABEL_BYTES * len(requests))
        labels = [random[at : at + _LABEL_BYTES] for at in range(0, len(random), _LABEL_BYTES)]
        recipes = [_recipe(*each) for each in zip(requests, asks, labels, strict=True)]
        return self._build(self._first_builder(fees), recipes)

    def encrypt(self, request: Request, job_id: str) -> bytes:
        """The form in which the store keeps a request: a line of options, and then its JSON."""
        body, units_out, expect, respell, custom_id = request
        if isinstance(body, BatchLine):
            units_out = body.units_out if units_out is None else units_out
            expect, custom_id = expect or body.expect, body.custom_id
            body = body.ordered
        units_out = None if units_out is None else int(units_out)
        options = json.dumps([units_out, expect, respell, custom_id]).encode()
        return self._key.encrypt(job_id, b"\n".join((options, body)))

    async def again(self, rebuilds: list[Rebuild], fees: Fees) -> list[Order | Error]:
        """The next order of each job.

        Its id follows from the job, how many orders it has had, and the provider's key. So the
        order can be found again even if the commit that recorded it is lost.
        """
        stored = await self._wallet.requests({job.key for job, _, _ in rebuilds})

        def build() -> list[Order | Error]:
            recipes = [self._stored_recipe(each, stored[each.job.key]) for each in rebuilds]
            readable = [each for each in recipes if not isinstance(each, Error)]
            built = iter(self._build(self._builder(fees), readable))
            return [each if isinstance(each, Error) else next(built) for each in recipes]

        if any(job.key not in stored for job, _, _ in rebuilds):
            raise OutOfStep
        return await off_loop(sum(job.order.size for job, _, _ in rebuilds), build)

    def _stored_recipe(self, rebuild: Rebuild, encrypted: bytes) -> Any:
        job, ask, expires_at = rebuild
        try:
            options, _, body = self._key.decrypt(job.id, encrypted).partition(b"\n")
        except Error as error:
            return Error(Code.LEDGER_CORRUPT, error.reason)
        label = f"{job.id} {len(job.progress.past_orders)}".encode()
        return _recipe(Request(body, *json.loads(options)), ask, label, expires_at)

    def reprice(self, order: Order, fees: Fees) -> Order:
        return self._builder(fees).reprice(order)

    def _build(self, builder: OrderBuilder, recipes: list[Any]) -> list[Order | Error]:
        built: list[Order | Error] = []
        for start in range(0, len(recipes), _ORDERS_A_STEP):
            some = recipes[start : start + _ORDERS_A_STEP]
            built += self._key.build(builder, some, int(runtime.now()))
        return built


def _recipe(request: Request, ask: Ask, label: bytes, expires_at: int | None = None) -> Any:
    keywords = request.units_out, request.custom_id, expires_at, request.expect
    return request.body, ask, label, keywords, request.respell
