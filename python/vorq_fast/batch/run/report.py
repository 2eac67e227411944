"""What a run tells its caller: the worst case before it starts, and how far it has come."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

State: TypeAlias = Literal["running", "stopped", "finished"]


@dataclass(frozen=True)
class WorstCase:
    """The most that the lines not yet sent can cost at today's prices, if none is tried twice.

    Amounts are in atomic units.
    """

    lines: int
    jobs: int
    charge: int
    fee: int
    gas_fee: int
    decimals: int

    @property
    def amount(self) -> int:
        return self.charge + self.fee + self.gas_fee


@dataclass(frozen=True, kw_only=True)
class RunReport:
    """Counts are of lines. Amounts are in atomic units, for the whole run with all its retries.

    `state` is `"running"` while a process follows the run, `"stopped"` if none does, and
    `"finished"` once the outputs are written. `held` is the most that running jobs can still cost.
    `trouble` says why the run is waiting, if the exchange is the cause.
    """

    state: State
    output: Path
    errors: Path
    lines: int
    running: int = 0
    completed: int = 0
    failed: int = 0
    charge: int = 0
    fee: int = 0
    gas_fee: int = 0
    held: int = 0
    budget: int
    decimals: int
    cancelled: bool
    sandbox: bool
    trouble: str | None = None

    @property
    def sent(self) -> int:
        return self.running + self.completed + self.failed

    @property
    def waiting(self) -> int:
        return self.lines - self.sent

    @property
    def paid(self) -> int:
        """What the wallet has paid: charge + fee + gas_fee."""
        return self.charge + self.fee + self.gas_fee
