"""`vorq-fast deposit`: moves USDC from the wallet to its balance on the exchange."""

import argparse

from .connection import add_balance_options, show_balance


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("usd", metavar="USD", help="what leaves the wallet, deposit fee included")
    add_balance_options(parser)


def run(args: argparse.Namespace) -> int:
    return show_balance(args, lambda exchange: exchange.deposit(args.usd))
