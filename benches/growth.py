"""How a call's time and memory grow when its input grows tenfold. Linux only."""

import argparse
import ctypes
import json
import multiprocessing
import os
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import vorq_fast as vf
from memory import resident_mb
from vorq_fast import batch
from vorq_fast.bench.machine import machine
from vorq_fast.bench.market import Keys
from vorq_fast.cli.terminal import print_table

Call: TypeAlias = Callable[[], object]

KEYS = Keys()
BUILDER = vf.OrderBuilder(KEYS.wallet, KEYS.chain, KEYS.fees)

# Each is named for its size at scale 10.
REQUESTS: dict[str, Callable[[int], dict[str, Any]]] = {
    "10 MB prompt": lambda scale: {"input": 'A "quoted" word, é\n' * 50_000 * scale},
    "100,000 keys": lambda scale: {
        "labels": {f"{n * 0x9E3779B1 % 2**32:08x}": n for n in range(10_000 * scale)}
    },
    "500 integers of 4,300 digits": lambda scale: {"numbers": [10 ** (430 * scale) - 1] * 500},
}


def sign_line(line: bytes) -> None:
    market = batch.Market(KEYS.chain, KEYS.fees, {"chat": KEYS.ask})
    with tempfile.TemporaryFile() as source, open(os.devnull, "wb") as nowhere:
        source.write(line)
        source.seek(0)
        batch.sign_file(source, nowhere, market, KEYS.wallet)


def calls(request: dict[str, Any], text: bytes) -> dict[str, Call]:
    order, key = BUILDER.build(request, KEYS.ask), KEYS.wallet.result_key
    body, sealed = order.body, vf.seal_result(request, key, order.job_id)
    line = vf.canonical_json({"body": {"model": "chat", **request}})
    return {
        "canonical_json": lambda: vf.canonical_json(request),
        "canonicalize": lambda: vf.canonicalize(text),
        "count_units": lambda: vf.count_units(request),
        "build": lambda: BUILDER.build(request, KEYS.ask).body,
        "build_many": lambda: BUILDER.build_many([text], KEYS.ask)[0].body,
        "verify_order": lambda: vf.verify_order(body, KEYS.chain),
        "open_order": lambda: vf.open_order(body, KEYS.chain, KEYS.provider).input,
        "read_result": lambda: vf.read_result(sealed, KEYS.rates, key).raw,
        "sign_file": lambda: sign_line(line),
    }


def cases(scale: int) -> Iterator[tuple[str, str, int, Call]]:
    """The input's name, the call's name, the bytes of JSON that it handles, and the call."""
    for name, make in REQUESTS.items():
        request = {"input": "Hello"} | make(scale)
        text = vf.canonical_json(request)
        yield from ((name, each, len(text), call) for each, call in calls(request, text).items())
    hello = {"input": "Hello"}
    size = len(BUILDER.build(hello, KEYS.ask).body)
    # A key that is used often gains a table of its own.
    for name, count, uses in ("2,000 recipients", 200, 1), ("100 busy recipients", 10, 40):
        keys = [vf.BoxKey.generate() for _ in range(count * scale)]
        asks = [vf.Ask(3, 7, key, KEYS.rates) for key in keys] * uses
        build = partial(BUILDER.build_many, [hello] * len(asks), asks, threads=1)
        yield name, "build_many", size * len(asks), build


def cost(call: Call, repeats: int) -> tuple[float, float]:
    """The least CPU time (one thread), and the megabytes that a first call adds, in a fork."""

    def child() -> None:
        timer, before = timeit.Timer(call, timer=time.thread_time), resident_mb()
        first = timer.timeit(1)
        added = resident_mb(peak=True) - before
        sender.send((min([first, *timer.repeat(repeats - 1, 1)]), added))

    # Free memory that is still resident would hide what the call takes. Only glibc can return it.
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child)
    with sender:
        process.start()
    figures: tuple[float, float] = receiver.recv()
    process.join()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()

    smaller = [cost(call, args.repeats) for *_, call in cases(1)]
    rows = []
    for (name, each, size, call), (small_seconds, small_mb) in zip(cases(10), smaller, strict=True):
        seconds, added = cost(call, args.repeats)
        times = {"ms": 1e3 * seconds, "time_ratio": seconds / small_seconds}
        sizes = {"json_mb": size / 1e6, "added_mb": added, "added_mb_at_a_tenth": small_mb}
        figures = {key: round(value, 1) for key, value in (times | sizes).items()}
        rows.append({"input": name, "call": each, **figures})
    if args.json:
        print(json.dumps(rows))
    else:
        print(machine())
        print_table([key.replace("_", " ") for key in rows[0]], [[*row.values()] for row in rows])


if __name__ == "__main__":
    main()
