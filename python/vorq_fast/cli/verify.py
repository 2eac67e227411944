"""`vorq-fast verify`: checks signed orders, and shows what they could cost."""

import argparse

from ..batch import verify_files
from ..errors import Code, Error
from .batches import add_options, counted, load_market, reporting, show, source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="signed orders, or - for standard input"
    )
    add_options(parser)
    parser.add_argument(
        "--owner",
        action="append",
        metavar="ADDRESS",
        help="an address that may order; repeat it for several (required on a private network)",
    )
    parser.add_argument(
        "--now", type=int, metavar="SECONDS", help="judge expiry as of this Unix time"
    )


def run(args: argparse.Namespace) -> int:
    market = load_market(args.market)
    if market.network.name is not None and not args.owner:
        reason = "anyone can make a key on a private network: say who may order with --owner"
        raise Error(Code.OWNERS_REQUIRED, reason)
    with reporting(args, args.files) as options:
        sources = [source(name) for name in args.files]
        summary = verify_files(sources, market, owners=args.owner, now=args.now, **options)
    orders = counted(summary.total.orders, "order")
    show(summary, args.json, f"Verified {orders}: at most ${summary.amount_usd} with fees.")
    return 0
