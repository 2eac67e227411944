"""What happens to a batch behind its routes: lines are held or skipped, then the files freeze."""

import json
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from .. import _runtime as runtime
from .._core import OpenedOrder
from .book import Book, EndCause, Job, State
from .catalogue import MODELS, WINDOWS
from .files import File, Files, split_lines
from .jobs import show_bill
from .orders import Submission, open_lines
from .wire import Fields, Json, Refusal, compact
from .work import new_job

_LINES_IN_A_ROUND = 500
_NOT_JSON = object()


@dataclass
class Batch:
    """Each of `lines` is a job, or the code that it was skipped with."""

    owner: str
    shown: Json
    file: File
    since: float
    pinned_at: float
    validating: bool = True
    frozen: bool = False
    lines: list[Job | str] = field(default_factory=list)
    unread: deque[bytes] = field(default_factory=deque)
    job_ids: set[str] = field(default_factory=set)
    cancelled_in_time: bool = False
    first_live: int = 0

    def stamp(self, event: str) -> None:
        self.shown[f"{event}_at"] = self.shown[f"{event}_at"] or int(runtime.now())

    @property
    def closes_at(self) -> float:
        return self.since + WINDOWS[self.shown["completion_window"]]

    def is_late(self, now: float) -> bool:
        return now >= self.closes_at

    def counts(self) -> dict[str, int]:
        states = [State.Cancelled if isinstance(line, str) else line.state for line in self.lines]
        completed, failed = states.count(State.Settled), states.count(State.Cancelled)
        return {"total": len(states), "completed": completed, "failed": failed}


def hold_lines(book: Book, files: Files, batch: Batch) -> None:
    """Judges the next lines. A cancel counts only if it came before the first."""
    if not batch.lines:
        batch.unread.extend(split_lines(files.read(batch.file)))
        batch.cancelled_in_time = batch.shown["cancelling_at"] is not None
    lines = [batch.unread.popleft() for _ in range(min(_LINES_IN_A_ROUND, len(batch.unread)))]
    if batch.cancelled_in_time:
        batch.lines += ["cancelled"] * len(lines)
    else:
        bodies = [_loads(line) for line in lines]
        opened = open_lines(book, lines, bodies)
        for index, body in enumerate(bodies):
            try:
                batch.lines.append(_hold(book, files, batch, body, opened.get(index)))
            except Refusal as refusal:
                batch.lines.append(refusal.code or "invalid_line")
    if not batch.unread:
        batch.validating = False
        batch.job_ids.clear()
        batch.stamp("in_progress")


def _loads(line: bytes) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(line)
    return _NOT_JSON


def _skip_if(holds: object, code: str) -> None:
    if holds:
        raise Refusal(400, code, code=code)


def _hold(book: Book, files: Files, batch: Batch, body: object, opened: OpenedOrder | None) -> Job:
    _skip_if(body is _NOT_JSON, "invalid_json")
    line = Fields(body)
    amount = line.usd("amount")
    _skip_if("url" in line and line.text("url") != batch.shown["endpoint"], "endpoint_mismatch")
    order: OpenedOrder | Submission
    if opened:
        order = opened
        _skip_if(amount != book.amount_of(order.cap), "insufficient_payment")
    else:
        order = Submission(book, line)
        order.require_container()
        order.check_container(files, batch.owner)
        fault = order.time_fault()
        _skip_if(fault, str(fault))
        order.check_cap()
        _skip_if(amount != book.amount_of(order.cap), "insufficient_payment")
        order.check_signature()
        order.check_payment()
    owner = order.owner.lower()
    _skip_if(order.job_id in batch.job_ids, "duplicate_job_id")
    batch.job_ids.add(order.job_id)
    _skip_if(order.terms.model_id not in MODELS, "invalid_model")
    _skip_if(book.prepaid and amount > book.wallets[owner].available, "insufficient_funds")
    _skip_if(order.job_id in book.jobs, "DuplicateJob")
    if isinstance(order, Submission):
        job = order.job()
    else:
        job = new_job(
            book, owner, order.terms, order.cap, order, book.keys_of(order.terms.designated)[0]
        )
    book.hold(job)
    return job


def freeze(book: Book, files: Files, batch: Batch) -> bool:
    """Writes the two files, if no line is left that is both unfinished and unexpired."""
    if batch.validating:
        return False
    now, lines = book.now(), batch.lines
    late = batch.is_late(now)
    while not late and batch.first_live < len(lines):
        line = lines[batch.first_live]
        if isinstance(line, Job) and not line.ending and now < line.deadline:
            book.wake_at(min(line.deadline, batch.closes_at))
            return False
        batch.first_live += 1
    rows: dict[str, list[str]] = {"output": [], "error": []}
    for number, line in enumerate(lines, 1):
        row = _row(book, batch.shown["id"], number, line)
        rows["error" if row["error"] else "output"].append(compact(row) + "\n")
    for name, written in rows.items():
        if written and book.happens("repeat_row"):
            written.insert(1, written[0])
        if len(written) > 1 and book.happens("cut_file"):
            del written[(len(written) + 1) // 2 :]
        if written:
            data = "".join(written).encode()
            file = files.add(batch.owner, "batch_output", f"{name}.jsonl", data, len(written))
            files.keep(file)
            batch.shown[f"{name}_file_id"] = file.shown["id"]
    batch.stamp("finalizing")
    batch.stamp("cancelled" if batch.shown["cancelling_at"] else "expired" if late else "completed")
    batch.frozen = True
    return True


def _row(book: Book, batch_id: str, number: int, line: Job | str) -> Json:
    row: Json = {"id": f"batch_req_{batch_id.removeprefix('batch_')}_{number}", "custom_id": None}
    if isinstance(line, str):
        job_id, code = None, line
    elif line.ending is EndCause.SETTLED:
        response = {"status_code": 200, "request_id": line.job_id, "body": None}
        vorq = show_bill(book, line) | {"result_cid": line.result_cid, "provider": line.provider}
        return row | {"response": response, "error": None, "vorq": vorq}
    else:
        unfinished = EndCause.RECLAIM if line.state is State.Claimed else EndCause.EXPIRED
        job_id, code = line.job_id, (line.ending or unfinished).name.lower()
    error = {"code": code, "message": f"this line has no result: {code}"}
    return row | {"response": None, "error": error, "vorq": {"job_id": job_id, "line": number}}
