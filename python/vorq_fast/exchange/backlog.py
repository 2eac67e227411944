"""The jobs that wait in our store, in the order in which they get their turns."""

from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Iterator
from typing import TypeVar

from .state import OpenJob

_T = TypeVar("_T")

# Jobs of one queue differ only in size, so once this many must wait, the rest must too.
_LOOK_AHEAD = 8


def _kind(job: OpenJob) -> Hashable:
    """Jobs that are alike in this can go to the same providers, and share a queue."""
    terms = job.terms
    route = terms.model, terms.sla_secs, terms.endpoint, terms.policy
    return route, job.is_large, job.is_bound, job.progress.failed_at


class Backlog:
    """Accounts take turns, and so do each account's queues. A queue is first come, first served."""

    def __init__(self) -> None:
        self._accounts: OrderedDict[str | None, OrderedDict[Hashable, OrderedDict[str, OpenJob]]]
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

        def placed(queue: OrderedDict[str, OpenJob]) -> Iterator[tuple[OpenJob, _T]]:
            waiting = 0
            for job in queue.values():
                if (choice := place(job)) is not None:
                    yield job, choice
                elif (waiting := waiting + 1) == _LOOK_AHEAD:
                    return

        turns = deque(
            (account, deque((kind, placed(queue)) for kind, queue in queues.items()))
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
