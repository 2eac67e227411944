"""What now keeps jobs from going on, by name. Each new trouble is logged once."""

import logging
from typing import Any

from ..errors import Code, Error

_LOG = logging.getLogger("vorq_fast.exchange")

_WALLET_CODES = (Code.INSUFFICIENT_BALANCE, Code.DEPOSIT_LIMIT)
_NAMES = {
    **dict.fromkeys(_WALLET_CODES, "wallet"),
    Code.WRONG_CLOCK: "clock",
    Code.LEDGER_UNAVAILABLE: "store",
}
# An order that is refused with one of these shows a trouble that the next order will meet too.
LASTING_REFUSALS = (*_WALLET_CODES, Code.WRONG_CLOCK)


class Health:
    """A trouble belongs to the `activity` that met it, which clears it when it next succeeds."""

    def __init__(self) -> None:
        self._own: dict[str, tuple[str, Error]] = {}
        self._shared: dict[str, Error] = {}

    def note(self, name: str, activity: str, fault: Exception) -> None:
        """`name` is the likely culprit. An error whose code shows another is put under that."""
        error = fault if isinstance(fault, Error) else Error(Code.INTERNAL, type(fault).__name__)
        earlier = self._own.pop(activity, None)
        if earlier is None or earlier[1].code != error.code:
            trace = None if fault is error else fault
            _LOG.warning("trouble with %s: %s", activity, error, exc_info=trace)
        self._own[activity] = _NAMES.get(error.code, name), error.replace()

    def clear(self, *activities: str) -> None:
        for activity in activities:
            self._own.pop(activity, None)

    def set(self, name: str, activity: str, error: Error | None) -> None:
        if error:
            self.note(name, activity, error)
        else:
            self.clear(activity)

    def troubles(self) -> dict[str, Error]:
        """Those of this process and of the one that drives, the latest last."""
        troubles = dict(self._shared)
        for name, error in self._own.values():
            troubles.pop(name, None)
            troubles[name] = error
        return troubles

    def dump(self) -> dict[str, Any]:
        return {name: (error.code, str(error)) for name, error in self._own.values()}

    def load(self, dumped: dict[str, Any]) -> None:
        self._shared = {name: Error(code, reason) for name, (code, reason) in dumped.items()}
