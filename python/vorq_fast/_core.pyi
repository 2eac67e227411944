"""Types of the Rust core. `vorq_fast` re-exports what is public; the rest may change."""

from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any, Literal, Never, Self, SupportsIndex, TypeAlias, TypeVar, final, overload

from typing_extensions import disjoint_base

from .errors import Error

_T = TypeVar("_T")
_Each: TypeAlias = _T | list[_T] | tuple[_T, ...]
_EachOptional: TypeAlias = _Each[_T] | _Each[_T | None]
_Bytes: TypeAlias = bytes | bytearray | memoryview
_Hex: TypeAlias = str | _Bytes
_Usd: TypeAlias = str | Decimal
_Json: TypeAlias = dict[Any, Any] | str | _Bytes
_Request: TypeAlias = _Json | BatchLine
_Shape: TypeAlias = Literal["text", "image", "video"]
_Result: TypeAlias = TextResult | MediaResult | EmbeddingResult

__version__: str

def backend() -> str:
    """The code path that runs. `VORQ_FAST_BACKEND` selects another at import."""

def backends() -> list[str]:
    """The code paths that this CPU can run, best first."""

class Value:
    """A frozen value that can be compared, hashed and pickled."""
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]: ...

# JSON and units

def canonical_json(value: object) -> bytes:
    """The bytes that VORQ counts and seals: sorted keys, no spaces, UTF-8.

    >>> canonical_json({"b": 1.0, "a": [None]})
    b'{"a":[null],"b":1.0}'
    """

def canonicalize(text: _Bytes | str) -> bytes:
    """The canonical form of JSON text, with no Python objects in between."""

def ordered_json(value: object) -> bytes:
    """As `canonical_json`, with all keys in the order in which they were given."""

def require_loadable(text: bytes) -> None:
    """Refuses text that is too deep for `json.loads` to take safely."""

def count_units(
    request: _Json, units_out: int | None = None, rules: str = "0.2.0", expect: _Shape | None = None
) -> Units:
    """A request's shape and units, by the plain rule and with no respelling.

    A `str` is a prompt, and `bytes` are JSON text. `units_out` replaces the output count, and
    `expect` refuses any other shape. Use `measure` for what an order would declare.
    """

def measure(
    request: _Request,
    network: Network,
    units_out: int | None = None,
    expect: _Shape | None = None,
    *,
    respell: bool = True,
) -> Units:
    """The units that an order for the request would declare on this network."""

def dropped_keys(
    request: _Request,
    network: Network,
    units_out: int | None = None,
    expect: _Shape | None = None,
    *,
    respell: bool = True,
) -> list[str]:
    """The keys that an order would seal and a provider would drop, unless set to read them."""

def respell(
    request: _Request, network: Network, units_out: int | None = None, expect: _Shape | None = None
) -> bytes:
    """The canonical JSON that an order would seal: the request in a provider's words."""

@final
class Units(Value):
    """The buyer's count of a request. Times the rates, it sets how much money is locked."""

    __match_args__ = ("shape", "units_in", "units_out")
    def __new__(cls, shape: _Shape, units_in: int, units_out: int) -> Self: ...
    @property
    def shape(self) -> _Shape: ...
    @property
    def units_in(self) -> int:
        """Text: its size, by the rule set. Media: the pixels of its references."""
    @property
    def units_out(self) -> int:
        """Text: the ceiling in tokens. Media: pixels times images, or times seconds."""

# Money

def parse_usd(usd: _Usd, decimals: int = 6) -> int:
    """USD as atomic units. It is never rounded, and a float is refused.

    >>> parse_usd("0.05")
    50000
    """

def format_usd(amount: int, decimals: int = 6) -> str:
    """Atomic units as USD text, with no exponent and no trailing zeros.

    >>> format_usd(3208)
    '0.003208'
    """

@final
class Rates(Value):
    """The prices of a million input and output units, given in USD: `Rates("0.05", "0.40")`."""
    def __new__(cls, rate_in: _Usd, rate_out: _Usd, decimals: int = 6) -> Self: ...
    @staticmethod
    def from_atomic(rate_in: int, rate_out: int, decimals: int = 6) -> Rates:
        """Rates from atomic units for a million, as an order's terms hold them."""
    @property
    def rate_in(self) -> int:
        """Atomic units for a million input units."""
    @property
    def rate_out(self) -> int:
        """Atomic units for a million output units."""
    @property
    def decimals(self) -> int:
        """The token's fraction digits."""
    def cap(self, units: Units) -> int:
        """The most that these units can be charged before fees, in atomic units."""

@final
class Fees(Value):
    """The coordinator's fees: basis points of the charge, and gas in USD for each job."""

    __match_args__ = ("fee_bps", "gas_fee")
    def __new__(cls, fee_bps: int, gas_fee: _Usd) -> Self: ...
    @property
    def fee_bps(self) -> int: ...
    @property
    def gas_fee(self) -> str:
        """USD text. A job that was claimed pays it even if it fails."""

@final
class Quote(Value):
    """The worst case of a request in atomic units, with nothing signed."""

    __match_args__ = ("units", "cap", "fee", "gas_fee")
    def __new__(cls, units: Units, cap: int, fee: int, gas_fee: int) -> Self: ...
    @property
    def units(self) -> Units: ...
    @property
    def cap(self) -> int:
        """The most that the job can be charged before fees, in atomic units."""
    @property
    def fee(self) -> int:
        """The protocol's fee on the cap."""
    @property
    def gas_fee(self) -> int: ...
    @property
    def amount(self) -> int:
        """What an order would lock: cap + fee + gas_fee."""

@final
class Settlement(Value):
    """What a job cost the wallet, in atomic units. Bill from this, not from a result's `cost`."""

    __match_args__ = ("charge", "fee", "gas_fee", "refund")
    def __new__(cls, charge: int, fee: int, gas_fee: int, refund: int) -> Self: ...
    @property
    def charge(self) -> int:
        """The price of the work."""
    @property
    def fee(self) -> int:
        """The protocol's fee on the charge."""
    @property
    def gas_fee(self) -> int: ...
    @property
    def refund(self) -> int:
        """What comes back of the amount that was locked."""
    @property
    def total(self) -> int:
        """What was paid: charge + fee + gas_fee."""

def quote(
    request: _Request,
    ask: Ask,
    network: Network,
    fees: Fees,
    units_out: int | None = None,
    expect: _Shape | None = None,
    *,
    respell: bool = True,
) -> Quote:
    """`OrderBuilder.quote`, for a caller that has no key."""

def settle(
    terms: Terms,
    fees: Fees,
    completion: int | None = None,
    prompt: int | None = None,
    cached: int = 0,
    rate_in_cached: int | _Usd | None = None,
    *,
    network: Network,
    status: Literal["completed", "failed", "cancelled"] = "completed",
) -> Settlement:
    """Works out a job's bill from its counts, as on a private network.

    On the exchange use `Order.settle`, which reads the fees that were really paid. `rate_in_cached`
    is atomic as an `int`, and USD as text.
    """

# Networks, asks and terms

@final
class Network(Value):
    """The public exchange on one chain, or a gateway's private network."""
    @staticmethod
    def from_wire(body: _Json, rules: str | None = None) -> Network:
        """The exchange, from the body of `GET /evm/chain`. An unknown registry needs `rules`."""
    @staticmethod
    def private(name: str, rules: str = "0.2.0", decimals: int = 6) -> Network:
        """A gateway's own network, whose orders are signed with Ed25519."""
    @property
    def rules(self) -> str:
        """The rule set for counting and paying: "0.2.0" or "0.3.1"."""
    @property
    def decimals(self) -> int: ...
    @property
    def name(self) -> str | None:
        """A private network's name, or `None` on a chain."""
    @property
    def chain_id(self) -> int | None: ...
    @property
    def job_registry(self) -> str | None: ...
    def to_wire(self) -> bytes:
        """A chain as the JSON that `from_wire` reads."""
    def window(self, sla: str | int) -> int:
        """The seconds of a window such as "batch" or "1h", if this network offers it."""

@final
class Ask(Value):
    """A provider's offer for one model in one window of time.

    `sla` is "batch" (a day), "async" (an hour), a duration such as "1h", or seconds. Provider 0
    makes an open order, sealed to the escrow's `box_key`.
    """

    __match_args__ = ("model_id", "provider_id", "box_key", "rates", "sla_secs", "shape")
    def __new__(
        cls,
        model_id: int,
        provider_id: int,
        box_key: _Hex | BoxKey,
        rates: Rates,
        sla: str | int = "batch",
        shape: _Shape | None = None,
    ) -> Self: ...
    @property
    def model_id(self) -> int: ...
    @property
    def provider_id(self) -> int: ...
    @property
    def box_key(self) -> str:
        """The X25519 key that requests are sealed to, in hex."""
    @property
    def rates(self) -> Rates: ...
    @property
    def sla_secs(self) -> int: ...
    @property
    def shape(self) -> _Shape | None:
        """What the model makes, if that is known. It is the default for `expect=`."""

@final
class Terms(Value):
    """What an order's signature covers. The rates are atomic."""

    __match_args__ = (
        "c",
        "model_id",
        "sla_secs",
        "rate_in",
        "rate_out",
        "units_in",
        "units_out",
        "designated",
        "expires_at",
    )
    def __new__(
        cls,
        c: _Hex,
        model_id: int,
        sla_secs: int,
        rate_in: int,
        rate_out: int,
        units_in: int,
        units_out: int,
        designated: int,
        expires_at: int,
    ) -> Self: ...
    def job_id(self, owner: _Hex) -> str:
        """The id of this owner's job with these terms."""
    @property
    def c(self) -> bytes:
        """The commitment to the container."""
    @property
    def model_id(self) -> int: ...
    @property
    def sla_secs(self) -> int: ...
    @property
    def rate_in(self) -> int: ...
    @property
    def rate_out(self) -> int: ...
    @property
    def units_in(self) -> int: ...
    @property
    def units_out(self) -> int: ...
    @property
    def designated(self) -> int:
        """The provider's id, or 0 for an open order."""
    @property
    def expires_at(self) -> int:
        """The last Unix time at which the job can be claimed."""

# Keys

@final
class BoxKey:
    """An X25519 secret: a provider's, which opens orders, or a client's, which opens results."""
    def __new__(cls, secret: _Hex) -> Self: ...
    @staticmethod
    def generate() -> BoxKey:
        """A throwaway key. It cannot be exported: `vorq-fast keygen` makes a lasting one."""
    @staticmethod
    def from_env(variable: str = "VORQ_BOX_KEY") -> BoxKey:
        """The key whose hex is in an environment variable."""
    @property
    def public_key(self) -> str:
        """64 lowercase hex digits, without `0x`."""
    def decrypt(self, ciphertext: _Bytes) -> bytes:
        """Opens a libsodium sealed box."""
    def __reduce__(self) -> Never: ...

@disjoint_base
class Signer:
    """What both signers can do. The secret cannot be read back, and is wiped on release."""
    @property
    def address(self) -> str:
        """The owner of this signer's orders, checksummed."""
    @property
    def result_key(self) -> BoxKey:
        """The key that results are sealed to. The same secret always gives the same one."""
    def sign_order(self, terms: Terms, network: Network) -> str:
        """The signature of these terms, in hex. Under rules 0.3.1 it alone can spend."""
    def sign_orders(
        self, terms: Iterable[Terms], network: Network, threads: int | None = None
    ) -> list[str]:
        """`sign_order` for many terms, on all cores."""
    def __reduce__(self) -> Never: ...

@final
class WalletSigner(Signer):
    """A secp256k1 wallet for the public exchange, from 32 bytes or 64 hex digits."""
    def __new__(cls, key: _Hex) -> Self: ...
    @staticmethod
    def generate() -> WalletSigner:
        """A throwaway key. It cannot be exported: `vorq-fast keygen` makes a lasting one."""
    @staticmethod
    def from_env(variable: str = "VORQ_WALLET_KEY") -> WalletSigner:
        """The key whose hex is in an environment variable."""
    def sign_payment(self, job_id: _Hex, amount: int, expires_at: int, network: Network) -> str:
        """Under rules 0.2.0, lets the registry take `amount` for this job."""
    def sign_cancel(self, job_id: _Hex, issued_at: int, network: Network) -> str:
        """Signs the cancelling of a job that nobody has claimed."""
    def sign_login(self, nonce: str, chain_id: int) -> str:
        """Signs the coordinator's nonce, for a session."""
    def sign_deposit(self, amount: int, valid_before: int, nonce: _Hex, network: Network) -> str:
        """Under rules 0.3.1, lets the registry take a deposit. A nonce can be spent once."""
    def sign_withdrawal(self, amount: int, issued_at: int, network: Network) -> str:
        """Under rules 0.3.1, signs a withdrawal from the balance."""

@final
class Ed25519Signer(Signer):
    """A key for a private network, from 32 bytes or 64 hex digits."""
    def __new__(cls, secret: _Hex) -> Self: ...
    @staticmethod
    def generate() -> Ed25519Signer:
        """A throwaway key. It cannot be exported: `vorq-fast keygen` makes a lasting one."""
    @staticmethod
    def from_env(variable: str = "VORQ_ED25519_KEY") -> Ed25519Signer:
        """The key whose hex is in an environment variable."""
    @property
    def public_key(self) -> bytes: ...
    def sign(self, message: _Bytes) -> bytes:
        """Signs a plain message, such as a receipt. One that looks like an order is refused."""

def verify_ed25519(public_key: _Hex, message: _Bytes, signature: _Hex) -> None:
    """Raises `invalid_signature` unless the signature is strictly valid."""

def wallet_signed(owner: _Hex, signature: _Hex, network: Network, message: tuple[Any, ...]) -> bool:
    """Whether `owner` signed a message, given as its kind and that `sign_` call's arguments."""

def seal_box(public_key: _Hex | BoxKey, message: _Bytes) -> bytes:
    """A libsodium sealed box of the message."""

# Building

@final
class Order(Value):
    """An order that is sealed, signed and paid. Treat it as money until it expires.

    The constructor restores one from its stored `body`, and does not verify it. A body that names
    an upload needs `container`.
    """
    def __new__(
        cls, body: _Json, network: Network, fees: Fees, *, container: _Bytes | None = None
    ) -> Self: ...
    @property
    def body(self) -> bytes:
        """The JSON to send to `POST /v1/jobs`."""
    @property
    def job_id(self) -> str:
        """`0x` and the hash of the owner and the commitment. Deduplicate on this."""
    @property
    def owner(self) -> str: ...
    @property
    def terms(self) -> Terms:
        """What the order's signature covers."""
    @property
    def signature(self) -> str: ...
    @property
    def auth_sig(self) -> str | None:
        """The payment's signature, where the rules have one for each job."""
    @property
    def cap(self) -> int:
        """The most that the job can be charged before fees, in atomic units."""
    @property
    def fee(self) -> int: ...
    @property
    def gas_fee(self) -> int: ...
    @property
    def amount(self) -> int:
        """What the order locks, in atomic units: cap + fee + gas_fee."""
    @property
    def container(self) -> bytes:
        """The encrypted request, for an upload."""
    @property
    def needs_upload(self) -> bool:
        """Whether the container is too large to travel in a single job's body."""
    @property
    def quote_body(self) -> bytes:
        """The signed terms alone, which ask the coordinator for a quote."""
    @property
    def network(self) -> Network: ...
    @property
    def fees(self) -> Fees:
        """The fees that the order was priced with."""
    @property
    def signed(self) -> SignedOrder:
        """The order without its payment, to pay again under other fees."""
    def body_with_cid(self, cid: str) -> bytes:
        """The body that names an uploaded container."""
    def batch_line(self, url: str = "/v1/responses") -> bytes:
        """The order as a line of a batch file, without the line's end."""
    def settle(self, job: _Json) -> Settlement:
        """What the wallet paid, from a job, a row of the list of jobs, or a batch's row.

        Raises `not_settled` while the job can still be charged.
        """

@final
class OrderBuilder:
    """Builds orders for one signer on one network. Keep it: threads and forks may share it.

    `max_amount` is USD, and refuses any dearer order. `result_key` sends results to a key other
    than the signer's.
    """
    def __new__(
        cls,
        signer: Signer,
        network: Network,
        fees: Fees,
        max_amount: _Usd | None = None,
        result_key: _Hex | BoxKey | None = None,
    ) -> Self: ...
    @property
    def owner(self) -> str: ...
    @property
    def network(self) -> Network: ...
    @property
    def fees(self) -> Fees: ...
    def quote(
        self,
        request: _Request,
        ask: Ask,
        units_out: int | None = None,
        expect: _Shape | None = None,
        *,
        respell: bool = True,
    ) -> Quote:
        """The worst case of a request, with nothing signed. `max_amount` does not limit it."""
    def build(
        self,
        request: _Request,
        ask: Ask,
        units_out: int | None = None,
        custom_id: str | None = None,
        expires_at: int | None = None,
        expect: _Shape | None = None,
        *,
        respell: bool = True,
    ) -> Order:
        """Respells, counts, prices, seals and signs one request. Each call makes a new job.

        A `str` is a prompt, and `bytes` are JSON text. `units_out` replaces the output count:
        embeddings use 0. `expect` refuses another shape. `respell=False` seals the words as they
        are.

        >>> order = builder.build({"input": "Name a river.", "max_tokens": 64}, ask)
        """
    @overload
    def build_many(
        self,
        requests: Iterable[_Request],
        ask: _Each[Ask],
        threads: int | None = None,
        return_exceptions: Literal[False] = False,
        *,
        units_out: _EachOptional[int] = None,
        custom_id: _EachOptional[str] = None,
        expires_at: _EachOptional[int] = None,
        expect: _EachOptional[_Shape] = None,
        respell: bool = True,
    ) -> list[Order]:
        """`build` for many requests, on all cores. `ask` and each keyword may be a list.

        A refusal's `index` names its request. With `return_exceptions`, it takes that order's
        place.
        """
    @overload
    def build_many(
        self,
        requests: Iterable[_Request],
        ask: _Each[Ask],
        threads: int | None = None,
        return_exceptions: bool = False,
        *,
        units_out: _EachOptional[int] = None,
        custom_id: _EachOptional[str] = None,
        expires_at: _EachOptional[int] = None,
        expect: _EachOptional[_Shape] = None,
        respell: bool = True,
    ) -> list[Order | Error]:
        """`build` for many requests, on all cores. `ask` and each keyword may be a list.

        A refusal's `index` names its request. With `return_exceptions`, it takes that order's
        place.
        """
    def reprice(self, order: Order, fees: Fees | None = None) -> Order:
        """The same job under new fees, by default this builder's. Nothing is sealed again."""

@final
class Sealer:
    """Counts and seals for an owner whose key is elsewhere, or whose fees are not yet known.

    On a private network `owner` is the Ed25519 public key. `max_amount` bounds the cap.

    >>> order = sealer.seal(request, ask).sign(signer).pay(fees, signer)
    """
    def __new__(
        cls,
        owner: _Hex,
        result_key: _Hex | BoxKey,
        network: Network,
        max_amount: _Usd | None = None,
    ) -> Self: ...
    def seal(
        self,
        request: _Request,
        ask: Ask,
        units_out: int | None = None,
        custom_id: str | None = None,
        expires_at: int | None = None,
        expect: _Shape | None = None,
        *,
        respell: bool = True,
    ) -> SealedOrder:
        """Respells, counts and seals one request, given as to `OrderBuilder.build`."""
    @overload
    def seal_many(
        self,
        requests: Iterable[_Request],
        ask: _Each[Ask],
        threads: int | None = None,
        return_exceptions: Literal[False] = False,
        *,
        units_out: _EachOptional[int] = None,
        custom_id: _EachOptional[str] = None,
        expires_at: _EachOptional[int] = None,
        expect: _EachOptional[_Shape] = None,
        respell: bool = True,
    ) -> list[SealedOrder]:
        """`seal` for many requests, as `OrderBuilder.build_many` takes them."""
    @overload
    def seal_many(
        self,
        requests: Iterable[_Request],
        ask: _Each[Ask],
        threads: int | None = None,
        return_exceptions: bool = False,
        *,
        units_out: _EachOptional[int] = None,
        custom_id: _EachOptional[str] = None,
        expires_at: _EachOptional[int] = None,
        expect: _EachOptional[_Shape] = None,
        respell: bool = True,
    ) -> list[SealedOrder | Error]:
        """`seal` for many requests, as `OrderBuilder.build_many` takes them."""

@final
class SealedOrder:
    """A container and its terms. Until it is signed, it commits nobody."""
    @property
    def job_id(self) -> str:
        """`0x` and the hash of the owner and the commitment. Deduplicate on this."""
    @property
    def owner(self) -> str: ...
    @property
    def terms(self) -> Terms:
        """What the order's signature covers."""
    @property
    def cap(self) -> int:
        """The most that the job can be charged before fees, in atomic units."""
    @property
    def container(self) -> bytes:
        """The encrypted request, for an upload."""
    @property
    def to_sign(self) -> bytes:
        """What the owner signs: the EIP-712 digest, or on a private network the message."""
    def sign(self, signer: Signer) -> SignedOrder:
        """Signs with the owner's key."""
    def with_signature(self, signature: _Hex) -> SignedOrder:
        """Takes an outside signer's signature, and refuses any but the owner's."""

@final
class SignedOrder:
    """A sealed and signed order with no amount yet. Under rules 0.3.1 it can already spend."""
    @property
    def job_id(self) -> str:
        """`0x` and the hash of the owner and the commitment. Deduplicate on this."""
    @property
    def owner(self) -> str: ...
    @property
    def terms(self) -> Terms:
        """What the order's signature covers."""
    @property
    def cap(self) -> int:
        """The most that the job can be charged before fees, in atomic units."""
    @property
    def container(self) -> bytes:
        """The encrypted request, for an upload."""
    @property
    def signature(self) -> str: ...
    @property
    def needs_upload(self) -> bool:
        """Whether the container is too large to travel in a single job's body."""
    @property
    def quote_body(self) -> bytes:
        """The signed terms alone, which ask the coordinator for a quote."""
    def amount(self, fees: Fees, max_amount: _Usd | None = None) -> int:
        """What the order would lock under these fees, in atomic units."""
    def payment_to_sign(self, fees: Fees) -> bytes | None:
        """The EIP-712 digest of the payment, or `None` where an order carries none."""
    def pay(
        self,
        fees: Fees,
        signer: Signer | None = None,
        *,
        auth_sig: _Hex | None = None,
        max_amount: _Usd | None = None,
    ) -> Order:
        """The finished order. Rules 0.2.0 on a chain need `signer`, or an outside `auth_sig`."""

def build_with(
    builder: OrderBuilder,
    requests: list[_Request],
    ask: Ask,
    entropy: bytes,
    now: int,
    units_out: int | None = None,
    custom_id: str | None = None,
    expires_at: int | None = None,
    expect: _Shape | None = None,
    *,
    respell: bool = True,
) -> list[Order]:
    """For tests alone: builds with 96 given bytes of entropy each, at a given time."""

def settle_row(terms: Terms, job_id: _Hex, network: Network, fees: Fees, job: _Json) -> Settlement:
    """`Order.settle`, for a caller that has kept only the order's terms."""

@final
class StoreKey:
    """The wallet's key for the requests in the client's store, and for its orders' randomness."""
    def __new__(cls, signer: Signer) -> Self: ...
    def encrypt(self, job_id: str, plain: bytes) -> bytes: ...
    def decrypt(self, job_id: str, boxed: bytes) -> bytes: ...
    def build(
        self,
        builder: OrderBuilder,
        recipes: list[tuple[_Request, Ask, bytes, tuple[Any, Any, Any, Any], bool]],
        now: int,
    ) -> list[Order | Error]:
        """An order or a refusal for each recipe.

        A recipe is a request, its ask, a label, `(units_out, custom_id, expires_at, expect)` and
        `respell`. The same request, label and provider's key always give the same job id.
        """
    def __reduce__(self) -> Never: ...

# Batch lines

@final
class BatchLine:
    """A line of a batch file, read with no market. Any call that builds takes it as a request."""
    @property
    def custom_id(self) -> str | None: ...
    @property
    def model(self) -> str: ...
    @property
    def url(self) -> str | None:
        """As it was written."""
    @property
    def route(self) -> str:
        """The URL in OpenAI's spelling, which says what form the answer takes."""
    @property
    def endpoint(self) -> str:
        """The URL that the order goes out under."""
    @property
    def max_rate_in(self) -> str | None: ...
    @property
    def max_rate_out(self) -> str | None: ...
    @property
    def provider(self) -> int | None: ...
    @property
    def units_out(self) -> int | None: ...
    @property
    def expect(self) -> _Shape | None: ...
    @property
    def request(self) -> bytes:
        """The body's canonical JSON, less what steers the order. It is not yet respelled."""
    @property
    def ordered(self) -> bytes:
        """`request`, in the caller's order if it may hold a schema. Orders are built from this."""
    def check(self, ask: Ask) -> None:
        """Refuses an ask that does not meet the line's ceilings, provider or URL."""

def parse_lines(lines: Iterable[_Json], threads: int | None = None) -> list[BatchLine | Error]:
    """Reads batch lines, each JSON text or a dict. A bad line's place holds its error."""

def quote_lines(
    lines: Iterable[bytes],
    asks: dict[str, Ask],
    network: Network,
    fees: Fees,
    threads: int | None = None,
    respell: bool = True,
) -> list[tuple[str | None, str, str, int, int, int, int, int, int] | Error]:
    """For each line an error, or its row.

    A row is `(custom_id, endpoint, model, sla_secs, units_in, units_out, cap, fee, amount)`.
    """

def sign_lines(
    lines: Iterable[bytes],
    asks: dict[str, Ask],
    builder: OrderBuilder,
    threads: int | None = None,
    respell: bool = True,
) -> list[tuple[tuple[str | None, str, str, int, int, int, int, int, int], str, bytes] | Error]:
    """For each line an error, or the row of `quote_lines`, the job id and the signed line."""

# Verifying and opening

@disjoint_base
class VerifiedOrder(Value):
    """An order that passed every check."""

    __match_args__: tuple[str, ...]
    def __new__(
        cls,
        owner: str,
        job_id: str,
        terms: Terms,
        cap: int,
        amount: int | None,
        url: str | None = None,
    ) -> Self: ...
    @property
    def owner(self) -> str: ...
    @property
    def job_id(self) -> str:
        """`0x` and the hash of the owner and the commitment. Deduplicate on this."""
    @property
    def terms(self) -> Terms:
        """What the order's signature covers."""
    @property
    def cap(self) -> int:
        """The most that the job can be charged before fees, in atomic units."""
    @property
    def amount(self) -> int | None:
        """What the order locks, if that is signed or `fees` were given."""
    @property
    def url(self) -> str | None:
        """The endpoint that a line of a batch file names."""

@final
class OpenedOrder(VerifiedOrder):
    """A verified order with its request in the clear. Its `repr` leaves the request out."""
    def __new__(
        cls,
        owner: str,
        job_id: str,
        terms: Terms,
        cap: int,
        amount: int | None,
        input: dict[str, Any],
        result_key: str,
        custom_id: str | None,
        counted_in: int,
        counted_out: int | None,
        url: str | None = None,
    ) -> Self: ...
    @property
    def input(self) -> dict[str, Any]:
        """The request."""
    @property
    def result_key(self) -> str: ...
    @property
    def custom_id(self) -> str | None: ...
    @property
    def counted_in(self) -> int:
        """The input units by our own count."""
    @property
    def counted_out(self) -> int | None:
        """The output units by our own count. The terms may state another cap."""
    def seal_result(self, output: _Json) -> bytes:
        """Stamps a result with this job's ids, and seals it to the client."""

def verify_order(
    body: _Json,
    network: Network,
    owners: Iterable[str] | None = None,
    fees: Fees | None = None,
    ask: Ask | None = None,
    now: float | None = None,
    *,
    container: _Bytes | None = None,
) -> VerifiedOrder:
    """Checks an order as the coordinator does, and raises if anything is wrong.

    A private network requires `owners`, the addresses that may order. `fees` checks the amount, and
    `ask` the model, provider, window and rates. Stopping a replay is the caller's job.
    """

@overload
def verify_orders(
    bodies: Iterable[_Json],
    network: Network,
    owners: Iterable[str] | None = None,
    fees: Fees | None = None,
    ask: Ask | None = None,
    now: float | None = None,
    *,
    threads: int | None = None,
    return_exceptions: Literal[False] = False,
) -> list[VerifiedOrder]:
    """`verify_order` for many bodies, on all cores."""

@overload
def verify_orders(
    bodies: Iterable[_Json],
    network: Network,
    owners: Iterable[str] | None = None,
    fees: Fees | None = None,
    ask: Ask | None = None,
    now: float | None = None,
    *,
    threads: int | None = None,
    return_exceptions: bool,
) -> list[VerifiedOrder | Error]:
    """`verify_order` for many bodies, on all cores."""

def open_order(
    body: _Json,
    network: Network,
    key: BoxKey,
    expect: _Shape | None = None,
    *,
    owners: Iterable[str] | None = None,
    fees: Fees | None = None,
    ask: Ask | None = None,
    now: float | None = None,
    container: _Bytes | None = None,
) -> OpenedOrder:
    """Verifies an order, decrypts it, and counts it again under the model's shape.

    That is `expect`, or else the ask's shape, or else text.
    """

@overload
def open_orders(
    bodies: Iterable[_Json],
    network: Network,
    key: BoxKey,
    expect: _Shape | None = None,
    *,
    owners: Iterable[str] | None = None,
    fees: Fees | None = None,
    ask: Ask | None = None,
    now: float | None = None,
    threads: int | None = None,
    return_exceptions: Literal[False] = False,
) -> list[OpenedOrder]:
    """`open_order` for many bodies, on all cores."""

@overload
def open_orders(
    bodies: Iterable[_Json],
    network: Network,
    key: BoxKey,
    expect: _Shape | None = None,
    *,
    owners: Iterable[str] | None = None,
    fees: Fees | None = None,
    ask: Ask | None = None,
    now: float | None = None,
    threads: int | None = None,
    return_exceptions: bool,
) -> list[OpenedOrder | Error]:
    """`open_order` for many bodies, on all cores."""

# Results

@disjoint_base
class JobResult(Value):
    """What every result has. Its `repr` leaves the content out."""
    @property
    def raw(self) -> dict[str, Any]:
        """The provider's whole output."""
    @property
    def cost(self) -> str | None:
        """The stated usage, priced in atomic units as exact text, or `None` if a count is missing.

        It leaves out fees and is not the charge: bill from `Order.settle`.
        """
    @property
    def cost_usd(self) -> str | None:
        """`cost` in USD, which is what the SDK calls `cost`."""
    @property
    def rates(self) -> Rates: ...
    @property
    def job_id(self) -> str | None:
        """The job that the provider stamped the result for."""
    @property
    def custom_id(self) -> str | None: ...

@final
class TextResult(JobResult):
    """A chat completion or a Responses object."""
    @property
    def text(self) -> str:
        """The answer's text. Tool calls and reasoning are in `raw`."""
    @property
    def input_tokens(self) -> int | None: ...
    @property
    def output_tokens(self) -> int | None: ...

_Files: TypeAlias = list[bytes]

@final
class MediaResult(JobResult):
    """Images or a video."""
    @property
    def frames(self) -> list[dict[str, Any]]:
        """Each image or the video, with its `b64` and its size."""
    @property
    def units(self) -> int | None:
        """The pixels that were delivered, times a video's seconds."""
    def bytes(self) -> _Files:
        """Each frame's file, decoded."""

@final
class EmbeddingResult(JobResult):
    """A list of embeddings."""
    @property
    def embeddings(self) -> list[dict[str, Any]]:
        """The entries of `data`, in the encoding that the provider used."""
    @property
    def prompt_tokens(self) -> int | None: ...

def read_result(
    output: _Json, rates: Rates, key: BoxKey | None = None, job_id: _Hex | None = None
) -> _Result:
    """Reads a result, and prices the usage that it states.

    Given `key`, only a sealed result is read. Given `job_id`, another job's is refused.
    """

def read_results(
    outputs: Iterable[_Json],
    rates: _Each[Rates],
    key: BoxKey | None = None,
    job_id: _EachOptional[str] = None,
    *,
    threads: int | None = None,
    return_exceptions: bool = True,
) -> list[_Result | Error]:
    """`read_result` for many, on all cores. `rates` and `job_id` may be lists.

    A result that cannot be read is an error in its own place, since the others are paid for.
    """

def seal_result(
    output: _Json, result_key: _Hex | BoxKey, job_id: _Hex, custom_id: str | None = None
) -> bytes:
    """A worker's side: stamps a result with its job's ids, and seals it to the client."""

# Metering

_Reply: TypeAlias = str | dict[str, Any]
_Basis: TypeAlias = Literal["estimate", "reported", "recount"]
_Count: TypeAlias = Callable[[str], SupportsIndex]
_Yardstick: TypeAlias = Literal["allowance", "recount"]

def charge(
    reply: _Reply,
    requested: SupportsIndex | str | None = None,
    reported: object = None,
    basis: _Basis = "estimate",
    floor: int = 20,
    *,
    count: _Count | None = None,
) -> Charge:
    """The tokens that a reply is charged: at least `floor`, and never more than `requested`.

    The estimate counts all that the model generated, reasoning and tool calls included. The basis
    `"recount"` gives the same text to `count`, which says how many tokens it has.
    """

def kudos(tokens: int, size: float = 13, context_tokens: int = 1024) -> float:
    """The price of output tokens in the AI Horde's kudos. `size` is in billions of parameters."""

def allowance(reply: _Reply) -> int:
    """How many tokens a reply's text can explain: the auditor's yardstick."""

@final
class Charge(Value):
    """One count, for both the requester's bill and the worker's reward."""

    __match_args__ = ("tokens", "basis", "estimate", "reported")
    def __new__(
        cls, tokens: int, basis: _Basis, estimate: int, reported: object = None
    ) -> Self: ...
    @property
    def tokens(self) -> int: ...
    @property
    def basis(self) -> _Basis:
        """What `tokens` rests on: the estimate, wherever no usable report was given."""
    @property
    def estimate(self) -> int: ...
    @property
    def reported(self) -> float | None: ...
    def price(self, rates: Rates, units_in: int) -> int:
        """The price of the prompt and these tokens, in atomic units."""
    def kudos(self, size: float = 13, context_tokens: int = 1024) -> float:
        """The price of these tokens in the AI Horde's kudos."""

@final
class Tally(Value):
    """One worker's sums against one yardstick. As a flag, it is the evidence."""

    __match_args__ = (
        "worker",
        "replies",
        "unreported",
        "reported",
        "allowance",
        "hidden",
        "excused",
        "worst",
        "yardstick",
    )
    def __new__(
        cls,
        worker: str | int,
        replies: int,
        unreported: int,
        reported: int,
        allowance: int,
        hidden: int,
        excused: int,
        worst: tuple[int, int] | None,
        yardstick: _Yardstick = "allowance",
    ) -> Self: ...
    @property
    def worker(self) -> str | int: ...
    @property
    def replies(self) -> int: ...
    @property
    def unreported(self) -> int: ...
    @property
    def reported(self) -> int: ...
    @property
    def allowance(self) -> int: ...
    @property
    def hidden(self) -> int: ...
    @property
    def excused(self) -> int: ...
    @property
    def worst(self) -> tuple[int, int] | None: ...
    @property
    def yardstick(self) -> _Yardstick: ...
    @property
    def ratio(self) -> float:
        """The reported tokens over what the text can explain."""
    @property
    def evidence(self) -> str:
        """The sums, as a sentence."""

@final
class Auditor:
    """Flags workers whose reports, taken together, are too far over what their text explains.

    `counts` gives some models a function from text to a number of tokens. Their replies are held to
    `recount_threshold` times a recount, and all others to `threshold` times their allowance.
    """
    def __new__(
        cls,
        threshold: float = 1.5,
        min_replies: int = 10,
        hides_reasoning: Iterable[str] = (),
        counts: Mapping[str, _Count] | None = None,
        recount_threshold: float = 1.02,
    ) -> Self: ...
    @property
    def threshold(self) -> float: ...
    @property
    def min_replies(self) -> int: ...
    @property
    def hides_reasoning(self) -> list[str]: ...
    @property
    def recount_threshold(self) -> float: ...
    @property
    def recounted(self) -> list[str]:
        """The models in `counts`."""
    def record(
        self,
        worker: str | int,
        reply: _Reply,
        reported: object,
        reasoning_tokens: object = None,
        model: str | None = None,
    ) -> None:
        """Adds one reply, and the count that its worker reported."""
    def merge(self, other: Auditor) -> Self:
        """Adds another auditor's tallies to this one, as from another process."""
    def flagged(self) -> list[Tally]:
        """The tallies of the workers to review."""
    def tallies(self) -> list[Tally]:
        """Every worker's tally, or two if only some of its replies were recounted."""
    def __reduce__(self) -> tuple[Any, ...]: ...
    def __setstate__(self, tallies: list[Tally], /) -> None: ...
