"""The sandbox's switches: how often things go wrong, and what things cost."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from .._core import Fees, parse_usd
from ..errors import Code, Error
from .pace import LIVE, LIVE_FETCHES_A_MINUTE, Pace

PACES = ("instant", "live")


def _switch(default: Any, kind: str, purpose: str) -> Any:
    return field(default=default, metadata={"kind": kind, "purpose": purpose})


def _share(purpose: str) -> Any:
    return _switch(0.0, "share", purpose)


@dataclass(frozen=True, kw_only=True)
class _Checked:
    def __post_init__(self) -> None:
        for switch in fields(self):
            value = getattr(self, switch.name)
            if not (value is None and switch.default is None):
                _check(switch.name, switch.metadata["kind"], value)

    def changed(self, changes: Mapping[str, Any]) -> Self:
        for name in changes.keys() - vars(self).keys():
            raise Error(Code.UNKNOWN_FIELD, "is no switch of the sandbox", name)
        return replace(self, **changes)


@dataclass(frozen=True, kw_only=True)
class ProviderSwitches(_Checked):
    """Each field is a keyword of `Sandbox.provider`."""

    price: float = _switch(1.0, "number", "its rates, as a multiple of the model's")
    capacity: int | None = _switch(None, "count", "the jobs that it can hold at once")
    speed: float = _switch(1.0, "factor", "how fast it claims, at the live pace")
    fail: float = _share("its jobs that fail after the claim")
    gone: bool = _switch(False, "flag", "it polls no more, though its asks stay")
    key: int = _switch(0, "count", "each number gives it another box key")
    media: bool = _switch(False, "flag", "it serves the image and video models, not text")


@dataclass(frozen=True, kw_only=True)
class Switches(_Checked):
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

    pace: str = _switch("instant", "pace", "live takes as long as the real exchange")
    speed: float = _switch(1.0, "factor", "how many times faster the live pace runs")
    storage_limit: int | None = _switch(
        None, "count", "results served in a minute; 0 for any (default 200 at the live pace)"
    )
    retry_after: bool = _switch(False, "flag", "the storage's 429 says how long to wait")
    index_lag: float | None = _switch(
        None, "number", "seconds until a settled row has its counts (default 2 at the live pace)"
    )
    max_pack: int = _switch(0, "count", "the most texts in a job of embeddings; 0 for any")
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
        super().__post_init__()
        Fees(self.fee_bps, self.gas_fee)

    def timing(self) -> Pace:
        pace = Pace(*(each / self.speed for each in LIVE)) if self.pace == "live" else Pace()
        return pace if self.index_lag is None else pace._replace(indexing=self.index_lag)

    def fetches_a_minute(self) -> int:
        usual = LIVE_FETCHES_A_MINUTE if self.pace == "live" else 0
        return usual if self.storage_limit is None else self.storage_limit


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
        "factor": (number and value > 0, "a number above 0"),
        "pace": (value in PACES, '"instant" or "live"'),
        "count": (number and type(value) is int, "a whole number of at least 0"),
        "flag": (type(value) is bool, "true or false"),
    }[kind]
    if not holds:
        raise Error(Code.INVALID_FIELD, f"must be {demand}", name)
