"""What a transport must do, and how a peer's answers are read without trusting them."""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias

from .._core import Network, Terms
from ..errors import Code, Error

_LONGEST_QUOTE = 200
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError)
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,127}", re.ASCII)


class Request(NamedTuple):
    """One HTTP request. Reading may stop once the answer's body has passed `limit` bytes."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None
    limit: int
    follow: bool = False


class Answer(NamedTuple):
    """`headers` is asked for lowercase names."""

    status: int
    headers: Mapping[str, str]
    body: bytes


Send: TypeAlias = Callable[[Request], Awaitable[Answer]]


class Lost(Exception):
    """A transport got no whole answer. `reached` is false only if it never connected."""

    def __init__(self, why: str, reached: bool = True) -> None:
        super().__init__(why)
        self.reached = reached


class Wallet(Protocol):
    """The calls of `WalletSigner` that the protocol needs. A key service can stand behind them."""

    @property
    def address(self) -> str: ...
    def sign_login(self, nonce: str, chain_id: int, /) -> str: ...
    def sign_order(self, terms: Terms, network: Network, /) -> str: ...
    def sign_cancel(self, job_id: str, issued_at: int, network: Network, /) -> str: ...
    def sign_withdrawal(self, amount: int, issued_at: int, network: Network, /) -> str: ...
    def sign_deposit(
        self, amount: int, valid_before: int, nonce: str, network: Network, /
    ) -> str: ...


class WireError(Error):
    """An error that came of a request. With `unsure`, it may have been carried out even so."""

    status: int | None = None
    request_id: str | None = None
    wire_type: str | None = None
    wire_code: str | None = None
    param: str | None = None
    unsure: bool = False
    job_id: str | None = None


def reworded(error: Error, code: Code, reason: str) -> WireError:
    """The error under another code and reason, with all that is known of its answer."""
    copy = WireError(code, reason)
    vars(copy).update(vars(error), code=code, reason=reason)
    return copy


def in_doubt(error: Error, what: str, job_id: str | None = None) -> WireError:
    """The error, saying `what` may have happened all the same."""
    copy = reworded(error, error.code, f"{error.reason}; {what}")
    copy.unsure, copy.job_id = True, job_id
    return copy


def is_retryable(error: Error) -> bool:
    """Whether the error is no verdict on the request, which may then be sent again."""
    return error.code in (Code.EXCHANGE_UNAVAILABLE, Code.BAD_ANSWER, Code.LOGIN_FAILED)


def cleaned(words: object) -> str | None:
    """A peer's words, short and with no control character, or `None` if they are not text."""
    if not isinstance(words, str):
        return None
    if not (shown := words[:_LONGEST_QUOTE]).isprintable():
        shown = "".join(char if char.isprintable() else "?" for char in shown)
    return shown + ("..." if len(words) > _LONGEST_QUOTE else "")


class reading:
    """Turns whatever goes wrong while an answer is taken apart into `bad_answer`."""

    def __init__(self, what: str) -> None:
        self._what = what

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, fault: BaseException | None, trace: object) -> None:
        ours = fault if isinstance(fault, Error) else None
        if isinstance(fault, _MALFORMED) and not (ours and ours.kind in ("internal", "transient")):
            detail = f" ({cleaned(str(ours))})" if ours else ""
            reason = f"the exchange sent a malformed {self._what}{detail}"
            raise WireError(Code.BAD_ANSWER, reason) from None


def whole(value: Any, bits: int = 32) -> int:
    if type(value) is not int or not 0 <= value < 1 << bits:
        raise ValueError
    return value


def name(value: Any) -> str:
    """An id or a CID. It goes into URLs and the store, so it has only plain characters."""
    if not _NAME.fullmatch(value):
        raise ValueError
    return str(value)


def objects(value: Any) -> list[dict[str, Any]]:
    if type(value) is not list or not all(type(each) is dict for each in value):
        raise ValueError
    return value
