"""Tells when nearly everything fails, so that a run stops paying for it."""

from collections import Counter, defaultdict

from ...errors import Code, Error
from ...exchange import Exchange
from .settings import Settings
from .state import RunState

# One success makes up for this many failures, so a count grows only if over 90% fail.
_FAILURES_A_SUCCESS = 9
# A run stops at the first count if all of a model's providers are failing, and else at the second.
_FEW_FAILURES, _MANY_FAILURES = 20, 40


class FailureWatch:
    """Counts for each model the orders that fail, and apart from them the useless paid results.

    `healthy_until` is the last ending number at which neither count was above zero.
    """

    def __init__(self, exchange: Exchange, state: RunState, settings: Settings) -> None:
        self.healthy_until = state.last_ending
        self._exchange, self._state, self._settings = exchange, state, settings
        self._orders: dict[str, int] = defaultdict(int)
        self._results: dict[str, int] = defaultdict(int)
        self._seen = self._balances()

    def _balances(self) -> Counter[str]:
        balances: Counter[str] = Counter()
        for each in self._exchange.provider_stats():
            balances[each.model] += each.failed - _FAILURES_A_SUCCESS * each.completed
        return balances

    def note_result(self, model: str, is_answer: bool) -> None:
        step = -_FAILURES_A_SUCCESS if is_answer else 1
        self._results[model] = max(0, self._results[model] + step)

    async def check(self) -> None:
        """Raises `too_many_failures`."""
        before, self._seen = self._seen, self._balances()
        for model, balance in self._seen.items():
            self._orders[model] = max(0, self._orders[model] + balance - before[model])
        if not any(self._orders.values()) and not any(self._results.values()):
            self.healthy_until = self._state.last_ending
        for model, count in self._results.items():
            if count >= _FEW_FAILURES and not self._is_nearly_over(count):
                raise self._stop(f"nearly every paid result for {model} is no answer")
        for model, count in self._orders.items():
            if count < _FEW_FAILURES or self._is_nearly_over(count):
                continue
            if count >= _MANY_FAILURES or await self._are_all_failing(model):
                raise self._stop(f"nearly every job for {model} fails, and each costs gas")

    def _is_nearly_over(self, count: int) -> bool:
        """A few bad lines are better reported as failed lines."""
        return count + self._state.unfinished_items() <= _MANY_FAILURES or self._state.is_done

    async def _are_all_failing(self, model: str) -> bool:
        try:
            return (await self._exchange.outlook(model, self._settings.window)).failing
        except Error:
            return False

    def _stop(self, what: str) -> Error:
        reason = f"{what}. Its providers may be broken, or may refuse these requests"
        if failure := self._state.last_failure:
            reason += " (line {}: {})".format(*failure)
        return Error(Code.TOO_MANY_FAILURES, reason)
