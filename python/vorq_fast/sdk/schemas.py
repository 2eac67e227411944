"""Holds a request to the schema that its model publishes."""

from typing import Any

import jsonschema
import vorq

from ._private import check_input
from .refusals import invalid

Schema = dict[str, Any]


async def schema_of(client: vorq.Client, model: str) -> Schema | None:
    try:
        return await client.models.params_schema(model)
    except Exception:  # As in the SDK, a catalog that cannot be read means no schema, not no job.
        return None


def check(schema: Schema, request: dict[str, Any]) -> None:
    """The SDK's verdict. Its message quotes the value, even a prompt, so ours gives the rule."""
    try:
        return check_input(schema, request)
    except vorq.ValidationError:
        fault = next(iter(jsonschema.Draft202012Validator(schema).iter_errors(request)), None)
        forbidden = any((schema.get("properties") or {}).get(key) is False for key in request)
        if fault is None or forbidden:
            raise
    path = fault.json_path.removeprefix("$").removeprefix(".") or "the request"
    rule = f"{fault.validator}: {fault.validator_value}" if fault.validator else "not supported"
    # Raised out here, it does not carry the SDK's message as its context.
    raise invalid(f"{path} does not fit the model's schema ({rule})")
