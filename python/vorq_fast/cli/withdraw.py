"""`vorq-fast withdraw`: moves USDC from the balance on the exchange back to the wallet."""

import argparse

from .connection import add_balance_options, show_balance


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("usd", metavar="USD", help="at most what is available")
    add_balance_options(parser)


def run(args: argparse.Namespace) -> int:
    return show_balance(args, lambda exchange: exchange.withdraw(args.usd))
