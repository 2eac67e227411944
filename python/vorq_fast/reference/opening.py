"""The provider's side: verify an order, decrypt it, and count its units again."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..errors import Code, Error
from . import headers
from .batch import Batch, read_instance
from .canonical import SCHEMA_KEYS, write
from .container import unseal
from .fields import read_base64
from .keys import BoxKey
from .media import ASSET_LISTS, SINGLE_ASSETS
from .money import Fees
from .network import Ask, Network
from .results import seal_result
from .units import Shape, read_shape, recount
from .values import Bytes, Json, items
from .verify import Submission, VerifiedOrder, Verifier, receive, require_types


@dataclass(frozen=True)
class OpenedOrder(VerifiedOrder):
    """A verified order with its request in the clear. Its `repr` leaves the request out."""

    input: dict[str, Any] = field(repr=False)
    result_key: str
    custom_id: str | None
    counted_in: int
    counted_out: int | None

    __match_args__ = (
        *("owner", "job_id", "terms", "cap", "amount", "input", "result_key", "custom_id"),
        *("counted_in", "counted_out", "url"),
    )

    def seal_result(self, output: Json) -> bytes:
        """Stamps a result with this job's ids, and seals it to the client's result key."""
        return seal_result(output, self.result_key, self.job_id, self.custom_id)


def _model_shape(
    network: Network, key: BoxKey, expect: object, fees: object, ask: Ask | None
) -> Shape:
    """Checks the arguments' types too."""
    require_types(network, fees, ask)
    read_instance(key, "key", BoxKey)
    return (ask and ask.shape) or "text" if expect is None else read_shape(expect, "expect")


def _check_reference(asset: dict[str, Any], kind: str, path: str) -> None:
    label = asset["media_type"].strip(" \t\n\r\f").encode().lower().decode()
    if kind == "audio" and label.startswith("audio/"):
        return
    reader = headers.READERS.get(kind, {}).get(label)
    if reader is None:
        raise Error(Code.REFERENCE_MISMATCH, f"is no known type of {kind}", f"{path}.media_type")
    real = headers.measure(reader, read_base64(asset["b64"], f"{path}.b64"))
    if real is None:
        raise Error(Code.REFERENCE_MISMATCH, "has no header that states its size", f"{path}.b64")
    if real[0] > asset["width"] * asset["height"] or real[1] > (asset.get("duration_secs") or 1):
        raise Error(Code.REFERENCE_MISMATCH, "is larger than it states", path)


def _check_references(request: dict[str, Any]) -> None:
    for key, kind in SINGLE_ASSETS.items():
        if isinstance(request.get(key), dict):
            _check_reference(request[key], kind, key)
    for key, (kind, _) in ASSET_LISTS.items():
        for index, asset in enumerate(items(request.get(key))):
            _check_reference(asset, kind, f"{key}[{index}]")


def _open(verifier: Verifier, key: BoxKey, shape: Shape, submission: Submission) -> OpenedOrder:
    verified, signed = verifier.verify(submission), submission.signed
    envelope = unseal(submission.container, key, signed.owner)
    counted = recount(envelope.request, verifier.network.rules, shape)
    request = json.loads(write(envelope.request, None, SCHEMA_KEYS))
    if signed.terms.units_in < counted.least_in:
        reason = f"declares {signed.terms.units_in}, and the request counts {counted.units_in}"
        raise Error(Code.UNITS_IN_SHORT, reason, "units_in")
    if shape != "text":
        if counted.units_out is None or signed.terms.units_out < counted.units_out:
            raise Error(Code.UNITS_OUT_SHORT, "does not cover the request", "units_out")
        _check_references(request)
    return OpenedOrder(
        **vars(verified),
        input=request,
        result_key=envelope.result_key,
        custom_id=envelope.custom_id,
        counted_in=counted.units_in,
        counted_out=counted.units_out,
    )


def open_order(
    body: Json,
    network: Network,
    key: BoxKey,
    expect: Shape | None = None,
    *,
    owners: Iterable[str] | None = None,
    fees: Fees | None = None,
    ask: Ask | None = None,
    now: float | None = None,
    container: Bytes | None = None,
) -> OpenedOrder:
    """`expect` is the shape of the provider's model: the client must not pick the meter."""
    shape = _model_shape(network, key, expect, fees, ask)
    submission = receive(body, network, container)
    return _open(Verifier(network, owners, fees, ask, now), key, shape, submission)


def open_orders(
    bodies: Iterable[Json],
    network: Network,
    key: BoxKey,
    expect: Shape | None = None,
    *,
    owners: Iterable[str] | None = None,
    fees: Fees | None = None,
    ask: Ask | None = None,
    now: float | None = None,
    threads: int | None = None,
    return_exceptions: bool = False,
) -> list[OpenedOrder | Error]:
    """`open_order` for many bodies."""
    shape = _model_shape(network, key, expect, fees, ask)
    batch = Batch("bodies", bodies, threads)
    verifier = Verifier(network, owners, fees, ask, now)
    return batch.run(
        lambda body: _open(verifier, key, shape, receive(body, network)), return_exceptions
    )
