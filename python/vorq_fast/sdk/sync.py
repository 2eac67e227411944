"""The SDK's blocking entry points: a login, and the transport for the `openai` package."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing
from decimal import Decimal
from functools import partial
from typing import Any

import httpx
import vorq

from ._private import DEFAULT_BASE_URL, T, TransportHooks
from .client import Client
from .keys import AnyCipher, AnySigner, sdk_signer, signer_from_env
from .orders import DEFAULT_MAX_GAS_FEE


def mint_session_token(
    *,
    signer: AnySigner | None = None,
    base_url: str = DEFAULT_BASE_URL,
    timeout: float = 30.0,
    transport: httpx.BaseTransport | None = None,
) -> str:
    """Logs in, and returns the session's token."""
    adapted = signer_from_env() if signer is None else sdk_signer(signer)
    return vorq.mint_session_token(
        signer=adapted, base_url=base_url, timeout=timeout, transport=transport
    )


class SealingTransport(TransportHooks):
    """A `vorq.SealingTransport` on our client, which `gateway` and `max_gas_fee` are passed to."""

    def __init__(
        self,
        *,
        base_url: str = DEFAULT_BASE_URL,
        signer: AnySigner | None = None,
        cipher: AnyCipher | None = None,
        verifier: vorq.Verifier | None = None,
        timeout: float = 30.0,
        inner_transport: httpx.AsyncBaseTransport | None = None,
        gateway: str | None = None,
        max_gas_fee: str | Decimal = DEFAULT_MAX_GAS_FEE,
    ) -> None:
        super().__init__(base_url=base_url)
        self._new_client = partial(
            Client,
            base_url=base_url,
            signer=signer,
            cipher=cipher,
            verifier=verifier,
            timeout=timeout,
            transport=inner_transport,
            gateway=gateway,
            max_gas_fee=max_gas_fee,
        )

    def _with_client(self, operation: Callable[[vorq.Client], Awaitable[T]]) -> T:
        async def run() -> T:
            async with self._new_client() as client:
                return await operation(client)

        # Inside an event loop this raises RuntimeError, as the SDK's transport does.
        with closing(run()) as work:
            return asyncio.run(work)


def sealing_http_client(
    *, base_url: str = DEFAULT_BASE_URL, timeout: float = 30.0, **options: Any
) -> httpx.Client:
    """For `OpenAI(http_client=...)`. It takes the keywords of `SealingTransport`."""
    transport = SealingTransport(base_url=base_url, timeout=timeout, **options)
    return httpx.Client(base_url=base_url, transport=transport, timeout=timeout)
