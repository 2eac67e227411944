"""A finished order, and the forms of its body."""

from dataclasses import dataclass, field

from .body import Signed, read_body
from .container import INLINE_LIMIT
from .fields import invalid, read_text, to_base64
from .money import Fees, Tariff, order_cap
from .network import Network, Terms
from .settlement import Settlement, settle_row
from .values import Json


@dataclass(frozen=True, init=False)
class Order:
    """A sealed, counted, priced and signed order. Its amounts are atomic."""

    job_id: str
    owner: str
    cap: int
    amount: int
    fee: int = field(repr=False)
    gas_fee: int = field(repr=False)
    terms: Terms = field(repr=False)
    signature: str = field(repr=False)
    auth_sig: str | None = field(repr=False)
    container: bytes = field(repr=False)
    body: bytes = field(repr=False)
    _signed: Signed = field(repr=False)
    _network: Network = field(repr=False)
    _fees: Fees = field(repr=False)

    def __init__(
        self, body: Json, network: Network, fees: Fees, *, container: bytes | None = None
    ) -> None:
        """Restores an order from a stored body, to settle or re-price it. It verifies nothing."""
        tariff = Tariff.of(fees, network.decimals)
        signed, container = read_body(body, network, container)
        cap = order_cap(signed.terms._cap)
        if tariff.amount(cap) != signed.amount:
            raise invalid("fees", "those that the order was priced with")
        vars(self).update(
            job_id=signed.job_id,
            owner=signed.owner,
            cap=cap,
            amount=signed.amount,
            fee=tariff.fee(cap),
            gas_fee=tariff.gas_fee,
            terms=signed.terms,
            signature=signed.signature,
            auth_sig=signed.auth_sig,
            container=container,
            body=signed.write(network, container=to_base64(container)),
            _signed=signed,
            _network=network,
            _fees=fees,
        )

    @property
    def needs_upload(self) -> bool:
        """Whether the container is too large for a single job's body."""
        return len(self.container) > INLINE_LIMIT

    @property
    def quote_body(self) -> bytes:
        """The signed terms alone, which ask the coordinator for a quote."""
        return self._signed.write(self._network)

    def body_with_cid(self, cid: str) -> bytes:
        """The body that names the uploaded container."""
        return self._signed.write(self._network, container_cid=read_text(cid, "cid"))

    def batch_line(self, url: str = "/v1/responses") -> bytes:
        """The order as a line of a batch file, without the line's end."""
        return self._signed.write(self._network, url=url, container=to_base64(self.container))

    def settle(self, job: Json) -> Settlement:
        """What the wallet paid, from the coordinator's row for the job."""
        return settle_row(job, self.job_id, self.terms, self._fees, self._network)
