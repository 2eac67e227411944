"""The provider's side: verify an order, decrypt it, and count its units again."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..errors import Code, Error
from .batch import Batch
from .body import Signed, read_body
from .canonical import canonical_json
from .container import unseal
from .keys import BoxKey
from .money import Fees
from .network import Ask, Network
from .results import seal_result
from .units import Shape, read_shape, recount
from .values import Bytes, Json
from .verify import VerifiedOrder, Verifier, receive


@dataclass(frozen=True)
class OpenedOrder(VerifiedOrder):
    """A verified order with its request in the clear. Its `repr` leaves the request out."""

    input: dict[str, Any] = field(repr=False)
    result_key: str
    custom_id: str | None
    counted_in: int
    counted_out: int | None

    def seal_result(self, output: Json) -> bytes:
        """Stamps a result with this job's ids, and seals it to the client's result key."""
        return seal_result(output, self.result_key, self.job_id, self.custom_id)


def _model_shape(expect: object) -> Shape:
    return "text" if expect is None else read_shape(expect, "expect")


def _open(
    verifier: Verifier, key: BoxKey, shape: Shape, signed: Signed, container: bytes
) -> OpenedOrder:
    verified = verifier.verify(signed, container)
    envelope = unseal(container, key, signed.owner)
    counted = recount(envelope.request, verifier.network.rules, shape)
    request = json.loads(canonical_json(envelope.request))
    if signed.terms.units_in < counted.least_in:
        reason = f"declares {signed.terms.units_in}, and the request counts {counted.units_in}"
        raise Error(Code.UNITS_IN_SHORT, reason, "units_in")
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
    expect: Shape = "text",
    *,
    owners: Iterable[str] | None = None,
    fees: Fees | None = None,
    ask: Ask | None = None,
    now: float | None = None,
    container: Bytes | None = None,
) -> OpenedOrder:
    """`expect` is the shape of the provider's model: the client must not pick the meter."""
    shape = _model_shape(expect)
    signed, sealed = receive(body, network, container)
    verifier = Verifier(network, owners, fees, ask, now, signed.owner)
    return _open(verifier, key, shape, signed, sealed)


def open_orders(
    bodies: Iterable[Json],
    network: Network,
    key: BoxKey,
    expect: Shape = "text",
    *,
    owners: Iterable[str] | None = None,
    fees: Fees | None = None,
    ask: Ask | None = None,
    now: float | None = None,
    threads: int | None = None,
    return_exceptions: bool = False,
) -> list[OpenedOrder | Error]:
    """`open_order` for many bodies."""
    shape, batch = _model_shape(expect), Batch("bodies", bodies, threads)
    verifier = Verifier(network, owners, fees, ask, now)
    return batch.run(
        lambda body: _open(verifier, key, shape, *read_body(body, network)), return_exceptions
    )
