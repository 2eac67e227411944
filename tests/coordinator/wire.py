"""Requests, answers, fields and signatures, as the coordinator reads and writes them."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property

from eth_account import Account
from eth_account.messages import encode_typed_data
from vorq._money import format_usd, parse_usd

REGISTRIES = {
    "0.2.0": (84532, "0x5AAe62B7f27ad375610f8B559359De7c2136b760", "USDC"),
    "0.3.1": (8453, "0xe09855d7f6d63322Ed625B6Df7138aa03c219888", "USD Coin"),
}
_TYPES = {
    401: "authentication_error",
    404: "not_found",
    429: "busy",
    500: "internal_error",
    503: "not_ready",
    504: "receipt_timeout",
}
_RETRYABLE = {"busy", "not_ready", "chain_unreachable", "relay_unavailable", "pinner_unavailable"}


def chain_of(chain_id, registry, token):
    contracts = {
        "job_registry": registry,
        "provider_registry": "0x" + "11" * 20,
        "ask_registry": "0x" + "22" * 20,
        "usdc": "0x036CbD53842c5426634e7929541eC2318f3dCF7e",
    }
    domain = {"name": token, "version": "2"}
    return {"chain_id": chain_id, "decimals": 6, "token_domain": domain, "contracts": contracts}


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    content: bytes
    to_storage: bool

    @cached_property
    def json(self):
        try:
            body = json.loads(self.content)
        except ValueError:
            raise error(400) from None
        require(isinstance(body, dict), 400)
        return body

    @property
    def route(self):
        return f"{self.method} {self.path}"

    @cached_property
    def name(self):
        """Tells apart the requests that share a route."""
        if self.route == "POST /v1/jobs":
            if "rate_in" not in self.json and "rate_out" not in self.json:
                return "probe"
            return "submit" if "amount" in self.json else "quote"
        if self.route == "POST /v1/batches":
            return "create" if "input_file_id" in self.json else "plan"
        return self.route


@dataclass
class Reply(Exception):
    """An answer. A route may return it or raise it. With `cut`, only half of its body arrives."""

    status: int
    content: bytes = b""
    headers: dict = field(default_factory=dict)
    cut: bool = False
    code: str | None = None


class Dropped(Exception):
    """The connection closes with no answer."""


def reply(status, body, **headers):
    headers = {"content-type": "application/json", "x-request-id": "req-1", **headers}
    return Reply(status, json.dumps(body).encode(), headers)


def error(status, code=None, param=None, kind=None):
    kind = kind or _TYPES.get(status, "invalid_request_error")
    fault = {"message": f"refused: {code or param}", "type": kind, "param": param, "code": code}
    retryable = {"x-vorq-retryable": json.dumps(kind in _RETRYABLE)}
    answer = reply(status, {"error": fault}, **retryable)
    answer.code = code
    return answer


def require(holds, status, code=None, param=None, kind=None):
    if not holds:
        raise error(status, code, param, kind)


def usd(atomic):
    return format_usd(atomic, 6)


def money(body, name):
    try:
        return parse_usd(body[name], 6)
    except (KeyError, TypeError, ValueError):
        raise error(400, param=name) from None


def whole(body, name, most=2**32 - 1):
    value = body.get(name)
    require(type(value) is int and 0 <= value <= most, 400, param=name)
    return value


def octets(body, name, size):
    text = body.get(name)
    fits = isinstance(text, str) and re.fullmatch(f"0x[0-9a-fA-F]{{{2 * size}}}", text)
    require(fits, 400, param=name)
    return bytes.fromhex(text[2:])


def address(body, name="owner"):
    return "0x" + octets(body, name, 20).hex()


def signed_by(owner, signature, domain, types, message):
    try:
        typed = encode_typed_data(domain, types, message)
        return Account.recover_message(typed, signature=signature).lower() == owner
    except Exception:  # Bytes that are no signature raise many kinds of error.
        return False


def page(request, name, rows, most_rows, render=dict, **more):
    """`most_rows` stands for the cut at 4 MiB."""
    limit, offset = int(request.query.get("limit", 100)), int(request.query.get("offset", 0))
    require(1 <= limit <= 1000, 400, param="limit")
    require(0 <= offset <= 1_000_000, 400, param="offset")
    asked = rows[offset : offset + limit]
    headers = {"x-vorq-page-truncated": json.dumps(len(asked) > most_rows)}
    if len(asked) > most_rows:
        headers["x-vorq-next-offset"] = str(offset + most_rows)
    body = {name: [render(row) for row in asked[:most_rows]], "as_of_block": 1, **more}
    return reply(200, body, **headers)
