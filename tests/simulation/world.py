"""One simulation: a sandbox, a network, the databases, and the processes that use them."""

import asyncio
import inspect
import random
from contextlib import closing

from common import WALLET
from vorq_fast._protocol import Lost
from vorq_fast.exchange import Exchange
from vorq_fast.sandbox import Report
from vorq_fast.sandbox.node import Node

from .loop import VirtualLoop
from .network import Network, named
from .process import Process
from .store import Database

# Nothing listens there, and nothing connects to it: the network below never opens a socket.
URL = "http://127.0.0.1:1"
OWNER = WALLET.address
# Far from today, so that code which reads the real clock fails at once.
_EPOCH = 4_000_000_000
_DAY = 86_400


class World:
    """`sandbox` has `set`, `provider`, `script` and `fund`, as a `Sandbox` does.

    The test itself runs in the process `main`. For every process, the store ":memory:" is the
    same database, `store`. `delay` and `store_time` are the most seconds that a request's way and a
    call to the store take. With `one_store`, every location means `store`.
    """

    def __init__(self, loop, seed):
        self.loop, self.random = loop, random.Random(seed)
        self.delay, self.store_time = 0.02, 0.002
        self.one_store = False
        self.processes, self._databases = [], {}
        self.network = Network(self)
        self._outside, self.main = self.process(), self.process()

    @property
    def elapsed(self):
        return self.loop.time()

    @property
    def now(self):
        """The true Unix time."""
        return _EPOCH + self.loop.time()

    def process(self, skew=0.0):
        self.processes.append(Process(self, skew))
        return self.processes[-1]

    def exchange(self, store=":memory:", signer=WALLET, **options):
        """A client of the sandbox. It belongs to the process that opens it."""
        return Exchange(signer, URL, store, **{"storage": URL, "top_up": "5", **options})

    def database(self, name=":memory:"):
        if (name := str(name)) not in self._databases:
            self._databases[name] = Database(name)
        return self._databases[name]

    @property
    def store(self):
        """It has `snapshot()`, `restore(snapshot)`, `rows(sql, *values)` and `down`."""
        return self.database()

    def report(self):
        return Report.from_wire(self.sandbox.report(True))

    def paid(self, address=OWNER):
        return self.sandbox.book.wallets[address.lower()].paid

    def sent(self, *names):
        """The requests with these names that have been sent so far, or all of them."""
        return [sent for sent in self.network.log if not names or sent.name in names]

    def intercept(self, which, interceptor, times=None):
        """Gives requests to `async interceptor(sent, deliver)`, which returns their answers.

        `which` is a request's name, or a test of a `Sent`. `await deliver(sent)` gets the
        sandbox's own answer. The function that this returns ends the interception.
        """
        matches, left = named(which) if isinstance(which, str) else which, times

        def takes(sent):
            nonlocal left
            if left == 0 or not matches(sent):
                return False
            left = left and left - 1
            return True

        self.network.interceptors.append(entry := (takes, interceptor))
        return lambda: self.network.interceptors.remove(entry)

    def answer(self, which, answer, times=None):
        """Answers requests in the sandbox's place."""

        async def reply(sent, deliver):
            await asyncio.sleep(self.latency())
            return answer

        return self.intercept(which, reply, times)

    def lose(self, which, arrives_after=None, times=None):
        """Drops requests' connections. With `arrives_after`, they still arrive, that much later."""

        async def late(sent, deliver):
            await asyncio.sleep(arrives_after)
            await deliver(sent)

        async def drop(sent, deliver):
            if arrives_after is not None:
                self.spawn(late(sent, deliver))
            await asyncio.sleep(2 * self.delay)
            raise Lost("ServerDisconnectedError")

        return self.intercept(which, drop, times)

    async def until(self, condition, within=3600, step=0.25):
        """Waits until `condition()` holds, and returns how many seconds that took."""
        started = self.elapsed
        while not condition():
            assert self.elapsed - started < within, f"it did not happen within {within} s"
            await asyncio.sleep(step)
        return self.elapsed - started

    def latency(self):
        return self.random.uniform(self.delay / 2, self.delay)

    def spawn(self, coroutine):
        """Starts a task outside all clients' processes. It may end in `Lost`."""
        task = self._outside.spawn(coroutine)
        task.add_done_callback(_ignore_loss)
        return task

    async def _run(self, scenario, rules, seed, switches):
        self.sandbox = Node(rules, seed, **switches)
        with closing(self.sandbox.book.storage):
            self.spawn(self.sandbox.work())
            return await self.main.run(scenario(self))

    def _end(self):
        self.loop.limit = self.loop.time() + 60
        for process in self.processes:
            process.crash()
        self.loop.run_until_complete(asyncio.sleep(0.1))
        self.loop.run_until_complete(self.loop.shutdown_asyncgens())
        for database in self._databases.values():
            database.link.close()


def _ignore_loss(task):
    if not task.cancelled() and not isinstance(task.exception(), Lost | None):
        task.result()


def simulate(scenario, rules="0.3.1", seed=0, limit=10 * _DAY, **switches):
    """Runs `async scenario(world)` for at most `limit` seconds. Other keywords go to the sandbox.

    An exception that no task or callback dealt with fails the run.
    """
    strays = []
    with closing(VirtualLoop(limit)) as loop:
        loop.set_exception_handler(lambda _, context: strays.append(context))
        world = World(loop, seed)
        try:
            result = loop.run_until_complete(
                world._outside.spawn(world._run(scenario, rules, seed, switches))
            )
        finally:
            world._end()
    for stray in strays:
        raise stray.get("exception") or AssertionError(stray["message"])
    return result


def simulated(**options):
    """Makes a test of `async def test(world, ...)`, with the keywords of `simulate`.

    Its other arguments are fixtures or parameters. `rules`, `pace` and `speed` reach the sandbox.
    """

    def decorate(scenario):
        def test(**fixtures):
            given = {
                name: fixtures[name] for name in ("rules", "pace", "speed") if name in fixtures
            }
            simulate(lambda world: scenario(world, **fixtures), **options | given)

        _, *fixtures = inspect.signature(scenario).parameters.values()
        test.__signature__ = inspect.Signature(fixtures)
        test.__name__, test.__doc__ = scenario.__name__, scenario.__doc__
        test.__dict__.update(scenario.__dict__)
        return test

    return decorate
