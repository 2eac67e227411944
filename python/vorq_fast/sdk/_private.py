"""Every private name of the SDK that we call or override. Recheck this file for a new version."""

from abc import ABC, abstractmethod
from asyncio import Task
from collections.abc import Awaitable, Callable
from types import SimpleNamespace
from typing import Any, TypeVar

import vorq
from vorq._batches import Batches as Batches
from vorq._batches import BatchHandle, _allow_list_of, _dispatch, _provider_id_of
from vorq._client import DEFAULT_BASE_URL as DEFAULT_BASE_URL
from vorq._client import MAX_SUBMIT_ATTEMPTS as MAX_SUBMIT_ATTEMPTS
from vorq._client import _SealMemo
from vorq._money import format_usd as format_usd
from vorq._money import usd_arg as usd_arg
from vorq._money import usd_atomic as usd_atomic
from vorq._money import wire_atomic as wire_atomic
from vorq._money import wire_usd as wire_usd
from vorq._params import check_input as check_input
from vorq._results import result_from_batch_line as result_from_batch_line
from vorq._sla import window_from_seconds as window_from_seconds
from vorq._terms import ChainContext as ChainContext
from vorq._terms import OrderTerms as OrderTerms

from .. import WalletSigner

T = TypeVar("T")
Callback = Callable[[Any], Any] | None

allow_list, provider_id, dispatch = _allow_list_of, _provider_id_of, _dispatch


def wallet_of(signer: vorq.WalletSigner) -> WalletSigner:
    return WalletSigner(signer._account.key)


class Coordinator:
    """A client's networking. It remembers model ids and provider keys, so make one per submit."""

    def __init__(self, client: vorq.Client) -> None:
        self._client, self._memo = client, _SealMemo()
        self.request = client._request
        self.error = client._error
        self.upload = client._upload_file
        self.expiry = client._expires_at
        self.market = client._market
        self.challenge = client._challenge
        self.quoted_amount = client._quote
        self.container_field = client._container_field
        self.post_job = client._send_complete

    async def model_id(self, model: str) -> int:
        return await self._memo.model_id(self._client, model)

    async def box_key(self, provider: int) -> str:
        """A provider's key, or for provider 0 the verified escrow key."""
        return (await self._client._recipient(provider or None, False, self._memo))[0]

    async def fees(self, order: dict[str, Any], decimals: int) -> tuple[int, int]:
        """The gas fee and `fee_bps` that are quoted for a signed order."""
        line: Any = SimpleNamespace(vorq=order)
        return await self._client.batches._fees(line, decimals)

    def handle(self, kind: Callable[..., T], job: dict[str, Any], window: str) -> T:
        stock = self._client._handle_from_job(job, window)
        return kind(self._client, stock.id, sla=stock._sla, job=job, task_cid=stock.task_cid)


class JobHooks(vorq.JobHandle, ABC):
    async def _settled_result(self, job: dict[str, Any]) -> Any:
        return await self._deliver_job(self._client, job, self._cipher)

    @abstractmethod
    async def _deliver_job(
        self, client: vorq.Client, job: dict[str, Any], cipher: vorq.Cipher | None
    ) -> Any: ...


class BatchHooks(BatchHandle, ABC):
    async def _read_file(
        self, file_id: str, on_result: Callback, on_error: Callback, tasks: list[Task[Any]]
    ) -> None:
        await self._deliver_file(self._client, file_id, on_result, on_error, tasks)

    @abstractmethod
    async def _deliver_file(
        self,
        client: vorq.Client,
        file_id: str,
        on_result: Callback,
        on_error: Callback,
        tasks: list[Task[Any]],
    ) -> None: ...


class TransportHooks(vorq.SealingTransport, ABC):
    def _run(self, fn: Callable[[vorq.Client], Awaitable[T]]) -> T:
        return self._with_client(fn)

    @abstractmethod
    def _with_client(self, operation: Callable[[vorq.Client], Awaitable[T]]) -> T: ...
