"""`vorq-fast keygen`: makes a key, and shows only its public half."""

import argparse
import json
import secrets
import sys
from pathlib import Path

from .._core import BoxKey, Ed25519Signer, WalletSigner
from .._files.staging import Staging
from .terminal import work_stands


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help="a new file that only you can read, or - to print the secret on standard output",
    )
    parser.add_argument(
        "--type",
        choices=("wallet", "ed25519", "box"),
        default="wallet",
        help="wallet signs for the public exchange (the default), ed25519 for a private network, "
        "and box opens the orders sent to a provider",
    )
    parser.add_argument("--json", action="store_true", help="print the public half as JSON")


def run(args: argparse.Namespace) -> int:
    secret = "0x" + secrets.token_hex(32)
    public = {"type": args.type, **_public_half(args.type, secret)}
    if args.output == "-":
        print(secret, flush=True)
    else:
        with Staging() as staging:
            target = Path(args.output)
            draft = staging.create(target)
            draft.write(f"{secret}\n".encode())
            staging.publish({target: draft})
    lines = (f"{name}: {value}" for name, value in public.items())
    text = json.dumps(public) if args.json else "\n".join(lines)
    with work_stands():
        print(text, file=sys.stderr if args.output == "-" else sys.stdout)
    return 0


def _public_half(kind: str, secret: str) -> dict[str, str]:
    if kind == "wallet":
        return {"address": WalletSigner(secret).address}
    if kind == "box":
        return {"box_key": "0x" + BoxKey(secret).public_key}
    signer = Ed25519Signer(secret)
    return {"address": signer.address, "public_key": "0x" + signer.public_key.hex()}
