"""A call's arguments, checked, on their way to becoming a job."""

import asyncio
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias, TypedDict

from .._core import BatchLine, Network, Order, canonical_json, ordered_json, parse_usd
from ..errors import Code, Error
from ..market import Shape
from ..metering._book import read_name
from .ordering import Request
from .state import Offer, Policy

_LINES_A_STEP = 256
_MAX_NOTE_BYTES = 4096
_MAX_SECONDS = 2**32
_MAX_PROVIDER = 2**32 - 1
_MAX_SPREAD, MAX_TRIES = 1_000_000, 100

Usd: TypeAlias = str | Decimal


class Options(TypedDict, total=False):
    """How a job is placed. See docs/exchange.md."""

    max_rate_in: Usd | None
    max_rate_out: Usd | None
    provider: int | None
    expect: Shape | None
    units_out: Any
    respell: bool
    claim_within: float | None
    tries: int
    note: Any


class Limits(NamedTuple):
    """The atomic ceilings and the provider that a call or a batch line states."""

    max_rate_in: int | None = None
    max_rate_out: int | None = None
    provider: int | None = None


class Call(NamedTuple):
    """What all the requests of one call have in common."""

    model: str
    window: int
    account: str | None
    note: str | None
    limits: Limits
    policy: Policy
    expect: Any
    respell: bool
    # That of the batch file in which its jobs may travel, or empty if they go alone.
    endpoint: str = ""


@dataclass(slots=True, repr=False)
class Draft:
    """One request. Once it has been through the intake it has an `order` or an `error`."""

    call: Call
    request: Request
    policy: Policy
    # The limits of the request itself, if it is a batch line.
    own_limits: Limits = Limits()  # noqa: RUF009  It cannot be changed.
    # Its canonical JSON, if that is already known.
    canonical: bytes | None = None
    key: str | None = None
    fingerprints: tuple[bytes, ...] = ()
    offer: Offer | None = None
    order: Order | None = None
    error: Error | None = None


def read_policy(max_rate_in: Any, max_rate_out: Any, providers: Any, spread: Any) -> Policy:
    """The limits of a whole client."""
    if providers is not None:
        if isinstance(providers, str | bytes) or not isinstance(providers, Iterable):
            raise Error(Code.INVALID_FIELD, "must be a list of providers' ids", "providers")
        providers = tuple(sorted({read_whole("providers", p, 1, _MAX_PROVIDER) for p in providers}))
        if not providers:
            raise Error(Code.INVALID_FIELD, "must name a provider, or be None for any", "providers")
    is_number = isinstance(spread, int | float | Decimal) and not isinstance(spread, bool)
    if not (is_number and 0 <= float(spread) <= _MAX_SPREAD):
        raise Error(Code.INVALID_FIELD, "must be a percentage, from 0", "spread")
    rates = _rate("max_rate_in", max_rate_in), _rate("max_rate_out", max_rate_out)
    return Policy(*rates, providers, float(spread))


def read_call(
    network: Network,
    defaults: Policy,
    model: Any,
    account: Any,
    window: Any,
    options: Mapping[str, Any],
) -> Call:
    """A limit that the call states takes the place of the client's."""
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if not isinstance(model, str):
        raise Error(Code.INVALID_FIELD, "must be a model's name", "model")
    try:
        seconds = network.window(window)
    except Error as error:
        raise error.replace(path="window") from None
    limits = _read_limits(*map(options.get, Limits._fields))
    policy = Policy(
        defaults.max_rate_in if limits.max_rate_in is None else limits.max_rate_in,
        defaults.max_rate_out if limits.max_rate_out is None else limits.max_rate_out,
        defaults.providers if limits.provider is None else (limits.provider,),
        defaults.spread,
        read_seconds("claim_within", options.get("claim_within")),
        read_whole("tries", options.get("tries", 1), 1, MAX_TRIES),
    )
    account = None if account is None else read_name("account", account)
    expect, respell = options.get("expect"), bool(options.get("respell", True))
    note = _note(options.get("note"))
    return Call(str.__str__(model), seconds, account, note, limits, policy, expect, respell)


def read_request(call: Call, request: Any, units_out: Any) -> Draft:
    """Takes the request in a form that its caller can no longer change."""
    canonical = None
    if isinstance(request, bytes | bytearray | memoryview):
        request = bytes(request)
    elif not isinstance(request, BatchLine):
        value = {"input": request} if isinstance(request, str) else request
        canonical, request = canonical_json(value), ordered_json(value)
    draft = Draft(call, Request(request, units_out, call.expect, call.respell), call.policy)
    draft.canonical = canonical
    if isinstance(request, BatchLine):
        stated = request.max_rate_in, request.max_rate_out, request.provider
        if stated != (None, None, None):
            draft.own_limits = _read_limits(*stated)
            draft.policy = _tightened(call.policy, draft.own_limits)
    return draft


async def read_requests(call: Call, requests: Any, keys: Any, units_out: Any) -> list[Draft]:
    """A draft of each request as it is yielded. One that is no JSON has its error."""
    if call.endpoint not in ("/v1/responses", "/v1/embeddings"):
        raise Error(Code.INVALID_FIELD, "must be /v1/responses or /v1/embeddings", "endpoint")
    if units_out is None and call.endpoint == "/v1/embeddings":
        units_out = 0
    drafts = []
    for request in _members("requests", requests):
        try:
            drafts.append(read_request(call, request, units_out))
        except Error as error:
            drafts.append(read_request(call, b"", units_out))
            drafts[-1].error = error.replace()
        if len(drafts) % _LINES_A_STEP == 0:
            await asyncio.sleep(0)
    if keys is not None:
        pairs = _paired("keys", drafts, list(_members("keys", keys)))
        for number, (draft, key) in enumerate(pairs, 1):
            draft.key = read_name("keys", key)
            if number % _LINES_A_STEP == 0:
                await asyncio.sleep(0)
    if isinstance(units_out, list | tuple):
        for draft, units in _paired("units_out", drafts, units_out):
            draft.request = draft.request._replace(units_out=units)
    return drafts


def _read_limits(max_rate_in: Any, max_rate_out: Any, provider: Any) -> Limits:
    provider = None if provider is None else read_whole("provider", provider, 1, _MAX_PROVIDER)
    return Limits(_rate("max_rate_in", max_rate_in), _rate("max_rate_out", max_rate_out), provider)


def _tightened(policy: Policy, limits: Limits) -> Policy:
    """A line may be a tenant's, so its limits hold as well as the caller's, never instead."""

    def lower(*ceilings: int | None) -> int | None:
        return min((each for each in ceilings if each is not None), default=None)

    providers = policy.providers
    if limits.provider is not None:
        providers = (limits.provider,) if providers is None or limits.provider in providers else ()
    return policy._replace(
        max_rate_in=lower(policy.max_rate_in, limits.max_rate_in),
        max_rate_out=lower(policy.max_rate_out, limits.max_rate_out),
        providers=providers,
    )


def _rate(field: str, usd: Any) -> int | None:
    return None if usd is None else read_usd(field, usd)


def _members(field: str, values: Any) -> Iterable[Any]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise Error(Code.INVALID_FIELD, "must be a list, with a member for each job", field)
    return values


def _paired(field: str, drafts: list[Draft], values: Sequence[Any]) -> Iterable[tuple[Draft, Any]]:
    if len(values) != len(drafts):
        reason = f"has {len(values)} members for {len(drafts)} requests"
        raise Error(Code.INVALID_FIELD, reason, field)
    return zip(drafts, values, strict=True)


def read_usd(field: str, usd: Any, network: Network | None = None) -> int:
    """The exchange's token has six decimals, which the client checks when it opens."""
    try:
        return parse_usd(usd, network.decimals) if network else parse_usd(usd)
    except Error as error:
        raise error.replace(path=field) from None


def read_whole(field: str, value: Any, least: int, most: int) -> int:
    if hasattr(value, "__index__") and not isinstance(value, bool) and least <= value <= most:
        return operator.index(value)
    raise Error(Code.INVALID_FIELD, f"must be an integer from {least} to {most}", field)


def read_seconds(field: str, value: Any) -> float | None:
    if value is None:
        return None
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not (is_number and 0 < value < _MAX_SECONDS):
        raise Error(Code.INVALID_FIELD, "must be seconds, above 0", field)
    return float(value)


def _note(note: Any) -> str | None:
    if note is None:
        return None
    try:
        text = canonical_json(note)
    except Error as error:
        raise error.under("note") from None
    if len(text) > _MAX_NOTE_BYTES:
        raise Error(Code.TOO_LARGE, f"must be at most {_MAX_NOTE_BYTES} bytes of JSON", "note")
    return text.decode()
