"""Which earlier job a request without an `Idempotency-Key` joins, judged in the store.

Each attempt has a row until its answer has reached the client. Its state is one of:

- `waiting`: a client is connected, as far as that gateway knows;
- `left`: the client went away, or its gateway did, so any identical request may take the job;
- `refused`: the client was told to try again, so its retry must not take another's job;
- `late`: the answer went out after the client's stated timeout.

A request that says it is a retry may also take over a `waiting` or `late` row, since a proxy can
keep a connection open after the client has gone.
"""

import os
import time
from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from .._store import Connection, Table

Parting = Literal["answered", "left", "refused", "late", "failed in a stream"]

KEY_PREFIX = "gateway:"
# The count of a request that took over what a stranger left. No retry may take it away again.
_KEPT = 2**31
# An error inside a stream has no status, and LiteLLM retries it. For so long, that retry joins the
# failed job, and gets a status that stops it.
_FAILURE_SECONDS = 15


class Attempt(NamedTuple):
    id: str
    digest: str
    job_key: str
    state: str
    retries: int
    gateway: str
    expires_at: float


class Arrival(NamedTuple):
    """`alive` has the gateways that have shown life since the request came."""

    digest: str
    retries: int
    alive: Collection[str]


class Admission(NamedTuple):
    id: str
    job_key: str
    joined: bool


Beats = dict[str, float]

_TYPES = ("text", "text", "text", "text", "int8", "text", "float8")
_ATTEMPTS = Table("vorq_attempts", dict(zip(Attempt._fields, _TYPES, strict=True)))
_GATEWAYS = Table(
    "vorq_gateways",
    {"id": "text", "beat": "float8"},
    "ON CONFLICT (id) DO UPDATE SET beat = excluded.beat",
)
_TWINS = f"SELECT {', '.join(Attempt._fields)} FROM vorq_attempts WHERE expires_at > ? AND digest"


def new_id() -> str:
    """In time order, so that new rows share the pages of an index."""
    return f"{time.time_ns() // 1000:014x}{os.urandom(9).hex()}"


def beat(connection: Connection, gateway: str) -> None:
    connection.save(_GATEWAYS, [(gateway, time.time())])


def end(connection: Connection, partings: Mapping[str, Parting], dead: Collection[str]) -> None:
    for parting in set(partings.values()):
        ids = [id for id, each in partings.items() if each == parting]
        if parting == "answered":
            connection.rows_in("DELETE FROM vorq_attempts WHERE id", ids)
        elif parting == "failed in a stream":
            sql = "UPDATE vorq_attempts SET state = 'left', expires_at = ? WHERE id"
            connection.rows_in(sql, ids, [time.time() + _FAILURE_SECONDS])
        else:
            connection.rows_in("UPDATE vorq_attempts SET state = ? WHERE id", ids, [parting])
    sql = "UPDATE vorq_attempts SET state = 'left' WHERE state = 'waiting' AND gateway"
    connection.rows_in(sql, dead)


def sweep(connection: Connection) -> None:
    connection.change("DELETE FROM vorq_attempts WHERE expires_at < ?", [time.time()])
    connection.change("DELETE FROM vorq_gateways WHERE beat < ?", [time.time() - 3600])


def admit(
    connection: Connection, gateway: str, arrivals: list[Arrival], lifetime: float
) -> list[Admission | Beats]:
    """For each, its job's key; or the beats of other gateways, if it matters whether they live."""
    now = time.time()
    twins: dict[str, list[Attempt]] = {arrival.digest: [] for arrival in arrivals}
    for row in sorted(map(Attempt._make, connection.rows_in(_TWINS, twins, [now], lock="wait"))):
        twins[row.digest].append(row)
    taken, added = [], []
    verdicts: list[Admission | Beats] = []
    for digest, retries, alive in arrivals:
        earlier, doubtful = _choose(twins[digest], retries, {gateway, *alive})
        if doubtful:
            beats = connection.rows_in("SELECT id, beat FROM vorq_gateways WHERE id", doubtful)
            verdicts.append(dict.fromkeys(doubtful, 0.0) | dict(beats))
            continue
        id = new_id()
        admission = Admission(id, KEY_PREFIX + id, joined=False)
        if earlier:
            twins[digest].remove(earlier)
            taken.append(earlier.id)
            retries = retries or _KEPT
            if earlier.state != "refused":
                admission = Admission(id, earlier.job_key, joined=True)
        added.append((id, digest, admission.job_key, "waiting", retries, gateway, now + lifetime))
        verdicts.append(admission)
    connection.rows_in("DELETE FROM vorq_attempts WHERE id", taken)
    connection.save(_ATTEMPTS, added)
    return verdicts


def _choose(twins: list[Attempt], retries: int, alive: set[str]) -> tuple[Attempt | None, set[str]]:
    """The attempt that this one carries on, or else the gateways that must first show life."""
    if not twins:
        return None, set()
    if left := [twin for twin in twins if twin.state == "left"]:
        return left[0], set()
    earlier_tries = [twin for twin in twins if twin.retries < retries]
    if earlier_tries and len(twins) == 1:
        return twins[0], set()
    if doubtful := {twin.gateway for twin in twins if twin.state == "waiting"} - alive:
        return None, doubtful
    if refused := [twin for twin in twins if twin.state == "refused"]:
        return refused[0], set()
    return max(earlier_tries, key=lambda twin: twin.retries, default=None), set()
