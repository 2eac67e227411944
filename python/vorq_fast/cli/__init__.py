"""The `vorq-fast` command: picks a subcommand, and turns every way of ending into an exit code."""

import argparse
import importlib
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NoReturn

from .._core import __version__
from ..errors import Code, Error
from .messages import complain, without_keys
from .terminal import drop_unwritable_output

# Each module has `add_arguments(parser)` and `run(args)`. Only the chosen one is imported.
_COMMANDS = {
    "run": (".run", "turn a batch file into answers and a bill, or resume doing so"),
    "status": (".status", "show how far a run has come, and what it has cost"),
    "export": (".export", "write the lines of a run that have ended so far"),
    "cancel": (".cancel", "stop each job of a run that no provider has claimed"),
    "serve": (".serve", "serve OpenAI's API over the exchange"),
    "tenant": (".tenant", "add, credit, list and revoke a gateway's tenants, and print statements"),
    "jobs": (".jobs", "list, explain, cancel or abandon the jobs in a store"),
    "reconcile": (".reconcile", "compare a store's jobs with the wallet's on the exchange"),
    "market": (".market", "write the exchange's network, fees and asks as a market file"),
    "balance": (".balance", "show the wallet's balance on the exchange"),
    "deposit": (".deposit", "move USDC from the wallet to its balance"),
    "withdraw": (".withdraw", "move USDC from the balance back to the wallet"),
    "sandbox": (".sandbox", "run a stand-in exchange on this machine"),
    "quote": (".quote", "show the units and worst-case cost of a batch file, with no key"),
    "sign": (".sign", "turn a batch file into sealed and signed orders"),
    "verify": (".verify", "check signed orders, and show their units and worst-case cost"),
    "keygen": (".keygen", "make a new key"),
    "audit": (".audit", "check the token counts that workers reported"),
    "bench": (".bench", "measure orders a second on this machine"),
}

# The extra that brings each optional package.
_EXTRAS = {
    **dict.fromkeys(("aiohttp", "uvloop"), "exchange"),
    **dict.fromkeys(("starlette", "uvicorn", "prometheus_client"), "gateway"),
    "tokenizers": "tokenizers",
}

_FAILED, _MISUSED, _BROKEN_PIPE = 1, 2, 141
_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class _Stopped(KeyboardInterrupt):
    """Unwinds the stack on a signal, whose number it holds, so that drafts are removed."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        self.exit(_MISUSED, f"{self.prog}: {without_keys(message)}\n")


def main(argv: Sequence[str] | None = None) -> int:
    if sys.stderr is None:
        # With no standard error, `print` would put messages among the orders on standard output.
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    as_json = False
    try:
        with _stopping_cleanly():
            try:
                args = _parse(list(sys.argv[1:] if argv is None else argv))
                as_json = getattr(args, "json", False)
                code: int = args.run(args)
                return code
            finally:
                print(end="", flush=True)
    except BrokenPipeError:
        drop_unwritable_output()
        return _BROKEN_PIPE
    except _Stopped as stop:
        error, code = _with_notes(Error(Code.INTERRUPTED, "stopped"), stop), 128 + stop.args[0]
    except Error as refusal:
        error, code = _with_notes(refusal, refusal), _FAILED
    except ModuleNotFoundError as missing:
        if missing.name not in _EXTRAS:
            raise
        reason = f"this command needs an extra: pip install 'vorq_fast[{_EXTRAS[missing.name]}]'"
        error, code = Error(Code.SYSTEM_ERROR, reason), _FAILED
    except MemoryError:
        error, code = Error(Code.SYSTEM_ERROR, "out of memory"), _FAILED
    except OSError as failure:
        name = f"{failure.filename}: " if isinstance(failure.filename, str) else ""
        error, code = Error(Code.SYSTEM_ERROR, f"{name}{failure.strerror or failure}"), _FAILED
    with suppress(OSError):
        complain(error, as_json, prefix="vorq-fast: ")
    drop_unwritable_output()
    return code


def _with_notes(error: Error, cause: BaseException) -> Error:
    """A command adds its advice as a note, so that one error says it all."""
    return error.replace(reason=". ".join([error.reason, *getattr(cause, "__notes__", ())]))


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="vorq-fast",
        description="A fast, unofficial order engine for the VORQ inference exchange.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"vorq-fast {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    chosen, complainer = next((word for word in argv if not word.startswith("-")), None), parser
    for name, (module_name, purpose) in _COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        if name == chosen:
            module = importlib.import_module(module_name, __name__)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
            complainer = command
    args, unknown = parser.parse_known_args(argv)
    if unknown:
        # A stray value may be a key or a recovery phrase, so only the names of options are shown.
        shown = (word.partition("=")[0] if word.startswith("--") else "..." for word in unknown)
        hint = "; a key is never an argument" if chosen == "sign" else ""
        complainer.error(f"unrecognized arguments: {' '.join(shown)}{hint}")
    return args


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    def stop(number: int, _: object) -> None:
        for each in before:  # A second Ctrl-C must not cut the cleaning short.
            signal.signal(each, signal.SIG_IGN)
        raise _Stopped(number)

    # A signal that is ignored, as under nohup, stays so.
    on_main_thread = threading.current_thread() is threading.main_thread()
    handlers = {each: signal.getsignal(each) for each in _STOP_SIGNALS if on_main_thread}
    before = {each: old for each, old in handlers.items() if old not in (signal.SIG_IGN, None)}
    try:
        for each in before:
            signal.signal(each, stop)
        yield
    finally:
        for each, old in before.items():
            signal.signal(each, old)
