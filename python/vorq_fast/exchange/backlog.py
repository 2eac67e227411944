"""The jobs that wait in our store, in the order in which they get their turns."""

from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple, TypeVar

from .state import OpenJob, Policy

_T = TypeVar("_T")

# Jobs of one route differ only in size and deadline, so once this many must wait, the rest must
# too: in one queue, and in the queues of all accounts together.
_LOOK_AHEAD, _LOOK_AHEAD_IN_ALL = 8, 64


class _Kind(NamedTuple):
    """An account's jobs of one kind share a queue. Those of one `route` have the same providers."""

    route: Hashable
    claim_within: float | None


def _kind(job: OpenJob) -> _Kind:
    terms, policy = job.terms, job.terms.policy or Policy()
    limits = policy.max_rate_in, policy.max_rate_out, policy.providers, policy.spread
    state = job.is_large, job.is_bound, job.progress.failed_at
    return _Kind((terms.model, terms.sla_secs, terms.endpoint, limits, state), policy.claim_within)


class Backlog:
    """Accounts take turns, and so do each account's queues. A queue is first come, first served."""

    def __init__(self) -> None:
        self._accounts: OrderedDict[str | None, OrderedDict[_Kind, OrderedDict[str, OpenJob]]]
        self._accounts = OrderedDict()

    def add(self, job: OpenJob) -> None:
        account, kind = job.terms.account, _kind(job)
        if account not in self._accounts:
            self._accounts[account] = OrderedDict()
        queues = self._accounts[account]
        if kind not in queues:
            queues[kind] = OrderedDict()
        queues[kind][job.key] = job
        if job.progress.past_orders or job.capped:  # It has waited for its turn once already.
            queues[kind].move_to_end(job.key, last=False)

    def remove(self, job: OpenJob) -> None:
        queues, kind = self._accounts[job.terms.account], _kind(job)
        del queues[kind][job.key]
        if not queues[kind]:
            del queues[kind]
        if not queues:
            del self._accounts[job.terms.account]

    def heads(self) -> Iterator[OpenJob]:
        """The first job of each queue."""
        for queues in self._accounts.values():
            for queue in queues.values():
                yield next(iter(queue.values()))

    def deal(self, place: Callable[[OpenJob], _T | None], most: int) -> list[tuple[OpenJob, _T]]:
        """Offers jobs in turn to `place`, which gives `None` for one that must wait.

        The jobs stay here until their stage changes.
        """
        waiting_in_all: Counter[Hashable] = Counter()

        def placed(kind: _Kind, queue: OrderedDict[str, OpenJob]) -> Iterator[tuple[OpenJob, _T]]:
            waiting = 0
            for job in queue.values():
                if waiting == _LOOK_AHEAD or waiting_in_all[kind.route] == _LOOK_AHEAD_IN_ALL:
                    return
                if (choice := place(job)) is not None:
                    yield job, choice
                else:
                    waiting += 1
                    waiting_in_all[kind.route] += 1

        turns = deque(
            (account, deque((kind, placed(kind, queue)) for kind, queue in queues.items()))
            for account, queues in self._accounts.items()
        )
        dealt: list[tuple[OpenJob, _T]] = []
        while turns and len(dealt) < most:
            account, queues = turns[0]
            kind, queue = queues[0]
            if each := next(queue, None):
                dealt.append(each)
                self._accounts[account].move_to_end(kind)
                self._accounts.move_to_end(account)
                queues.rotate(-1)
                turns.rotate(-1)
            else:
                queues.popleft()
                if not queues:
                    turns.popleft()
        return dealt
