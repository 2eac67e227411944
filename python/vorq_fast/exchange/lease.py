"""Which process drives a wallet's jobs: sends them, watches them and bills them.

Money never depends on the lease being right. Each of the driver's writes checks that it still
holds the lease, and sending an order twice is safe.
"""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from .. import _runtime as runtime
from .._store import Connection
from .wallet_jobs import WalletJobs, WalletState

_T = TypeVar("_T")

_TERM, _RENEW_WITH = 10, 7


class LeaseLost(Exception):
    """Another process has taken over."""


class Lease:
    """One turn at driving. A process that loses it starts over with a new one."""

    def __init__(self, jobs: WalletJobs) -> None:
        self.jobs = jobs
        self.name = f"{_machine()} {os.getpid()} {runtime.random_bytes(8).hex()}"

    async def take(self) -> bool:
        def write(connection: Connection) -> bool:
            driver, until = self.jobs.lock(connection, "driver, lease_until")
            return (driver == self.name or vacant(driver, until)) and self._extend(connection)

        return await self.jobs.store.awrite(write)

    async def keep(self, state: WalletState) -> bool:
        """Renews the lease when that is due. False if it is lost."""
        if state.driver == self.name and state.lease_until - runtime.now() < _RENEW_WITH:
            with suppress(LeaseLost):
                return await self.write(self._extend)
            return False
        return state.driver == self.name

    async def release(self) -> None:
        sql = "UPDATE vorq_wallets SET driver = NULL WHERE id = ? AND driver = ?"
        await self.jobs.store.awrite(lambda c: c.change(sql, (self.jobs.id, self.name)))

    async def write(self, work: Callable[[Connection], _T]) -> _T:
        def guarded(connection: Connection) -> _T:
            self.check(connection)
            return work(connection)

        return await self.jobs.store.awrite(guarded)

    def check(self, connection: Connection) -> None:
        if self.jobs.lock(connection, "driver") != (self.name,):
            raise LeaseLost

    def _extend(self, connection: Connection) -> bool:
        sql = "UPDATE vorq_wallets SET driver = ?, lease_until = ? WHERE id = ?"
        return bool(connection.change(sql, (self.name, runtime.now() + _TERM, self.jobs.id)))


def vacant(driver: str | None, until: float) -> bool:
    """Whether nobody drives: the lease was given up or ran out, or its process here has died."""
    if driver is None or until < runtime.now():
        return True
    machine, pid, _ = driver.rsplit(" ", 2)
    if os.name != "posix" or machine != _machine():
        return False
    try:
        os.kill(int(pid), 0)
    except OSError as answer:
        return isinstance(answer, ProcessLookupError)
    return False


def _machine() -> str:
    """Where a process id has its meaning. Containers may share a host's name."""
    with suppress(OSError):
        return f"{socket.gethostname()}/{os.stat('/proc/self/ns/pid').st_ino}"
    return socket.gethostname()
