"""Opens a result with the core, and gives it as the SDK's type."""

import base64
import json
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import vorq

from .. import EmbeddingResult, Error, MediaResult, Rates, TextResult, read_result
from ..errors import Code
from ._private import wire_usd
from .keys import FastCipher

Result = vorq.TextResult | vorq.MediaResult | vorq.EmbeddingResult


@dataclass
class UnreadableResult(vorq.JobError):
    """A batch line whose result could not be fetched or opened. It may well have been charged.

    `raw` is its row of the result file, and `error` is what the stock client would have raised.
    """

    error: vorq.VorqError = field(kw_only=True)


def sdk_result(
    blob: bytes,
    cipher: vorq.Cipher | None,
    job_id: str | None,
    provider: Any,
    terms: dict[str, Any],
) -> Result:
    """`terms` is the `vorq` member of the job's row."""
    rate_in, rate_out = (
        None if terms.get(side) is None else wire_usd(terms[side], f"vorq.{side}")
        for side in ("rate_in", "rate_out")
    )
    try:
        result = _open(blob, _exact_rates(rate_in or Decimal(0), rate_out or Decimal(0)), cipher)
    except Error as error:
        raise vorq.ResultIntegrityError(
            f"job {job_id!r} has no readable result: {error}"
        ) from error
    if result.job_id and job_id and result.job_id != str(job_id).lower():
        raise vorq.ResultIntegrityError(f"job {job_id!r} names the result of job {result.job_id}")

    raw = result.raw
    if isinstance(raw.get("vorq"), dict) and raw["vorq"]:
        raw = {key: value for key, value in raw.items() if key != "vorq"}
    shared: dict[str, Any] = {
        "raw": raw,
        "rates": (rate_in, rate_out),
        "cost": result.cost_usd,
        "gas_fee": wire_usd(terms.get("gas_fee"), "vorq.gas_fee"),
        "fee": wire_usd(terms.get("fee"), "vorq.fee"),
        "provider": provider,
        "job_id": job_id,
        "custom_id": result.custom_id,
    }
    if isinstance(result, EmbeddingResult):
        tokens = result.prompt_tokens or 0
        return vorq.EmbeddingResult(result.embeddings, raw.get("model"), tokens, **shared)
    if isinstance(result, MediaResult):
        empty_video = raw.get("images") is None and not raw.get("video")
        frames = [] if empty_video else result.frames
        return vorq.MediaResult(frames, raw.get("seed"), **shared)
    usage = dict(raw["usage"]) if isinstance(raw.get("usage"), dict) else {}
    if "choices" not in raw:
        return vorq.TextResult(result.text, raw.get("output") or [], usage, **shared)
    renamed = {
        "input_tokens": usage.get("prompt_tokens", 0),
        "output_tokens": usage.get("completion_tokens", 0),
        "total_tokens": usage.get("total_tokens", 0),
    }
    return vorq.TextResult(result.text, raw["choices"] or [], renamed, **shared)


def _exact_rates(rate_in: Decimal, rate_out: Decimal) -> Rates:
    """A cost in USD is the same at any decimals that hold the rates, so no chain is asked."""
    decimals = max(-int(rate.as_tuple().exponent) for rate in (rate_in, rate_out))
    return Rates(rate_in, rate_out, decimals)


def _open(
    blob: bytes, rates: Rates, cipher: vorq.Cipher | None
) -> TextResult | MediaResult | EmbeddingResult:
    if type(cipher) is FastCipher:
        return read_result(blob, rates, cipher.key)
    try:
        return read_result(blob, rates)
    except Error as error:
        if cipher is None or error.code != Code.KEY_REQUIRED:
            raise
    try:
        opened = cipher.decrypt(base64.b64decode(json.loads(blob)["ciphertext"]))
    except Exception as error:  # The protocol does not say what a cipher raises.
        raise Error(Code.DECRYPT_FAILED, "this client's cipher does not open it") from error
    return read_result(opened, rates)
