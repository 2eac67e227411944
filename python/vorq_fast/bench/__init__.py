"""`vorq-fast bench`: orders a second on this machine, beside whichever peers are installed."""

import argparse
import math

WORKLOADS = ("chat", "agent", "vision")


def _thread_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 1024:
        raise argparse.ArgumentTypeError("must be a whole number from 1 to 1024")
    return int(text)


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
        type=_thread_count,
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
    # Loaded late: every command builds this one's parser, and the peers take a second to import.
    from .command import report

    print(report(args.workload, args.threads, args.seconds, as_json=args.json))
    return 0
