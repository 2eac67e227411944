"""Requests to the coordinator: logging in, paging, and when a request may be sent again."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Container, Mapping
from contextlib import nullcontext, suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import urlsplit

from .. import _runtime as runtime
from .._core import require_loadable
from ..errors import Code, Error
from .wire import Answer, Lost, Request, Send, Wallet, WireError, cleaned, objects, reading, whole

# The coordinator cuts a page at 4 MiB, and takes files of up to 200 MiB.
MAX_ANSWER, MAX_FILE = 8 << 20, 200 << 20

_MOST_IN_FLIGHT = 8
_MOST_PAGES, _PAGE_ROWS = 1000, 1000
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 30
_EARLY_LOGIN = 60
# The 503s that come before any transaction.
_EARLY = ("not_ready", "pinner_unavailable")
_VISIBLE = re.compile(r"[!-~]{1,1024}")


Guard: TypeAlias = Callable[[], Awaitable[None]]


class Reply(NamedTuple):
    """An answer with its JSON. `unsure` says that an earlier copy's answer was lost."""

    status: int
    headers: Mapping[str, str]
    body: bytes
    data: Any
    unsure: bool


def read_url(field: str, url: Any) -> str:
    """A base URL, less its last slash. A refusal never shows it, as it may hold a password."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            plain = _VISIBLE.fullmatch(url) and not re.search("[?#]", url)
            if plain and "@" not in parts.netloc:
                return str(url).rstrip("/")
    except (ValueError, TypeError, AttributeError):
        pass
    reason = "must be an http:// or https:// URL with no user, query or fragment"
    raise Error(Code.INVALID_FIELD, reason, field)


async def pause(attempt: int, at_least: float = 0) -> None:
    """Waits before sending again: twice as long each time, and not in step with other callers."""
    seconds = _FIRST_PAUSE * 2 ** min(attempt, 10) * (0.75 + runtime.random_bytes(1)[0] / 512)
    await asyncio.sleep(min(max(seconds, at_least), _LONGEST_PAUSE))


def retry_after(answer: Answer) -> float:
    """The seconds that an answer asks us to wait, or 0."""
    stated = answer.headers.get("retry-after", "")
    if re.fullmatch(r"[0-9]{1,6}(\.[0-9]{1,9})?", stated):
        return float(stated)
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(stated).timestamp() - runtime.now())
    return 0


class Session:
    """One login, shared by all calls. With `always_auth`, public routes get its token too."""

    always_auth = False

    def __init__(
        self, send: Send, url: str, wallet: Wallet | None, token: str | None, retries: int
    ) -> None:
        self.send, self.url, self.retries = send, read_url("url", url), retries
        self._wallet = wallet
        self._token, self._good_until = token, float("inf")
        self._logging_in = asyncio.Lock()
        self._slots = asyncio.Semaphore(_MOST_IN_FLIGHT)

    @property
    def wallet(self) -> Wallet:
        if self._wallet is None:
            raise Error(Code.KEY_REQUIRED, "this call needs a wallet", "signer")
        return self._wallet

    async def token(self) -> str:
        """The session's token, after logging in if there is none or it is about to expire."""
        async with self._logging_in:
            attempt = 0
            while self._token is None or runtime.now() > self._good_until:
                try:
                    return await self._log_in()
                except WireError as error:
                    # Any attempt spends its nonce, so a login starts over and is never resent.
                    if error.code != Code.LOGIN_FAILED or error.status in (401, 403):
                        raise
                    if attempt == self.retries:
                        raise
                await pause(attempt)
                attempt += 1
            return self._token

    async def _log_in(self) -> str:
        address = self.wallet.address
        offer = (await self.call("GET", f"/auth/nonce?address={address}")).data
        with reading("login nonce"):
            nonce, chain_id = _visible(offer["nonce"]), whole(offer["chain_id"], 53)
        signature = self.wallet.sign_login(nonce, chain_id)
        body = {"address": address, "nonce": nonce, "signature": signature}
        try:
            granted = (await self.call("POST", "/auth/session", body, repeat=False)).data
        except WireError as error:
            error.code, error.unsure = Code.LOGIN_FAILED, False
            raise error.replace(reason=f"could not log in: {error.reason}") from None
        with reading("session"):
            token, expires_at = _visible(granted["token"]), whole(granted["expires_at"], 53)
        self._token = token
        self._good_until = max(expires_at - _EARLY_LOGIN, runtime.now() + _EARLY_LOGIN)
        return token

    async def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        auth: bool = False,
        repeat: bool = True,
        accept: Container[int] = (),
        queued: bool = False,
        relayed: bool = False,
        limit: int = MAX_ANSWER,
        content_type: str = "application/json",
        parse: bool = True,
        guard: Guard | None = None,
    ) -> Reply:
        """Sends a request until it succeeds, or raises `WireError`.

        A refusal is sent again only if the coordinator calls it retryable, and a lost answer only
        with `repeat`. `accept` has the statuses besides 2xx that are answers. A `queued` request
        takes one of the eight places that the coordinator has for a wallet. A `relayed` one
        becomes a transaction, which may have gone out although the coordinator lost the chain.
        `guard` is awaited just before each copy goes out.
        """
        if not (body is None or isinstance(body, bytes)):
            body = json.dumps(body).encode()
        auth = auth or (self.always_auth and not path.startswith("/auth/"))
        unsure, attempt = False, 0
        while True:
            headers = {} if body is None else {"content-type": content_type}
            wait = 0.0
            try:
                token = await self.token() if auth else None
            except WireError as error:
                error.unsure = unsure
                raise
            if token:
                headers["authorization"] = f"Bearer {token}"
            try:
                async with self._slots if queued else nullcontext():
                    if guard:
                        await guard()
                    answer = await self.send(Request(method, self.url + path, headers, body, limit))
            except Lost as lost:
                reason = f"no answer from the exchange: {cleaned(str(lost))}"
                failure = WireError(Code.EXCHANGE_UNAVAILABLE, reason)
                failure.unsure = lost.reached
                again = repeat or not lost.reached
            else:
                good, fits = 200 <= answer.status < 300, len(answer.body) <= limit
                if token and not good:
                    answer = answer._replace(body=answer.body.replace(token.encode(), b"..."))
                data = _json(answer.body) if fits and (parse or not good) else None
                usable = (
                    (data is not None or not parse) if good else answer.status in accept and data
                )
                if fits and usable:
                    return Reply(*answer, data, unsure)
                failure = refusal(answer, data, limit)
                failure.unsure |= (
                    relayed and answer.status == 503 and failure.wire_type not in _EARLY
                )
                again = fits and _may_resend(answer, failure, repeat)
                if answer.status == 401 and token and self._wallet:
                    self._token = None if self._token == token else self._token
                    again = True
                wait = retry_after(answer)
            unsure = failure.unsure = unsure or failure.unsure
            # Even with no retries, an expired session gets one new login.
            if not again or attempt >= max(self.retries, failure.status == 401):
                raise failure
            await pause(attempt, wait)
            attempt += 1

    async def pages(self, path: str, member: str) -> AsyncGenerator[list[dict[str, Any]], None]:
        """Each page of a list. `path` ends in `?` or `&`."""
        offset = 0
        for _ in range(_MOST_PAGES):
            reply = await self.call("GET", f"{path}limit={_PAGE_ROWS}&offset={offset}")
            with reading("list"):
                rows = objects(reply.data[member])
            yield rows
            cut = reply.headers.get("x-vorq-page-truncated") == "true"
            if not rows or (len(rows) < _PAGE_ROWS and not cut):
                return
            offset += len(rows)
        raise WireError(Code.BAD_ANSWER, "the exchange sent a list that does not end")


def refusal(answer: Answer | Reply, data: Any, limit: int = MAX_ANSWER) -> WireError:
    """An answer that is not a success, as an error."""
    stated = data.get("error") if isinstance(data, dict) else None
    stated = stated if isinstance(stated, dict) else {}
    kind, wire_code = cleaned(stated.get("type")), cleaned(stated.get("code"))
    status, retryable = answer.status, answer.headers.get("x-vorq-retryable")
    words = [each for each in (wire_code or kind, cleaned(stated.get("message"))) if each]
    reason = ": ".join([f"the exchange answered {status}", *words])
    if len(answer.body) > limit:
        code, reason = Code.BAD_ANSWER, f"the exchange's answer is over {limit:,} bytes"
    elif kind == "rate_limit_exceeded":
        code = Code.RATE_LIMITED
    elif status >= 500 or status in (408, 429) or retryable == "true":
        code = Code.EXCHANGE_UNAVAILABLE
    elif status == 401:
        code = Code.LOGIN_FAILED
    elif status == 400 and stated.get("param") == "expires_at":
        code = Code.WRONG_CLOCK
        reason = f"this machine's clock differs from the exchange's, so set it right ({reason})"
    elif stated or status == 413:
        code = Code.EXCHANGE_REFUSED
    else:
        code, reason = Code.BAD_ANSWER, f"{reason} with a body that is not the coordinator's"
    error = WireError(code, reason)
    error.status, error.wire_type, error.wire_code = status, kind, wire_code
    error.param = cleaned(stated.get("param"))
    error.request_id = cleaned(answer.headers.get("x-request-id"))
    # Nothing was done only after a 413, or the coordinator's own refusal other than 500 and 504.
    error.unsure = retryable != "true" and (status >= 500 or not (stated or status == 413))
    return error


def _may_resend(answer: Answer, failure: WireError, repeat: bool) -> bool:
    retryable = answer.headers.get("x-vorq-retryable")
    if retryable == "true":
        return True
    # A proxy's error, a cut body and a receipt that came too late are lost answers, not refusals.
    from_proxy = retryable is None and failure.code == Code.EXCHANGE_UNAVAILABLE
    cut = failure.code == Code.BAD_ANSWER and (answer.status < 300 or retryable is not None)
    return repeat and (from_proxy or cut or answer.status == 504)


def _json(body: bytes) -> Any:
    try:
        # The SDK lifts Python's recursion limit, and then deep nesting would crash the parser.
        require_loadable(body)
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def _visible(text: Any) -> str:
    if not _VISIBLE.fullmatch(text):
        raise ValueError
    return str(text)
