"""A call's arguments, checked, on their way to becoming an order."""

import asyncio
import hashlib
import json
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypedDict

from .._core import (
    BatchLine,
    Network,
    Order,
    WalletSigner,
    canonical_json,
    canonicalize,
    format_usd,
    ordered_json,
    parse_usd,
)
from .._protocol import Limits
from ..errors import Code, Error
from ..market import Shape
from ..metering._book import read_name

_STEP = 256
_MAX_NOTE = 4096
_MAX_SECONDS = 2**32


Usd: TypeAlias = str | Decimal


class Options(TypedDict, total=False):
    """How an order is placed. See docs/exchange.md."""

    max_rate_in: Usd | None
    max_rate_out: Usd | None
    provider: int | None
    expect: Shape | None
    units_out: Any
    respell: bool
    claim_within: float | None
    note: Any


class Route(NamedTuple):
    """What requests must share to be offered to the same providers."""

    model: str
    window: int
    limits: Limits
    respell: bool


@dataclass(slots=True, repr=False)
class Draft:
    """A request. Once it has been through the intake it has an `order` or an `error`."""

    account: str | None
    expect: Any
    claim_within: float | None
    note: str | None
    units_out: Any
    request: Any = None
    canonical: bytes | None = None
    key: str | None = None
    fingerprint: bytes = b""
    order: Order | None = None
    error: Error | None = None

    def size(self) -> int:
        return len(self.request.request if isinstance(self.request, BatchLine) else self.request)


# Makes a draft with this `units_out`, and as yet no request.
Blank: TypeAlias = Callable[[Any], Draft]


def read_call(
    network: Network, model: Any, account: Any, window: Any, options: Mapping[str, Any]
) -> tuple[Route, Blank]:
    """Checks what all the requests of a call have in common."""
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if not isinstance(model, str):
        raise Error(Code.INVALID_FIELD, "must be a model's name", "model")
    try:
        seconds = network.window(window)
    except Error as error:
        raise error.replace(path="window") from None
    provider = options.get("provider")
    providers = None if provider is None else (read_whole("provider", provider, 1, 2**32 - 1),)
    limits = Limits(
        _rate("max_rate_in", options, network), _rate("max_rate_out", options, network), providers
    )
    route = Route(str.__str__(model), seconds, limits, bool(options.get("respell", True)))
    account = None if account is None else read_name("account", account)
    within = read_seconds("claim_within", options.get("claim_within"))
    return route, partial(Draft, account, options.get("expect"), within, _note(options.get("note")))


def _rate(side: str, options: Mapping[str, Any], network: Network) -> str | None:
    usd = options.get(side)
    return None if usd is None else format_usd(read_usd(side, usd, network), network.decimals)


def read_one(
    network: Network,
    model: Any,
    request: Any,
    account: Any,
    window: Any,
    options: Mapping[str, Any],
) -> tuple[Route, Draft]:
    """A batch line brings its own limits, where the call gives none."""
    if isinstance(request, BatchLine):
        options = dict(options)
        for name in ("max_rate_in", "max_rate_out", "provider"):
            if options.get(name) is None:
                options[name] = getattr(request, name)
    route, blank = read_call(network, model, account, window, options)
    return route, _snapshot(blank(options.get("units_out")), request)


async def read_lines(
    requests: Any, keys: Any, units_out: Any, endpoint: str, blank: Blank
) -> list[Draft]:
    """A draft of each request as it is yielded. One that is no JSON has its error."""
    if endpoint not in ("/v1/responses", "/v1/embeddings"):
        raise Error(Code.INVALID_FIELD, "must be /v1/responses or /v1/embeddings", "endpoint")
    if units_out is None and endpoint == "/v1/embeddings":
        units_out = 0
    lines = []
    for request in _members("requests", requests):
        lines.append(line := blank(units_out))
        try:
            _snapshot(line, request)
        except Error as error:
            line.error = error.replace()
        if len(lines) % _STEP == 0:
            await asyncio.sleep(0)
    if keys is not None:
        pairs = _paired("keys", lines, list(_members("keys", keys)))
        for number, (line, key) in enumerate(pairs, 1):
            line.key = read_name("keys", key)
            if number % _STEP == 0:
                await asyncio.sleep(0)
    if isinstance(units_out, list | tuple):
        for line, units in _paired("units_out", lines, units_out):
            line.units_out = units
    return lines


def _members(field: str, values: Any) -> Iterable[Any]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise Error(Code.INVALID_FIELD, "must be a list, with a member for each job", field)
    return values


def _paired(field: str, lines: list[Draft], values: Sequence[Any]) -> Iterable[tuple[Draft, Any]]:
    if len(values) != len(lines):
        reason = f"has {len(values)} members for {len(lines)} requests"
        raise Error(Code.INVALID_FIELD, reason, field)
    return zip(lines, values, strict=True)


def read_usd(field: str, usd: Any, network: Network) -> int:
    try:
        return parse_usd(usd, network.decimals)
    except Error as error:
        raise error.replace(path=field) from None


def read_whole(field: str, value: Any, least: int, most: int) -> int:
    if hasattr(value, "__index__") and not isinstance(value, bool) and least <= value <= most:
        return operator.index(value)
    raise Error(Code.INVALID_FIELD, f"must be an integer from {least} to {most}", field)


def read_seconds(field: str, value: Any) -> float | None:
    if value is None:
        return None
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float)
        or not 0 < value < _MAX_SECONDS
    ):
        raise Error(Code.INVALID_FIELD, "must be seconds, above 0", field)
    return float(value)


def _note(note: Any) -> str | None:
    if note is None:
        return None
    try:
        text = canonical_json(note)
    except Error as error:
        raise error.under("note") from None
    if len(text) > _MAX_NOTE:
        raise Error(Code.TOO_LARGE, f"must be at most {_MAX_NOTE} bytes of JSON", "note")
    return text.decode()


def _snapshot(draft: Draft, request: Any) -> Draft:
    """Gives the draft the request in a form that its caller can no longer change."""
    if isinstance(request, BatchLine):
        draft.request = request
    elif isinstance(request, bytes | bytearray | memoryview):
        draft.request = bytes(request)
    else:
        value = {"input": request} if isinstance(request, str) else request
        draft.canonical, draft.request = canonical_json(value), ordered_json(value)
    return draft


class Fingerprinter:
    """Tells equal requests apart from others, by a hash that only the wallet can compute."""

    def __init__(self, signer: WalletSigner) -> None:
        # No login nonce with a space is ever signed, so a coordinator cannot ask for this secret.
        secret = signer.sign_login("vorq-fast job journal", 1)
        self._keyed = hashlib.blake2b(key=hashlib.sha256(secret.encode()).digest(), digest_size=16)

    def mark(self, route: Route, drafts: list[Draft]) -> None:
        """Gives each draft its fingerprint, or an error."""
        of_route = self._keyed.copy()
        of_route.update(json.dumps(route).encode())
        for draft in (draft for draft in drafts if draft.error is None):
            request, units_out, expect = draft.request, draft.units_out, draft.expect
            try:
                if isinstance(request, BatchLine):
                    text, expect = request.request, expect or request.expect
                    units_out = request.units_out if units_out is None else units_out
                else:
                    text = draft.canonical or canonicalize(request)
            except Error as error:
                draft.error = error.replace()
                continue
            hasher = of_route.copy()
            hasher.update(f"{draft.account!a} {units_out} {expect!a} ".encode())
            hasher.update(text)
            draft.fingerprint = hasher.digest()
