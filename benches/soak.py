"""Whether memory stays flat over many orders and refusals, and how soon Ctrl-C acts. Linux only."""

import argparse
import gc
import json
import signal
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import vorq_fast as vf
from memory import resident_mb
from vorq_fast.bench.machine import machine
from vorq_fast.bench.market import Keys
from vorq_fast.bench.workloads import chat_completions, requests
from vorq_fast.cli.terminal import print_table

ROUND_ORDERS, ROUND_REFUSALS = 1000, 500
SAMPLES = 10

MARKET = Keys()
WALLET = vf.OrderBuilder(MARKET.wallet, MARKET.chain, MARKET.fees, max_amount="1")
ED25519 = vf.OrderBuilder(MARKET.ed25519, MARKET.private, MARKET.fees)
# Each round parses them again, so that a reference kept to an input shows as a leak.
CHATS = json.dumps(requests("chat", ROUND_ORDERS))
OUTPUT = json.dumps(chat_completions(1)[0])


def orders() -> int:
    """Builds a round's orders by every route, some for a new provider, and follows a few."""
    chats, ask = json.loads(CHATS), MARKET.ask
    newcomer = vf.Ask(3, 8, vf.BoxKey.generate().public_key, MARKET.rates)
    built = [WALLET.build(chat, ask, custom_id="single") for chat in chats[:50]]
    built += WALLET.build_many(chats[50:500], ask)
    built += WALLET.build_many([json.dumps(chat).encode() for chat in chats[500:650]], ask)
    built += WALLET.build_many(chats[650:700], newcomer)
    built += ED25519.build_many(chats[700:], ask)
    for opened in vf.open_orders([o.body for o in built[:10]], MARKET.chain, MARKET.provider):
        sealed = opened.seal_result(json.loads(OUTPUT))
        result = vf.read_result(sealed, MARKET.rates, MARKET.wallet.result_key, opened.job_id)
        assert opened.input in chats and result.raw["choices"]
    return len({order.job_id for order in built})


def refusals() -> int:
    chat, ask, chain = requests("chat", 1)[0], MARKET.ask, MARKET.chain
    body = json.loads(WALLET.build(chat, ask).body)
    bad = [chat | {"top_p": float("nan")}, chat | {"user": "\ud83c"}, b'{"input": "cut']
    calls: list[Callable[[], object]] = [
        lambda: vf.canonical_json([chat, {b"bytes"}]),
        lambda: vf.count_units(chat | {"max_tokens": 1}),
        lambda: WALLET.build(chat, ask, units_out=10**9),
        lambda: vf.verify_order(body | {"units_in": 1}, chain),
        lambda: vf.open_order(body, chain, MARKET.wallet.result_key),
        lambda: vf.read_result(OUTPUT[:-1], MARKET.rates),
        lambda: vf.WalletSigner("ab" * 31),
    ]
    repeats = ROUND_REFUSALS // (len(bad) + len(calls))
    outcomes = WALLET.build_many(bad * repeats, ask, return_exceptions=True)
    count = sum(isinstance(outcome, vf.Error) for outcome in outcomes)
    for call in calls * repeats:
        try:
            call()
        except vf.Error:
            count += 1
    return count


def soak(total: int) -> Iterator[dict[str, float]]:
    """A sample after each tenth. `blocks` counts Python's live allocations."""
    built = refused = 0
    for _ in range(SAMPLES):
        for _ in range(total // SAMPLES // ROUND_ORDERS):
            built, refused = built + orders(), refused + refusals()
        gc.collect()
        memory = {"resident_mb": round(resident_mb(), 1), "blocks": sys.getallocatedblocks()}
        yield {"orders": built, "refusals": refused, **memory}


def seconds_to_stop(batch: list[Any], threads: int | None, after: float) -> float:
    """The system's timer stands in for the keyboard, as a thread could not send it on time."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    due = time.perf_counter() + after
    try:
        signal.setitimer(signal.ITIMER_REAL, after)
        WALLET.build_many(batch, MARKET.ask, threads)
    except KeyboardInterrupt:
        return time.perf_counter() - due
    raise AssertionError("the batch ended before the signal")


def interruptions() -> None:
    rows = []
    for workload in ("chat", "agent", "vision"):
        batch = requests(workload, 10) * 100_000
        for threads in (1, None):
            worst = max(seconds_to_stop(batch, threads, 0.1 + 0.037 * n) for n in range(10))
            rows.append((workload, threads or "all", round(1e3 * worst)))
    print_table(["Ctrl-C in build_many", "threads", "slowest of 10, ms"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=("memory", "ctrl-c"), help="(default: both)")
    parser.add_argument("--orders", type=int, default=2_000_000, help="and half as many refusals")
    args = parser.parse_args()
    print(machine(), file=sys.stderr)
    if args.part != "ctrl-c":
        for sample in soak(args.orders):
            print(json.dumps(sample), flush=True)
    if args.part != "memory":
        interruptions()


if __name__ == "__main__":
    main()
