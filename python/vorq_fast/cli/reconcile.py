"""`vorq-fast reconcile`: names each difference between a store and its wallets' orders."""

import argparse
import asyncio
import json
import math
import re

from .._core import format_usd
from ..exchange import Journal
from ..exchange.reconcile import reconcile
from .connection import exchange_url
from .options import moment
from .store import add_store_option, store_of
from .terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_store_option(parser)
    add("--exchange", metavar="URL", help="the coordinator (default: VORQ_EXCHANGE_URL)")
    add("--rules", choices=("0.2.0", "0.3.1"), help="the rules of a registry that is not known")
    owner = "a wallet that the store may not know yet; may be repeated"
    add("--owner", action="append", default=[], type=_address, metavar="ADDRESS", help=owner)
    when = "leave out jobs from before this date or time, in UTC unless it has an offset"
    add("--from", dest="start", type=moment, metavar="WHEN", help=when)
    add("--json", action="store_true", help="print JSON, in atomic units")


def _address(text: str) -> str:
    if not re.fullmatch("0x[0-9a-fA-F]{40}", text):
        raise argparse.ArgumentTypeError("must be 0x and 40 hex digits")
    return text


def run(args: argparse.Namespace) -> int:
    url, since = exchange_url(args), args.start.timestamp() if args.start else -math.inf
    with Journal(store_of(args)) as journal:
        journal.ledger.check()
        jobs, orders, differences = asyncio.run(
            reconcile(journal, url, args.rules, args.owner, since)
        )
    if args.json:
        rows = [each._asdict() for each in differences]
        print(json.dumps({"jobs": jobs, "orders": orders, "differences": rows}))
        return int(bool(differences))
    for kind, id, account, ours, theirs, message in differences:
        whose = "" if account is None else f" of {account}"
        paid = f"Paid: ${format_usd(theirs)} by the exchange, ${format_usd(ours)} by the store"
        print(printable(f"{id}{whose}: {kind}: {message}. {paid}."))
    print(f"{jobs:,} job(s) in the store, {orders:,} order(s) on the exchange:", end=" ")
    if differences:
        unbilled = sum(each.paid_on_exchange - each.paid_in_store for each in differences)
        size = f"${format_usd(abs(unbilled))} {'less' if unbilled < 0 else 'more'}"
        print(f"{len(differences):,} difference(s). The wallet paid {size} than the store says.")
    else:
        print("they agree.")
    return int(bool(differences))
