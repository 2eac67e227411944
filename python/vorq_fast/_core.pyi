"""Types of the Rust core. `vorq_fast` re-exports what is public; the rest may change."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any, Literal, Never, Self, TypeAlias, TypeVar, final, overload

from typing_extensions import disjoint_base

from .errors import Error

_T = TypeVar("_T")
_Each: TypeAlias = _T | list[_T] | tuple[_T, ...]
_EachOptional: TypeAlias = _Each[_T] | _Each[_T | None]
_Bytes: TypeAlias = bytes | bytearray | memoryview
_Hex: TypeAlias = str | _Bytes
_Usd: TypeAlias = str | Decimal
_Json: TypeAlias = dict[Any, Any] | str | _Bytes
_Shape: TypeAlias = Literal["text", "image", "video"]
_Result: TypeAlias = TextResult | MediaResult | EmbeddingResult

__version__: str

def backend() -> str: ...
def backends() -> list[str]: ...

class Value:
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]: ...

# JSON and units

def canonical_json(value: object) -> bytes: ...
def canonicalize(text: _Bytes | str) -> bytes: ...
def require_loadable(text: bytes) -> None: ...
def count_units(
    request: _Json, units_out: int | None = None, rules: str = "0.2.0", expect: _Shape | None = None
) -> Units: ...

@final
class Units(Value):
    __match_args__ = ("shape", "units_in", "units_out")
    def __new__(cls, shape: _Shape, units_in: int, units_out: int) -> Self: ...
    @property
    def shape(self) -> _Shape: ...
    @property
    def units_in(self) -> int: ...
    @property
    def units_out(self) -> int: ...

# Money

def parse_usd(usd: _Usd, decimals: int = 6) -> int: ...
def format_usd(amount: int, decimals: int = 6) -> str: ...

@final
class Rates(Value):
    def __new__(cls, rate_in: _Usd, rate_out: _Usd, decimals: int = 6) -> Self: ...
    @staticmethod
    def from_atomic(rate_in: int, rate_out: int, decimals: int = 6) -> Rates: ...
    @property
    def rate_in(self) -> int: ...
    @property
    def rate_out(self) -> int: ...
    @property
    def decimals(self) -> int: ...
    def cap(self, units: Units) -> int: ...

@final
class Fees(Value):
    __match_args__ = ("fee_bps", "gas_fee")
    def __new__(cls, fee_bps: int, gas_fee: _Usd) -> Self: ...
    @property
    def fee_bps(self) -> int: ...
    @property
    def gas_fee(self) -> str: ...

@final
class Quote(Value):
    __match_args__ = ("units", "cap", "fee", "gas_fee")
    def __new__(cls, units: Units, cap: int, fee: int, gas_fee: int) -> Self: ...
    @property
    def units(self) -> Units: ...
    @property
    def cap(self) -> int: ...
    @property
    def fee(self) -> int: ...
    @property
    def gas_fee(self) -> int: ...
    @property
    def amount(self) -> int: ...

@final
class Settlement(Value):
    __match_args__ = ("charge", "fee", "gas_fee", "refund")
    def __new__(cls, charge: int, fee: int, gas_fee: int, refund: int) -> Self: ...
    @property
    def charge(self) -> int: ...
    @property
    def fee(self) -> int: ...
    @property
    def gas_fee(self) -> int: ...
    @property
    def refund(self) -> int: ...
    @property
    def total(self) -> int: ...

def quote(
    request: _Json,
    ask: Ask,
    network: Network,
    fees: Fees,
    units_out: int | None = None,
    expect: _Shape | None = None,
) -> Quote: ...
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
) -> Settlement: ...

# Networks, asks and terms

@final
class Network(Value):
    @staticmethod
    def from_wire(body: _Json, rules: str | None = None) -> Network: ...
    @staticmethod
    def private(name: str, rules: str = "0.2.0", decimals: int = 6) -> Network: ...
    @property
    def rules(self) -> str: ...
    @property
    def decimals(self) -> int: ...
    @property
    def name(self) -> str | None: ...
    @property
    def chain_id(self) -> int | None: ...
    @property
    def job_registry(self) -> str | None: ...

@final
class Ask(Value):
    __match_args__ = ("model_id", "provider_id", "box_key", "rates", "sla_secs")
    def __new__(
        cls,
        model_id: int,
        provider_id: int,
        box_key: _Hex | BoxKey,
        rates: Rates,
        sla: str | int = "batch",
    ) -> Self: ...
    @property
    def model_id(self) -> int: ...
    @property
    def provider_id(self) -> int: ...
    @property
    def box_key(self) -> str: ...
    @property
    def rates(self) -> Rates: ...
    @property
    def sla_secs(self) -> int: ...

@final
class Terms(Value):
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
    def job_id(self, owner: _Hex) -> str: ...
    @property
    def c(self) -> bytes: ...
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
    def designated(self) -> int: ...
    @property
    def expires_at(self) -> int: ...

# Keys

@final
class BoxKey:
    def __new__(cls, secret: _Hex) -> Self: ...
    @staticmethod
    def generate() -> BoxKey: ...
    @staticmethod
    def from_env(variable: str = "VORQ_BOX_KEY") -> BoxKey: ...
    @property
    def public_key(self) -> str: ...
    def decrypt(self, ciphertext: _Bytes) -> bytes: ...
    def __reduce__(self) -> Never: ...

@disjoint_base
class Signer:
    @property
    def address(self) -> str: ...
    @property
    def result_key(self) -> BoxKey: ...
    def sign_order(self, terms: Terms, network: Network) -> str: ...
    def sign_orders(
        self, terms: Iterable[Terms], network: Network, threads: int | None = None
    ) -> list[str]: ...
    def __reduce__(self) -> Never: ...

@final
class WalletSigner(Signer):
    def __new__(cls, key: _Hex) -> Self: ...
    @staticmethod
    def generate() -> WalletSigner: ...
    @staticmethod
    def from_env(variable: str = "VORQ_WALLET_KEY") -> WalletSigner: ...
    def sign_payment(self, job_id: _Hex, amount: int, expires_at: int, network: Network) -> str: ...
    def sign_cancel(self, job_id: _Hex, issued_at: int, network: Network) -> str: ...
    def sign_login(self, nonce: str, chain_id: int) -> str: ...
    def sign_deposit(
        self, amount: int, valid_before: int, nonce: _Hex, network: Network
    ) -> str: ...
    def sign_withdrawal(self, amount: int, issued_at: int, network: Network) -> str: ...

@final
class Ed25519Signer(Signer):
    def __new__(cls, secret: _Hex) -> Self: ...
    @staticmethod
    def generate() -> Ed25519Signer: ...
    @staticmethod
    def from_env(variable: str = "VORQ_ED25519_KEY") -> Ed25519Signer: ...
    @property
    def public_key(self) -> bytes: ...
    def sign(self, message: _Bytes) -> bytes: ...

def verify_ed25519(public_key: _Hex, message: _Bytes, signature: _Hex) -> None: ...
def seal_box(public_key: _Hex | BoxKey, message: _Bytes) -> bytes: ...

# Building

@final
class Order(Value):
    def __new__(
        cls, body: _Json, network: Network, fees: Fees, *, container: _Bytes | None = None
    ) -> Self: ...
    @property
    def body(self) -> bytes: ...
    @property
    def job_id(self) -> str: ...
    @property
    def owner(self) -> str: ...
    @property
    def terms(self) -> Terms: ...
    @property
    def signature(self) -> str: ...
    @property
    def auth_sig(self) -> str | None: ...
    @property
    def cap(self) -> int: ...
    @property
    def fee(self) -> int: ...
    @property
    def gas_fee(self) -> int: ...
    @property
    def amount(self) -> int: ...
    @property
    def container(self) -> bytes: ...
    @property
    def needs_upload(self) -> bool: ...
    @property
    def quote_body(self) -> bytes: ...
    def body_with_cid(self, cid: str) -> bytes: ...
    def batch_line(self, url: str = "/v1/responses") -> bytes: ...
    def settle(self, job: _Json) -> Settlement: ...

@final
class OrderBuilder:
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
        self, request: _Json, ask: Ask, units_out: int | None = None, expect: _Shape | None = None
    ) -> Quote: ...
    def build(
        self,
        request: _Json,
        ask: Ask,
        units_out: int | None = None,
        custom_id: str | None = None,
        expires_at: int | None = None,
        expect: _Shape | None = None,
    ) -> Order: ...
    @overload
    def build_many(
        self,
        requests: Iterable[_Json],
        ask: _Each[Ask],
        threads: int | None = None,
        return_exceptions: Literal[False] = False,
        *,
        units_out: _EachOptional[int] = None,
        custom_id: _EachOptional[str] = None,
        expires_at: _EachOptional[int] = None,
        expect: _EachOptional[_Shape] = None,
    ) -> list[Order]: ...
    @overload
    def build_many(
        self,
        requests: Iterable[_Json],
        ask: _Each[Ask],
        threads: int | None = None,
        return_exceptions: bool = False,
        *,
        units_out: _EachOptional[int] = None,
        custom_id: _EachOptional[str] = None,
        expires_at: _EachOptional[int] = None,
        expect: _EachOptional[_Shape] = None,
    ) -> list[Order | Error]: ...
    def reprice(self, order: Order, fees: Fees | None = None) -> Order: ...

@final
class Sealer:
    def __new__(cls, owner: _Hex, result_key: _Hex | BoxKey, network: Network) -> Self: ...
    def seal_many(
        self,
        requests: Iterable[_Json],
        ask: _Each[Ask],
        threads: int | None = None,
        *,
        units_out: _EachOptional[int] = None,
        custom_id: _EachOptional[str] = None,
        expires_at: _EachOptional[int] = None,
        expect: _EachOptional[_Shape] = None,
    ) -> list[tuple[Terms, bytes]]: ...

def build_with(
    builder: OrderBuilder,
    requests: list[_Json],
    ask: Ask,
    entropy: bytes,
    now: int,
    units_out: int | None = None,
    custom_id: str | None = None,
    expires_at: int | None = None,
    expect: _Shape | None = None,
) -> list[Order]: ...
def quote_lines(
    lines: Iterable[bytes],
    asks: dict[str, Ask],
    network: Network,
    fees: Fees,
    threads: int | None = None,
) -> list[tuple[str | None, str, str, int, int, int] | Error]: ...
def sign_lines(
    lines: Iterable[bytes], asks: dict[str, Ask], builder: OrderBuilder, threads: int | None = None
) -> list[tuple[str | None, str, str, int, int, int, str, bytes] | Error]: ...

# Verifying and opening

@disjoint_base
class VerifiedOrder(Value):
    __match_args__: tuple[str, ...]
    def __new__(
        cls, owner: str, job_id: str, terms: Terms, cap: int, amount: int | None
    ) -> Self: ...
    @property
    def owner(self) -> str: ...
    @property
    def job_id(self) -> str: ...
    @property
    def terms(self) -> Terms: ...
    @property
    def cap(self) -> int: ...
    @property
    def amount(self) -> int | None: ...

@final
class OpenedOrder(VerifiedOrder):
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
    ) -> Self: ...
    @property
    def input(self) -> dict[str, Any]: ...
    @property
    def result_key(self) -> str: ...
    @property
    def custom_id(self) -> str | None: ...
    @property
    def counted_in(self) -> int: ...
    @property
    def counted_out(self) -> int | None: ...
    def seal_result(self, output: _Json) -> bytes: ...

def verify_order(
    body: _Json,
    network: Network,
    owners: Iterable[str] | None = None,
    fees: Fees | None = None,
    ask: Ask | None = None,
    now: float | None = None,
    *,
    container: _Bytes | None = None,
) -> VerifiedOrder: ...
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
) -> list[VerifiedOrder]: ...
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
) -> list[VerifiedOrder | Error]: ...
def open_order(
    body: _Json,
    network: Network,
    key: BoxKey,
    expect: _Shape = "text",
    *,
    owners: Iterable[str] | None = None,
    fees: Fees | None = None,
    ask: Ask | None = None,
    now: float | None = None,
    container: _Bytes | None = None,
) -> OpenedOrder: ...
@overload
def open_orders(
    bodies: Iterable[_Json],
    network: Network,
    key: BoxKey,
    expect: _Shape = "text",
    *,
    owners: Iterable[str] | None = None,
    fees: Fees | None = None,
    ask: Ask | None = None,
    now: float | None = None,
    threads: int | None = None,
    return_exceptions: Literal[False] = False,
) -> list[OpenedOrder]: ...
@overload
def open_orders(
    bodies: Iterable[_Json],
    network: Network,
    key: BoxKey,
    expect: _Shape = "text",
    *,
    owners: Iterable[str] | None = None,
    fees: Fees | None = None,
    ask: Ask | None = None,
    now: float | None = None,
    threads: int | None = None,
    return_exceptions: bool,
) -> list[OpenedOrder | Error]: ...

# Results

@disjoint_base
class JobResult(Value):
    @property
    def raw(self) -> dict[str, Any]: ...
    @property
    def cost(self) -> str | None: ...
    @property
    def cost_usd(self) -> str | None: ...
    @property
    def rates(self) -> Rates: ...
    @property
    def job_id(self) -> str | None: ...
    @property
    def custom_id(self) -> str | None: ...

@final
class TextResult(JobResult):
    @property
    def text(self) -> str: ...
    @property
    def input_tokens(self) -> int | None: ...
    @property
    def output_tokens(self) -> int | None: ...

_Files: TypeAlias = list[bytes]

@final
class MediaResult(JobResult):
    @property
    def frames(self) -> list[dict[str, Any]]: ...
    @property
    def units(self) -> int | None: ...
    def bytes(self) -> _Files: ...

@final
class EmbeddingResult(JobResult):
    @property
    def embeddings(self) -> list[dict[str, Any]]: ...
    @property
    def prompt_tokens(self) -> int | None: ...

def read_result(
    output: _Json, rates: Rates, key: BoxKey | None = None, job_id: _Hex | None = None
) -> _Result: ...
def read_results(
    outputs: Iterable[_Json],
    rates: _Each[Rates],
    key: BoxKey | None = None,
    job_id: _EachOptional[str] = None,
    *,
    threads: int | None = None,
    return_exceptions: bool = True,
) -> list[_Result | Error]: ...
def seal_result(
    output: _Json, result_key: _Hex | BoxKey, job_id: _Hex, custom_id: str | None = None
) -> bytes: ...

# Metering

_Reply: TypeAlias = str | dict[str, Any]
_Basis: TypeAlias = Literal["estimate", "reported"]

def charge(
    reply: _Reply,
    requested: int | None = 4096,
    reported: object = None,
    basis: _Basis = "estimate",
    floor: int = 20,
) -> Charge: ...
def kudos(tokens: int, size: float = 13, context_tokens: int = 1024) -> float: ...
def allowance(reply: _Reply) -> int: ...

@final
class Charge(Value):
    __match_args__ = ("tokens", "basis", "estimate", "reported")
    def __new__(
        cls, tokens: int, basis: _Basis, estimate: int, reported: object = None
    ) -> Self: ...
    @property
    def tokens(self) -> int: ...
    @property
    def basis(self) -> _Basis: ...
    @property
    def estimate(self) -> int: ...
    @property
    def reported(self) -> float | None: ...
    def price(self, rates: Rates, units_in: int) -> int: ...
    def kudos(self, size: float = 13, context_tokens: int = 1024) -> float: ...

@final
class Tally(Value):
    __match_args__ = (
        "worker",
        "replies",
        "unreported",
        "reported",
        "allowance",
        "hidden",
        "excused",
        "worst",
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
    def ratio(self) -> float: ...
    @property
    def evidence(self) -> str: ...

@final
class Auditor:
    def __new__(
        cls, threshold: float = 1.5, min_replies: int = 10, hides_reasoning: Iterable[str] = ()
    ) -> Self: ...
    @property
    def threshold(self) -> float: ...
    @property
    def min_replies(self) -> int: ...
    @property
    def hides_reasoning(self) -> list[str]: ...
    def record(
        self,
        worker: str | int,
        reply: _Reply,
        reported: object,
        reasoning_tokens: object = None,
        model: str | None = None,
    ) -> None: ...
    def merge(self, other: Auditor) -> Self: ...
    def flagged(self) -> list[Tally]: ...
    def tallies(self) -> list[Tally]: ...
    def __reduce__(self) -> tuple[Any, ...]: ...
    def __setstate__(self, tallies: list[Tally], /) -> None: ...
