"""Uploads and batches, and the worker that holds a batch's lines and freezes its files."""

import json
from dataclasses import dataclass, field

from .jobs import CAUSES, CLAIMED, OPEN, SETTLED, Job
from .market import WINDOWS
from .wire import Reply, error, money, reply, require

_STAMPS = ("in_progress", "finalizing", "completed", "failed", "expired", "cancelling", "cancelled")


@dataclass
class File:
    id: str
    owner: str
    purpose: str
    content: bytes
    created_at: float
    attached: bool = False

    @property
    def lines(self):
        return [line for line in self.content.split(b"\n") if line.strip()]


@dataclass
class Batch:
    """`lines` has a job for each line that was held, and the reason for each that was skipped."""

    id: str
    owner: str
    body: dict
    expires_at: int
    lines: list = field(default_factory=list)
    stamps: dict = field(default_factory=dict)
    file_ids: dict = field(default_factory=dict)

    @property
    def frozen(self):
        return not {"completed", "cancelled", "expired"}.isdisjoint(self.stamps)

    @property
    def counts(self):
        states = [line.state if isinstance(line, Job) else None for line in self.lines]
        completed, running = states.count(SETTLED), states.count(OPEN) + states.count(CLAIMED)
        total = len(states)
        return {"total": total, "completed": completed, "failed": total - completed - running}

    def status(self, now):
        """Worked out from the lines on each reading, so that it can leave `expired` again."""
        counts = self.counts
        over = counts["completed"] + counts["failed"] == counts["total"]
        if "in_progress" not in self.stamps:
            return "failed" if "failed" in self.stamps else "validating"
        if over and not self.frozen:
            return "finalizing"
        if "cancelling" in self.stamps:
            return "cancelled" if over else "cancelling"
        if over:
            return "completed"
        return "expired" if now > self.expires_at else "in_progress"


class Batches:
    def __init__(self):
        super().__init__()
        self.files, self.batches = {}, {}

    def upload(self, request, owner):
        boundary = request.headers["content-type"].split("boundary=")[1].strip('"').encode()
        _, first, second, _ = request.content.split(b"--" + boundary)
        purpose, content = (part.split(b"\r\n\r\n", 1)[1][:-2] for part in (first, second))
        in_order = b'name="purpose"' in first and b'name="file"' in second[:200]
        require(in_order and purpose in (b"input", b"batch"), 400, "invalid_purpose")
        require(len(content) <= 200 << 20, 413, "file_too_large")
        file = File(f"file-{len(self.files)}", owner, purpose.decode(), content, self.now())
        require(content.strip(), 400, "empty_file")
        require(purpose != b"batch" or len(file.lines) <= 50_000, 400, "too_many_lines")
        self.files[file.id] = file
        return reply(200, self.file_row(file))

    def find_file(self, name, owner, purpose=None):
        """A file's id is also its cid. One that nothing has named is swept after 300 s."""
        file = self.files.get(name)
        mine = file and file.owner == owner and purpose in (None, file.purpose)
        return file if mine and (file.attached or self.now() < file.created_at + 300) else None

    def file_row(self, file):
        about = {"cid": file.id, "lines": len(file.lines)}
        row = {"id": file.id, "object": "file", "bytes": len(file.content), "filename": file.id}
        times = {"created_at": int(file.created_at), "expires_at": int(file.created_at) + 300}
        return {**row, **times, "purpose": file.purpose, "status": "processed", "vorq": about}

    def create_batch(self, body, owner):
        require(
            body.get("endpoint") in ("/v1/responses", "/v1/embeddings"), 400, "invalid_endpoint"
        )
        require(body.get("completion_window") in WINDOWS, 400, "invalid_completion_window")
        pairs = body.get("metadata", {}).items()
        fit = all(len(k) <= 64 and isinstance(v, str) and len(v) <= 512 for k, v in pairs)
        require(fit and len(pairs) <= 16, 400, param="metadata")
        file = self.find_file(body["input_file_id"], owner, "batch")
        require(file, 400, "invalid_input_file", "input_file_id")
        file.attached = True
        ends = int(self.now()) + WINDOWS[body["completion_window"]]
        batch = Batch(f"batch_{len(self.batches):024x}", owner, body, ends)
        self.batches[batch.id] = batch
        return reply(200, self.batch_row(batch))

    def find_batch(self, batch_id, owner):
        require(batch_id in self.batches and self.batches[batch_id].owner == owner, 404)
        return self.batches[batch_id]

    def batch_row(self, batch):
        window = batch.body["completion_window"]
        return {
            "metadata": {},
            **batch.body,
            "id": batch.id,
            "object": "batch",
            "status": batch.status(self.now()),
            "errors": None,
            "output_file_id": batch.file_ids.get("output"),
            "error_file_id": batch.file_ids.get("error"),
            "created_at": batch.expires_at - WINDOWS[window],
            "expires_at": batch.expires_at,
            **{f"{stamp}_at": batch.stamps.get(stamp) for stamp in _STAMPS},
            "request_counts": batch.counts,
            "vorq": {"sla": window},
        }

    def list_batches(self, request, owner):
        limit = int(request.query.get("limit", 20))
        require(1 <= limit <= 100, 400, param="limit")
        ids = [batch.id for batch in reversed(self.batches.values()) if batch.owner == owner]
        ids = [each for each in ids if each < request.query.get("after", "~")]
        shown = ids[:limit] or [None]
        data = [self.batch_row(self.batches[each]) for each in ids[:limit]]
        ends = {"first_id": shown[0], "last_id": shown[-1], "has_more": len(ids) > limit}
        return reply(200, {"object": "list", "data": data, **ends})

    def cancel_batch(self, batch):
        """It stops only the lines that are not held yet."""
        running = batch.status(self.now()) in ("validating", "in_progress", "cancelling")
        require(running, 400, "batch_not_cancellable")
        batch.stamps.setdefault("cancelling", int(self.now()))
        return reply(200, self.batch_row(batch))

    def hold_batches(self):
        with self.lock:
            for batch in self.batches.values():
                if batch.status(self.now()) == "validating":
                    seen = set()
                    lines = self.files[batch.body["input_file_id"]].lines
                    batch.lines = [self._admit(batch, line, seen) for line in lines]
                    batch.stamps["in_progress"] = int(self.now())

    def _admit(self, batch, line, seen):
        if "cancelling" in batch.stamps:
            return "cancelled"
        try:
            body = json.loads(line)
        except ValueError:
            return "invalid_json"
        self.payments.append(body)
        try:
            endpoint = batch.body["endpoint"]
            require(body.get("url", endpoint) == endpoint, 400, "endpoint_mismatch")
            job = self.read_order(body)
            require("container" in body or "container_cid" in body, 400, "container_required")
            self.check_container(job, batch.owner)
            self.check_terms(job, in_batch=True)
            require(money(body, "amount") == job.amount(self.fee_bps), 400, "insufficient_payment")
            self.check_payment(job)
            require(job.id not in seen, 400, "duplicate_job_id")
            seen.add(job.id)
            require(job.terms.model_id in self.models.values(), 400, "invalid_model")
            # Funds come first, so a line that is live already can be called unfunded.
            require(not self.is_short(job), 400, "insufficient_funds")
            require(job.id not in self.jobs, 400, "DuplicateJob")
        except Reply as refusal:
            return refusal.code or "invalid_line"
        self.hold(job)
        return job

    def freeze_batches(self):
        with self.lock:
            for batch in self.batches.values():
                if "in_progress" in batch.stamps and not batch.frozen:
                    self._freeze(batch, self.now())

    def _freeze(self, batch, now):
        jobs = [line for line in batch.lines if isinstance(line, Job)]
        late = now > batch.expires_at
        if not late and any(j.id in self.unfinished and j.terms.expires_at >= now for j in jobs):
            return
        rows = [self._line_row(batch, number, line) for number, line in enumerate(batch.lines, 1)]
        for name, failed in [("output", False), ("error", True)]:
            text = "".join(json.dumps(row) + "\n" for row in rows if bool(row["error"]) == failed)
            if text:
                file_id = batch.file_ids[name] = f"{name}-{batch.id}"
                file = File(file_id, batch.owner, "batch_output", text.encode(), now, True)
                self.files[file_id] = file
        ending = "cancelled" if "cancelling" in batch.stamps else "expired" if late else "completed"
        batch.stamps |= {"finalizing": int(now), ending: int(now)}

    def _line_row(self, batch, number, line):
        row = {"id": f"batch_req_{batch.id.removeprefix('batch_')}_{number}", "custom_id": None}
        job_id, cause = None, line
        if isinstance(line, Job):
            if line.state == SETTLED:
                response = {"status_code": 200, "request_id": line.id, "body": None}
                about = {
                    **self.bill(line),
                    "result_cid": line.result_cid,
                    "provider": line.provider,
                }
                return {**row, "response": response, "error": None, "vorq": about}
            # A line that is still open or running is written as if it had ended.
            unfinished = {OPEN: "expired", CLAIMED: "reclaim"}
            job_id, cause = line.id, unfinished.get(line.state) or CAUSES[line.ended_because]
        fault = {"code": cause, "message": f"this line did not deliver: {cause}"}
        return {**row, "response": None, "error": fault, "vorq": {"job_id": job_id, "line": number}}

    def read_file(self, name, owner, content):
        file = self.find_file(name, owner)
        if file is None:
            raise error(404)
        return Reply(200, file.content) if content else reply(200, self.file_row(file))

    def rewrite(self, file_id, change):
        """Damages a file: `change` takes its lines and gives the new ones."""
        with self.lock:
            file = self.files[file_id]
            file.content = b"\n".join(change(file.lines)) + b"\n"
