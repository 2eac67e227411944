"""The catalog, the providers' asks and keys, and who would take a job or a batch."""

import hashlib
import time

import vorq

from .wire import money, page, reply, require, whole

MODELS = {"chat": 3, "painter": 4, "embedder": 5}
ASKS = {7: ("0.05", "0.4"), 8: ("0.06", "0.5")}
KEYS = {pid: vorq.SealedBoxCipher.from_seed(bytes([pid + 1]) * 32) for pid in (0, *ASKS)}
"""Each provider's key, and under 0 the escrow's."""
WINDOWS = {"1h": 3600, "24h": 86_400}


class Market:
    def __init__(self):
        super().__init__()
        self.models, self.asks = dict(MODELS), dict(ASKS)
        self.capacity = dict.fromkeys(ASKS, 10**6)
        self.schema = None
        self.plans = []

    def model(self, name):
        require(name in self.models, 404, "model_not_found", kind="invalid_request_error")
        about = {"model_id": self.models[name], "enabled": True}
        if self.schema:
            about["params_schema"] = self.schema
        return {"id": name, "object": "model", "owned_by": "vorq", "vorq": about}

    def list_models(self, request):
        rows = [self.model(name) for name in self.models]
        return page(request, "data", rows, self.page_rows, object="list")

    def list_asks(self, request):
        rows = [
            {"provider_id": pid, "model_id": model_id, "sla": window, **self.rates(pid)}
            for model_id in self.models.values()
            if int(request.query.get("model", model_id)) == model_id
            for pid in self.asks
            for window in WINDOWS.values()
        ]
        return page(request, "asks", rows, self.page_rows)

    def provider(self, pid):
        require(pid in self.asks, 404)
        return {
            "provider_id": pid,
            "name": None,
            "operator": "0x" + f"{pid:02x}" * 20,
            "box_key": "0x" + KEYS[pid].public_key,
            "evidence": None,
            "listed": True,
            "reputation": 0,
            "allow_all_models": True,
            "allowed_models": [],
            "capacity": self.capacity[pid],
            "active_jobs": 0,
        }

    def escrow_key(self):
        key = KEYS[0].public_key
        bound = hashlib.sha256(bytes.fromhex(key) + b"vorq-coordinator-escrow-v1").hexdigest()
        evidence = {"type": "static-coordinator-v1", "debug": False, "report_data": bound}
        return {"escrow_public_key": key, "evidence": evidence, "issued_at": int(time.time())}

    def rates(self, pid):
        rate_in, rate_out = self.asks[pid]
        cached = {"rate_in_cached": rate_in} if self.prepaid else {}
        return {"rate_in": rate_in, "rate_out": rate_out, **cached}

    def takers(self, asked, allowed):
        """The live providers within the ceilings, cheapest first."""
        if whole(asked, "model_id") not in self.models.values():
            return
        for pid in self.asks:
            rates = self.rates(pid)
            clears = all(
                money(rates, side) <= money(asked, f"max_{side}")
                for side in ("rate_in", "rate_out")
                if f"max_{side}" in asked
            )
            if clears and self.capacity[pid] and pid in (allowed or self.asks):
                yield {"provider_id": pid, "box_key": "0x" + KEYS[pid].public_key, **rates}

    def probe(self, body):
        window = whole(body, "sla_secs", 86_400)
        whole(body, "units_in"), whole(body, "units_out")
        pin = whole(body, "designated") if "designated" in body else 0
        found = list(self.takers(body, pin and [pin])) if window in WINDOWS.values() else []
        return reply(402, {"candidates": found[:3]})

    def plan(self, body):
        self.plans.append(body)
        require(body.get("completion_window") in WINDOWS, 400, "invalid_completion_window")
        require(1 <= len(body.get("models", ())) <= 16, 400, param="models")
        plan = []
        for entry in body["models"]:
            allowed = entry.get("providers", [])
            require("providers" not in entry or 1 <= len({*allowed}) == len(allowed) <= 64, 400)
            whole(entry, "units_in", 2**53 - 1), whole(entry, "units_out", 2**53 - 1)
            left, allocation = whole(entry, "lines", 50_000), []
            require(left, 400, param="lines")
            for taker in self.takers(entry, allowed):
                if lines := min(left, self.capacity[taker["provider_id"]]):
                    allocation.append({**taker, "lines": lines})
                    left -= lines
            asked = {"model_id": entry["model_id"], "lines": entry["lines"]}
            plan.append({**asked, "allocation": allocation})
        return reply(402, {"plan": plan})
