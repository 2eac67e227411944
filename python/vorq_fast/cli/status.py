"""`vorq-fast status`: shows how far a run has come, and what it has cost."""

import argparse

from ..batch.run import run_status
from .runs import add_output, naming_options, show_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output(parser)


def run(args: argparse.Namespace) -> int:
    with naming_options():
        show_report(run_status(args.output), args.json)
    return 0
