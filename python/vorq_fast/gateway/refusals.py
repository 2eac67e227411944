"""An error as a tenant sees it: OpenAI's form, with a status that says whether to retry."""

import logging
import traceback
from typing import Any, NamedTuple

from .._openai import GenerationFailed
from ..errors import Code, Error, Kind
from .replies import Responder

log = logging.getLogger("vorq_fast.gateway")

_BY_KIND: dict[Kind, int] = {"request": 400, "peer": 502, "transient": 503, "internal": 500}
_BY_CODE = {
    Code.INVALID_API_KEY: 401,
    Code.INSUFFICIENT_FUNDS: 402,
    Code.UNKNOWN_MODEL: 404,
    Code.UNKNOWN_JOB: 404,
    Code.UNKNOWN_ROUTE: 404,
    Code.METHOD_NOT_ALLOWED: 405,
    Code.REQUEST_TIMEOUT: 408,
    Code.RESULT_EXPIRED: 410,
    Code.TOO_LARGE: 413,
    Code.UNSUPPORTED_ENCODING: 415,
    Code.ID_CONFLICT: 422,
    Code.OVERLOADED: 429,
    Code.RATE_LIMITED: 429,
    # These are for the gateway's operator to mend, not for the tenant.
    Code.INSUFFICIENT_BALANCE: 503,
    Code.NEWER_FORMAT: 503,
    Code.NOT_A_LEDGER: 503,
    Code.WRONG_WALLET: 503,
    Code.UNKNOWN_REGISTRY: 503,
    Code.SUPERSEDED_REGISTRY: 503,
}
# Clients retry 408, 409, 429 and every 5xx, and some ignore `x-should-retry`.
_FINAL = 424
_TYPES = {401: "authentication_error", 402: "insufficient_quota", 429: "rate_limit_error"}
_WORDS = {
    Code.INSUFFICIENT_FUNDS: "the budget does not cover this request's worst case: add credit, "
    "or ask for fewer output tokens",
    Code.ID_CONFLICT: "this Idempotency-Key was already used for another request, "
    "or before the gateway changed its wallet",
}
# Other faults' own words may name the operator's database, wallet or balance.
_TOLD = {Code.OVERLOADED, Code.NO_PROVIDER, Code.UNCLAIMED, Code.JOB_FAILED, Code.GAS_CHANGED}
_TOLD |= {Code.GENERATION_FAILED, Code.ABANDONED}
_HEADERS = {
    401: {"www-authenticate": "Bearer"},
    408: {"connection": "close"},
    415: {"accept-encoding": "gzip"},
    429: {"retry-after": "5"},
}


class Refusal(NamedTuple):
    status: int
    error: dict[str, Any]

    @property
    def invites_retry(self) -> bool:
        return self.status in (408, 429) or self.status >= 500

    @property
    def headers(self) -> dict[str, str]:
        headers = {"x-should-retry": "true" if self.invites_retry else "false"}
        return headers | _HEADERS.get(self.status, {})


def refusal_of(error: Error, final: bool = False) -> Refusal:
    """`final`: a retry would pay for another job, or would only get this answer again."""
    status = _BY_CODE.get(error.code, _BY_KIND[error.kind])
    if status < 429 or error.code in _TOLD:
        message, param = _WORDS.get(error.code, str(error)), error.path
    else:
        message, param = f"the gateway could not serve this request ({error.code})", None
    kind = _TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
    if error.code in _WORDS:
        param = None
    body: dict[str, Any] = {"message": message, "type": kind, "param": param, "code": error.code}
    if isinstance(error, GenerationFailed):
        body["answer"] = error.answer
    return Refusal(_FINAL if final and status >= 429 else status, body)


def log_bug(bug: Exception, activity: str) -> None:
    """Its message could quote a request, so only its type and place are logged."""
    place = "".join(traceback.format_tb(bug.__traceback__))
    log.error("%s while %s\n%s", type(bug).__name__, activity, place)


async def refuse(reply: Responder, error: Error, final: bool = False) -> None:
    """Tells the tenant, and logs what it is not told."""
    refusal = refusal_of(error, final)
    if refusal.error["type"] == "server_error" and error.code not in (*_TOLD, Code.CLOSED):
        log.warning("%s: %s", error.code, error)
    if reply.status is None or reply.stream is None:
        reply.headers |= refusal.headers
        await reply.json({"error": refusal.error}, refusal.status)
    else:
        ending = reply.stream.failure(refusal.error, refusal.error.get("answer"))
        await reply.events(ending, last=True)
