"""The client's CPU for each job and the longest stall of its event loop, on a SQLite store.

The sandbox runs in another process. A stall is how late a task runs that asks to run every 5 ms.
Beside it is the most CPU time of the loop's thread between two runs, which other load spares.

    python benches/exchange_client.py [JOBS] [LOAD ...]
"""

import asyncio
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable

import vorq_fast as vf
from vorq_fast.exchange import Exchange

MODEL, WAVE, CALLERS, BEAT = "chat-small", 5000, 64, 0.005


def request(number: int, size: int = 400) -> dict[str, object]:
    return {"messages": [{"role": "user", "content": f"{number:<{size}}"}], "max_tokens": 64}


async def singles(exchange: Exchange, count: int) -> int:
    """Callers submit one job after another, and a task waits for each."""
    numbers, waits = iter(range(count // 4)), []

    async def caller() -> None:
        for number in numbers:
            job = await exchange.submit(MODEL, request(number), f"k{number}", "ada")
            waits.append(asyncio.create_task(job.wait()))

    start = time.perf_counter()
    await asyncio.gather(*(caller() for _ in range(CALLERS)))
    print(f"  {len(waits) / (time.perf_counter() - start):,.0f} durable submits a second")
    return sum([(await wait).result is not None for wait in waits])


async def lines(exchange: Exchange, count: int) -> int:
    """Waves go through batch files, and their results are fetched and kept."""
    for start in range(0, count, WAVE):
        numbers = range(start, min(start + WAVE, count))
        await exchange.submit_many(MODEL, map(request, numbers), map(str, numbers), "ada")
    ended = answered = 0
    async for records in exchange.endings():
        answered += sum(done.result is not None for done in await exchange.outcomes(records))
        if (ended := ended + len(records)) == count:
            break
    return answered


async def large(exchange: Exchange, count: int) -> int:
    """Requests of 8 MB."""
    jobs = [await exchange.submit(MODEL, request(n, 8_000_000), account="ada") for n in range(4)]
    return sum([(await job.wait()).result is not None for job in jobs])


async def measure(load: Callable[[Exchange, int], Awaitable[int]], url: str, count: int) -> None:
    stall = cpu_stall = 0.0

    async def heartbeat() -> None:
        nonlocal stall, cpu_stall
        while True:
            wall, cpu = time.perf_counter(), time.thread_time()
            await asyncio.sleep(BEAT)
            stall = max(stall, time.perf_counter() - wall - BEAT)
            cpu_stall = max(cpu_stall, time.thread_time() - cpu)

    print(load.__name__)
    with tempfile.TemporaryDirectory() as folder:
        signer = vf.WalletSigner.generate()
        async with Exchange(signer, url, f"{folder}/jobs.db", url, top_up="1000") as exchange:
            await asyncio.to_thread(exchange.ledger.credit, "opening", "ada", 10**12)
            beating, start = asyncio.create_task(heartbeat()), time.process_time()
            answered = await load(exchange, count)
            spent = time.process_time() - start
            beating.cancel()
    print(f"  {answered:,} answered, {spent / answered * 1e6:,.0f} µs of CPU each")
    print(f"  longest stall: {stall * 1e3:.0f} ms by the clock, {cpu_stall * 1e3:.0f} ms of CPU")


def main(count: int, names: list[str]) -> None:
    command = [sys.executable, "-m", "vorq_fast", "sandbox", "--port=0", f"--capacity={10 * count}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sandbox:
        try:
            (url,) = re.findall(r"http://\S+", sandbox.stdout.readline() if sandbox.stdout else "")
            for load in (singles, lines, large):
                if load.__name__ in names or not names:
                    asyncio.run(measure(load, url, count))
        finally:
            sandbox.terminate()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20_000, sys.argv[2:])
