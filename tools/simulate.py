"""Runs the client under simulated faults, seed after seed, and stops at the first violation.

    .venv/bin/python tools/simulate.py --jobs 100000
    .venv/bin/python tools/simulate.py --seed 17 --jobs 1 --log

The same seed replays exactly. `--faults` narrows a failing seed down to what matters.
"""

import argparse
import gc
import itertools
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from simulation.simulator import draw_faults, run_seed
from simulation.storm import FAULTS


def print_requests(world) -> None:
    for sent in world.sent():
        process, path = world.processes.index(sent.process), sent.request.url.split("/", 3)[3]
        print(f"{sent.at:10.3f}  process {process}  {sent.name:<8} /{path[:100]}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=2000, help="stop after this many jobs")
    parser.add_argument("--faults", nargs="*", choices=FAULTS, help="in place of the seed's own")
    parser.add_argument("--log", action="store_true", help="print every request")
    parser.add_argument("--keep-going", action="store_true", help="go on after a violation")
    args = parser.parse_args()
    gc.freeze()
    gc.set_threshold(50_000)
    jobs, seconds, violations, counts = 0, 0.0, 0, Counter()
    for seed in itertools.count(args.seed):
        try:
            summary = run_seed(seed, args.faults, print_requests if args.log else None)
        except Exception as violation:
            faults = draw_faults(seed) if args.faults is None else args.faults
            print(f"seed {seed}: {violation!r}\n    with {', '.join(faults)}", flush=True)
            if not args.keep_going:
                traceback.print_exc()
                return 1
            violations += 1
        else:
            jobs, seconds = jobs + summary.jobs, seconds + summary.seconds
            counts += summary.counts
        if seed % 25 == 24:
            print(f"... seed {seed}, {jobs:,} jobs", file=sys.stderr, flush=True)
        if jobs + violations >= args.jobs:
            break
    for name, count in sorted(counts.items()):
        print(f"{count:>10,}  {name}")
    print(
        f"Seeds {args.seed} to {seed}: {jobs:,} jobs in {seconds / 86400:,.1f} simulated days and"
        f" {time.process_time():,.0f} s of CPU, with {violations} violations."
    )
    return violations > 0


if __name__ == "__main__":
    sys.exit(main())
