"""What a caller can say about a run, checked before anything is done."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeAlias

from ...errors import Code, Error
from ...market import Shape
from .report import RunReport, WorstCase

Usd: TypeAlias = str | Decimal

_MOST = {"retries": (0, 1000), "pack": (1, 2048)}


@dataclass(frozen=True, kw_only=True)
class Settings:
    budget: Usd
    retries: int
    pack: int
    window: str | int
    claim_within: float | None
    max_amount: Usd
    top_up: Usd | None
    shapes: Mapping[str, Shape]
    poll: float | None
    retry_cancelled: bool
    sandbox: bool
    on_error: Callable[[Error], object] | None
    on_quote: Callable[[WorstCase], object] | None
    on_progress: Callable[[RunReport], object] | None

    def __post_init__(self) -> None:
        for name, (least, most) in _MOST.items():
            value = getattr(self, name)
            if type(value) is not int or not least <= value <= most:
                raise Error(Code.INVALID_FIELD, f"must be an integer from {least} to {most}", name)
