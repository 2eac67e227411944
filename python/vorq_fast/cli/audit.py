"""`vorq-fast audit`: what each basis would have charged for a log, and which workers to review."""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import groupby
from typing import Any

from .._core import Auditor, Rates, Tally, charge, kudos
from .._files.jsonl import open_lines, read_lines
from ..errors import Code, Error
from ..metering._log import Log, Price, find
from .batches import counted
from .messages import complain
from .progress import Progress
from .terminal import print_table, printable
from .tokenizer_files import read_counts

_GAPS = {
    "requested": 'no "requested", so 4,096 was assumed',
    "reported": 'no whole number of at least 0 in "reported", so the estimate was charged',
    "tokenizer": "no --tokenizer for its model, so the estimate stands under recount",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    default, add = Auditor(), parser.add_argument
    parser.epilog = 'A line: {"worker": "w1", "reply": "Hello.", "requested": 512, "reported": 3}'
    add("file", metavar="LOG", help="a JSON object a line, or - for standard input")
    add("--floor", type=int, default=20, metavar="N", help="the fewest tokens (default: 20)")
    add("--rates", nargs=2, metavar=("IN", "OUT"), help="show USD too, at these prices of 1M units")
    add("--kudos", type=float, metavar="SIZE", help="show kudos too, for SIZE billion parameters")
    add(
        "--threshold",
        type=float,
        default=default.threshold,
        metavar="RATIO",
        help="flag reports above this many times what the text explains (default: %(default)s)",
    )
    add(
        "--tokenizer",
        action="append",
        default=[],
        metavar="MODEL=FILE",
        help="recount a model's replies with its tokenizer.json; repeat it for several",
    )
    add(
        "--recount-threshold",
        type=float,
        default=default.recount_threshold,
        metavar="RATIO",
        help="flag reports above this many times a recount (default: %(default)s)",
    )
    add(
        "--min-replies",
        type=int,
        default=default.min_replies,
        metavar="N",
        help="judge no worker on fewer reports (default: %(default)s)",
    )
    add(
        "--hides-reasoning",
        action="append",
        default=[],
        metavar="MODEL",
        help="a model that counts reasoning which it does not return; repeat it for several",
    )
    add("--skip-bad", action="store_true", help="name the bad lines, and audit the rest")
    add("--json", action="store_true", help="report in JSON, errors included")


def run(args: argparse.Namespace) -> int:
    counts = read_counts(args.tokenizer)
    with _naming_options():
        charge("", floor=args.floor)
        auditor = Auditor(
            args.threshold, args.min_replies, args.hides_reasoning, counts, args.recount_threshold
        )
        prices = _prices(args)
    log = Log(auditor, args.floor, prices, counts)
    bad = _read(log, args.file, args.json)
    if bad and not args.skip_bad:
        raise Error(Code.BAD_LINES, f"{counted(bad, 'bad line')}: --skip-bad audits the rest")
    if not log.sums:
        raise Error(Code.INVALID_FILE, "the log holds no replies")
    report = _report(log, prices) | {"skipped_lines": bad}
    if args.json:
        print(json.dumps(report))
    else:
        _print(report, prices, log.bases, args.hides_reasoning)
    return 0


@contextmanager
def _naming_options() -> Iterator[None]:
    try:
        yield
    except Error as error:
        name = {"size": "kudos", "rate_in": "rates", "rate_out": "rates"}.get(error.path or "")
        option = f"--{name or error.path}".replace("_", "-")
        raise error.replace(path=option) from None


def _prices(args: argparse.Namespace) -> dict[str, Price]:
    prices: dict[str, Price] = {"tokens": lambda billed, _: billed.tokens}
    if args.rates:
        rates = Rates(*args.rates)
        # Where the prompt has a price, a line that lacks its size is refused.
        prices["usd"] = lambda billed, line: billed.price(
            rates, find(line, "units_in")[1] if rates.rate_in else 0
        )
    if args.kudos is not None:
        kudos(0, args.kudos)
        prices["kudos"] = lambda billed, line: round(
            100 * billed.kudos(args.kudos, find(line, "context_tokens")[1])
        )
    return prices


def _read(log: Log, name: str, as_json: bool) -> int:
    """Prints each bad line as it is found, and returns how many there were."""
    bad, progress = 0, Progress([name])
    with open(0, "rb", 1 << 20, closefd=False) if name == "-" else open_lines(name) as file:
        try:
            for number, text in read_lines(file):
                progress.advance(1, len(text) + 1)
                try:
                    log.add(number, text)
                except Error as error:
                    bad += 1
                    progress.clear()
                    complain(error.at_line(number), as_json)
        finally:
            progress.clear()
    return bad


def _report(log: Log, units: Iterable[str]) -> dict[str, Any]:
    def amount(unit: str, whole: int) -> int | str:
        decimals = {"usd": 6, "kudos": 2}.get(unit)
        return f"{Decimal(f'{whole}e-{decimals}'):f}" if decimals else whole

    def charged(tallies: list[Tally]) -> dict[str, Any]:
        sums: Counter[tuple[str, str]] = Counter()
        for worker in {tally.worker for tally in tallies}:
            sums.update(log.sums[worker])
        return {
            "replies": sum(tally.replies + tally.unreported for tally in tallies),
            "unreported": sum(tally.unreported for tally in tallies),
            **{
                unit: {basis: amount(unit, sums[unit, basis]) for basis in log.bases}
                for unit in units
            },
        }

    def ratio(own: list[Tally]) -> float | None:
        """Against the recount, if the worker has enough such replies, as that is the tighter."""
        judged = [tally.ratio for tally in own if tally.replies >= auditor.min_replies]
        return judged[-1] if judged else None

    auditor, tallies = log.auditor, log.auditor.tallies()
    workers = {worker: list(own) for worker, own in groupby(tallies, lambda tally: tally.worker)}
    evidence = (*Tally.__match_args__, "ratio", "evidence")
    return {
        "total": charged(tallies),
        "workers": [
            {"worker": worker, **charged(own), "ratio": ratio(own)}
            for worker, own in workers.items()
        ],
        "flagged": [{name: getattr(flag, name) for name in evidence} for flag in auditor.flagged()],
        "threshold": auditor.threshold,
        "recount_threshold": auditor.recount_threshold,
        "min_replies": auditor.min_replies,
        "lookalikes": log.lookalikes(),
        "unseen_models": log.unseen,
        "gaps": {field: {"lines": n, "first_line": at} for field, (n, at) in log.gaps.items()},
    }


def _print(
    report: dict[str, Any], units: Iterable[str], bases: list[str], hiding: list[str]
) -> None:
    named = [*((str(row["worker"]), row) for row in report["workers"]), ("total", report["total"])]
    for unit in units:
        header = ["USD" if unit == "usd" else unit, *bases]
        rows = [[name, *row[unit].values()] for name, row in named]
        if unit == "tokens":
            header += ["replies", "unreported", "ratio"]
            for cells, (_, row) in zip(rows, named, strict=True):
                ratio = "" if row.get("ratio") is None else f"{row['ratio']:.2f}"
                cells += [row["replies"], row["unreported"], ratio]
        print_table([f"{header[0]} by worker", *header[1:]], rows)
        print()
    for field, gap in report["gaps"].items():
        print(f"{counted(gap['lines'], 'line')} (first: line {gap['first_line']}): {_GAPS[field]}.")
    for group in report["lookalikes"]:
        names = ", ".join(map(ascii, group))
        print(f"warning: the workers {names} look alike, and are kept apart", file=sys.stderr)
    for model, hints in report["unseen_models"].items():
        hint = f" (the log has {', '.join(map(ascii, hints))})" if hints else ""
        idle = "--hides-reasoning excuses" if model in hiding else "--tokenizer recounts"
        warning = f"no line has the model {model!a}, so {idle} nothing for it"
        print(f"warning: {warning}{hint}", file=sys.stderr)
    if report["skipped_lines"]:
        print(f"Left out: {counted(report['skipped_lines'], 'bad line')}.")
    if unjudged := sum(row["ratio"] is None for row in report["workers"]):
        fewest = report["min_replies"]
        print(f"Not judged: {counted(unjudged, 'worker')} with fewer than {fewest} reports.")
    flags = report["flagged"]
    limits = f"{report['threshold']:g}"
    if "recount" in bases:
        limits += f", or of {report['recount_threshold']:g} to a recount"
    print(f"Flagged: {counted(len(flags), 'worker')} above a ratio of {limits}.")
    for flag in flags:
        print(f"  {printable(str(flag['worker']))} {flag['evidence']}")
