"""The sandbox's switches: how often things go wrong, and what things cost."""

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from .._core import Fees, parse_usd
from ..errors import Code, Error


def _switch(default: Any, kind: str, purpose: str) -> Any:
    return field(default=default, metadata={"kind": kind, "purpose": purpose})


def _share(purpose: str) -> Any:
    return _switch(0.0, "share", purpose)


@dataclass(frozen=True, kw_only=True)
class Switches:
    """Each field is a keyword of `Sandbox` and of `Sandbox.set`. A share is from 0 to 1."""

    drop_before: float = _share("requests whose connection drops before the work")
    drop_after: float = _share("requests whose connection drops after the work")
    bad_gateway: float = _share("requests that get a proxy's 502, before or after the work")
    timeout: float = _share("requests that get a 504 after the work")
    cut_body: float = _share("answers that stop halfway")
    unavailable: float = _share("requests that get a retryable 503, with no work done")
    expire_session: float = _share("requests before which the caller's session ends")
    fee_change: float = _share("submissions and batch calls before which a fee moves")
    leased: float = _share("cancels that are refused with order_leased")

    fail: float = _share("jobs that fail after the claim")
    unclaimed: float = _share("jobs that nobody claims")
    abandon: float = _share("jobs that are claimed and never settled")
    forge: float = _share("jobs that are paid for, with an unsealed result or another job's")
    cut_file: float = _share("batch result files that lack their later rows")
    repeat_row: float = _share("batch result files that repeat a row")

    gas_fee: str = _switch("0.003", "usd", "the gas fee of a job")
    deposit_fee: str = _switch("0.002", "usd", "the fee of a deposit")
    fee_bps: int = _switch(100, "count", "the exchange's fee, in basis points")
    usdc: str = _switch("1000000", "usd", "the made-up USDC that a new wallet has")
    price_factor: float = _switch(1.0, "number", "multiplies every provider's rates")
    capacity: int = _switch(2000, "count", "the jobs that each provider can hold at once")
    deposit_limit: int = _switch(24, "count", "deposits and withdrawals of a wallet in a day")
    job_limit: int = _switch(0, "count", "single jobs of a wallet and model in a day; 0 for any")
    page_rows: int = _switch(1000, "count", "the rows after which a page is cut short")
    write_time: float = _switch(0.0, "number", "seconds that a submission or deposit takes")
    batch_after: float = _switch(0.0, "number", "seconds until a new batch is read")
    claim_after: float = _switch(0.0, "number", "seconds until a job is claimed")
    work_time: float = _switch(0.0, "number", "seconds from a claim to its settlement")
    paused: bool = _switch(False, "flag", "providers claim nothing")
    unknown_registry: bool = _switch(False, "flag", "name a job registry that no client knows")

    def __post_init__(self) -> None:
        for switch in fields(self):
            _check(switch.name, switch.metadata["kind"], getattr(self, switch.name))
        Fees(self.fee_bps, self.gas_fee)

    def changed(self, changes: dict[str, Any]) -> Self:
        for name in changes.keys() - vars(self).keys():
            raise Error(Code.UNKNOWN_FIELD, "is no switch of the sandbox", name)
        return replace(self, **changes)


def _check(name: str, kind: str, value: Any) -> None:
    if kind == "usd":
        try:
            parse_usd(value)
        except Error as error:
            raise error.replace(path=name) from None
        return
    number = type(value) in (int, float) and 0 <= value < math.inf
    holds, demand = {
        "share": (number and value <= 1, "a number from 0 to 1"),
        "number": (number, "a number of at least 0"),
        "count": (number and type(value) is int, "a whole number of at least 0"),
        "flag": (type(value) is bool, "true or false"),
    }[kind]
    if not holds:
        raise Error(Code.INVALID_FIELD, f"must be {demand}", name)
