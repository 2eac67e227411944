"""An order in its three stages: sealed, signed and paid."""

from dataclasses import dataclass, field, replace

from ..errors import Code, Error
from . import messages, primitives
from .batch import read_instance
from .body import Paid, read_body, read_cid
from .container import INLINE_LIMIT
from .fields import invalid, read_fixed, to_base64, to_hex
from .keys import Hex
from .lines import endpoint_of, route_of
from .money import Fees, Tariff, Usd, decimal_text, order_cap, read_usd
from .network import Network, Terms
from .settlement import Settlement, settle_row
from .signers import Signer, WalletSigner, ed25519_owner
from .values import Json


def read_limit(max_amount: Usd | None, network: Network) -> int:
    """`max_amount` in atomic units."""
    return (
        2**128 - 1 if max_amount is None else read_usd(max_amount, "max_amount", network.decimals)
    )


def allowed(amount: int, limit: int, network: Network) -> int:
    if amount > limit:
        due, most = (decimal_text(n, network.decimals) for n in (amount, limit))
        raise Error(Code.OVER_MAX_AMOUNT, f"the order would lock ${due}, and max_amount is ${most}")
    return amount


@dataclass(frozen=True)
class _Stage:
    owner: str
    terms: Terms = field(repr=False)
    container: bytes = field(repr=False)
    _network: Network = field(repr=False)
    _public_key: bytes | None = field(repr=False)

    @property
    def job_id(self) -> str:
        return self.terms.job_id(self.owner)

    @property
    def cap(self) -> int:
        """The most that the job can be charged, before fees."""
        return self.terms._cap

    def _require_owner(self, signer: Signer) -> None:
        signer._require(self._network)
        if signer.address != self.owner:
            raise invalid("signer", "the owner that the order was sealed for")


@dataclass(frozen=True)
class SealedOrder(_Stage):
    """A container and its terms. Until it is signed, it commits nobody."""

    @property
    def to_sign(self) -> bytes:
        """What the owner signs: the EIP-712 digest, or on a private network the message."""
        if self._public_key:
            return messages.ed25519_order(self.terms, self.owner, self._public_key, self._network)
        return _digest(messages.order(self.terms, self._network))

    def sign(self, signer: Signer) -> "SignedOrder":
        self._require_owner(read_instance(signer, "signer", Signer))  # type: ignore[type-abstract]
        return SignedOrder(**vars(self), signature=signer.sign_order(self.terms, self._network))

    def with_signature(self, signature: Hex) -> "SignedOrder":
        """Takes the signature of an outside signer, and refuses any but the owner's."""
        key = self._public_key
        given = read_fixed(signature, "signature", 64 if key else 65)
        if key:
            valid = ed25519_owner(key) == self.owner
            valid = valid and primitives.ed25519_holds(key, self.to_sign, given)
        else:
            message = messages.order(self.terms, self._network)
            valid = primitives.wallet_signed(self.owner, message, given)
        if not valid:
            reason = "is not the owner's for these terms"
            raise Error(Code.INVALID_ORDER_SIGNATURE, reason, "signature")
        return SignedOrder(**vars(self), signature=to_hex(given))


@dataclass(frozen=True)
class SignedOrder(_Stage):
    """A sealed and signed order with no amount yet."""

    signature: str = field(repr=False)

    @property
    def needs_upload(self) -> bool:
        """Whether the container is too large for a single job's body."""
        return len(self.container) > INLINE_LIMIT

    @property
    def quote_body(self) -> bytes:
        """The signed terms alone, which ask the coordinator for a quote."""
        return self._with(0).write(self._network)

    def amount(self, fees: Fees, max_amount: Usd | None = None) -> int:
        """What the order would lock under these fees: cap + fee + gas_fee."""
        tariff = Tariff.of(read_instance(fees, "fees", Fees), self._network.decimals)
        return allowed(
            tariff.amount(self.cap), read_limit(max_amount, self._network), self._network
        )

    def payment_to_sign(self, fees: Fees) -> bytes | None:
        """The EIP-712 digest of the payment, or `None` where an order carries none."""
        amount = self.amount(fees)
        return _digest(self._payment(amount)) if self._network._pays_each_job else None

    def pay(
        self,
        fees: Fees,
        signer: Signer | None = None,
        *,
        auth_sig: Hex | None = None,
        max_amount: Usd | None = None,
    ) -> "Order":
        """The finished order. Rules 0.2.0 on a chain need `signer`, or an outside `auth_sig`."""
        if signer is not None:
            read_instance(signer, "signer", Signer)  # type: ignore[type-abstract]
        given = None if auth_sig is None else read_fixed(auth_sig, "auth_sig", 65)
        network, paid = self._network, self._with(self.amount(fees, max_amount))
        if network._pays_each_job:
            paid = replace(paid, auth_sig=self._authorize(paid.amount, signer, given))
        return Order(paid.write(network, container=to_base64(self.container)), network, fees)

    def _authorize(self, amount: int, signer: Signer | None, given: bytes | None) -> str:
        if given:
            if not primitives.wallet_signed(self.owner, self._payment(amount), given):
                reason = "is not the owner's for this amount"
                raise Error(Code.INVALID_PAYMENT_SIGNATURE, reason, "auth_sig")
            return to_hex(given)
        if signer:
            self._require_owner(signer)
        if not isinstance(signer, WalletSigner):
            raise Error(Code.KEY_REQUIRED, "each order has a payment: pass signer= or auth_sig=")
        return signer.sign_payment(self.job_id, amount, self.terms.expires_at, self._network)

    def _payment(self, amount: int) -> primitives.TypedData:
        job_id = bytes.fromhex(self.job_id[2:])
        return messages.payment(self.owner, job_id, amount, self.terms.expires_at, self._network)

    def _with(self, amount: int) -> Paid:
        head = self.terms, self.owner, self.job_id, self.signature, self._public_key
        return Paid(*head, amount, auth_sig=None)


def _digest(message: primitives.TypedData) -> bytes:
    return primitives.keccak(b"\x19" + b"".join(message.encode()))


@dataclass(frozen=True, init=False)
class Order:
    """An order that is sealed, signed and paid. Its amounts are atomic."""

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
    network: Network = field(repr=False)
    fees: Fees = field(repr=False)
    _paid: Paid = field(repr=False)

    def __init__(
        self, body: Json, network: Network, fees: Fees, *, container: bytes | None = None
    ) -> None:
        """Restores an order from a stored body, to settle or re-price it. It verifies nothing."""
        decimals = read_instance(network, "network", Network).decimals
        tariff = Tariff.of(read_instance(fees, "fees", Fees), decimals)
        paid, container = read_body(body, network, container)
        cap = order_cap(paid.terms._cap)
        if tariff.amount(cap) != paid.amount:
            raise invalid("fees", "those that the order was priced with")
        vars(self).update(
            job_id=paid.job_id,
            owner=paid.owner,
            cap=cap,
            amount=paid.amount,
            fee=tariff.fee(cap),
            gas_fee=tariff.gas_fee,
            terms=paid.terms,
            signature=paid.signature,
            auth_sig=paid.auth_sig,
            container=container,
            body=paid.write(network, container=to_base64(container)),
            network=network,
            fees=fees,
            _paid=paid,
        )

    @property
    def signed(self) -> SignedOrder:
        """The order without its payment. A restored order is unverified, so it is checked here."""
        key = self._paid.public_key
        sealed = SealedOrder(self.owner, self.terms, self.container, self.network, key)
        if sealed.job_id != self.job_id:
            raise Error(Code.JOB_ID_MISMATCH, "does not follow from owner and c", "job_id")
        return sealed.with_signature(self.signature)

    @property
    def needs_upload(self) -> bool:
        """Whether the container is too large for a single job's body."""
        return len(self.container) > INLINE_LIMIT

    @property
    def quote_body(self) -> bytes:
        """The signed terms alone, which ask the coordinator for a quote."""
        return self._paid.write(self.network)

    def body_with_cid(self, cid: str) -> bytes:
        """The body that names the uploaded container."""
        return self._paid.write(self.network, container_cid=read_cid(cid, "cid"))

    def batch_line(self, url: str = "/v1/responses") -> bytes:
        """The order as a line of a batch file, without the line's end."""
        endpoint = endpoint_of(route_of(url))
        return self._paid.write(self.network, url=endpoint, container=to_base64(self.container))

    def settle(self, job: Json) -> Settlement:
        """What the wallet paid, from the coordinator's row for the job."""
        return settle_row(job, self.job_id, self.terms, self.fees, self.network)
