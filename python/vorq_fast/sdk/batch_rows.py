"""Accounts for each line of an ended batch exactly once, whatever its result files say."""

import asyncio
import io
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from .._core import require_loadable
from .._protocol import Coordinator, reading
from .handles import Row

AT_ONCE = 16
_MISSING = {"code": "missing", "message": "the exchange has no row and no job for this line"}


class LineEnd(NamedTuple):
    """`row` is from the batch's files. `job` is the job itself, where the row is not enough."""

    job_id: str
    row: Row
    job: Row | None = None


async def job_ids_of(coordinator: Coordinator, batch: Row) -> list[str]:
    """From the batch's input file: nothing else lists them."""
    with reading("batch"):
        file_id = batch["input_file_id"]
    content = await coordinator.batches.content(file_id)
    with reading("input file"):
        return await asyncio.to_thread(lambda: [row["job_id"].lower() for row in _objects(content)])


async def endings(coordinator: Coordinator, batch: Row, job_ids: list[str] | None) -> list[LineEnd]:
    """In the order of the lines. Only an output row is final, so other lines' jobs are read."""
    rows: dict[str | int, Row] = {}
    for file_id in filter(None, (batch.get("output_file_id"), batch.get("error_file_id"))):
        await asyncio.to_thread(_collect, await coordinator.batches.content(file_id), rows)
    if job_ids is None:
        named = [key for key, row in rows.items() if isinstance(key, str) and not row.get("error")]
        with reading("batch"):
            whole = len(named) == len(rows) == batch["request_counts"]["total"]
        job_ids = named if whole else await job_ids_of(coordinator, batch)

    missing = {"error": _MISSING, "vorq": {"job_id": None}}
    found = [
        LineEnd(job_id, rows.get(job_id) or rows.get(line, missing))
        for line, job_id in enumerate(job_ids, 1)
    ]
    doubtful = [place for place, ending in enumerate(found) if ending.row.get("error")]
    for start in range(0, len(doubtful), AT_ONCE):
        some = doubtful[start : start + AT_ONCE]
        jobs = await asyncio.gather(*(coordinator.jobs.get(found[at].job_id) for at in some))
        for place, job in zip(some, jobs, strict=True):
            found[place] = found[place]._replace(job=job)
    return found


def _collect(content: bytes, rows: dict[str | int, Row]) -> None:
    """Keeps a job's first row by its id, and a skipped line's by its number."""
    for row in _objects(content):
        about = row.get("vorq")
        if isinstance(about, dict) and isinstance(row.get("error") or {}, dict):
            if isinstance(job_id := about.get("job_id"), str):
                rows.setdefault(job_id.lower(), row)
            elif row.get("error") and isinstance(line := about.get("line"), int):
                rows.setdefault(line, row)


def _objects(content: bytes) -> Iterator[dict[str, Any]]:
    """A damaged line is passed over: its job is then found to have no row."""
    for line in io.BytesIO(content):
        with suppress(ValueError):
            require_loadable(line)
            if isinstance(row := json.loads(line), dict):
                yield row
