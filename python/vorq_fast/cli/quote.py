"""`vorq-fast quote`: what a batch file could cost, before any key is touched."""

import argparse

from ..batch import quote_file
from .batches import add_options, load_market, reporting, show, source
from .options import add_respell_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="request lines, or - for standard input")
    add_options(parser)
    add_respell_option(parser)


def run(args: argparse.Namespace) -> int:
    market = load_market(args.market)
    with reporting(args, [args.file]) as options:
        summary = quote_file(source(args.file), market, **options)
    show(summary, args.json, f"At most ${summary.amount_usd} with fees. Nothing was signed.")
    return 0
