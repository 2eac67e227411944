"""Runs `vorq-fast` as a user does, in a process of its own."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import vorq_fast
from common import WALLET_KEY

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
MARKET_OPTION = "--market market.json"
SIGN = f"sign requests.jsonl {MARKET_OPTION}"


class Process(subprocess.Popen):
    def __exit__(self, failure, *rest):
        if failure:  # or a failed test would wait for a command that never ends
            self.kill()
        super().__exit__(failure, *rest)


def hearing(number):
    """Options for `start`. A child ignores what its parent does, as under `nohup` or `&`."""
    return {"preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}


def start(words, env=None, **options):
    """With no `env`, the development wallet is the only key in the environment."""
    kept = {name: value for name, value in os.environ.items() if not name.endswith("_KEY")}
    kept["PYTHONPATH"] = str(Path(vorq_fast.__file__).parent.parent)
    kept.pop("PYTHONUNBUFFERED", None)
    return Process(
        [sys.executable, "-m", "vorq_fast", *words.split()],
        env=kept | ({"VORQ_WALLET_KEY": WALLET_KEY} if env is None else env),
        **PIPES | options,
    )


def run(words, input=None, **options):
    """The exit code, standard output and standard error."""
    with start(words, **options) as process:
        out, err = ((each or b"").decode() for each in process.communicate(input, timeout=60))
    assert "Traceback" not in err and "Exception ignored" not in err
    return process.returncode, out, err
