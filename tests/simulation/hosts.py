"""Hosts that keep a client running on the shared store, and start a new process when one dies."""

import asyncio

from vorq_fast import Error

from .process import Crashed

MOST_SKEW = 150


class Host:
    """`exchange` is `None` while it starts. While it is `off`, no new process starts."""

    def __init__(self, world, skewed, options):
        self.world, self._skewed, self._options = world, skewed, options
        self.process, self.exchange, self.off = world.process(), None, False

    @property
    def is_up(self):
        return self.exchange is not None and self.process.alive

    @property
    def is_running(self):
        return self.is_up and not self.process.paused

    async def keep_up(self):
        world, draw = self.world, self.world.random
        while True:
            skew = draw.uniform(-MOST_SKEW, MOST_SKEW) if self._skewed else 0
            self.process, self.exchange = world.process(skew * draw.choice([0, 0.2, 1])), None
            try:
                self.exchange = await self.process.open(**self._options)
                await self.process.run(asyncio.Event().wait())
            except (Crashed, Error):
                self.process.crash()
            await asyncio.sleep(draw.choice([0.1, 3, 30]))
            while self.off:
                await asyncio.sleep(30)


async def on_any(hosts, work):
    """Runs `work(exchange)` on a host that is up, and again on another if that one dies."""
    while True:
        if up := [host for host in hosts if host.is_up]:
            host = hosts[0].world.random.choice(up)
            try:
                return await host.process.run(work(host.exchange))
            except Crashed:
                pass
        await asyncio.sleep(30 if hosts[0].off else 2)
