"""Runs the real client against the sandbox in virtual time, with no sockets or threads.

    @simulated(pace="live")
    async def test_a_job_survives_a_crash(world):
        first = world.process()
        exchange = await first.open()
        await first.run(exchange.submit("chat-small", {"input": "Hi"}, key="a"))
        first.crash()
        async with world.exchange() as exchange:
            assert (await (await exchange.job("a")).wait()).status == "completed"

`asyncio.sleep(86400)` takes no real time, and the same seed gives the same run.
"""

from .network import Sent, json_answer, named
from .process import Crashed, Process
from .world import OWNER, URL, World, simulate, simulated

__all__ = [
    "OWNER",
    "URL",
    "Crashed",
    "Process",
    "Sent",
    "World",
    "json_answer",
    "named",
    "simulate",
    "simulated",
]
