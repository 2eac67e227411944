"""The drop-in client: its arguments, a single job, and the balance."""

import asyncio
import json
from typing import Any, Self

import httpx
import vorq

from .. import Fees, Network, Order, Units, canonical_json, quote
from .._core import measure
from .._core import respell as respelled
from .._protocol import Balance, Coordinator
from ..market import Shape
from ._private import DEFAULT_BASE_URL, ChainContext
from .batches import Batches
from .handles import JobHandle
from .http import Http
from .keys import AnyCipher, AnySigner, sdk_cipher, sdk_signer, signer_from_env
from .lines import limits_of
from .models import Models, schema_of
from .orders import Orders, result_key_of, window_of
from .placing import Placer, provider_ids
from .refusals import hiding_arguments, invalid, ordering, sdk_errors
from .schemas import check
from .signing import Signing
from .spending import BalanceKeeper, SpendingLimits, Usd, read_usd


class Client(vorq.Client):
    """A `vorq.Client` that orders under both rule sets, and never pays for a job twice.

    `signer` may also be a `vorq_fast.WalletSigner`, and `cipher` a `vorq_fast.BoxKey`. The limits
    are in USD: no job is signed above `max_amount`, or above its cap plus a tenth plus
    `max_gas_fee`, and no batch above `max_batch_amount`. Under rules 0.3.1 a deposit brings what
    the balance is short plus `top_up`; with `None`, only `deposit` makes one. `rules` names the
    rule set of a registry that is not known.
    """

    @hiding_arguments
    def __init__(
        self,
        *,
        base_url: str = DEFAULT_BASE_URL,
        timeout: float = 30.0,
        max_retries: int = 3,
        signer: AnySigner | None = None,
        cipher: AnyCipher | None = None,
        transport: httpx.AsyncBaseTransport | None = None,
        verifier: vorq.Verifier | None = None,
        gateway: str | None = None,
        max_gas_fee: Usd = "0.10",
        max_amount: Usd = "10",
        max_batch_amount: Usd = "500",
        top_up: Usd | None = "5",
        rules: str | None = None,
        session_token: str | None = None,
    ) -> None:
        # None of the SDK's own networking is set up, and every public method is replaced.
        needs_wallet = signer is None and session_token is None
        self.signer = signer_from_env() if needs_wallet else sdk_signer(signer)
        self.cipher = sdk_cipher(cipher, self.signer)
        self.timeout, self.max_retries, self.verifier = timeout, max_retries, verifier
        signing = Signing(lambda: self.signer)
        self._sender, self._orders = Http(timeout, transport), Orders(signing)
        with sdk_errors():
            self.coordinator = Coordinator(
                self._sender.send,
                base_url,
                None if self.signer is None else signing,
                storage=gateway,
                rules=rules,
                assume="0.2.0",
                token=session_token,
                retries=max_retries,
            )
            self._limits = SpendingLimits(
                max_gas_fee=max_gas_fee, max_amount=max_amount, max_batch_amount=max_batch_amount
            )
            self._purse = BalanceKeeper(self.coordinator, top_up)
        # As the SDK does, since a proxy in front of the coordinator may want it.
        self.coordinator.session.always_auth = True
        self.base_url = self.coordinator.session.url
        self.models: Models = Models(self.coordinator)  # type: ignore[assignment]
        self.batches: Batches = Batches(self, self._orders, self._limits, self._purse)  # type: ignore[assignment]

    @classmethod
    @hiding_arguments
    def from_session_token(cls, token: str, **options: Any) -> Self:
        """A client for a session that was opened elsewhere. It needs a `signer` to order.

        It takes the keywords of `Client`.
        """
        return cls(session_token=token, **options)

    async def submit(
        self,
        model: str,
        input: str | dict[str, Any],
        sla: str = "batch",
        max_rate_in: Usd | None = None,
        max_rate_out: Usd | None = None,
        provider: int | None = None,
        validate_params: bool = True,
        *,
        confidential: bool = False,
        units_out: int | None = None,
        custom_id: str | None = None,
        expect: Shape | None = None,
        respell: bool = True,
    ) -> JobHandle:
        """Orders one job. `expect` is the model's shape, and `respell=False` seals words as given.

        An error raised while the job may exist, a cancellation too, has its `job_id`.
        """
        catalog = self.coordinator.catalog
        request = {"input": input} if isinstance(input, str) else input
        if confidential and self.verifier is None:
            raise invalid("a confidential job needs a client with verifier=vorq.Verifier(...)")
        with sdk_errors():
            result_key, network = result_key_of(self), await catalog.network()
            window = window_of(sla, "sla", network)
            pin = provider_ids(None if provider is None else [provider], "provider")
            limits = limits_of(max_rate_in, max_rate_out, pin, network)
            options: dict[str, Any] = {"units_out": units_out, "expect": expect, "respell": respell}
            text, units = await asyncio.to_thread(_snapshot, request, network, **options)
            if validate_params and (schema := await schema_of(self, model)):
                check(schema, json.loads(text))

            placer = Placer(self.coordinator, self.verifier, window)
            ask = await placer.job(await catalog.model_id(model), units, limits, confidential)
            fees = await catalog.fees()

            def start() -> Any:
                price = quote(text, ask, network, fees, **options)
                self._limits.check_job(price.cap, price.amount, network)
                terms = network, fees, result_key
                return self._orders.start([text], [ask], *terms, custom_id=[custom_id], **options)

            [started] = await asyncio.to_thread(start)
            order = self._orders.finish(started, network, fees)
            await self._purse.spare_the_batches(order.amount)
        note = f"Job {order.job_id} may have been accepted: look for it with client.job()."
        with ordering(note, job_id=order.job_id):
            order, cid = await self.coordinator.jobs.place(order, self._reprice, self._purse.cover)
        return JobHandle(self, order, task_cid=cid)

    async def _reprice(self, order: Order, fees: Fees) -> Order:
        signed, network = order.signed, order.network
        self._limits.check_job(signed.cap, signed.amount(fees), network)
        return order if fees == order.fees else self._orders.pay(signed, network, fees)

    def job(self, job_id: str | Order) -> JobHandle:
        """A handle on an earlier job, by its id or its order. Nothing is fetched yet."""
        return JobHandle(self, job_id)

    async def balance(self) -> Balance:
        """The wallet's prepaid money under rules 0.3.1, in atomic units."""
        with sdk_errors():
            return await self.coordinator.funds.balance()

    async def deposit(self, usd: Usd) -> Balance:
        """Moves `usd` from the wallet. The balance gains that, less the deposit fee."""
        with sdk_errors():
            return await self.coordinator.funds.deposit(await self._atomic(usd))

    async def withdraw(self, usd: Usd) -> Balance:
        """Moves `usd` of the available balance back to the wallet."""
        with sdk_errors():
            return await self.coordinator.funds.withdraw(await self._atomic(usd))

    async def _atomic(self, usd: Usd) -> int:
        return read_usd(usd, "usd", (await self.coordinator.catalog.network()).decimals)

    async def chain_context(self) -> ChainContext:
        """The chain and its contracts, read once."""
        with sdk_errors():
            return ChainContext.from_wire(await self.coordinator.catalog.chain())

    async def fetch_blob(self, cid: str) -> bytes:
        """An object's bytes, from the result storage."""
        with sdk_errors():
            return await self.coordinator.jobs.fetch(cid)

    async def aclose(self) -> None:
        await self._sender.close()

    async def __aenter__(self) -> Self:
        return self


def _snapshot(
    request: Any, network: Network, units_out: int | None, expect: Shape | None, respell: bool
) -> tuple[bytes, Units]:
    """The JSON that will be sealed, whatever becomes of `request`, and its units."""
    text = respelled(request, network, units_out, expect) if respell else canonical_json(request)
    return text, measure(text, network, units_out, expect, respell=respell)
