"""Tenants and their keys, of which the store keeps only hashes."""

import hashlib
import math
import secrets
import time
from typing import NamedTuple

from .. import _runtime as runtime
from .._store import Connection, Store
from ..errors import Code, Error, WrongType
from ..metering import Ledger, _tables
from ..metering._book import read_amount, read_name
from ..metering._ledger import LedgerTransaction

_PAYEE = "gateway"
_REMEMBERED_SECONDS = 0.25


class Tenant(NamedTuple):
    """A tenant, with its ledger account's balance in atomic units."""

    name: str
    created_at: float
    revoked_at: float | None
    available: int
    held: int


def new_key() -> str:
    return "sk-vorq-" + secrets.token_urlsafe(32)


def _hashed(key: str) -> str:
    # A key is 256 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(key.encode()).hexdigest()


def _row(connection: Connection, name: str) -> tuple[float | None] | None:
    sql = "SELECT revoked_at FROM vorq_tenants WHERE name = ?"
    return next(iter(connection.rows(sql, [name], lock="wait")), None)


def _require(connection: Connection, name: str) -> None:
    if _row(connection, name) is None:
        raise Error(Code.UNKNOWN_TENANT, "there is no such tenant", "name")


class Tenants:
    """The tenants in a ledger's database. Each has the ledger account of its own name."""

    def __init__(self, ledger: Ledger) -> None:
        if not isinstance(ledger, Ledger):
            raise WrongType(Code.INVALID_FIELD, "must be a Ledger", "ledger")
        self._store = ledger._store

    def add(self, name: str, credit: int = 0) -> str:
        """Adds a tenant with `credit` atomic units, and returns its key, which is not stored.

        A revoked tenant gets a new key, and keeps its balance and its jobs.
        """
        name, credit, key = read_name("name", name), read_amount("credit", credit), new_key()
        if name == _PAYEE:
            raise Error(Code.INVALID_FIELD, "is the account that tenants pay into", "name")
        if name != name.strip():
            raise Error(
                Code.INVALID_FIELD, "must not start or end with a space or line end", "name"
            )
        row = (_hashed(key), runtime.now(), name)

        def work(connection: Connection) -> None:
            match _row(connection, name):
                case None:
                    sql = "INSERT INTO vorq_tenants (key_hash, created_at, name) VALUES (?, ?, ?)"
                    connection.change(sql, row)
                case (None,):
                    reason = "this tenant exists: revoke it first to give it a new key"
                    raise Error(Code.ID_CONFLICT, reason, "name")
                case _:
                    sql = "UPDATE vorq_tenants SET key_hash = ?, revoked_at = NULL WHERE name = ?"
                    connection.change(sql, (row[0], name))
            if credit:
                LedgerTransaction(connection).credit(_credit_id(), name, credit)

        self._store.write(work)
        return key

    def credit(self, name: str, amount: int, id: str | None = None) -> bool:
        """Adds atomic units to a tenant's budget. With an `id`, a repeat returns `False`."""
        name, id = read_name("name", name), _credit_id() if id is None else id

        def work(connection: Connection) -> bool:
            _require(connection, name)
            return LedgerTransaction(connection).credit(id, name, amount)

        return self._store.write(work)

    def revoke(self, name: str) -> None:
        """Returns once no gateway takes the tenant's key. Its open jobs run on, and are charged."""
        name = read_name("name", name)

        def work(connection: Connection) -> None:
            _require(connection, name)
            sql = "UPDATE vorq_tenants SET revoked_at = COALESCE(revoked_at, ?) WHERE name = ?"
            connection.change(sql, (runtime.now(), name))

        self._store.write(work)
        time.sleep(_REMEMBERED_SECONDS)

    def has_account(self, name: str) -> bool:
        """Whether the name is a tenant's, or another account's in the ledger."""
        name = read_name("name", name)
        sql = "SELECT 1 FROM vorq_tenants WHERE name = ?"
        return bool(self._store.read(lambda c: c.rows(sql, [name]) or _tables.balances(c, [name])))

    def list(self) -> list[Tenant]:
        """All tenants by name, the revoked ones too."""

        def work(connection: Connection) -> list[Tenant]:
            rows = connection.rows("SELECT name, created_at, revoked_at FROM vorq_tenants")
            funds = _tables.balances(connection, [row[0] for row in rows])
            return [Tenant._make((*row, *funds.get(row[0], (0, 0)))) for row in sorted(rows)]

        return self._store.read(work)


def _credit_id() -> str:
    return "credit-" + secrets.token_hex(12)


class Authenticator:
    """Tells whose key a request bears. An answer is remembered for a quarter of a second."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[str, tuple[str, float]] = {}

    def allow(self, key: str, account: str) -> None:
        """Takes this key for as long as this process runs, with no row in the store."""
        self._known[_hashed(key)] = (account, math.inf)

    async def tenant(self, key: str) -> str:
        hashed, now = _hashed(key), runtime.monotonic()
        name, until = self._known.get(hashed, ("", -math.inf))
        if now < until:
            return name
        sql = "SELECT name FROM vorq_tenants WHERE key_hash = ? AND revoked_at IS NULL"
        rows = await self._store.aread(lambda c: c.rows(sql, [hashed])) if key else []
        if not rows:
            reason = "send a tenant's key as `Authorization: Bearer KEY`"
            raise Error(Code.INVALID_API_KEY, reason)
        self._known[hashed] = (rows[0][0], now + _REMEMBERED_SECONDS)
        return str(rows[0][0])
