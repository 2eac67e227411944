"""How the gateway marks its jobs in the journal, and what it reads about them there."""

from typing import NamedTuple

from .._openai import Json, Request
from .._store import Connection
from ..errors import Code, Error

KEY_PREFIX = "gateway:"

_OPEN = "FROM vorq_jobs WHERE wallet = ? AND ending IS NULL"


class OpenJobs(NamedTuple):
    """A wallet's jobs that have not ended. `oldest` is when the first of them was stored."""

    unclaimed: int
    claimed: int
    background: int
    oldest: float | None


def note(request: Request) -> Json:
    """What is stored with a job, so that it can be retrieved."""
    always = {"route": request.route, "background": request.background}
    return always | {"store": False} if request.store is False else always


def open_jobs(connection: Connection, wallet: int) -> OpenJobs:
    sql = f"""SELECT COUNT(*) FILTER (WHERE stage <> 'in_progress'),
        COUNT(*) FILTER (WHERE stage = 'in_progress'),
        COUNT(*) FILTER (WHERE note LIKE '%"background":true%'), MIN(created_at) {_OPEN}"""
    return OpenJobs._make(connection.rows(sql, [wallet])[0])


def unclaimed_by_account(connection: Connection, wallet: int, model: str) -> dict[str | None, int]:
    sql = f"SELECT account, COUNT(*) {_OPEN} AND model = ? AND stage <> 'in_progress'"
    return dict(connection.rows(f"{sql} GROUP BY account", [wallet, model]))


def first_report(connection: Connection, job_id: str) -> bool:
    """True only the first time that it is called for a job."""
    sql = "INSERT INTO vorq_reported_costs (id) VALUES (?) ON CONFLICT DO NOTHING"
    return bool(connection.change(sql, [job_id]))


def has_old_attempts(connection: Connection) -> bool:
    """Whether attempts are left from store format 2, which belong to no gateway."""
    return bool(connection.rows("SELECT 1 FROM vorq_attempts WHERE gateway = '' LIMIT 1"))


def refuse_other_wallets(connection: Connection, column: str, ours: int | str) -> None:
    """Refuses if tenants have open jobs of a wallet whose `id` or `owner` is not `ours`.

    Only that wallet, on its own exchange, can send, follow or bill them.
    """
    sql = f"""SELECT w.id, LOWER(w.owner), (SELECT COUNT(*) FROM vorq_jobs
        WHERE wallet = w.id AND ending IS NULL AND key LIKE '{KEY_PREFIX}%')
        FROM vorq_wallets AS w"""
    for id, owner, count in connection.rows(sql):
        if count and {"id": id, "owner": owner}[column] != ours:
            reason = (
                f"the store has {count:,} open job(s) of the wallet {owner}, which this wallet, on "
                "this exchange, could not finish or bill. Serve with that wallet and its exchange "
                "until `vorq-fast jobs list` shows none; `vorq-fast jobs cancel --all` hastens "
                "that. If its key is lost, end them with `vorq-fast jobs abandon --all`"
            )
            raise Error(Code.WRONG_WALLET, reason)
