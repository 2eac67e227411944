"""Reads the values of options that several commands have."""

import argparse
from datetime import UTC, datetime
from typing import Any

_MOST_THREADS = 1024
_PLACEMENT = "spread", "max_rate_in", "max_rate_out", "providers"


def thread_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _MOST_THREADS:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 to {_MOST_THREADS}")
    return int(text)


def moment(text: str) -> datetime:
    """A date or time, in UTC unless it has an offset."""
    try:
        given = datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError("must be like 2027-01-31 or 2027-01-31T09:00") from None
    return given if given.tzinfo else given.replace(tzinfo=UTC)


def add_shape_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shape",
        action="append",
        default=[],
        type=lambda text: text.rpartition("=")[::2],
        metavar="MODEL=SHAPE",
        help="what a model makes: text, image or video",
    )


def add_respell_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-respell",
        dest="respell",
        action="store_false",
        help="take each request's words as they are, though a provider may drop some",
    )


def add_placement_options(parser: argparse.ArgumentParser) -> None:
    """Which providers `run` and `serve` may use. `--no-respell` gives `args.respell`."""
    add = parser.add_argument
    add(
        "--spread",
        type=int,
        default=10,
        metavar="PERCENT",
        help="use every provider at which a job costs at most this much more (default 10)",
    )
    for side, units in (("in", "input"), ("out", "output")):
        purpose = f"the highest rate to pay for a million units of {units}"
        add(f"--max-rate-{side}", metavar="USD", help=purpose)
    add(
        "--provider",
        action="append",
        type=int,
        dest="providers",
        metavar="ID",
        help="use only this provider; may be repeated",
    )
    add_respell_option(parser)


def placement_of(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `Exchange` that those options give."""
    return {name: getattr(args, name) for name in _PLACEMENT}
