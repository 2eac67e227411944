"""Plants faults in the job machine, and checks that the simulator alone catches each one.

    .venv/bin/python tools/plant_machine_faults.py

Each fault is written into a copy of the package. The checkout is not changed.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_JOBS = 10_000

# A fault, the right text of machine.py, and the wrong one.
FAULTS = [
    ("a job in doubt ends at once", "if progress.doubt_until:", "if False:"),
    ("doubt ends at the first 404", "if event.asked_at <= job.progress.doubt_until:", "if False:"),
    ("a lost answer leaves no doubt", "era.last_arrival(job.order.expires_at, now)", "0"),
    (
        "a dead driver's order leaves no doubt",
        "file:\n        return _go_on_or_end(_in_doubt(job, now, era), now)",
        "file:\n        return _go_on_or_end(job, now)",
    ),
    ("a restored store is believed", "if job.unverified:", "if False:"),
    ("a sent order is not binding", "stage=stage, sent=True,", "stage=stage, sent=False,"),
    (
        "a half-written row ends its job",
        '("in_progress",), _await_counts)',
        '("completed",), lambda j, *_: _end(j, "completed", Ending(Settlement(1, 0, 3000, 0))))',
    ),
    ("a failed try's gas is forgotten", "paid.gas_fee + spent", "paid.gas_fee"),
    ("one try too many", ">= policy.tries", "> policy.tries"),
    ("a lost job is not named", "if now >= since + after else job", "if False else job"),
    ("a skipped line has no exit", 'Move(("filed",), on.Absent,', "Move((), on.Absent,"),
    (
        "a stranded order is not cancelled",
        'Move(("queued",), on.Stranded, (), _withdraw)',
        'Move(("queued",), on.Stranded, UNPLACED, lambda j, e, t, _: _go_on_or_end(_past(j), t))',
    ),
]
# These show only in a rare meeting of faults, so the simulator is told to draw those.
AIMED = {"a dead driver's order leaves no doubt": ["jams", "crashes", "cancels", "limits"]}


def first_violation(folder: Path, fault: str, *options: str) -> tuple[str, str] | None:
    """The seed, and the rule that it broke."""
    aim = ["--faults", *AIMED[fault]] if fault in AIMED else []
    command = [sys.executable, ROOT / "tools/simulate.py", *options, *aim]
    settings = {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
    run = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    found = re.search(r"^seed (\d+): Violation\(.([^:]+)", run.stdout, re.MULTILINE)
    if run.returncode and not found:
        sys.exit(run.stdout + run.stderr)
    return (found[1], found[2]) if found else None


def main() -> int:
    """Give words on the command line to plant only the faults whose names have one."""
    chosen = [each for each in FAULTS if any(word in each[0] for word in sys.argv[1:] or [""])]
    caught = 0
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder) / "vorq_fast"
        shutil.copytree(ROOT / "python/vorq_fast", package)
        machine = package / "exchange/machine.py"
        source = machine.read_text(encoding="utf-8")
        for name, right, wrong in chosen:
            if source.count(right) != 1:
                sys.exit(f"machine.py no longer has exactly one `{right}`")
            machine.write_text(source.replace(right, wrong), encoding="utf-8")
            if not (violation := first_violation(Path(folder), name, f"--jobs={MOST_JOBS}")):
                print(f"{name:<40}MISSED", flush=True)
                continue
            seed, rule = violation
            if first_violation(ROOT / "python", name, f"--seed={seed}", "--jobs=0"):
                sys.exit(f"seed {seed} fails with no fault planted")
            caught += 1
            print(f"{name:<40}seed {seed}: {rule}", flush=True)
    print(f"{caught} of {len(chosen)} faults were caught.")
    return caught < len(chosen)


if __name__ == "__main__":
    sys.exit(main())
