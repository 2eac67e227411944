"""Runs work in a process of its own, which the system ends if it takes too much."""

import multiprocessing
import subprocess
import sys

import pytest

from common import ROOT

# Other systems do not enforce a cap on memory.
collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]


def cap(megabytes, seconds):
    """Allows this much more memory, and seconds of CPU, which a busy machine does not use up."""
    import resource

    with open("/proc/self/status") as status:
        (kib,) = (int(row.split()[1]) for row in status if row.startswith("VmData:"))
    resource.setrlimit(resource.RLIMIT_DATA, ((kib << 10) + (megabytes << 20),) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@pytest.fixture
def capped():
    """Calls `work` in a fork, and fails if it raises or passes a cap."""

    def run(work, megabytes, seconds=30):
        context = multiprocessing.get_context("fork")
        process = context.Process(target=lambda: (cap(megabytes, seconds), work()))
        process.start()
        process.join(300)
        code = process.exitcode
        process.kill()
        process.join()
        assert code == 0, "1 is an exception, -6 the cap on memory, -9 that on time, None a hang"

    return run


@pytest.fixture
def program():
    """The words that a script in programs/ prints, in a new process."""

    def run(script, *words):
        command = [sys.executable, ROOT / "tests/limits/programs" / script, *words]
        return subprocess.check_output(command, text=True, timeout=300).split()

    return run


@pytest.fixture
def bench():
    """The output of a script in benches/."""

    def run(script, *words):
        command = [sys.executable, ROOT / "benches" / script, *words]
        return subprocess.check_output(command, preexec_fn=lambda: cap(1000, 120), timeout=300)

    return run
