"""`vorq-fast bench`: orders a second on this machine."""

import argparse
import json
import math
from collections.abc import Iterator
from typing import Any

from ..bench.machine import machine
from ..bench.market import Keys
from ..bench.orders import SCHEMES, order_trial
from ..bench.workloads import WORKLOADS
from .options import thread_count
from .terminal import print_table


def seconds(text: str) -> float:
    value = float(text)
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError("must be more than 0")
    return value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workload",
        nargs="+",
        choices=WORKLOADS,
        default=WORKLOADS,
        help="chat is about 1 KB, agent 30 KB and vision 1 MB (default: all three)",
    )
    parser.add_argument(
        "--threads",
        nargs="+",
        type=thread_count,
        metavar="N",
        help="thread counts for build_many (default: one, and all cores)",
    )
    parser.add_argument(
        "--seconds",
        type=seconds,
        default=0.4,
        help="about how long to spend on each figure (default: %(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")


def run(args: argparse.Namespace) -> int:
    about = machine()
    rows = list(_rows(args, sorted(set(args.threads or (1, about["cores"])))))
    if args.json:
        print(json.dumps({**about, "results": rows}, indent=2))
    else:
        print("Backend {backend} on {cpu} (cores: {cores}), Python {python}\n".format(**about))
        header = ["workload", "scheme", "builder", "threads", "orders/s"]
        print_table(header, (list(row.values()) for row in rows))
    return 0


def _rows(args: argparse.Namespace, threads: list[int]) -> Iterator[dict[str, Any]]:
    for workload in dict.fromkeys(args.workload):
        for scheme in SCHEMES:
            trial = order_trial(Keys(), workload, scheme, threads)
            rates = trial.rates(args.seconds)
            for contender in trial.contenders:
                yield {
                    "workload": workload,
                    "scheme": scheme,
                    "builder": contender.name,
                    "threads": contender.threads or 1,
                    "orders_per_second": round(rates[contender.label]),
                }
