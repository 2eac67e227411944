"""Reads a tenant's request, and the headers that tell a retry from a new request."""

import hashlib
import math
import zlib
from collections.abc import Mapping
from contextlib import suppress

from .._openai import Request, parse_body, read_request
from ..errors import Code, Error
from .stored import KEY_PREFIX


def is_gzipped(headers: Mapping[str, str]) -> bool:
    encoding = headers.get("content-encoding", "").lower()
    if encoding not in ("", "identity", "gzip"):
        raise Error(Code.UNSUPPORTED_ENCODING, "must be gzip, or left out", "Content-Encoding")
    return encoding == "gzip"


def gunzip(body: bytes, most: int) -> bytes:
    """Stops one byte past `most`, which the caller refuses."""
    inflater = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
    with suppress(zlib.error):
        plain = inflater.decompress(body, most + 1)
        if len(plain) > most or (inflater.eof and not inflater.unused_data):
            return plain
    raise Error(Code.INVALID_FIELD, "says gzip, but the body is not", "Content-Encoding")


def read(route: str, body: bytes, secrets: list[bytes]) -> tuple[Request, tuple[str, ...]]:
    """The request, and its digest under each secret. A digest tells nothing without its secret."""
    request = read_request(route, parse_body(body))
    hashes = [hashlib.blake2b(route.encode(), key=each, digest_size=16) for each in secrets]
    for each in hashes:
        each.update(body)
    return request, tuple(each.hexdigest() for each in hashes)


def bearer(headers: Mapping[str, str]) -> str:
    scheme, _, key = headers.get("authorization", "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""


def idempotent_key(headers: Mapping[str, str], tenant: str) -> str | None:
    """The job's key for a request with an `Idempotency-Key`, which is each tenant's own.

    Stored jobs have such keys, and `Journal.forget` knows them by their length: keep this form.
    """
    if given := headers.get("idempotency-key"):
        return KEY_PREFIX + hashlib.sha256(f"{tenant}\0{given}".encode()).hexdigest()
    return None


def retries(headers: Mapping[str, str]) -> int:
    """How often OpenAI's clients say that they have sent this request before."""
    stated = headers.get("x-stainless-retry-count", "")
    return int(stated) if stated.isdecimal() and len(stated) < 6 else 0


def read_timeout(headers: Mapping[str, str]) -> float:
    """After how many silent seconds the client says that it gives up."""
    if stated := headers.get("x-stainless-read-timeout"):
        with suppress(ValueError):
            if (seconds := float(stated)) > 0:
                return seconds
    return math.inf
