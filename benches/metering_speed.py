"""Charges a second beside the reference, and the ledger's rate in batches and among rivals."""

import argparse
import multiprocessing
import os
import random
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Any

from vorq_fast import metering
from vorq_fast.bench.machine import machine
from vorq_fast.bench.timing import Contender, Trial
from vorq_fast.reference import metering as reference

TENANTS, WORKERS, FUNDS, HOLD, PRICE = 1000, 100, 10**15, 12_800, 25
BATCH_SIZES = (1, 100, 1000, 10_000, 50_000)
RIVALS = (("threads", 32, False), ("processes", 8, False), ("processes", 8, True))


def replies() -> dict[str, list[Any]]:
    rng = random.Random(0)

    def texts(words: str, space: str) -> list[str]:
        return [space.join(rng.choices(words.split(), k=600))[:1000] for _ in range(200)]

    english = texts("The order is held until a worker sends its reply, in 24 hours.", " ")
    call = {"function": {"name": "look_up", "arguments": '{"city": "Oslo"}'}}
    return {
        "English": english,
        "Japanese": texts("注文 は 返信 が 届く まで 保留 されます 。", ""),
        "message with tool calls": [{"content": t, "tool_calls": [call] * 2} for t in english],
    }


def counting(seconds: float) -> None:
    def recorder(side: ModuleType) -> Callable[[Any], None]:
        auditor = side.Auditor()
        return lambda reply: auditor.record("worker", reply, 250)

    print("| Call, on 1,000 characters | Core, a second | Reference | Ratio |\n|---|--:|--:|--:|")
    sides = {"core": metering, "reference": reference}
    for job, call in (("charge", lambda side: side.charge), ("Auditor.record", recorder)):
        for name, inputs in replies().items():
            contenders = [Contender(label, call(side), inputs) for label, side in sides.items()]
            trial = Trial(job, name, contenders, lambda charge: charge and charge.tokens)
            ours, theirs = trial.rates(seconds).values()
            print(f"| `{job}`, {name} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f} |")


def random_id() -> str:
    """As a job id is."""
    return "0x" + os.urandom(32).hex()


def timed_id() -> str:
    """As a UUID of version 7 is."""
    return f"{time.time_ns() // 10**6:012x}{os.urandom(10).hex()}"


def pairs(ledger: metering.Ledger, count: int, make_id: Callable[[], str] = random_id) -> float:
    """Reserves and then settles new holds. Returns the seconds that took."""
    ids = [make_id() for _ in range(count)]
    holds = [(id, f"tenant-{random.randrange(TENANTS)}", HOLD) for id in ids]
    payments = [(id, PRICE, f"worker-{random.randrange(WORKERS)}") for id in ids]
    start = time.perf_counter()
    if count == 1:
        done = [ledger.reserve(*holds[0]), ledger.settle(*payments[0])]
    else:
        done = ledger.reserve_many(holds) + ledger.settle_many(payments)
    took = time.perf_counter() - start
    if done != [True] * 2 * count:
        raise RuntimeError("the ledger took a call for a repeat")
    return took


def pair_rate(
    ledger: metering.Ledger, size: int, make_id: Callable[[], str], seconds: float
) -> float:
    """The mean over all of the time, so that SQLite's checkpoints are in it."""
    done, took = 0, 0.0
    while took < seconds:
        done, took = done + size, took + pairs(ledger, size, make_id)
    return done / took


def syncs_a_second(folder: str) -> float:
    """What the disk allows. A single pair needs two."""
    with Path(folder, "probe").open("wb", buffering=0) as file:
        start = time.perf_counter()
        for _ in range(200):
            file.write(bytes(4096))
            os.fsync(file.fileno())
        return 200 / (time.perf_counter() - start)


def fund(ledger: metering.Ledger) -> None:
    if ledger.check().credited not in (0, TENANTS * FUNDS):
        raise SystemExit("this ledger is in use: give a new one")
    ledger.credit_many((str(n), f"tenant-{n}", FUNDS) for n in range(TENANTS))


def keeping(place: str, entries: int, seconds: float) -> None:
    with metering.Ledger(place) as ledger:
        fund(ledger)
        there = sum(ledger.available(f"worker-{n}") for n in range(WORKERS)) // PRICE
        for done in range(there, entries, 100_000):
            pairs(ledger, min(100_000, entries - done))
        print(f"Pairs a second, after {max(there, entries):,} settled holds:")
        print("| Batch | Random ids | Ids in time order |\n|--:|--:|--:|")
        for size in BATCH_SIZES:
            rates = (pair_rate(ledger, size, make, seconds) for make in (random_id, timed_id))
            print(f"| {size:,} | {' | '.join(f'{rate:,.0f}' for rate in rates)} |", flush=True)
        ledger.check()


def calls(
    ledger: metering.Ledger, tenant: int, settles: bool, start: float, end: float
) -> list[float]:
    """How long each single call took, between two moments of `time.time`."""
    waits = []
    while (began := time.time()) < end:
        done = ledger.reserve(id := random_id(), f"tenant-{tenant}", HOLD)
        if not done or (settles and not ledger.settle(id, PRICE)):
            raise RuntimeError("the ledger took a call for a repeat")
        if began >= start:
            waits.append(time.time() - began)
    return waits


def calls_in_a_process(place: str, *plan: Any) -> list[float]:
    with metering.Ledger(place) as ledger:
        return calls(ledger, *plan)


def rivalry(place: str, seconds: float) -> None:
    """Each writer has a tenant of its own, and all settle to one payee."""

    def trial(kind: str, count: int, settles: bool) -> tuple[float, float]:
        if kind == "threads":
            pool, work, target = ThreadPoolExecutor(count), calls, ledger
        else:
            pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"))
            work, target = calls_in_a_process, place
        start = time.time() + 0.4
        with pool:
            plans = [(n, settles, start, start + seconds / 2) for n in range(count)]
            writers = [pool.submit(work, target, *plan) for plan in plans]
            waits = [wait for writer in writers for wait in writer.result()]
        return len(waits) / (seconds / 2), max(waits)

    print("| Calls | Writers | One, a second | All, a second | Ratio | Longest wait |")
    print("|---|---|--:|--:|--:|--:|")
    with metering.Ledger(place) as ledger:
        fund(ledger)
        for kind, count, settles in RIVALS:
            rounds = [[trial(kind, n, settles) for n in (1, count)] for _ in range(3)]
            (one, _), (many, longest) = map(max, zip(*rounds, strict=True))
            what = "reserve, then settle" if settles else "reserve"
            cells = f"{one:,.0f} | {many:,.0f} | {many / one:.1f} | {longest * 1000:.0f} ms"
            print(f"| {what} | {count} {kind} | {cells} |", flush=True)
        ledger.check()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["charges", "ledger", "rivals"])
    parser.add_argument("--seconds", type=float, default=2.0, help="for each measurement")
    parser.add_argument("--entries", type=int, default=1_000_000, help="to fill the ledger with")
    parser.add_argument("--ledger", metavar="PATH_OR_URL", help="one to fill, keep and use again")
    args = parser.parse_args()
    print(machine())
    if args.part == "charges":
        counting(args.seconds)
        return
    # The usual temporary folder may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=".") as folder:
        print(f"This disk makes {syncs_a_second(folder):,.0f} syncs a second.")
        place = args.ledger or f"{folder}/ledger.db"
        if args.part == "rivals":
            rivalry(place, args.seconds)
        else:
            keeping(place, args.entries, args.seconds)


if __name__ == "__main__":
    main()
