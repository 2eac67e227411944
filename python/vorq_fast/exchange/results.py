"""How a job ended: its bill from the journal, and its result from the storage gateway."""

from dataclasses import dataclass, field
from functools import lru_cache

from .._core import BoxKey, JobResult, Rates, Settlement, read_results
from .._protocol import Coordinator
from .._protocol.wire import cleaned, reworded
from ..errors import Code, Error
from .journal import Record, Status
from .tasks import for_each, off_loop
from .wallet_jobs import MOST_BYTES_AT_ONCE, WalletJobs, by_size

_FETCHES_AT_ONCE = 32
_OPENED_AT_ONCE = 256

_rates = lru_cache(256)(Rates.from_atomic)


@dataclass(slots=True)
class Outcome:
    """A job's end. Without a `result`, `error` says why, and `paid` is owed all the same.

    `paid` is what the wallet paid. `charged` is what the job's account paid, with any markup.
    """

    id: str
    key: str
    status: Status
    paid: Settlement
    charged: int
    error: Error | None
    result: JobResult | None = field(repr=False)
    record: Record = field(repr=False)


class Results:
    def __init__(self, coordinator: Coordinator, jobs: WalletJobs, key: BoxKey) -> None:
        self._coordinator, self._jobs, self._key = coordinator, jobs, key

    async def outcomes(
        self, records: list[Record], keep: bool, fresh: bool = False
    ) -> list[Outcome]:
        """`fresh` jobs have only just ended, so the store is not asked for their results."""
        outcomes = [_outcome(record) for record in records]
        completed = [outcome for outcome in outcomes if outcome.status == "completed"]
        if not completed:
            return outcomes
        sealed = {} if fresh else await self._jobs.kept_results([each.key for each in completed])
        missing = [outcome for outcome in completed if outcome.key not in sealed]
        failures_in_a_row = 0

        async def fetch(outcome: Outcome) -> None:
            nonlocal failures_in_a_row
            try:
                # While the gateway seems to be down, each further result gets only one try.
                patient = failures_in_a_row < _FETCHES_AT_ONCE
                cid = outcome.record.result_cid or ""
                sealed[outcome.key] = await self._coordinator.jobs.fetch(cid, patient)
                failures_in_a_row = 0
            except Error as error:
                failures_in_a_row += 1
                outcome.error = _unusable(outcome, error)

        await for_each(missing, fetch, _FETCHES_AT_ONCE)
        size = sum(map(len, sealed.values()))
        await off_loop(size, self._open, [each for each in completed if not each.error], sealed)
        if keep:
            fetched = [(each.key, sealed[each.key]) for each in missing if each.result is not None]
            for some in by_size(fetched, lambda each: len(each[1]), MOST_BYTES_AT_ONCE):
                await self._jobs.keep_results(some)
        return outcomes

    def _open(self, outcomes: list[Outcome], sealed: dict[str, bytes]) -> None:
        decimals = self._jobs.network.decimals
        for start in range(0, len(outcomes), _OPENED_AT_ONCE):
            some = outcomes[start : start + _OPENED_AT_ONCE]
            results = read_results(
                [sealed[each.key] for each in some],
                [_rates(each.record.rate_in, each.record.rate_out, decimals) for each in some],
                self._key,
                [each.id for each in some],
            )
            for outcome, result in zip(some, results, strict=True):
                if isinstance(result, Error):
                    outcome.error = _unusable(outcome, result)
                else:
                    outcome.result = result


def _outcome(record: Record) -> Outcome:
    if (paid := record.paid) is None:
        raise Error(Code.NOT_SETTLED, f"job {record.id} has not ended")
    charged = record.charged or 0
    return Outcome(record.id, record.key, record.status, paid, charged, record.error, None, record)


def _unusable(outcome: Outcome, error: Error) -> Error:
    """A result that the core refuses as input is the provider's fault, not the caller's."""
    code = Code.BAD_ANSWER if error.kind == "request" else error.code
    why = cleaned(str(error.replace(index=None)))
    reason = f"job {outcome.id} is paid for, but its result cannot be used: {why}"
    return reworded(error.replace(index=None, path=None), code, reason)
