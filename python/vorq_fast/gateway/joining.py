"""Which earlier job a request without an `Idempotency-Key` joins. `choose` has the rules.

The store has a row for each such job, which describes the latest attempt to get its answer. The
row's state is `waiting` while that client is connected, and then an `AttemptEnd`.
"""

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from .. import _runtime as runtime
from .._store import Connection, Table
from .stored import KEY_PREFIX

# answered   the client got the answer, or a refusal, as far as we know
# left       the client went away, or was told to come back, while the job may still be had
# failed     the job's failure was sent inside a stream
# expired    nobody came back for a job that was left, so it is cancelled if it still can be
AttemptEnd = Literal["answered", "left", "failed", "expired"]

ABANDONED_SECONDS = 300
# For how long a first try may take over. An error inside a stream has no status, so LiteLLM retries
# it at once, without saying so. That retry joins the failed job, and gets a status that stops it.
_OPEN_SECONDS = {"left": ABANDONED_SECONDS, "failed": 15}


class Attempt(NamedTuple):
    """`since` is when the row got its state. `background` is 1 for a job that needs no client."""

    id: str
    digest: str
    job_key: str
    state: str
    retries: int
    gateway: str
    since: float
    background: int


class Arrival(NamedTuple):
    """A new request. It may join the attempts that have any of `known_as` for their digest.

    `alive` says of other gateways whether they have shown life since the request came.
    """

    digest: str
    known_as: tuple[str, ...]
    retries: int
    background: bool
    alive: Mapping[str, bool]


class Admission(NamedTuple):
    """An attempt's id and its job's key, with the attempt that it carries on, if any."""

    id: str
    job_key: str
    earlier: Attempt | None


Heartbeats = dict[str, float]

_TYPES = ("text", "text", "text", "text", "int8", "text", "float8", "int8")
_ATTEMPTS = Table("vorq_attempts", dict(zip(Attempt._fields, _TYPES, strict=True)))
_GATEWAYS = Table(
    "vorq_gateways",
    {"id": "text", "beat": "float8"},
    "ON CONFLICT (id) DO UPDATE SET beat = excluded.beat",
)
_SELECT = f"SELECT {', '.join(Attempt._fields)} FROM vorq_attempts WHERE"


def choose(twins: list[Attempt], arrival: Arrival, now: float) -> Attempt | None:
    """Of the tenant's identical requests, the one whose job a new request joins.

    A later try joins the latest with a lower count, and an abandoned one before any other.
    Failing that, a request takes over the oldest job that was abandoned a short while ago.
    """
    abandoned = [twin for twin in twins if _is_abandoned(twin, arrival, now)]
    if earlier_tries := [twin for twin in twins if twin.retries < arrival.retries]:
        return max([twin for twin in abandoned if twin.retries < arrival.retries] or earlier_tries)
    return min(abandoned, default=None)


def _is_abandoned(twin: Attempt, arrival: Arrival, now: float) -> bool:
    if twin.state == "waiting":
        return arrival.alive.get(twin.gateway) is False
    return twin.state in _OPEN_SECONDS and now < twin.since + _OPEN_SECONDS[twin.state]


def admit(
    connection: Connection, gateway: str, arrivals: list[Arrival]
) -> list[Admission | Heartbeats]:
    """Admits each request, or gives the heartbeats of the gateways that must first show life."""
    now, twins = runtime.now(), _twins(connection, arrivals)
    replaced, added = [], []
    verdicts: list[Admission | Heartbeats] = []
    for arrival in arrivals:
        own = [twin for digest in arrival.known_as for twin in twins[digest]]
        earlier = choose(own, arrival, now)
        others = {twin.gateway for twin in own if twin.state == "waiting" and twin != earlier}
        unknown = others - {gateway, *arrival.alive}
        if unknown and not (earlier and _is_abandoned(earlier, arrival, now)):
            beats = connection.rows_in("SELECT id, beat FROM vorq_gateways WHERE id", unknown)
            verdicts.append(dict.fromkeys(unknown, 0.0) | dict(beats))
            continue
        id = new_id()
        key = earlier.job_key if earlier else KEY_PREFIX + id
        if earlier:
            twins[earlier.digest].remove(earlier)
            replaced.append(earlier.id)
        about = arrival.retries, gateway, now, int(arrival.background)
        added.append(Attempt(id, arrival.digest, key, "waiting", *about))
        verdicts.append(Admission(id, key, earlier))
    connection.rows_in("DELETE FROM vorq_attempts WHERE id", replaced)
    connection.save(_ATTEMPTS, added)
    return verdicts


def _twins(connection: Connection, arrivals: list[Arrival]) -> dict[str, list[Attempt]]:
    """Answered requests may be many, and are read only for a later try."""
    twins: dict[str, list[Attempt]] = {name: [] for each in arrivals for name in each.known_as}
    retried = {name for each in arrivals if each.retries for name in each.known_as}
    unanswered = f"{_SELECT} state IN ('waiting', 'left', 'failed') AND digest"
    rows = connection.rows_in(unanswered, twins.keys() - retried, lock="wait")
    rows += connection.rows_in(f"{_SELECT} digest", retried, lock="wait")
    for row in map(Attempt._make, rows):
        twins[row.digest].append(row)
    return twins


def new_id() -> str:
    """Ids sort by time, which `choose` relies on."""
    return f"{int(runtime.now() * 1e6):014x}{runtime.random_bytes(9).hex()}"


def beat(connection: Connection, gateway: str) -> None:
    connection.save(_GATEWAYS, [(gateway, runtime.now())])


def end(connection: Connection, ends: Mapping[str, AttemptEnd]) -> None:
    """An attempt that a later one has carried on has no row, so its end changes nothing."""
    for state in sorted(set(ends.values())):
        _set(connection, [id for id, each in ends.items() if each == state], state)


def _set(connection: Connection, ids: Collection[str], state: AttemptEnd) -> None:
    sql = "UPDATE vorq_attempts SET state = ?, since = ? WHERE id"
    connection.rows_in(sql, ids, [state, runtime.now()])


def still_wanted(connection: Connection, job_key: str) -> None:
    """Puts off the cancelling of a job whose client has left, and now polls it."""
    sql = "UPDATE vorq_attempts SET since = ? WHERE state = 'left' AND job_key = ?"
    connection.change(sql, [runtime.now(), job_key])


def sweep(connection: Connection, lifetime: float) -> list[str]:
    """Forgets attempts after `lifetime` seconds. Returns the keys of the jobs to cancel."""
    now = runtime.now()
    sql = """SELECT id, job_key, background FROM vorq_attempts WHERE state IN ('waiting', 'left')
        AND since < ? AND (state = 'left' OR gateway NOT IN
            (SELECT id FROM vorq_gateways WHERE beat >= ?))"""
    rows = connection.rows(sql, [now - ABANDONED_SECONDS] * 2, lock="skip")
    _set(connection, [id for id, _, _ in rows], "expired")
    sql = "DELETE FROM vorq_attempts WHERE state IN ('answered', 'failed', 'expired') AND since < ?"
    connection.change(sql, [now - lifetime])
    connection.change("DELETE FROM vorq_gateways WHERE beat < ?", [now - lifetime])
    return [key for _, key, background in rows if not background]
