"""`vorq-fast sandbox`: runs a stand-in exchange until it is stopped."""

import argparse
import json
import threading
from contextlib import suppress
from dataclasses import fields
from typing import Any

from ..sandbox import ProviderSwitches, Sandbox, Switches

_VALUES = {
    "share": (float, "SHARE"),
    "number": (float, "N"),
    "factor": (float, "N"),
    "pace": (str, "instant|live"),
    "count": (int, "N"),
    "usd": (str, "USD"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=8400, help="on 127.0.0.1; 0 takes a free one")
    parser.add_argument("--rules", choices=("0.2.0", "0.3.1"), default="0.3.1")
    parser.add_argument("--seed", type=int, default=0, help="the same seed draws the same faults")
    names = ", ".join(switch.name for switch in fields(ProviderSwitches))
    parser.add_argument(
        "--provider",
        action="append",
        type=_provider,
        metavar="ID[:NAME=VALUE,...]",
        help=f"once for each provider, in place of the usual four; it can set {names}",
    )
    faults = parser.add_argument_group("faults", "each is a share from 0 to 1, and 0 by default")
    settings = parser.add_argument_group("settings")
    for switch in fields(Switches):
        option, kind = "--" + switch.name.replace("_", "-"), switch.metadata["kind"]
        purpose = switch.metadata["purpose"]
        if kind == "flag":
            settings.add_argument(option, action="store_true", help=purpose)
            continue
        read, name = _VALUES[kind]
        group = faults if kind == "share" else settings
        default = (
            " (default %(default)s)" if group is settings and switch.default is not None else ""
        )
        group.add_argument(
            option, type=read, metavar=name, default=switch.default, help=purpose + default
        )


def _provider(text: str) -> tuple[int, dict[str, Any]]:
    id, _, rest = text.partition(":")
    try:
        pairs = (pair.split("=") for pair in rest.split(",") if pair)
        return int(id), {name: json.loads(value) for name, value in pairs}
    except ValueError:
        raise argparse.ArgumentTypeError("must be such as 8 or 8:price=1.1,speed=0.5") from None


def run(args: argparse.Namespace) -> int:
    switches = {switch.name: getattr(args, switch.name) for switch in fields(Switches)}
    providers = dict(args.provider) if args.provider else None
    with (
        Sandbox(args.rules, args.port, args.seed, providers=providers, **switches) as sandbox,
        suppress(KeyboardInterrupt),
    ):
        print(f"A sandbox under rules {args.rules} is at {sandbox.url}")
        print("It is the result storage too. Its answers and its money are made up.", flush=True)
        threading.Event().wait()
    return 0
