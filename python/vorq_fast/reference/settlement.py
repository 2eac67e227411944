"""What the wallet really pays when a job ends, and what it gets back."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from ..errors import Code, Error
from .batch import read_instance
from .fields import (
    invalid,
    read_count,
    read_hex,
    read_int,
    read_object,
    read_root,
    read_text,
    read_uint,
    to_hex,
)
from .money import Fees, Tariff, Usd, price, read_usd, read_wire_usd
from .network import Network, Terms
from .parsing import load
from .twin import Twin

Status: TypeAlias = Literal["completed", "failed", "cancelled"]


@dataclass(frozen=True, eq=False)
class Settlement(Twin):
    """What the wallet paid for a job, and what is left of the order's amount."""

    charge: int
    fee: int
    gas_fee: int
    refund: int

    @property
    def total(self) -> int:
        """What left the wallet."""
        return self.charge + self.fee + self.gas_fee


def settle(
    terms: Terms,
    fees: Fees,
    completion: int | None = None,
    prompt: int | None = None,
    cached: int = 0,
    rate_in_cached: int | Usd | None = None,
    *,
    network: Network,
    status: Status = "completed",
) -> Settlement:
    """Splits an order's amount, given the counts from whoever settled the job."""
    read_instance(terms, "terms", Terms)
    read_instance(fees, "fees", Fees)
    read_instance(network, "network", Network)
    tariff = Tariff.of(fees, network.decimals)
    if status not in ("completed", "failed", "cancelled"):
        raise invalid("status", '"completed", "failed" or "cancelled"')
    charge = 0
    if status == "completed":
        out = min(read_count(completion, "completion"), terms.units_out)
        prompt = terms.units_in if prompt is None else read_count(prompt, "prompt")
        cached = 0 if cached is None else read_count(cached, "cached")
        rate_cached = terms.rate_in
        if isinstance(rate_in_cached, int):
            rate_cached = read_uint(rate_in_cached, "rate_in_cached", 128)
        elif rate_in_cached is not None:
            rate_cached = read_usd(rate_in_cached, "rate_in_cached", network.decimals)
        if network.rules == "0.2.0":
            raw = terms.rate_in * terms.units_in
        else:
            prompt = min(prompt, terms.units_in)
            cached = min(cached, prompt)
            raw = terms.rate_in * (prompt - cached) + min(rate_cached, terms.rate_in) * cached
        charge = min(terms._cap, price(raw + terms.rate_out * out))
    fee, gas_fee = tariff.fee(charge), 0 if status == "cancelled" else tariff.gas_fee
    return Settlement(charge, fee, gas_fee, tariff.amount(terms._cap) - charge - fee - gas_fee)


def settle_row(job: object, job_id: str, terms: Terms, fees: Fees, network: Network) -> Settlement:
    """Settles from a job, a row of `GET /evm/jobs`, or a batch's output or error row."""
    row = read_root(load(job), "a job row")
    if "status" not in row and "state" in row:
        status, counts, at = _listed_status(row, job_id), row, ""
    else:
        in_a_batch = "status" not in row and ("response" in row or "error" in row)
        status, at = (_line_status if in_a_batch else _job_status)(row, job_id), "vorq."
        # A batch's error row states no fees.
        silent = status == "cancelled" or (
            status == "failed" and (in_a_batch or row.get("vorq") is None)
        )
        counts = {} if silent else read_object(row.get("vorq"), "vorq")

    def count(key: str) -> int:
        return read_count(counts.get(key), at + key)

    def usd(key: str) -> int:
        return read_wire_usd(counts.get(key), at + key, network.decimals)

    usage: dict[str, Any] = {}
    if status == "completed":
        usage["completion"] = count("completion_tok")
        if network.rules == "0.3.1":
            usage |= {"prompt": count("prompt_tok"), "cached": count("cached_tok")}
            usage["rate_in_cached"] = usd("rate_in_cached") if usage["cached"] else None
    own = settle(terms, fees, **usage, network=network, status=status)
    owed = {"completed": ("fee", "gas_fee"), "failed": ("gas_fee",), "cancelled": ()}[status]
    paid = replace(own, **{key: usd(key) for key in owed if counts.get(key) is not None})
    return replace(paid, refund=max(0, own.total + own.refund - paid.total))


def _require_ours(stated: object, path: str, job_id: str) -> None:
    if to_hex(read_hex(stated, path, 32)) != job_id:
        raise Error(Code.WRONG_JOB, "the row is another job's", path)


def _not_settled(path: str) -> Error:
    return Error(Code.NOT_SETTLED, "the row does not say what the job finally costs", path)


def _job_status(row: dict[str, Any], job_id: str) -> Status:
    _require_ours(row.get("id"), "id", job_id)
    match read_text(row.get("status"), "status"):
        case "completed":
            return "completed"
        case "failed":
            return "failed"
        case "cancelled" if row.get("in_progress_at") is None:
            return "cancelled"
    raise _not_settled("status")


def _listed_status(row: dict[str, Any], job_id: str) -> Status:
    _require_ours(row.get("job_id"), "job_id", job_id)
    state = read_int(row["state"], "state", 0, 3)
    if state < 2:
        raise _not_settled("state")
    if state == 2:
        return "completed"
    cause, claimed_at = (
        read_uint(row.get("ended_because"), "ended_because", 32),
        row.get("claimed_at"),
    )
    if cause in (3, 4):
        return "failed"
    if cause in (2, 5) and (claimed_at is None or read_uint(claimed_at, "claimed_at", 64) == 0):
        return "cancelled"
    raise _not_settled("ended_because")


def _line_status(row: dict[str, Any], job_id: str) -> Status:
    """The row of a line that was skipped names no job."""
    vorq, error = read_object(row.get("vorq"), "vorq"), row.get("error")
    skipped = error is not None and "job_id" in vorq and vorq["job_id"] is None
    if not skipped:
        _require_ours(vorq.get("job_id"), "vorq.job_id", job_id)
    if error is None:
        return "completed"
    code = read_text(read_object(error, "error").get("code"), "error.code")
    if code not in ("expired", "reclaim", "DuplicateJob", "duplicate_job_id"):
        if skipped or code in ("cancelled", "insufficient_funds", "insufficient_payment"):
            return "cancelled"
        if code == "provider_fail":
            return "failed"
    raise _not_settled("error.code")
