"""The coordinator's row for a job, read into typed values."""

from typing import Any, Literal, NamedTuple, TypeAlias

from .._core import Rates, parse_usd
from .wire import name, reading, whole

State: TypeAlias = Literal[
    "open", "claimed", "settled", "gave_up", "missed", "cancelled", "expired"
]

# The job registry's `state`, and for the last state its `ended_because`.
_STATES: dict[int, State] = {0: "open", 1: "claimed", 2: "settled"}
EXPIRED = 5
_ENDS: dict[int, State] = {2: "cancelled", 3: "gave_up", 4: "missed", EXPIRED: "expired"}
_ENDED = 3


class JobRow(NamedTuple):
    """`raw` is the row as it came: a job, or a flat row of the list of jobs."""

    state: State
    result_cid: str | None
    raw: dict[str, Any]

    def gas_fee(self) -> int:
        with reading("job"):
            return parse_usd(_facts(self.raw)["gas_fee"])

    def bid(self) -> tuple[int, Rates, int]:
        """The provider, the rates and the expiry that the order was signed with."""
        with reading("job"):
            facts = _facts(self.raw)
            rates = Rates(facts["rate_in"], facts["rate_out"])
            whole(rates.rate_in, 63), whole(rates.rate_out, 63)
            return whole(facts["designated"]), rates, whole(facts["expires_at"], 53)


def read_job_row(raw: dict[str, Any]) -> JobRow:
    with reading("job"):
        facts = _facts(raw)
        number = whole(facts["state"])
        state = _ENDS[facts["ended_because"]] if number == _ENDED else _STATES[number]
        cid = raw.get("result_cid") if state == "settled" else None
        return JobRow(state, name(cid) if cid else None, raw)


def _facts(raw: dict[str, Any]) -> Any:
    return raw.get("vorq", raw)
