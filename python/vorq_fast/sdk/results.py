"""Opens a result with the core, and gives it as the SDK's type."""

import base64
import json
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import vorq

from .. import BoxKey, EmbeddingResult, Error, MediaResult, Rates, TextResult, read_result
from .._core import require_loadable, seal_box
from .._protocol import reading
from ..errors import Code
from .keys import FastCipher
from .refusals import sdk_errors

Result = vorq.TextResult | vorq.MediaResult | vorq.EmbeddingResult

_AMOUNTS = ("rate_in", "rate_out", "gas_fee", "fee")


@dataclass
class UnreadableResult(vorq.JobError):
    """A batch line whose result could not be fetched or opened. It may well have been charged.

    `raw` is its row of the result file, and `error` is what the stock client would have raised.
    """

    error: vorq.VorqError = field(kw_only=True)


def sdk_result(blob: bytes, cipher: vorq.Cipher | None, job_id: str, row: dict[str, Any]) -> Result:
    """`row` is the `vorq` member of a job, or of a row of a batch's output."""
    with sdk_errors(), reading("job"):
        stated = {name: Decimal(str.__str__(row[name])) for name in _AMOUNTS}
        rates = _exact_rates(stated["rate_in"], stated["rate_out"])
    try:
        result = _open(blob, rates, cipher, job_id)
    except Error as error:
        raise vorq.ResultIntegrityError(f"job {job_id} has no readable result: {error}") from error

    raw = {key: value for key, value in result.raw.items() if key != "vorq"}
    shared: dict[str, Any] = {
        "raw": raw,
        "rates": (stated["rate_in"], stated["rate_out"]),
        "cost": result.cost_usd,
        "gas_fee": stated["gas_fee"],
        "fee": stated["fee"],
        "provider": row.get("provider_id", row.get("provider")),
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
    blob: bytes, rates: Rates, cipher: vorq.Cipher | None, job_id: str
) -> TextResult | MediaResult | EmbeddingResult:
    if cipher is None:
        raise Error(Code.KEY_REQUIRED, "this client has no cipher to open it with")
    if type(cipher) is FastCipher:
        return read_result(blob, rates, cipher.key, job_id)
    try:
        require_loadable(blob)
        sealed = json.loads(blob)
        opened = cipher.decrypt(base64.b64decode(sealed["ciphertext"]))
    except Exception as error:  # The protocol does not say what a cipher raises.
        raise Error(Code.DECRYPT_FAILED, "it is not sealed to this client's cipher") from error
    # Sealed again to a key that the core has, it meets every check that the core makes.
    key = BoxKey.generate()
    sealed["ciphertext"] = base64.b64encode(seal_box(key, opened)).decode()
    return read_result(sealed, rates, key, job_id)
