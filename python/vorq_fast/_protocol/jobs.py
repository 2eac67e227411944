"""Single jobs: placing an order exactly once, reading and cancelling it, and its result."""

import os
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any, Literal, TypeAlias

from .. import _runtime as runtime
from .._core import Fees, Order, parse_usd
from ..errors import Code, Error
from .batches import Batches
from .catalog import MAX_CLOCK_SKEW, Catalog
from .session import MAX_FILE, Reply, Session, pause, read_url, refusal
from .wire import Lost, Request, WireError, cleaned, in_doubt, name, objects, reading, whole

Reprice: TypeAlias = Callable[[Order, Fees], Awaitable[Order]]
Fund: TypeAlias = Callable[[int], Awaitable[None]]

# How long after an order's expiry a claim from its last second may first show.
LATE_CLAIM = 60

_EXPIRED, _SECOND_LOOK = 5, 2
_DEFAULT_STORAGE = "https://ipfs.filebase.io"
_MOST_REQUOTES = 8
# A new result takes some seconds to show at the gateway.
_FETCH_RETRIES = 7
_JOB_ID = re.compile(r"0x[0-9a-fA-F]{64}")


class Jobs:
    def __init__(
        self, session: Session, catalog: Catalog, batches: Batches, storage: str | None
    ) -> None:
        self._session, self._catalog, self._batches = session, catalog, batches
        if storage is None:
            storage = os.environ.get("VORQ_PIN_GATEWAY", _DEFAULT_STORAGE)
        # An empty string turns the gateway off, as in the SDK.
        self._storage = storage and read_url("storage", storage)
        self.fetch_retries = _FETCH_RETRIES

    async def place(
        self, order: Order, reprice: Reprice, fund: Fund, unsure: bool = False
    ) -> tuple[Order, str | None]:
        """Sends an order until the exchange has it. Returns it as last priced, and its `task_cid`.

        `reprice` is called when the fees have moved, and `fund` when the balance is short.
        `unsure` says that the order may have been sent before. After a lost answer no refusal
        proves anything, since the first copy may still be on its way: an error then has `unsure`.
        """
        lost, requotes, cid = 0, 0, None
        try:
            while True:
                if unsure and (job := await self.get(order.job_id)):
                    return order, _task_cid(job["vorq"])
                if order.needs_upload and cid is None:
                    cid = (await self._batches.upload("input", order.container)).cid
                try:
                    reply = await self._post(order, cid)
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

    async def _post(self, order: Order, cid: str | None) -> Reply:
        body = order.body_with_cid(cid) if cid else order.body
        relayed = not await self._catalog.prepaid()
        return await self._session.call(
            "POST", "/v1/jobs", body, repeat=False, accept=(409,), queued=True, relayed=relayed
        )

    async def _meet(self, order: Order, answer: Any, reprice: Reprice, fund: Fund) -> Order:
        """Of a quote, only the fees are taken: the amount is worked out from the order's terms."""
        fees = await self._catalog.learn(answer)
        order = await reprice(order, fees)
        if await self._catalog.prepaid():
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

        The exchange works out expiry as it reads, so a claim from an order's last second may yet
        show. `first_seen` is when the row first said expired. Without it our clock must be right.
        """
        with reading("job"):
            if whole(row["state"]) < 2 or row["ended_because"] != _EXPIRED:
                return bool(row["state"] >= 2)
            now, expires_at = runtime.now(), whole(row["expires_at"], 53)
        # Far from the order's expiry by any clock, it is enough that the exchange says so twice.
        early = now < expires_at - MAX_CLOCK_SKEW
        if first_seen is None:
            return early or now > expires_at + LATE_CLAIM
        wait = _SECOND_LOOK if early else LATE_CLAIM
        return now > min(first_seen + wait, expires_at + MAX_CLOCK_SKEW + LATE_CLAIM)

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

    async def fetch(self, cid: str, patient: bool = True) -> bytes:
        """A result's bytes, from the storage gateway, which never sees the session's token."""
        if not self._storage:
            raise WireError(Code.RESULT_UNAVAILABLE, "no storage gateway is set", "storage")
        with reading("name for the result"):
            request = Request("GET", f"{self._storage}/ipfs/{name(cid)}", {}, None, MAX_FILE, True)
        for attempt in range(self.fetch_retries + 1 if patient else 1):
            if attempt:
                await pause(attempt - 1)
            try:
                status, _, body = await self._session.send(request)
            except Lost as lost:
                last_status, why = None, f"gave no answer: {cleaned(str(lost))}"
                continue
            if len(body) > MAX_FILE:
                raise WireError(Code.BAD_ANSWER, f"the result is over {MAX_FILE >> 20} MiB")
            if status == 200:
                return body
            last_status, why = status, f"answered {status}"
            if status < 500 and status not in (404, 408, 429):
                break
        error = WireError(Code.RESULT_UNAVAILABLE, f"the storage gateway {why}")
        error.status = last_status
        raise error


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
