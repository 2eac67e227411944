"""`vorq-fast market`: writes the exchange's network, fees and asks as a market file."""

import argparse
import asyncio
import sys
from pathlib import Path

from .._core import WalletSigner
from .._files.staging import Staging, taken
from ..errors import Code, Error
from ..market import Market
from .connection import add_exchange_options, connect
from .keyfile import load_signer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It needs no key: the gas fee is asked for with an empty, throwaway wallet."
    parser.add_argument(
        "-o", "--output", default="-", metavar="FILE", help="(default: -, standard output)"
    )
    parser.add_argument("--window", default="batch", help="batch (24h, the default) or async (1h)")
    add_exchange_options(parser)


def run(args: argparse.Namespace) -> int:
    signer = load_signer(WalletSigner, args.key_file) if args.key_file else WalletSigner.generate()

    async def ask() -> Market:
        async with connect(args, ":memory:", signer) as exchange:
            return await exchange.market(args.window)

    text = asyncio.run(ask()).to_json()
    if args.output == "-":
        sys.stdout.buffer.write(text)
        return 0
    target = Path(args.output)
    with Staging() as staging:
        draft = staging.create(target)
        draft.write(text)
        staging.publish({target: draft}, taken([target], [], _is_market(target)))
    return 0


def _is_market(path: Path) -> bool:
    """An older market file is replaced. Anything else there, such as a key, is not."""
    try:
        return path.is_file() and bool(Market.load(path))
    except Error:
        raise Error(Code.OUTPUT_EXISTS, "exists, and is not a market file", "--output") from None
