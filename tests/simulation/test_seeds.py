"""About a minute of the simulator. `tools/simulate.py` runs more seeds, or replays one."""

import os
import subprocess
import sys

import pytest

from common import ROOT
from simulation.simulator import run_seed
from simulation.storm import FAULTS


@pytest.mark.parametrize("seed", range(64))
def test_a_seed_breaks_no_rule(seed):
    run_seed(seed)


def test_a_seed_replays_exactly_in_another_process():
    seed = 5
    script = "from simulation.simulator import FAULTS, run_seed\n"
    script += f"print(run_seed({seed}, FAULTS).trace)"
    paths = os.pathsep.join([str(ROOT / "tests"), *sys.path])
    settings = os.environ | {"PYTHONPATH": paths, "PYTHONHASHSEED": "random"}
    other = subprocess.check_output([sys.executable, "-c", script], env=settings, text=True)
    assert other.strip() == run_seed(seed, FAULTS).trace
