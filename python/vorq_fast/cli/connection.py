"""The options that name an exchange and a wallet, and the client that they open."""

import argparse
import asyncio
import json
import os
from collections.abc import Awaitable, Callable
from typing import Any

from .._core import WalletSigner, format_usd
from ..errors import Code, Error
from ..exchange import Balance, Exchange
from .keyfile import add_key_option, load_signer
from .terminal import work_stands


def add_exchange_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--exchange", metavar="URL", help="the coordinator (default: VORQ_EXCHANGE_URL)"
    )
    parser.add_argument(
        "--storage",
        metavar="URL",
        help="the result storage (default: VORQ_PIN_GATEWAY, a local exchange, or the SDK's)",
    )
    parser.add_argument(
        "--rules", choices=("0.2.0", "0.3.1"), help="the rules of a registry that is not known"
    )
    add_key_option(parser)


def exchange_url(args: argparse.Namespace) -> str:
    if url := args.exchange or os.environ.get("VORQ_EXCHANGE_URL"):
        return str(url)
    reason = "is missing: pass it or set VORQ_EXCHANGE_URL (vorq-fast sandbox runs a stand-in)"
    raise Error(Code.INVALID_FIELD, reason, "--exchange")


def connect(
    args: argparse.Namespace, store: Any, signer: WalletSigner | None = None, **options: Any
) -> Exchange:
    """The client for these options. It has yet to be opened."""
    url, signer = exchange_url(args), signer or load_signer(WalletSigner, args.key_file)
    try:
        return Exchange(signer, url, store, args.storage, rules=args.rules, **options)
    except Error as error:
        option = {"url": "--exchange", "storage": "--storage"}.get(error.path or "", error.path)
        raise error.replace(path=option) from None


def add_balance_options(parser: argparse.ArgumentParser) -> None:
    add_exchange_options(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, in atomic units")


def show_balance(args: argparse.Namespace, call: Callable[[Exchange], Awaitable[Balance]]) -> int:
    """Makes a call on the wallet's balance, and prints the balance after it."""
    signer = load_signer(WalletSigner, args.key_file)

    async def ask() -> tuple[Balance, int]:
        async with connect(args, ":memory:", signer) as exchange:
            return await call(exchange), exchange.network.decimals

    balance, decimals = asyncio.run(ask())
    with work_stands():
        if args.json:
            print(json.dumps({"owner": signer.address, **balance._asdict(), "decimals": decimals}))
        else:
            print(f"owner: {signer.address}")
            for name, amount in balance._asdict().items():
                print(f"{name.replace('_', ' ')}: ${format_usd(amount, decimals)}")
    return 0
