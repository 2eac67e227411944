"""What a run tells its caller: an estimate before it pays, and how far it has come."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

State: TypeAlias = Literal["running", "stopped", "finished"]


@dataclass(frozen=True)
class WorstCase:
    """The cost of the lines to order, if each uses all of its tokens and is tried once.

    It is an estimate at today's prices, in atomic units. Retries and changes of price add to it,
    and so does `small_pack_gas` if the backends take no larger packs of embeddings than the first.
    `seconds` is roughly how long providers need to claim the jobs.

    `kept` counts the lines that need no order, and `removed` the open jobs whose lines have left
    the file. `dropped_keys` counts the lines with each key that a provider will drop.
    """

    lines: int
    jobs: int
    charge: int
    fee: int
    gas_fee: int
    decimals: int
    small_pack_gas: int = 0
    seconds: int = 0
    kept: int = 0
    removed: int = 0
    dropped_keys: Mapping[str, int] = field(default_factory=dict, hash=False)

    @property
    def amount(self) -> int:
        return self.charge + self.fee + self.gas_fee


@dataclass(frozen=True, kw_only=True)
class RunReport:
    """Counts are of today's lines. Amounts are in atomic units, and cover all that the run paid.

    `state` is `"running"` while a process follows the run, `"stopped"` if none does, and
    `"finished"` once the outputs are written. `cut` counts the answers that ended at their limit
    of tokens. `held` is the most that open jobs can still cost. `paid_for_others` is the part of
    `paid` that went to lines which are no longer in the run. `balance` is what the wallet had left
    on the exchange at the end of a run that `deposited`. `trouble` says why the run is waiting.
    """

    state: State
    output: Path
    errors: Path
    lines: int
    running: int = 0
    completed: int = 0
    failed: int = 0
    cut: int = 0
    charge: int = 0
    fee: int = 0
    gas_fee: int = 0
    held: int = 0
    paid_for_others: int = 0
    deposited: int = 0
    balance: int | None = None
    budget: int
    decimals: int
    dropped_keys: Mapping[str, int] = field(default_factory=dict, hash=False)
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
