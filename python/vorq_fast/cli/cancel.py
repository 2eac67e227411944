"""`vorq-fast cancel`: stops each job of a run that no provider has claimed."""

import argparse
import asyncio

from ..batch.run import cancel_run
from .keyfile import add_key_option
from .runs import add_output, naming_options, show_report, signer_of_run
from .terminal import work_stands


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output(parser)
    parser.add_argument("--exchange", metavar="URL", help="if given, it must be the run's own")
    parser.add_argument("--storage", metavar="URL", help="not needed: no result is fetched")
    add_key_option(parser)


def run(args: argparse.Namespace) -> int:
    with naming_options():
        report = asyncio.run(cancel_run(args.output, signer_of_run(args), args.exchange))
    with work_stands():
        show_report(report, args.json)
    return 0
