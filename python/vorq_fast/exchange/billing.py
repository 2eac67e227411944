"""The end of a job: what the wallet paid, and the charge to its account."""

from typing import NamedTuple

from .. import _runtime as runtime
from .._core import Settlement
from .._store import Connection
from ..errors import Code, Error
from ..metering._ledger import LedgerTransaction
from .wallet_jobs import WalletJobs

_NOTHING = Settlement(0, 0, 0, 0)
_STOPS = {
    Code.CANCELLED: "the job was cancelled",
    Code.UNCLAIMED: "no provider claimed the job in time",
    Code.GAS_CHANGED: "the gas fee changed, so no provider could claim the job; it was cancelled",
}


class Ending(NamedTuple):
    key: str
    status: str
    paid: Settlement
    error: Error | None = None
    result_cid: str | None = None


def with_markup(amount: int, markup_bps: int) -> int:
    return amount + amount * markup_bps // 10_000


def stopped(code: str | None) -> Error:
    """Why a job went unclaimed, by what asked for its cancellation, if anything did."""
    return Error(code := Code(code or Code.UNCLAIMED), _STOPS[code])


def unpaid(key: str, error: Error) -> Ending:
    return Ending(key, "cancelled", _NOTHING, error)


def end(connection: Connection, jobs: WalletJobs, endings: list[Ending]) -> None:
    """Ends the jobs that are still open and closes their holds, in the caller's transaction."""
    (count,) = jobs.lock(connection, "endings")
    charged = _charge(connection, {ending.key: ending.paid.total for ending in endings})
    now, rows = runtime.now(), []
    for key, status, paid, error, cid in endings:
        if key in charged:
            count += 1
            money = paid.charge, paid.fee, paid.gas_fee, charged[key]
            why = (error.code.value, error.reason) if error else (None, None)
            rows.append((status, count, now, *money, cid, *why, key))
    sql = """UPDATE vorq_jobs SET stage = ?, ending = ?, ended_at = ?, charge = ?, fee = ?,
        gas_fee = ?, charged = ?, result_cid = ?, error_code = ?, error_reason = ? WHERE key = ?"""
    connection.change_many(sql, rows)
    connection.change("UPDATE vorq_wallets SET endings = ? WHERE id = ?", (count, jobs.id))


def _charge(connection: Connection, totals: dict[str, int]) -> dict[str, int]:
    """Closes the holds of the open jobs, and returns what each one's account was charged."""
    sql = """SELECT key, id, account, payee, markup_bps, max_amount FROM vorq_jobs
        WHERE ended_at IS NULL AND key"""
    ledger, free, owed, charged = LedgerTransaction(connection), [], {}, {}
    for key, id, account, payee, markup_bps, max_amount in connection.rows_in(sql, totals):
        charged[key] = 0
        if account is not None and totals[key]:
            owed[key] = (id, with_markup(min(totals[key], max_amount), markup_bps), payee)
        elif account is not None:
            free.append(id)
    if free:
        ledger.release_many(free, return_exceptions=True)
    outcomes = ledger.settle_many(owed.values(), return_exceptions=True) if owed else []
    for (key, (id, amount, payee)), outcome in zip(owed.items(), outcomes, strict=True):
        if isinstance(outcome, Error):
            # Fees rose after the claim, or else an operator has closed the hold by hand.
            if outcome.code != Code.EXCEEDS_HOLD or not (hold := ledger.hold(id)):
                continue
            amount = min(amount, hold.amount + ledger.available(hold.account))
            ledger.resize(id, amount)
            ledger.settle(id, amount, payee)
        charged[key] = amount
    return charged
