"""A call to the store, and how calls that share a transaction are kept apart."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .connection import Busy, Connection, NotAlone, Raced

PENDING = object()
Merge = Callable[[Connection, list[Any]], list[Any]]


class Raised(NamedTuple):
    """An outcome that the caller is to raise."""

    exception: BaseException


class Call:
    """A piece of work, or an item for `merge`, which serves many items at once."""

    def __init__(
        self,
        item: Any,
        merge: Merge | None,
        writes: bool,
        deadline: float,
        wake: Callable[[], object],
    ) -> None:
        self.item = item
        self.merge = merge
        self.writes = writes
        self.deadline = deadline
        self.wake = wake
        self.outcome: Any = PENDING
        self.abandoned = False
        self.alone = False
        self.tries = 0

    @property
    def shares(self) -> bool:
        """A call that has failed runs by itself, so that it cannot fail others again."""
        return self.writes and not self.tries

    def finish(self, outcome: Any) -> None:
        # `wake` may refer to this call, and such a cycle would keep a whole batch in memory.
        wake, self.wake, self.outcome = self.wake, lambda: None, outcome
        wake()


def perform(
    connection: Connection, calls: list[Call], failures: tuple[type[Exception], ...]
) -> dict[Call, Any]:
    """Each call's outcome. What spoils the whole transaction is raised, as `failures` are."""
    outcomes: dict[Call, Any] = {}
    merged: dict[Merge, list[Call]] = {}
    for call in calls:
        if call.merge:
            merged.setdefault(call.merge, []).append(call)
        elif len(calls) == 1:
            outcomes[call] = call.item(connection)
        else:
            connection.change("SAVEPOINT work")
            try:
                outcomes[call] = call.item(connection)
            except Exception as refusal:
                if isinstance(refusal, (Busy, NotAlone, Raced, *failures)):
                    raise
                outcomes[call] = Raised(refusal)
                connection.change("ROLLBACK TO work")
            connection.change("RELEASE work")
    for merge, members in merged.items():
        served = merge(connection, [call.item for call in members])
        outcomes.update(zip(members, served, strict=True))
    return outcomes
