"""Handles on jobs and batches, which deliver every result that can be read."""

import asyncio
import io
import json
from collections.abc import Callable
from itertools import islice
from typing import Any

import httpx
import vorq

from .._core import require_loadable
from ._private import BatchHooks, Callback, Coordinator, JobHooks, dispatch, result_from_batch_line
from .results import Result, UnreadableResult, sdk_result

_FETCHES_AT_ONCE = 16


class JobHandle(JobHooks):
    async def _deliver_job(
        self, client: vorq.Client, job: dict[str, Any], cipher: vorq.Cipher | None
    ) -> Result:
        blob = await _fetch(client, job.get("result_cid"))
        terms = job.get("vorq") or {}
        return sdk_result(blob, cipher, job["id"], terms.get("provider_id"), terms)


class BatchHandle(BatchHooks):
    async def consume(
        self,
        on_result: Callable[[Result], Any],
        on_error: Callable[[vorq.JobError], Any] | None = None,
        timeout: float | None = None,
    ) -> None:
        """As the SDK's. Without `on_error`, an unreadable result raises once the rest is out."""
        errors: list[vorq.JobError] = []
        await super().consume(on_result, errors.append if on_error is None else on_error, timeout)
        for error in errors:
            if isinstance(error, UnreadableResult):
                raise error.error

    async def _deliver_file(
        self,
        client: vorq.Client,
        file_id: str,
        on_result: Callback,
        on_error: Callback,
        tasks: list[asyncio.Task[Any]],
    ) -> None:
        file = await Coordinator(client).request("GET", f"/v1/files/{file_id}/content")
        rows = (line for line in io.BytesIO(file.content) if line.strip())
        while some := list(islice(rows, _FETCHES_AT_ONCE)):
            outcomes = await asyncio.gather(*(_outcome(client, row) for row in some))
            outages = [o for o in outcomes if isinstance(o, UnreadableResult) and _is_outage(o)]
            if len(outages) == _FETCHES_AT_ONCE:
                # The storage gateway serves nobody. Retrying it for every row would take hours.
                raise outages[0].error
            for outcome in outcomes:
                failed = isinstance(outcome, vorq.JobError)
                await dispatch(on_error if failed else on_result, outcome, tasks)


def _is_outage(failure: UnreadableResult) -> bool:
    status, cause = failure.error.status_code or 0, failure.error.__cause__
    return status == 429 or status >= 500 or isinstance(cause, httpx.TransportError)


async def _fetch(client: vorq.Client, cid: object) -> bytes:
    if not cid or not isinstance(cid, str):
        raise vorq.ResultIntegrityError("the job is completed, but has no result_cid to fetch")
    try:
        return await client.fetch_blob(cid)
    except httpx.HTTPError as error:
        raise vorq.VorqError(f"{cid!r} was not fetched: {error!r}", type="api_error") from error


async def _outcome(client: vorq.Client, line: bytes) -> Result | vorq.JobError:
    row: dict[str, Any] = {}
    job_id = None
    try:
        row = _row(line)
        terms = row.get("vorq") or {}
        job_id = terms.get("job_id")
        if row.get("error"):
            return result_from_batch_line(row)
        blob = await _fetch(client, terms.get("result_cid"))
        return sdk_result(blob, client.cipher, job_id, terms.get("provider"), terms)
    except vorq.VorqError as error:
        return UnreadableResult(
            str(error), error.type or "api_error", job_id, None, row, error=error
        )


def _row(line: bytes) -> dict[str, Any]:
    try:
        require_loadable(line)
        row = json.loads(line)
    except ValueError:
        row = None
    if isinstance(row, dict) and all(isinstance(row.get(k) or {}, dict) for k in ("vorq", "error")):
        return row
    raise vorq.ResultIntegrityError("a row of the batch's result file is malformed")
