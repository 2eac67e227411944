"""Which process drives a wallet's jobs: sends them, watches them and bills them.

Each of the driver's writes checks that it holds the lease, and so does each order that it sends.
Hosts' clocks differ, so a lease runs out when another process has seen it go unrenewed for its
whole length, by that process's own clock.
"""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from .. import _runtime as runtime
from .._protocol.era import MAX_CLOCK_SKEW
from .._store import Connection
from .rows import OutOfStep
from .wallet import WalletState, WalletStore

_T = TypeVar("_T")

LEASE_SECONDS, RENEW_AFTER_SECONDS = 10, 3


class LeaseLost(Exception):
    """Another process has taken over."""


class Lease:
    """One turn as the driver. A process that loses it starts over with a new one."""

    def __init__(self, wallet: WalletStore) -> None:
        self.wallet = wallet
        self.name = f"{_machine()} {os.getpid()} {runtime.random_bytes(8).hex()}"
        self._version = 0
        self._renewed_at = (float("-inf"), float("-inf"))

    async def take(self, seen: WalletState) -> WalletState | None:
        """Takes a vacant lease, unless it has been renewed or taken since it was `seen`."""
        started = runtime.now(), runtime.monotonic()

        def write(connection: Connection) -> WalletState | None:
            state = self.wallet.lock(connection)
            if state.driver != self.name and state[:2] != seen[:2]:
                return None
            self._extend(connection, started[0])
            return state

        if state := await self.wallet.store.awrite(write):
            self._version, self._renewed_at = state.version, started
        return state

    async def write(self, work: Callable[[Connection, WalletState], _T]) -> _T:
        """Runs `work` and renews the lease, if the store is as this driver left it.

        Calls must not overlap, since each one counts as the store's next version.
        """
        started, version = (runtime.now(), runtime.monotonic()), self._version

        def guarded(connection: Connection) -> _T:
            state = self.wallet.lock(connection)
            if state.version < version:
                raise OutOfStep
            if (state.driver, state.version) != (self.name, version):
                raise LeaseLost
            self._extend(connection, started[0], commits=1)
            return work(connection, state)

        outcome = await self.wallet.store.awrite(guarded)
        self._version, self._renewed_at = version + 1, started
        return outcome

    def age(self) -> float:
        """Seconds since it was renewed. One clock or the other runs on through any pause."""
        wall, steady = self._renewed_at
        return max(runtime.now() - wall, runtime.monotonic() - steady)

    async def release(self, report: str | None) -> None:
        sql = """UPDATE vorq_wallets SET driver = NULL, report = COALESCE(?, report)
            WHERE id = ? AND driver = ?"""
        await self.wallet.store.awrite(lambda c: c.change(sql, (report, self.wallet.id, self.name)))

    def share(self, connection: Connection, report: str) -> None:
        sql = "UPDATE vorq_wallets SET report = ? WHERE id = ?"
        connection.change(sql, (report, self.wallet.id))

    def _extend(self, connection: Connection, now: float, commits: int = 0) -> None:
        sql = "UPDATE vorq_wallets SET driver = ?, lease_until = ?, version = version + ?"
        values = self.name, now + LEASE_SECONDS, commits, self.wallet.id
        connection.change(f"{sql} WHERE id = ?", values)


class LeaseWatch:
    """Tells a process that does not drive when the lease is vacant."""

    def __init__(self) -> None:
        self._seen: tuple[object, ...] = ()
        self._since = 0.0

    def unrenewed_for(self, state: WalletState) -> float:
        if (seen := state[:3]) != self._seen:
            self._seen, self._since = seen, runtime.monotonic()
        return runtime.monotonic() - self._since

    def is_vacant(self, state: WalletState) -> bool:
        """Whether the lease was given up or has run out, or its process here has died."""
        return (
            self.unrenewed_for(state) > LEASE_SECONDS
            or state.driver is None
            or state.lease_until < runtime.now() - MAX_CLOCK_SKEW
            or _has_died_here(state.driver)
        )


def _has_died_here(driver: str) -> bool:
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
