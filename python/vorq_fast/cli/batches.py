"""What `quote`, `sign` and `verify` share: their options, their reporting and their table."""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO, TextIO

from .._core import format_usd
from ..batch import BadLines, Market, Summary, Totals
from ..errors import Code, Error
from .messages import complain
from .options import thread_count
from .progress import Progress
from .terminal import print_table

_OPTIONS: dict[str | None, str] = {
    "max_amount": "--max-amount",
    "owners": "--owner",
    "now": "--now",
}

_MONEY = {"charge": "charge", "fee": "fee", "gas_fee": "gas", "amount": "worst case (USD)"}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--market", required=True, metavar="FILE", help="the network, fees and asks, as JSON"
    )
    parser.add_argument(
        "--max-amount", metavar="USD", help="refuse any one order whose worst case is above this"
    )
    parser.add_argument("--threads", type=thread_count, metavar="N", help="(default: all cores)")
    parser.add_argument("--json", action="store_true", help="report in JSON, errors included")


def load_market(path: str) -> Market:
    try:
        return Market.load(path)
    except Error as error:
        raise error.replace(reason=f"{error.reason} (in {path})") from None


def source(name: str) -> str | BinaryIO:
    return open(0, "rb", 1 << 20, closefd=False) if name == "-" else name


@contextmanager
def reporting(
    args: argparse.Namespace, names: Sequence[str], advice: str = ""
) -> Iterator[dict[str, Any]]:
    """Gives the keywords that all batch calls take. Bad lines are printed as they are found."""
    progress = Progress(names)

    def on_error(error: Error) -> None:
        progress.clear()
        complain(error, args.json)

    try:
        yield {
            **({"respell": args.respell} if "respell" in args else {}),
            "max_amount": args.max_amount,
            "threads": args.threads,
            "on_error": on_error,
            "on_progress": progress.advance,
        }
    except BadLines as error:
        raise Error(Code.BAD_LINES, counted(error.count, "bad line") + advice) from None
    except Error as error:
        if error.path not in _OPTIONS:
            raise
        raise error.replace(path=_OPTIONS[error.path]) from None
    finally:
        progress.clear()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def show(
    summary: Summary, as_json: bool, closing: str, file: TextIO | None = None, **more: object
) -> None:
    """Prints the totals by model and the closing words, or else one JSON object with `more`."""

    def usd(totals: Totals) -> dict[str, str]:
        return {name: format_usd(getattr(totals, name), summary.decimals) for name in _MONEY}

    def as_object(totals: Totals) -> dict[str, object]:
        return {**totals._asdict(), **{f"{name}_usd": text for name, text in usd(totals).items()}}

    file = file or sys.stdout
    if as_json:
        models = {model: as_object(totals) for model, totals in summary.models.items()}
        print(json.dumps({**as_object(summary.total), "models": models, **more}), file=file)
        return
    named = [*summary.models.items(), ("total", summary.total)]
    rows = [
        (name, *totals[:3], *(_padded(text, summary.decimals) for text in usd(totals).values()))
        for name, totals in named
    ]
    print_table(["model", "orders", "units in", "units out", *_MONEY.values()], rows, file)
    print(closing, file=file)


def _padded(usd: str, decimals: int) -> str:
    """With all its decimals, so that a column's points line up."""
    whole, _, fraction = usd.partition(".")
    return f"{whole}.{fraction:0<{decimals}}" if decimals else whole
