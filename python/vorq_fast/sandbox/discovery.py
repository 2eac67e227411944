"""The public routes that describe the chain, its models and its providers."""

import hashlib
from collections import deque
from math import ceil

from .. import _runtime as runtime
from .book import Book
from .catalogue import ESCROW, MODELS, WINDOWS, box_key
from .providers import offers, show_rates
from .wire import Answer, Call, Json, Query, Refusal, page


class Discovery:
    def __init__(self, book: Book) -> None:
        self._book = book
        self._fetched_at: deque[float] = deque()

    async def chain(self, _: Call) -> Answer:
        book = self._book
        moving = {"head_block": book.block, "block_time_ms": 2000, "fee_bps": book.fee_bps}
        return Answer(book.chain | moving)

    async def models(self, call: Call) -> Answer:
        return page("data", MODELS, _model, call, self._book.switches.page_rows)

    async def model(self, call: Call) -> Answer:
        for model_id, model in MODELS.items():
            if model.name == call.path.text("name"):
                return Answer(_model(model_id))
        raise Refusal(404, "no such model", "model", "model_not_found", "invalid_request_error")

    async def asks(self, call: Call) -> Answer:
        book = self._book
        rows = (
            show_rates(book, offer) | {"model_id": model_id, "sla": sla}
            for model_id in ([call.query.whole("model")] if "model" in call.query else MODELS)
            for sla in WINDOWS.values()
            for offer in offers(book, model_id, sla)
        )
        return page("asks", rows, dict, call, book.switches.page_rows)

    async def providers(self, call: Call) -> Answer:
        book = self._book
        return page("providers", book.providers, self._provider, call, book.switches.page_rows)

    async def provider(self, call: Call) -> Answer:
        provider = Query(call.path.members).whole("id")
        if provider not in self._book.providers:
            raise Refusal(404, "no such provider", "id")
        return Answer(self._provider(provider))

    async def allowlist(self, call: Call) -> Answer:
        entries: list[Json] = []
        return page("entries", entries, dict, call, 1)

    async def escrow_key(self, _: Call) -> Answer:
        key = box_key(ESCROW).public_key
        bound = hashlib.sha256(bytes.fromhex(key) + b"vorq-coordinator-escrow-v1").hexdigest()
        evidence = {"type": "static-coordinator-v1", "debug": False, "report_data": bound}
        return Answer(
            {"escrow_public_key": key, "evidence": evidence, "issued_at": int(runtime.now())}
        )

    async def result(self, call: Call) -> Answer:
        book, fetched_at = self._book, self._fetched_at
        if limit := book.switches.fetches_a_minute():
            now, minute = book.now(), 60 / book.switches.speed
            while fetched_at and fetched_at[0] <= now - minute:
                fetched_at.popleft()
            if len(fetched_at) >= limit:
                book.faults["storage_limit"] += 1
                wait = {"retry-after": str(ceil(fetched_at[0] + minute - now))}
                return Answer(b"too many requests", 429, wait if book.switches.retry_after else {})
            fetched_at.append(now)
        data = book.storage.get(call.path.text("cid"))
        return Answer(b"no such object", 404) if data is None else Answer(data)

    def _provider(self, provider: int) -> Json:
        state = self._book.providers[provider]
        return {
            "provider_id": provider,
            "name": f"Sandbox provider {provider}",
            "operator": f"0x{provider:040x}",
            "box_key": "0x" + state.box_key.public_key,
            "evidence": None,
            "listed": True,
            "reputation": 1000,
            "allow_all_models": False,
            "allowed_models": [key for key, model in MODELS.items() if state.serves(model)],
            "capacity": self._book.capacity(provider),
            "active_jobs": state.running,
        }


def _model(model_id: int) -> Json:
    vorq = {"model_id": model_id, "enabled": True}
    return {"id": MODELS[model_id].name, "object": "model", "owned_by": "vorq", "vorq": vorq}
