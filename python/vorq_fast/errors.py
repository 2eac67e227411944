"""The one exception that every refusal raises, and its codes."""

from enum import StrEnum
from typing import Literal, Self, TypeAlias, TypedDict, Unpack

Kind: TypeAlias = Literal["request", "peer", "transient", "internal"]

_SHOWN_PATH = 200


class Code(StrEnum):
    """What went wrong, as a stable name. A code is a `str`, so `code == "too_large"` works."""

    kind: Kind

    def __new__(cls, name: str, kind: Kind = "request") -> Self:
        code = str.__new__(cls, name)
        code._value_, code.kind = name, kind
        return code

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        """A program may raise an `Error` with a code of its own."""
        if not isinstance(value, str):
            return None
        code = str.__new__(cls, value)
        code._name_, code._value_, code.kind = value.upper(), value, "request"
        return code

    def __repr__(self) -> str:
        return repr(self.value)

    # Any input
    INVALID_FIELD = "invalid_field"
    INVALID_JSON = "invalid_json"
    NOT_AN_OBJECT = "not_an_object"
    INVALID_TYPE = "invalid_type"
    INVALID_OBJECT_KEY = "invalid_object_key"
    NOT_FINITE = "not_finite"
    LONE_SURROGATE = "lone_surrogate"
    CYCLE = "cycle"
    TOO_LARGE = "too_large"
    TOO_DEEP = "too_deep"
    LONG_INTEGER = "long_integer"

    # Respelling and counting
    UNSUPPORTED_REQUEST = "unsupported_request"
    WRONG_SHAPE = "wrong_shape"
    AMBIGUOUS_REQUEST = "ambiguous_request"
    REASONING_BUDGET = "reasoning_budget"
    UNITS_OVERFLOW = "units_overflow"
    REFERENCE_LIMIT = "reference_limit"
    TOO_MANY_IMAGES = "too_many_images"
    UNSUPPORTED_PART = "unsupported_part"

    # Money
    INVALID_USD = "invalid_usd"
    CAP_OVERFLOW = "cap_overflow"
    OVER_MAX_AMOUNT = "over_max_amount"
    NOT_SETTLED = "not_settled"
    WRONG_JOB = "wrong_job", "peer"

    # Keys and networks
    INVALID_KEY = "invalid_key"
    KEY_REQUIRED = "key_required"
    WRONG_SCHEME = "wrong_scheme"
    WRONG_NETWORK = "wrong_network"
    UNKNOWN_REGISTRY = "unknown_registry"
    SUPERSEDED_REGISTRY = "superseded_registry"
    WINDOW_NOT_OFFERED = "window_not_offered"
    INVALID_SIGNATURE = "invalid_signature"

    # Verifying
    JOB_ID_MISMATCH = "job_id_mismatch"
    ORDER_EXPIRED = "order_expired"
    EXPIRY_TOO_FAR = "expiry_too_far"
    SLA_TOO_LONG = "sla_too_long"
    ENDPOINT_MISMATCH = "endpoint_mismatch"
    OWNERS_REQUIRED = "owners_required"
    UNKNOWN_OWNER = "unknown_owner"
    TOO_SHORT = "too_short"
    BAD_VERSION = "bad_version"
    COMMITMENT_MISMATCH = "commitment_mismatch"
    CONTAINER_REQUIRED = "container_required"
    CONTAINER_AMBIGUOUS = "container_ambiguous"
    INVALID_ORDER_SIGNATURE = "invalid_order_signature"
    INVALID_PAYMENT_SIGNATURE = "invalid_payment_signature"
    INSUFFICIENT_PAYMENT = "insufficient_payment"
    ASK_MISMATCH = "ask_mismatch"

    # Opening orders and results
    UNWRAP_FAILED = "unwrap_failed"
    DECRYPT_FAILED = "decrypt_failed", "peer"
    BAD_ENVELOPE = "bad_envelope"
    UNITS_IN_SHORT = "units_in_short"
    UNITS_OUT_SHORT = "units_out_short"
    REFERENCE_MISMATCH = "reference_mismatch"
    NOT_SEALED = "not_sealed", "peer"

    # Batch lines
    UNKNOWN_MODEL = "unknown_model"

    # The process
    NO_RANDOMNESS = "no_randomness", "internal"
    ARITHMETIC_FAULT = "arithmetic_fault", "internal"
    INTERNAL = "internal", "internal"

    # Files and the command line
    DUPLICATE_CUSTOM_ID = "duplicate_custom_id"
    DUPLICATE_JOB_ID = "duplicate_job_id"
    MIXED_URLS = "mixed_urls"
    MIXED_WINDOWS = "mixed_windows"
    INVALID_FILE = "invalid_file"
    EMPTY_FILE = "empty_file"
    DUPLICATE_KEY = "duplicate_key"
    UNKNOWN_FIELD = "unknown_field"
    OUTPUT_EXISTS = "output_exists"
    INVALID_OUTPUT = "invalid_output"
    BAD_LINES = "bad_lines"
    INTERRUPTED = "interrupted", "transient"
    SYSTEM_ERROR = "system_error", "internal"

    # The ledger
    INSUFFICIENT_FUNDS = "insufficient_funds"
    EXCEEDS_HOLD = "exceeds_hold"
    UNKNOWN_HOLD = "unknown_hold"
    HOLD_CLOSED = "hold_closed"
    ID_CONFLICT = "id_conflict"
    AMOUNT_OVERFLOW = "amount_overflow"
    NOT_A_LEDGER = "not_a_ledger"
    NEWER_FORMAT = "newer_format"
    LEDGER_CORRUPT = "ledger_corrupt", "internal"
    LEDGER_UNAVAILABLE = "ledger_unavailable", "transient"

    # The exchange
    EXCHANGE_UNAVAILABLE = "exchange_unavailable", "transient"
    EXCHANGE_REFUSED = "exchange_refused", "peer"
    BAD_ANSWER = "bad_answer", "peer"
    LOGIN_FAILED = "login_failed", "peer"
    RATE_LIMITED = "rate_limited", "transient"
    NO_PROVIDER = "no_provider", "transient"
    INSUFFICIENT_BALANCE = "insufficient_balance"
    DEPOSIT_LIMIT = "deposit_limit", "transient"
    NOT_CANCELLABLE = "not_cancellable"
    UNKNOWN_JOB = "unknown_job"
    RESULT_UNAVAILABLE = "result_unavailable", "transient"
    JOB_FAILED = "job_failed", "peer"
    GENERATION_FAILED = "generation_failed", "peer"
    CANCELLED = "cancelled"
    UNCLAIMED = "unclaimed", "transient"
    GAS_CHANGED = "gas_changed", "transient"
    RATE_TOO_HIGH = "rate_too_high", "peer"
    WRONG_CLOCK = "wrong_clock", "internal"
    ABANDONED = "abandoned"
    CLOSED = "closed", "transient"

    # Runs
    OVER_BUDGET = "over_budget"
    INPUT_CHANGED = "input_changed"
    OUTPUT_BUSY = "output_busy", "transient"
    UNKNOWN_RUN = "unknown_run"
    TOO_MANY_FAILURES = "too_many_failures", "peer"

    # The gateway
    INVALID_API_KEY = "invalid_api_key"
    UNKNOWN_TENANT = "unknown_tenant"
    UNKNOWN_ROUTE = "unknown_route"
    METHOD_NOT_ALLOWED = "method_not_allowed"
    UNSUPPORTED_ENCODING = "unsupported_encoding"
    REQUEST_TIMEOUT = "request_timeout", "transient"
    OVERLOADED = "overloaded", "transient"
    RESULT_EXPIRED = "result_expired"
    WRONG_WALLET = "wrong_wallet"


class _Changes(TypedDict, total=False):
    reason: str
    path: str | None
    index: int | None
    line: int | None


class Error(ValueError):
    """A refusal. It never holds prompt text or key material, so it is safe to log or return.

    `code` is stable, and is what programs should match on. `path` names the field at fault, as
    in `messages[2].content`. `index` is the item's place in a batch, and `line` its line in a file.
    """

    __module__ = "vorq_fast"

    def __init__(
        self,
        code: Code | str,
        reason: str,
        path: str | None = None,
        index: int | None = None,
        line: int | None = None,
    ) -> None:
        super().__init__(code, reason, path, index, line)
        self.code = Code(code)
        self.reason = reason
        self.path = path
        self.index = index
        self.line = line

    @property
    def kind(self) -> Kind:
        """Who can mend it.

        `"request"`: the caller, by changing the call. `"peer"`: the exchange or a provider.
        `"transient"`: nobody needs to, so try again later. `"internal"`: this machine's operator.
        """
        return self.code.kind

    def replace(self, **changes: Unpack[_Changes]) -> Self:
        """A copy with another `reason`, `path`, `index` or `line`, and with no traceback."""
        copy = type(self).__new__(type(self))
        vars(copy).update(vars(self), **changes)
        copy.args = (copy.code, copy.reason, copy.path, copy.index, copy.line)
        return copy

    def under(self, step: str) -> Self:
        """A copy whose path starts at `step`, as `body` makes `body.messages` of `messages`."""
        rest = self.path or ""
        return self.replace(path=step + ("." if rest[:1] not in ("", "[") else "") + rest)

    def at_line(self, line: int) -> Self:
        """The same refusal, placed on a line of a file."""
        return self.replace(index=None, line=line)

    def __str__(self) -> str:
        places = []
        if self.line is not None:
            places.append(f"line {self.line}")
        if self.index is not None:
            places.append(f"item {self.index}")
        if self.path is not None:
            cut = len(self.path) > _SHOWN_PATH
            places.append(self.path[:_SHOWN_PATH] + "..." if cut else self.path)
        return ": ".join([*places, self.reason])

    def __repr__(self) -> str:
        return f"Error({self.code!r}, {str(self)!r})"


class WrongType(Error, TypeError):
    """Something else stands where one of our objects belongs. Its code is `invalid_field`."""
