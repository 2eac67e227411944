"""Reads a tenant's request, and the headers that tell a retry from a new request."""

import hashlib
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from .._openai import Request, parse_body, read_request
from .joining import KEY_PREFIX


class Wish(NamedTuple):
    """`digest` is equal for identical requests under one key, and tells nothing without it."""

    request: Request
    digest: str


def read(route: str, body: bytes, key: str) -> Wish:
    request = read_request(route, parse_body(body))
    digest = hashlib.blake2b(route.encode(), key=key.encode(), digest_size=16)
    digest.update(body)
    return Wish(request, digest.hexdigest())


def idempotent_key(headers: Mapping[str, str], tenant: str) -> str | None:
    """The job's key for a request with an `Idempotency-Key`, which is each tenant's own."""
    if given := headers.get("idempotency-key"):
        return KEY_PREFIX + hashlib.sha256(f"{tenant}\0{given}".encode()).hexdigest()
    return None


def retries(headers: Mapping[str, str]) -> int:
    """How often OpenAI's clients say that they have sent this request before."""
    stated = headers.get("x-stainless-retry-count", "")
    return int(stated) if stated.isdecimal() and len(stated) < 6 else 0


def patience(headers: Mapping[str, str]) -> float:
    """After how many silent seconds the client says that it gives up."""
    if stated := headers.get("x-stainless-read-timeout"):
        with suppress(ValueError):
            if (seconds := float(stated)) > 0:
                return seconds
    return math.inf
