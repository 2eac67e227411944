"""`--sandbox`: gives a command a stand-in exchange of its own."""

import argparse
from contextlib import ExitStack
from typing import TYPE_CHECKING

from ..errors import Code, Error

if TYPE_CHECKING:
    from ..sandbox import Sandbox


def add_sandbox_option(parser: argparse.ArgumentParser) -> None:
    purpose = "use a stand-in exchange, with made-up answers"
    parser.add_argument("--sandbox", action="store_true", help=purpose)


def start_sandbox(args: argparse.Namespace, stack: ExitStack) -> "Sandbox":
    """It runs until `stack` closes."""
    for option in ("exchange", "storage", "key_file"):
        if getattr(args, option):
            reason = "does not go with --sandbox, which has its own exchange and key"
            raise Error(Code.INVALID_FIELD, reason, "--" + option.replace("_", "-"))
    from ..sandbox import Sandbox

    return stack.enter_context(Sandbox(args.rules or "0.3.1"))
