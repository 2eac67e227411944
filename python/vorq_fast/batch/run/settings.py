"""What a caller can say about a run, checked before anything is done."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeAlias, TypedDict

from ..._core import parse_usd
from ...errors import Code, Error
from ...market import Shape, read_shapes
from ..chunks import OnError
from .report import RunReport, WorstCase

Usd: TypeAlias = str | Decimal

_RANGES = {"retries": (0, 99), "pack": (1, 2048), "limit": (1, 2**32 - 1), "spread": (0, 1000)}
_AMOUNTS = "budget", "top_up", "max_amount", "max_rate_in", "max_rate_out"


class Options(TypedDict, total=False):
    """The keywords of `run_file` and `estimate_run`. docs/runs.md says what each means."""

    storage: str | None
    rules: str | None
    top_up: Usd | None
    limit: int | None
    retries: int
    pack: int | None
    window: str | int
    claim_within: float | None
    spread: int
    max_rate_in: Usd | None
    max_rate_out: Usd | None
    providers: Sequence[int] | None
    max_amount: Usd
    shapes: Mapping[str, Shape] | None
    respell: bool
    poll: float | None
    retry_cancelled: bool
    sandbox: bool
    on_error: OnError
    on_quote: Callable[[WorstCase], object] | None
    on_progress: Callable[[RunReport], object] | None


@dataclass(kw_only=True)
class Settings:
    budget: Usd
    storage: str | None = None
    rules: str | None = None
    top_up: Usd | None = None
    limit: int | None = None
    retries: int = 1
    pack: int | None = None
    window: str | int = "batch"
    claim_within: float | None = None
    spread: int = 10
    max_rate_in: Usd | None = None
    max_rate_out: Usd | None = None
    providers: Sequence[int] | None = None
    max_amount: Usd = "10"
    shapes: Mapping[str, Shape] | None = None
    respell: bool = True
    poll: float | None = None
    retry_cancelled: bool = False
    sandbox: bool = False
    on_error: OnError = None
    on_quote: Callable[[WorstCase], object] | None = None
    on_progress: Callable[[RunReport], object] | None = None

    def __post_init__(self) -> None:
        self.shapes = read_shapes(self.shapes)
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if self._is_given(name) and (type(value) is not int or not least <= value <= most):
                raise Error(Code.INVALID_FIELD, f"must be an integer from {least} to {most}", name)
        for name in filter(self._is_given, _AMOUNTS):
            self.atomic(name)

    def _is_given(self, name: str) -> bool:
        """`None` is a value like any other, unless it is the option's default."""
        return getattr(self, name) is not None or getattr(Settings, name, "required") is not None

    def atomic(self, name: str, decimals: int = 6) -> int:
        """An option that is given in USD, in atomic units."""
        try:
            return parse_usd(getattr(self, name), decimals)
        except Error as error:
            raise error.replace(path=name) from None

    def shape_of(self, model: str) -> Shape | None:
        return self.shapes.get(model) if self.shapes else None
