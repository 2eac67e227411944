"""`vorq-fast bench` and benches/: the shape of the output, and that peers do the same work."""

import argparse
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import vorq_fast as vf
from vorq_fast import bench
from vorq_fast.bench import orders, timing, workloads

PEERS = [orders.TUNED, orders.SDK_COINCURVE, orders.SDK_STOCK]


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(timing, "ROUNDS", 1)
    for workload, size in {"chat": 3, "agent": 2, "vision": 1}.items():
        monkeypatch.setitem(workloads.BATCH_SIZES, workload, size)


def run(capsys, *arguments):
    parser = argparse.ArgumentParser()
    bench.add_arguments(parser)
    assert bench.run(parser.parse_args(["--seconds", "0.001", *arguments])) == 0
    return capsys.readouterr().out


def test_json_has_a_row_for_each_workload_scheme_and_thread_count(capsys):
    report = json.loads(run(capsys, "--json", "--threads", "3", "1", "3"))
    assert (report["backend"], report["missing_peers"]) == (vf.backend(), [])
    assert report["cpu"]
    ours = [("build", 1), ("build_many", 1), ("build_many", 3)]
    builders = {"wallet": ours + [(peer, 1) for peer in PEERS], "ed25519": ours}
    rows = {(r["workload"], r["scheme"], r["builder"], r["threads"]): r for r in report["results"]}
    assert list(rows) == [
        (w, s, *one) for w in bench.WORKLOADS for s in builders for one in builders[s]
    ]
    single, tuned = rows["chat", "wallet", "build", 1], rows["chat", "wallet", orders.TUNED, 1]
    assert list(single["times"]) == PEERS
    ratio = single["orders_per_second"] / tuned["orders_per_second"]
    assert single["times"][orders.TUNED] == pytest.approx(ratio, rel=0.02, abs=0.01)


def test_the_table_names_the_backend_and_lines_up(capsys):
    heading, table = run(capsys, "--workload", "chat", "--threads", "2").split("\n\n")
    head, single, batch, *_ = table.splitlines()
    assert vf.backend() in heading
    assert all(f"vs {peer}" in head for peer in PEERS)
    assert batch.split()[:4] == ["chat", "wallet", "build_many", "2"]
    assert len(head) == len(single) == len(batch)


def test_missing_peers_are_left_out_with_a_hint(capsys, monkeypatch):
    monkeypatch.setitem(orders.NEEDS, orders.TUNED, "coincurve not-installed")
    for peer in PEERS[1:]:
        monkeypatch.setitem(orders.NEEDS, peer, "vorq==0.0.0")
    _, table, hints = run(capsys, "--workload", "chat").split("\n\n")
    assert not any(peer in table for peer in PEERS)
    assert all(f"{peer}: pip install" in hints for peer in PEERS)


@pytest.mark.parametrize(
    "bad", ["--threads 0", "--threads x", "--seconds 0", "--seconds nan", "--workload poem"]
)
def test_a_bad_argument_is_named(capsys, bad):
    with pytest.raises(SystemExit):
        run(capsys, *bad.split())
    assert f"argument {bad.split()[0]}" in capsys.readouterr().err


def test_importing_the_package_loads_none_of_its_modules():
    code = "import sys, vorq_fast.bench; print([m for m in sys.modules if 'vorq_fast.bench.' in m])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize(("workload", "size"), [("chat", 1e3), ("agent", 3e4), ("vision", 1e6)])
def test_requests_are_distinct_and_of_the_stated_size(workload, size):
    texts = {vf.canonical_json(request) for request in workloads.requests(workload, 12)}
    assert len(texts) == 12
    assert sum(map(len, texts)) / 12 == pytest.approx(size, rel=0.2)


def test_a_peer_that_skips_work_stops_the_run():
    trial = orders.order_trial("chat", "wallet", [1])
    [tuned] = [one for one in trial.contenders if one.name == orders.TUNED]
    honest = tuned.call
    tuned.call = lambda request: honest({**request, "messages": []})
    with pytest.raises(RuntimeError, match="tuned Python disagrees"):
        trial.rates(0.001)
    tuned.call = lambda request: json.dumps(
        {**json.loads(honest(request)), "units_out": 1}
    ).encode()
    with pytest.raises(vf.Error) as refusal:
        trial.rates(0.001)
    assert refusal.value.code == "invalid_order_signature"


def test_the_two_sdk_peers_use_different_curve_code():
    from eth_keys import keys

    before, used = dict(os.environ), []
    for contender in orders.sdk_contenders(lambda _: type(keys.backend).__name__, [None]):
        used += contender.first_outputs(1)
    assert used == ["CoinCurveECCBackend", "NativeECCBackend"]
    assert os.environ == before


def test_every_trial_agrees_and_reaches_the_tables_and_the_chart(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benches")
    measure, ratios = map(importlib.import_module, ("measure", "ratios"))
    monkeypatch.setattr(measure, "FULL_FILE", 3)
    monkeypatch.setattr(timing, "FEWEST_CALLS", 2)
    figures = measure.measure(0.001)
    tables = ratios.markdown([figures, figures]).split("\n## ")[1:]
    assert len(tables) == 4
    assert len(tables[0].strip().splitlines()) == 4 + len(ratios.RATIOS)
    assert len(ElementTree.fromstring(ratios.drawing(figures)).findall("{*}rect")) == 15
