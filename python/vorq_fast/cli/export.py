"""`vorq-fast export`: writes the lines of a run that have ended so far."""

import argparse
import asyncio

from ..batch.run import export_run
from .keyfile import add_key_option
from .runs import add_output, naming_options, show_export, signer_of_run
from .terminal import work_stands


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output(parser)
    parser.add_argument("-o", dest="file", required=True, metavar="FILE", help="where they go")
    add_key_option(parser)


def run(args: argparse.Namespace) -> int:
    with naming_options():
        report = asyncio.run(export_run(args.output, args.file, signer_of_run(args)))
    with work_stands():
        show_export(report, args.json)
    return 0
