"""Every trial under pytest-benchmark: `pytest benches/test_throughput.py`.

A round is one batch or one single call, so compare `inputs_per_second` in the saved JSON, or divide
a batch's time by the size in its name. Set `VORQ_FAST_BACKEND=portable` for the portable path.
"""

import pytest

import vorq_fast as vf
from trials import TRIALS

# Small trials name the contenders, so that collecting the tests does not make every input.
CASES = [(name, one.label) for name, make in TRIALS.items() for one in make(count=1).contenders]


@pytest.fixture(scope="module")
def trial(request):
    trial = TRIALS[request.param]()
    trial.check()
    return trial


@pytest.mark.benchmark(max_time=0.3)
@pytest.mark.parametrize(("trial", "label"), CASES, indirect=["trial"], scope="module")
def test_speed(benchmark, trial, label):
    [contender] = [one for one in trial.contenders if one.label == label]
    size = len(contender.inputs) if contender.threads else 1
    benchmark.group = f"{trial.job}, {trial.workload} ({vf.backend()})"
    benchmark.name = f"{label}, batch of {size}" if contender.threads else label
    with contender.setting():
        assert benchmark(contender.step) == size
    if benchmark.enabled:
        benchmark.extra_info["inputs_per_second"] = size / benchmark.stats["median"]
