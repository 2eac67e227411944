"""The public routes that describe the chain, its models and its providers."""

import hashlib
import time

from .book import Book
from .catalogue import ESCROW, KEYS, MODELS, PROVIDERS, WINDOWS
from .providers import offers, show_rates
from .wire import Answer, Call, Json, Query, Refusal, page


class Discovery:
    def __init__(self, book: Book) -> None:
        self._book = book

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
        return page("providers", PROVIDERS, self._provider, call, self._book.switches.page_rows)

    async def provider(self, call: Call) -> Answer:
        provider = Query(call.path.members).whole("id")
        if provider not in PROVIDERS:
            raise Refusal(404, "no such provider", "id")
        return Answer(self._provider(provider))

    async def allowlist(self, call: Call) -> Answer:
        entries: list[Json] = []
        return page("entries", entries, dict, call, 1)

    async def escrow_key(self, _: Call) -> Answer:
        key = KEYS[ESCROW].public_key
        bound = hashlib.sha256(bytes.fromhex(key) + b"vorq-coordinator-escrow-v1").hexdigest()
        evidence = {"type": "static-coordinator-v1", "debug": False, "report_data": bound}
        return Answer(
            {"escrow_public_key": key, "evidence": evidence, "issued_at": int(time.time())}
        )

    async def result(self, call: Call) -> Answer:
        data = self._book.storage.get(call.path.text("cid"))
        return Answer(b"no such object", 404) if data is None else Answer(data)

    def _provider(self, provider: int) -> Json:
        return {
            "provider_id": provider,
            "name": f"Sandbox provider {provider}",
            "operator": f"0x{provider:040x}",
            "box_key": "0x" + KEYS[provider].public_key,
            "evidence": None,
            "listed": True,
            "reputation": 1000,
            "allow_all_models": False,
            "allowed_models": [key for key, model in MODELS.items() if provider in model.markups],
            "capacity": self._book.switches.capacity,
            "active_jobs": sum(job.provider == provider for job in self._book.claimed.values()),
        }


def _model(model_id: int) -> Json:
    vorq = {"model_id": model_id, "enabled": True}
    return {"id": MODELS[model_id].name, "object": "model", "owned_by": "vorq", "vorq": vorq}
