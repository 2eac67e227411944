"""A SQLite store that works on the event loop, where a process can die at any commit."""

import asyncio
import sqlite3
from math import inf

from vorq_fast._store import sqlite
from vorq_fast._store.calls import Call, Raised, perform
from vorq_fast.errors import Code, Error

_MEMORY = ":memory:"


class Database:
    """One database, which all simulated processes share. While it is `down`, every call fails."""

    def __init__(self, name):
        self.name, self.down = name, False
        self.link = sqlite.Database(None if name == _MEMORY else name).connect(inf)
        self.link.rows("PRAGMA synchronous = OFF")
        self.link.prepare()

    def rows(self, sql, *values):
        return self.link.rows(sql, values)

    def snapshot(self):
        copy = sqlite3.connect(_MEMORY)
        self.link._db.backup(copy)
        return copy

    def restore(self, snapshot):
        snapshot.backup(self.link._db)


class InlineStore:
    """The calls of `Store`. Writes keep their order, and those that wait share a commit."""

    def __init__(self, database, process):
        self.name, self._database, self._process = database.name, database, process
        self._waiting = {False: [], True: []}

    def read(self, work):
        return self._now(work, None, False)

    def write(self, work):
        return self._now(work, None, True)

    def write_merged(self, merge, item):
        return self._now(item, merge, True)

    async def aread(self, work):
        return await self._later(work, None, False)

    async def awrite(self, work):
        return await self._later(work, None, True)

    async def awrite_merged(self, merge, item):
        return await self._later(item, merge, True)

    def close(self, deadline=None):
        pass

    def _now(self, item, merge, writes):
        call = Call(item, merge, writes, inf, lambda: None)
        self._serve([call])
        return self._outcome(call)

    async def _later(self, item, merge, writes):
        self._process.require_alive()
        loop, delay = asyncio.get_running_loop(), self._process.store_delay
        done = asyncio.Event()
        call = Call(item, merge, writes, inf, lambda: loop.call_later(delay(), done.set))
        if not self._waiting[writes]:
            loop.call_later(delay(), self._serve_waiting, writes)
        self._waiting[writes].append(call)
        await done.wait()
        return self._outcome(call)

    def _serve_waiting(self, writes):
        calls, self._waiting[writes] = self._waiting[writes], []
        for some in [calls] if writes else [[call] for call in calls]:
            self._serve(some)

    def _serve(self, calls):
        process, link, writes = self._process, self._database.link, calls[0].writes
        try:
            process.require_alive()
            if self._database.down:
                raise Error(Code.LEDGER_UNAVAILABLE, "the simulated store is down")
            if writes:
                link.begin(True)
            outcomes = perform(link, calls, (sqlite3.Error,))
            if writes:
                process.on_commit(after=False)
                link.change("COMMIT")
                process.on_commit(after=True)
        except (Exception, asyncio.CancelledError) as failure:
            link.roll_back()
            if len(calls) == 1:
                return calls[0].finish(Raised(failure))
            for call in calls:
                self._serve([call])
        else:
            for call in calls:
                call.finish(outcomes[call])

    def _outcome(self, call):
        self._process.require_alive()
        if isinstance(call.outcome, Raised):
            raise call.outcome.exception
        return call.outcome
