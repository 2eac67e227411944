"""`vorq-fast balance`: shows the wallet's balance on the exchange."""

import argparse

from ..exchange import Exchange
from .connection import add_balance_options, show_balance


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_balance_options(parser)


def run(args: argparse.Namespace) -> int:
    return show_balance(args, Exchange.balance)
