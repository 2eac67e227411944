"""What the wallet really pays when a job ends, and what it gets back."""

from dataclasses import dataclass
from typing import Literal

from ..errors import Code, Error
from .fields import (
    invalid,
    read_count,
    read_hex,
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


@dataclass(frozen=True, eq=False)
class Settlement(Twin):
    """How a job's locked amount is split when it ends."""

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
    status: Literal["completed", "failed", "cancelled"] = "completed",
) -> Settlement:
    """Splits an order's amount, given the counts from whoever settled the job."""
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
    """Settles from the coordinator's row for a job, the body of `GET /v1/jobs/{id}`."""
    row = read_root(load(job), "a job row")
    if to_hex(read_hex(row.get("id"), "id", 32)) != job_id:
        raise Error(Code.WRONG_JOB, "the row is another job's", "id")
    status = read_text(row.get("status"), "status")
    if status == "failed":
        return settle(terms, fees, network=network, status="failed")
    if status == "cancelled" and row.get("in_progress_at") is None:
        return settle(terms, fees, network=network, status="cancelled")
    if status != "completed":
        raise Error(
            Code.NOT_SETTLED, "the job has not ended, or was cancelled once claimed", "status"
        )
    counts = read_object(row.get("vorq"), "vorq")
    completion = read_count(counts.get("completion_tok"), "vorq.completion_tok")
    if network.rules == "0.2.0":
        return settle(terms, fees, completion, network=network)
    prompt = read_count(counts.get("prompt_tok"), "vorq.prompt_tok")
    cached = read_count(counts.get("cached_tok"), "vorq.cached_tok")
    rate = None
    if cached:
        rate = read_wire_usd(counts.get("rate_in_cached"), "vorq.rate_in_cached", network.decimals)
    return settle(terms, fees, completion, prompt, cached, rate, network=network)
