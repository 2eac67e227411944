"""Single jobs: placing an order exactly once, reading and cancelling it, and its result."""

import os
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from ipaddress import ip_address
from typing import Any, Literal, TypeAlias
from urllib.parse import urlsplit

from .. import _runtime as runtime
from .._core import Fees, Order, parse_usd
from ..errors import Code, Error
from .batches import BatchCalls
from .catalog import Catalog
from .era import expiry_is_final
from .job_rows import EXPIRED
from .session import MAX_FILE, Guard, Reply, Session, pause, read_url, refusal
from .wire import Answer, Lost, Request, WireError, cleaned, in_doubt, name, objects, reading, whole

Reprice: TypeAlias = Callable[[Order, Fees], Awaitable[Order]]
Fund: TypeAlias = Callable[[int], Awaitable[None]]

_DEFAULT_STORAGE = "https://ipfs.filebase.io"
_MOST_REQUOTES = 8
# A new result takes some seconds to show in the storage.
_FETCH_RETRIES = 7
_JOB_ID = re.compile(r"0x[0-9a-fA-F]{64}")


class Jobs:
    def __init__(
        self, session: Session, catalog: Catalog, batches: BatchCalls, storage: str | None
    ) -> None:
        self._session, self._catalog, self._batches = session, catalog, batches
        if storage is None:
            # The public storage cannot have the results of a stand-in on this machine.
            default = session.url if _is_loopback(session.url) else _DEFAULT_STORAGE
            storage = os.environ.get("VORQ_PIN_GATEWAY", default)
        # An empty string turns the storage off, as in the SDK.
        self._storage = storage and read_url("storage", storage)

    async def place(
        self,
        order: Order,
        reprice: Reprice,
        fund: Fund,
        unsure: bool = False,
        guard: Guard | None = None,
    ) -> tuple[Order, str | None]:
        """Sends an order until the exchange has it. Returns it as last priced, and its `task_cid`.

        `reprice` is called when the fees have moved, and `fund` when the balance is short.
        `unsure` says that the order may have been sent before. After a lost answer no refusal
        proves anything, since the first copy may still be on its way: an error then has `unsure`.
        `guard` is awaited just before each copy goes out, and may raise to stop it.
        """
        lost, requotes, cid = 0, 0, None
        try:
            while True:
                if unsure and (job := await self.get(order.job_id)):
                    return order, _task_cid(job["vorq"])
                if order.needs_upload and cid is None:
                    cid = (await self._batches.upload("input", order.container)).cid
                try:
                    reply = await self._post(order, cid, guard)
                    unsure |= reply.unsure
                    quote, task_cid = _verdict(reply, order)
                except WireError as error:
                    unsure, lost = unsure or error.unsure, lost + 1
                    if error.wire_code == "unknown_container":
                        cid = None
                    elif not error.unsure:
                        raise
                    if lost > self._session.retries:
                        raise
                    await pause(lost - 1)
                    continue
                if quote is None:
                    return order, task_cid
                if (requotes := requotes + 1) > _MOST_REQUOTES:
                    reason = "the exchange answers each submission with a new quote"
                    raise WireError(Code.EXCHANGE_UNAVAILABLE, reason)
                # The balance may be short only because the first copy has reserved it.
                if unsure and (job := await self.get(order.job_id)):
                    return order, _task_cid(job["vorq"])
                order = await self._meet(order, quote, reprice, fund)
        except Error as error:
            if not unsure:
                if isinstance(error, WireError):
                    error.unsure = False  # An upload or a deposit may be in doubt, but no job.
                raise
            what = f"job {order.job_id} may have been accepted"
            doubt = in_doubt(error, what, order.job_id)
        try:
            job = await self.get(order.job_id)
        except WireError:
            job = None
        if job is None:
            raise doubt
        return order, _task_cid(job["vorq"])

    async def _post(self, order: Order, cid: str | None, guard: Guard | None) -> Reply:
        body = order.body_with_cid(cid) if cid else order.body
        relayed = (await self._catalog.era()).relayed
        return await self._session.call(
            "POST",
            "/v1/jobs",
            body,
            repeat=False,
            accept=(409,),
            queued=True,
            relayed=relayed,
            guard=guard,
        )

    async def _meet(self, order: Order, answer: Any, reprice: Reprice, fund: Fund) -> Order:
        """Of a quote, only the fees are taken: the amount is worked out from the order's terms."""
        fees = await self._catalog.learn(answer)
        order = await reprice(order, fees)
        if (await self._catalog.era()).prepaid:
            decimals = (await self._catalog.network()).decimals
            with reading("quote"):
                short = parse_usd(answer["quote"]["balance"], decimals) < order.amount
            if short:
                await fund(order.amount)
        return order

    async def get(self, job_id: str) -> dict[str, Any] | None:
        """The job, or `None` if the exchange has none of this id."""
        try:
            job = (await self._session.call("GET", _path(job_id))).data
        except WireError as error:
            if _not_found(error):
                return None
            raise
        with reading("job"):
            if job["vorq"]["job_id"].lower() != job_id.lower():
                raise ValueError
            return objects([job])[0]

    @staticmethod
    def ended(row: Any, first_seen: float | None = None) -> bool:
        """Whether a job can no longer be charged, by its flat row or its `vorq` member.

        `first_seen` is when the row first said expired.
        """
        with reading("job"):
            if whole(row["state"]) < 2 or row["ended_because"] != EXPIRED:
                return bool(row["state"] >= 2)
            return expiry_is_final(whole(row["expires_at"], 53), first_seen, runtime.now())

    def pages(self, state: str) -> AsyncGenerator[list[dict[str, Any]], None]:
        """The wallet's jobs in a state, newest first. Rows move, so a list may miss a job."""
        query = f"owner={self._session.wallet.address}&state={state}&order=newest&"
        return self._session.pages(f"/evm/jobs?{query}", "jobs")

    async def cancel(self, job_id: str) -> Literal["cancelled", "closed", "leased", "unknown"]:
        """`closed`: claimed or ended, perhaps by a copy of this request. `leased`: try later.

        Under rules 0.2.0 a job that has ended answers `cancelled` too, so read it afterwards.
        """
        path, issued_at = f"{_path(job_id)}/cancel", int(runtime.now())
        network = await self._catalog.network()
        signature = self._session.wallet.sign_cancel(job_id, issued_at, network)
        try:
            await self._session.call("POST", path, {"issued_at": issued_at, "signature": signature})
        except WireError as error:
            if error.wire_code in ("NotOpen", "NotCancellable"):
                return "closed"
            if error.wire_code == "order_leased":
                return "leased"
            if _not_found(error) or error.wire_code == "NotTheOwner":
                return "unknown"
            raise
        return "cancelled"

    async def request_result(self, cid: str) -> Answer:
        """Asks the result storage once, or raises `Lost`. It never sees the session's token."""
        if not self._storage:
            raise WireError(Code.RESULT_UNAVAILABLE, "no result storage is set", "storage")
        with reading("name for the result"):
            request = Request("GET", f"{self._storage}/ipfs/{name(cid)}", {}, None, MAX_FILE, True)
        answer = await self._session.send(request)
        if len(answer.body) > MAX_FILE:
            raise WireError(Code.BAD_ANSWER, f"the result is over {MAX_FILE >> 20} MiB")
        return answer

    async def fetch(self, cid: str) -> bytes:
        """A result's bytes, after a few tries at the most."""
        for attempt in range(_FETCH_RETRIES + 1):
            if attempt:
                await pause(attempt - 1)
            try:
                answer = await self.request_result(cid)
            except Lost as lost:
                error = not_served(lost)
                continue
            if answer.status == 200:
                return answer.body
            error = not_served(answer)
            if answer.status < 500 and answer.status not in (404, 408, 429):
                break
        raise error


def not_served(why: Answer | Lost) -> WireError:
    if isinstance(why, Lost):
        reason = f"the result storage gave no answer: {cleaned(str(why))}"
        return WireError(Code.RESULT_UNAVAILABLE, reason)
    error = WireError(Code.RESULT_UNAVAILABLE, f"the result storage answered {why.status}")
    error.status = why.status
    return error


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _verdict(reply: Reply, order: Order) -> tuple[Any, str | None]:
    """A submission's new quote, or else `None` and the `task_cid` if the answer has one."""
    data = reply.data if isinstance(reply.data, dict) else {}
    if reply.status == 409 and "quote" in data:
        return data, None
    if reply.status != 409 and str(data.get("job_id")).lower() == order.job_id:
        return None, _task_cid(data)
    error = refusal(reply, data)
    if error.wire_code == "DuplicateJob":
        return None, None
    raise error


def _path(job_id: str) -> str:
    if not (isinstance(job_id, str) and _JOB_ID.fullmatch(job_id)):
        raise Error(Code.INVALID_FIELD, "must be 0x and 64 hex digits", "job_id")
    return f"/v1/jobs/{job_id}"


def _not_found(error: WireError) -> bool:
    """A proxy's 404 says nothing of the job."""
    return error.status == 404 and error.code == Code.EXCHANGE_REFUSED


def _task_cid(row: dict[str, Any]) -> str | None:
    return cleaned(row.get("task_cid"))
