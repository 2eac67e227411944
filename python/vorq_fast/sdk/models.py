"""`client.models`: the exchange's catalog, as the SDK gives it."""

import builtins
import time
from typing import Any

import vorq

from .._protocol import Coordinator, reading
from .refusals import sdk_errors
from .schemas import Schema

_SCHEMA_AGE = 300


class Models:
    def __init__(self, coordinator: Coordinator) -> None:
        self._session = coordinator.session
        self._rows: list[dict[str, Any]] = []
        self._read_at = float("-inf")

    async def list(self) -> builtins.list[dict[str, Any]]:
        """Every enabled model, from all pages."""
        with sdk_errors():
            pages = [page async for page in self._session.pages("/v1/models?", "data")]
        self._rows, self._read_at = [row for page in pages for row in page], time.monotonic()
        return self._rows

    async def params_schema(self, model: str) -> Schema | None:
        """The JSON schema that a model or a family of models publishes, if any."""
        if time.monotonic() - self._read_at > _SCHEMA_AGE:
            await self.list()
        with sdk_errors(), reading("model"):
            for row in self._rows:
                about = row.get("vorq") or {}
                if model in (row.get("id"), about.get("family")):
                    return dict(about.get("params_schema") or {}) or None
        return None


async def schema_of(client: vorq.Client, model: str) -> Schema | None:
    try:
        return await client.models.params_schema(model)
    except vorq.VorqError:  # As in the SDK, a catalog that cannot be read means no schema.
        return None
