"""`vorq-fast bench` and benches/: the shape of the output, and that peers do the same work."""

import importlib
import json
import os
from xml.etree import ElementTree

import pytest

import vorq_fast as vf
from common import ROOT
from vorq_fast import cli
from vorq_fast.bench import timing, workloads


@pytest.fixture
def benches(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benches")
    return importlib.import_module


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(timing, "ROUNDS", 1)
    for workload, size in {"chat": 3, "agent": 2, "vision": 1}.items():
        monkeypatch.setitem(workloads.BATCH_SIZES, workload, size)


def run(capsys, *arguments):
    assert cli.main(["bench", "--seconds", "0.001", *arguments]) == 0
    return capsys.readouterr().out


def test_json_has_a_row_for_each_workload_scheme_and_thread_count(capsys):
    report = json.loads(run(capsys, "--json", "--threads", "3", "1", "3"))
    assert report["backend"] == vf.backend() and report["cpu"]
    assert [
        (r["workload"], r["scheme"], r["builder"], r["threads"]) for r in report["results"]
    ] == [
        (workload, scheme, *builder)
        for workload in workloads.WORKLOADS
        for scheme in ("wallet", "ed25519")
        for builder in [("build", 1), ("build_many", 1), ("build_many", 3)]
    ]


def test_the_table_names_the_backend_and_lines_up(capsys):
    heading, table = run(capsys, "--workload", "chat", "--threads", "2").split("\n\n")
    head, single, batch, *_ = table.splitlines()
    assert vf.backend() in heading
    assert batch.split()[:4] == ["chat", "wallet", "build_many", "2"]
    assert len(head) == len(single) == len(batch)


@pytest.mark.parametrize(
    "bad", ["--threads 0", "--threads x", "--seconds 0", "--seconds nan", "--workload poem"]
)
def test_a_bad_argument_is_named(capsys, bad):
    with pytest.raises(SystemExit):
        run(capsys, *bad.split())
    assert f"argument {bad.split()[0]}" in capsys.readouterr().err


@pytest.mark.parametrize(("workload", "size"), [("chat", 1e3), ("agent", 3e4), ("vision", 1e6)])
def test_requests_are_distinct_and_of_the_stated_size(workload, size):
    texts = {vf.canonical_json(request) for request in workloads.requests(workload, 12)}
    assert len(texts) == 12
    assert sum(map(len, texts)) / 12 == pytest.approx(size, rel=0.2)


def test_a_peer_that_skips_work_stops_the_run(benches):
    trial = benches("trials").orders("chat", "wallet")
    [tuned] = [one for one in trial.contenders if one.name == "tuned Python"]
    honest = tuned.call
    tuned.call = lambda request: honest({**request, "messages": request["messages"][:1]})
    with pytest.raises(RuntimeError, match="tuned Python disagrees"):
        trial.rates(0.001)
    tuned.call = lambda request: json.dumps(
        {**json.loads(honest(request)), "units_out": 1}
    ).encode()
    with pytest.raises(vf.Error) as refusal:
        trial.rates(0.001)
    assert refusal.value.code == "invalid_order_signature"


def test_the_two_sdk_peers_use_different_curve_code(benches):
    from eth_keys import keys

    before, used = dict(os.environ), []
    for contender in benches("peers").sdk_contenders(lambda _: type(keys.backend).__name__, [None]):
        used += contender.first_outputs(1)
    assert used == ["CoinCurveECCBackend", "NativeECCBackend"]
    assert os.environ == before


def test_every_trial_agrees_and_reaches_the_tables_and_the_chart(benches, monkeypatch):
    measure, ratios = benches("measure"), benches("ratios")
    monkeypatch.setattr(measure, "FULL_FILE", 3)
    monkeypatch.setattr(timing, "FEWEST_CALLS", 2)
    figures = measure.measure(0.001)
    tables = ratios.markdown([figures, figures]).split("\n## ")[1:]
    assert len(tables) == 4
    assert len(tables[0].strip().splitlines()) == 4 + len(ratios.RATIOS)
    assert len(ElementTree.fromstring(ratios.drawing(figures)).findall("{*}rect")) == 9


def test_each_call_agrees_with_its_peer_by_shape(benches, monkeypatch, capsys):
    by_shape, shapes = benches("by_shape"), benches("shapes")
    monkeypatch.setattr(shapes, "TOTAL_BYTES", 1)
    monkeypatch.setattr(by_shape, "ROUNDS", 1)
    by_shape.main(["--seconds", "0.0001", "--shapes", "two short members", "logprobs"])
    assert capsys.readouterr().out.splitlines()[-1].count("|") == len(by_shape.CALLS) + 2
    for shape in shapes.SHAPES:
        value, _ = shapes.values(shape)
        text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        assert vf.canonical_json(value) == vf.canonicalize(json.dumps(value)) == text.encode()
