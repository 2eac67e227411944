"""The drop-in client, and how it places a single job."""

import asyncio
from decimal import Decimal
from typing import Any, Self, cast

import httpx
import vorq

from .. import count_units
from ._private import DEFAULT_BASE_URL, MAX_SUBMIT_ATTEMPTS, Coordinator, usd_arg, usd_atomic
from .batches import Batches
from .handles import JobHandle
from .keys import AnyCipher, AnySigner, keys_of, sdk_cipher, sdk_signer, signer_from_env
from .orders import DEFAULT_MAX_GAS_FEE, GasLimit, Orders, Unpaid, Window
from .refusals import as_validation_error, bad_answer, invalid
from .schemas import check, schema_of


class Client(vorq.Client):
    """A `vorq.Client` whose counting, sealing and signing run in Rust.

    `signer` may also be a `vorq_fast.WalletSigner`, and `cipher` a `vorq_fast.BoxKey`. No payment
    is signed above an order's cap, plus a tenth of it, plus `max_gas_fee` in USD.
    """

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
        max_gas_fee: str | Decimal = DEFAULT_MAX_GAS_FEE,
    ) -> None:
        adapted = signer_from_env() if signer is None else sdk_signer(signer)
        super().__init__(
            base_url=base_url,
            timeout=timeout,
            max_retries=max_retries,
            signer=adapted,
            cipher=sdk_cipher(cipher, adapted),
            transport=transport,
            verifier=verifier,
            gateway=gateway,
        )
        self._take_over(max_gas_fee)

    @classmethod
    def from_session_token(
        cls,
        token: str,
        *,
        base_url: str = DEFAULT_BASE_URL,
        timeout: float = 30.0,
        max_retries: int = 3,
        signer: AnySigner | None = None,
        cipher: AnyCipher | None = None,
        transport: httpx.AsyncBaseTransport | None = None,
        verifier: vorq.Verifier | None = None,
        gateway: str | None = None,
        max_gas_fee: str | Decimal = DEFAULT_MAX_GAS_FEE,
    ) -> Self:
        """A client for a session that was opened elsewhere. It needs a `signer` to order."""
        adapted = sdk_signer(signer)
        made = super().from_session_token(
            token,
            base_url=base_url,
            timeout=timeout,
            max_retries=max_retries,
            signer=adapted,
            cipher=sdk_cipher(cipher, adapted),
            transport=transport,
            verifier=verifier,
            gateway=gateway,
        )
        client = cast(Self, made)
        client._take_over(max_gas_fee)
        return client

    def _take_over(self, max_gas_fee: str | Decimal) -> None:
        self._gas_limit = GasLimit(max_gas_fee)
        self.batches = Batches(self, self._gas_limit)

    def job(self, job_id: str) -> vorq.JobHandle:
        """A handle on an earlier job. Nothing is fetched yet."""
        return JobHandle(self, job_id)

    async def submit(
        self,
        model: str,
        input: str | dict[str, Any],
        sla: str = "batch",
        max_rate_in: str | Decimal | None = None,
        max_rate_out: str | Decimal | None = None,
        provider: int | None = None,
        validate_params: bool = True,
        *,
        confidential: bool = False,
        units_out: int | None = None,
        custom_id: str | None = None,
    ) -> vorq.JobHandle:
        """As the SDK's. A rate with no `max_rate_*` is whatever the coordinator names."""
        request = {"input": input} if isinstance(input, str) else input
        max_rate_in = usd_arg(max_rate_in, "max_rate_in")
        max_rate_out = usd_arg(max_rate_out, "max_rate_out")
        keys, coordinator = keys_of(self), Coordinator(self)
        if confidential and self.verifier is None:
            raise invalid("a confidential job needs a client with verifier=vorq.Verifier(...)")
        with as_validation_error():
            window, units = Window.read(sla), count_units(request, units_out)
            if validate_params and (schema := await schema_of(self, model)):
                check(schema, request)
            ctx = await self.chain_context()
            orders = Orders(coordinator, *keys, ctx, window, self._gas_limit)
            max_in = usd_atomic(max_rate_in, "max_rate_in", ctx.decimals)
            max_out = usd_atomic(max_rate_out, "max_rate_out", ctx.decimals)
            model_id = await coordinator.model_id(model)
            box_key, designated, rate_in, rate_out = await coordinator.market(
                provider, confidential, model, model_id, window.name,
                units.units_in, units.units_out, max_in, max_out, ctx,
            )  # fmt: skip
            ask = orders.ask(model_id, designated, box_key, rate_in, rate_out)
            [sealed] = await asyncio.to_thread(
                orders.seal, [request], [ask], units_out=[units_out], custom_id=[custom_id]
            )
            job = await self._post(coordinator, orders, orders.sign(*sealed))
        return coordinator.handle(JobHandle, job, window.name)

    async def _post(self, coordinator: Coordinator, orders: Orders, order: Unpaid) -> Any:
        """Pays the quote and posts the job. A new quote changes the payment and nothing else."""
        about = order.job_id, await self.chain_context(), order.expires_at
        amount, _ = await coordinator.challenge(order.fields, *about)
        container: dict[str, str] = {}
        for _attempt in range(MAX_SUBMIT_ATTEMPTS):
            # Sign before uploading: a signer may be slow, and an unattached upload is soon swept.
            payment = orders.pay(order, amount)
            container = container or await coordinator.container_field(order.container)
            answer = await coordinator.post_job(order.fields | container | payment, order.job_id)
            if isinstance(answer, dict):  # The connection dropped, but the job had landed.
                return answer
            if answer.status_code == 402:
                raise bad_answer("the coordinator asked for payment of a paid order", 402)
            body = answer.json()
            if answer.is_success:
                return body
            if not isinstance(body, dict) or "quote" not in body:
                raise coordinator.error(answer)
            amount = coordinator.quoted_amount(body, *about)
        raise bad_answer(f"the coordinator re-quoted the job {MAX_SUBMIT_ATTEMPTS} times", 409)
