"""The routes that plan, create, show and cancel batches."""

from collections import Counter

from .. import _runtime as runtime
from .batch_work import Batch, freeze, hold_lines
from .book import Book
from .catalogue import WINDOWS
from .files import MAX_LINES, Files
from .pace import Turns, next_tick
from .providers import available, free_slots, offers, show_candidate, within
from .wire import MAX_TIME, Answer, Call, Fields, Json, Refusal

_STAMPS = ("in_progress", "finalizing", "completed", "failed", "expired", "cancelling", "cancelled")


class BatchRoutes:
    def __init__(self, book: Book, files: Files) -> None:
        self._book, self._files = book, files
        self._batches: dict[str, Batch] = {}
        self.live: list[Batch] = []
        self._worker, self._next_tick = Turns(), 0.0

    def work(self) -> None:
        """One round: a part of the oldest new batch is read, and finished ones are frozen."""
        book, now = self._book, self._book.now()
        if batch := next((batch for batch in self.live if batch.validating), None):
            ripe_at = max(batch.since + book.switches.batch_after, batch.pinned_at)
            if ripe_at <= now:
                hold_lines(book, self._files, batch)
            book.wake_at(ripe_at)
        if now >= self._next_tick:
            self.live = [batch for batch in self.live if not freeze(book, self._files, batch)]
            self._next_tick = next_tick(now + book.pace.tick / 2, book.pace.tick)
        if self.live and book.pace.tick:
            book.wake_at(self._next_tick)

    async def post(self, call: Call) -> Answer:
        body = call.body
        window = body.one_of("completion_window", WINDOWS, "invalid_completion_window")
        if "input_file_id" not in body:
            return self._plan(body, WINDOWS[window])
        endpoint = body.one_of("endpoint", ("/v1/responses", "/v1/embeddings"), "invalid_endpoint")
        metadata = _metadata(body.members.get("metadata", {}))
        file = self._files.find(body.text("input_file_id"), call.session)
        if file is None or file.shown["purpose"] != "batch":
            raise Refusal(400, "no such batch file", "input_file_id", "invalid_input_file")
        self._files.keep(file)
        now = int(runtime.now())
        shown: Json = {
            "id": "batch_" + runtime.random_bytes(12).hex(),
            "object": "batch",
            "endpoint": endpoint,
            "input_file_id": file.shown["id"],
            "completion_window": window,
            "created_at": now,
            "expires_at": now + WINDOWS[window],
            "metadata": metadata,
            "vorq": {"sla": window},
            **dict.fromkeys(("errors", "output_file_id", "error_file_id")),
            **{f"{stamp}_at": None for stamp in _STAMPS},
        }
        since, pace = self._book.now(), self._book.pace
        pinning = pace.pin_line * file.shown["vorq"]["lines"]
        pinned_at = self._worker.take(next_tick(since, pace.tick), pinning)
        batch = self._batches[shown["id"]] = Batch(call.session, shown, file, since, pinned_at)
        self.live.append(batch)
        self._book.changed.set()
        return Answer(self._show(batch))

    def _plan(self, body: Fields, sla_secs: int) -> Answer:
        book, entries = self._book, body.members.get("models")
        if not isinstance(entries, list) or not 1 <= len(entries) <= 16:
            raise Refusal(400, "models must have 1 to 16 entries", "models")
        plan = []
        given: Counter[int] = Counter()
        for entry in map(Fields, entries):
            model_id, wanted = entry.whole("model_id"), entry.whole("lines", 1, MAX_LINES)
            entry.whole("units_in", most=MAX_TIME)
            entry.whole("units_out", most=MAX_TIME)
            allocation, left = [], wanted
            fitting = within(offers(book, model_id, sla_secs), entry.ceilings(), _named(entry))
            for offer in available(book, fitting):
                if lines := min(left, free_slots(book, offer.provider) - given[offer.provider]):
                    allocation.append(show_candidate(book, offer) | {"lines": lines})
                    given[offer.provider] += lines
                    left -= lines
                    book.providers[offer.provider].named_at = book.now()
            plan.append({"model_id": model_id, "lines": wanted, "allocation": allocation})
        return Answer({"plan": plan}, 402, {"x-vorq-retryable": "false"})

    async def get(self, call: Call) -> Answer:
        return Answer(self._show(self._owned(call)))

    async def newest_first(self, call: Call) -> Answer:
        query = call.query
        limit = query.whole("limit", 1, 100) if "limit" in query else 20
        owned = [batch for batch in self._batches.values() if batch.owner == call.session]
        owned.sort(key=lambda batch: (batch.shown["created_at"], batch.shown["id"]), reverse=True)
        ids = [batch.shown["id"] for batch in owned]
        if "after" in query:
            after = query.text("after")
            ids = ids[ids.index(after) + 1 :] if after in ids else []
        shown = ids[:limit]
        body = {
            "object": "list",
            "data": [self._show(self._batches[each]) for each in shown],
            "first_id": shown[0] if shown else None,
            "last_id": shown[-1] if shown else None,
            "has_more": len(ids) > limit,
        }
        return Answer(body)

    async def cancel(self, call: Call) -> Answer:
        batch = self._owned(call)
        if self._show(batch)["status"] not in ("validating", "in_progress", "cancelling"):
            raise Refusal(400, "the batch has ended", code="batch_not_cancellable")
        batch.stamp("cancelling")
        return Answer(self._show(batch))

    def _owned(self, call: Call) -> Batch:
        batch = self._batches.get(call.path.text("id"))
        if batch is None or batch.owner != call.session:
            raise Refusal(404, "no such batch")
        return batch

    def _show(self, batch: Batch) -> Json:
        counts = batch.counts()
        ended = counts["completed"] + counts["failed"] == counts["total"]
        cancelled = batch.shown["cancelling_at"] is not None
        if batch.validating:
            status = "validating"
        elif ended:
            status = ("cancelled" if cancelled else "completed") if batch.frozen else "finalizing"
        elif cancelled:
            status = "cancelling"
        else:
            status = "expired" if batch.is_late(self._book.now()) else "in_progress"
        return batch.shown | {"status": status, "request_counts": counts}


def _named(entry: Fields) -> list[int] | None:
    if "providers" not in entry:
        return None
    named = entry.members["providers"]
    valid = isinstance(named, list) and all(type(each) is int and each > 0 for each in named)
    if not valid or not 1 <= len(set(named)) == len(named) <= 64:
        raise Refusal(400, "providers must be 1 to 64 distinct ids", "providers")
    return list(named)


def _metadata(given: object) -> object:
    if not isinstance(given, dict) or len(given) > 16:
        raise Refusal(400, "metadata holds at most 16 pairs", "metadata")
    for key, value in given.items():
        if len(key) > 64 or not isinstance(value, str) or len(value) > 512:
            raise Refusal(400, "a key has up to 64 characters, and its text 512", "metadata")
    return given
