"""The client's users: they submit requests under keys, cancel some, and wait for every one."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from vorq_fast import Code, Error

from .hosts import on_any

MODEL = "chat-small"
ACCOUNTS = {"ada": 10**9, "bob": 10**9, "tight": 20_000}
# A fifth above the model's usual rate for output.
CEILING = "0.48"
_SUBMISSIONS = 4


@dataclass
class Request:
    """`prompt` is its key too. `lost` says that the store fell back to before it was stored."""

    prompt: str
    options: dict
    cancelled: bool = False
    lost: bool = False
    outcome: object = None
    told_at: float = 0

    @property
    def body(self):
        return {"input": self.prompt, "max_tokens": 64}


class Callers:
    def __init__(self, world, hosts, faults):
        self._world, self._hosts, self._faults = world, hosts, faults
        self.requests, self.tasks, self.waiting = {}, [], set()

    def start(self, count, seconds):
        """Draws `count` requests, which come alone or in groups within that time."""
        draw = self._world.random
        while (left := count - len(self.requests)) > 0:
            size = min(left, draw.choice([1, 1, 1, 1, 3, 10, 30]))
            options = self._options(size)
            group = [Request(self._prompt(number), options) for number in range(size)]
            self.requests |= {request.prompt: request for request in group}
            self.waiting |= {request.prompt for request in group}
            self.tasks.append(self._world.spawn(self._call(group, draw.uniform(0, seconds))))

    def _prompt(self, number):
        draw, fate = self._world.random, ""
        if "bad jobs" in self._faults and draw.random() < 0.15:
            fate = f" [sandbox:{draw.choice(['fail', 'fail', 'unclaimed', 'abandon'])}]"
        return f"request {len(self.requests) + number}{fate}"

    def _options(self, size):
        draw = self._world.random
        options = {
            "account": draw.choice(["ada", "bob", None, "tight" if size < 10 else "ada"]),
            "window": draw.choice(["async", "async", "batch"]),
        }
        if "tries" in self._faults:
            options["tries"] = draw.choice([1, 2, 3])
        if "limits" in self._faults:
            limits = [{}, {"provider": 7}, {"max_rate_out": CEILING}]
            options |= draw.choice([*limits, {"claim_within": draw.choice([1, 20, 200])}])
        return options

    async def _call(self, group, delay):
        draw = self._world.random
        await asyncio.sleep(delay)
        for _ in range(_SUBMISSIONS):
            with suppress(Error):
                await on_any(self._hosts, lambda exchange: self._submit(exchange, group))
                # A caller may not have heard that it succeeded.
                if draw.random() < 0.9:
                    break
            await asyncio.sleep(draw.uniform(0, 20))
        async with asyncio.TaskGroup() as tasks:
            for request in group:
                tasks.create_task(self._wait(request))
                if "cancels" in self._faults and draw.random() < 0.3:
                    tasks.create_task(self._cancel(request, draw.choice([0, 0.05, 1, 10, 60])))

    async def _submit(self, exchange, group):
        first, options = group[0], group[0].options
        if len(group) == 1:
            return await exchange.submit(MODEL, first.body, key=first.prompt, **options)
        bodies, keys = [each.body for each in group], [each.prompt for each in group]
        return await exchange.submit_many(MODEL, bodies, keys, return_exceptions=True, **options)

    async def _cancel(self, request, delay):
        async def cancel(exchange):
            if job := await exchange.job(request.prompt):
                request.cancelled = True
                await job.cancel(timeout=5)

        await asyncio.sleep(delay)
        with suppress(Error):
            await on_any(self._hosts, cancel)

    async def _wait(self, request):
        async def wait(exchange):
            job = await exchange.job(request.prompt)
            return job and await job.wait()

        while not request.lost:
            try:
                outcome = await on_any(self._hosts, wait)
            except Error as error:
                if not (request.lost or error.code == Code.LEDGER_UNAVAILABLE):
                    raise
            else:
                # Bytes that do not open are worth fetching again, as a missing result is.
                if not (outcome and outcome.status == "completed" and outcome.error):
                    request.outcome, request.told_at = outcome, self._world.elapsed
                    return self.waiting.remove(request.prompt)
            await asyncio.sleep(10)
