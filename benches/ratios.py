"""Prints our speed as ratios to peers, beside the targets, in Markdown, and can draw the chart.

python benches/ratios.py --chart docs/throughput.svg
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import chart
import vorq_fast as vf
from measure import FULL_FILE
from peers import NACL, SDK_COINCURVE, SDK_STOCK, TUNED
from vorq_fast.bench.workloads import WORKLOADS
from vorq_fast.cli.bench import seconds

Run = dict[str, Any]
ONE, TWO = "build_many, 1 thread", "build_many, 2 threads"
JOB = "vorq_fast, 1 thread"
PATHS = ("avx512-ifma", "avx2", "portable")


class Ratio(NamedTuple):
    """`ours` over the fastest of `peers` in one trial. `floors` is the least wanted on `PATHS`."""

    trial: str
    ours: str
    peers: tuple[str, ...]
    floors: tuple[float, ...] = ()


RATIOS = [
    *(Ratio("whole_job-chat", JOB, (peer,)) for peer in (SDK_STOCK, SDK_COINCURVE)),
    *(Ratio(f"wallet_orders-{w}", ONE, (SDK_STOCK,)) for w in WORKLOADS),
    *(Ratio(f"wallet_orders-{w}", ONE, (SDK_COINCURVE,)) for w in WORKLOADS),
    Ratio("wallet_orders-chat", ONE, (TUNED,), (12, 4, 1.8)),
    Ratio("wallet_orders-agent", ONE, (TUNED,), (5.5, 2.7)),
    Ratio("wallet_orders-vision", ONE, (TUNED,), (4.5, 2.5, 1.2)),
    Ratio("wallet_orders-chat", "build", (TUNED,), (4, 2.3)),
    Ratio("tool_orders-chat", ONE, (TUNED,), (3.5, 2.7)),
    *(Ratio(f"wallet_orders-{w}", "build", (TUNED,)) for w in WORKLOADS[1:]),
    Ratio("wallet_orders-chat", TWO, (ONE,)),
    Ratio("wallet_orders-agent", TWO, (ONE,), (1.4, 1.4)),
    Ratio("wallet_orders-vision", TWO, (ONE,)),
    Ratio("recipients-chat", "to 200, 1 thread", ("to one, 1 thread",), (0.67, 0.67)),
    Ratio("sign_file-chat", "sign_file, 1 thread", (ONE,), (0.5, 0.5, 0.5)),
    Ratio("read_results-chat", "read_results, 1 thread", (f"{NACL}, 1 thread",), (5.5, 2.3)),
    Ratio("read_results-vectors", "read_results, 1 thread", (f"{NACL}, 1 thread",), (1, 1)),
    Ratio("recoveries-chat", "verify_orders, 1 thread", ("coincurve",), (3, 1.7)),
    Ratio("sign_orders-wallet", "sign_orders, 1 thread", (TUNED,), (5,)),
    Ratio("sign_orders-ed25519", "sign_orders, 1 thread", ("PyNaCl",), (3,)),
    *(Ratio(f"canonical_json-{w}", "canonical_json", ("orjson", "msgspec")) for w in WORKLOADS),
    *(
        Ratio(f"{trial}-{workload}", ours, (peer,))
        for trial, ours, peer in [
            ("canonical_json", "canonical_json", "SDK"),
            ("count_units", "count_units", "SDK"),
            ("verify_order", "verify_order", SDK_COINCURVE),
            ("verify_order", "verify_orders, 1 thread", SDK_COINCURVE),
            ("open_order", "open_order", SDK_COINCURVE),
            ("open_order", "open_orders, 1 thread", SDK_COINCURVE),
        ]
        for workload in WORKLOADS
    ),
    *(
        Ratio(f"read_result-{kind}", "read_result", ("SDK",))
        for kind in ("plain_text", "sealed_text", "sealed_image")
    ),
]


def measured(backend: str, seconds_each: float) -> Run:
    """A process picks its code path on import, so each path needs its own."""
    command = [sys.executable, str(Path(__file__).with_name("measure.py")), str(seconds_each)]
    environment = {**os.environ, "VORQ_FAST_BACKEND": backend}
    run: Run = json.loads(subprocess.check_output(command, env=environment))
    return run


def table(title: str, heads: list[str], figures: int, rows: Iterable[list[str]]) -> str:
    """A Markdown table whose last `figures` columns are set to the right."""
    rule = ["---"] * (len(heads) - figures) + ["---:"] * figures
    lines = (f"| {' | '.join(cells)} |" for cells in [heads, rule, *rows])
    return "\n".join([f"## {title}\n", *lines])


def ratio_rows(runs: list[Run]) -> Iterator[list[str]]:
    for ratio in RATIOS:
        against = " or ".join(ratio.peers) + (", the faster" if len(ratio.peers) > 1 else "")
        row = [runs[0]["trials"][ratio.trial]["title"], ratio.ours, against]
        for run in runs:
            target = dict(zip(PATHS, ratio.floors, strict=False)).get(run["backend"])
            rates = run["trials"][ratio.trial]["rates"]
            times = rates[ratio.ours] / max(rates[peer] for peer in ratio.peers)
            verdict = (
                "" if target is None else f"{target}, {'met' if times >= target else '**missed**'}"
            )
            row += [f"{times:,.2f}", verdict]
        yield row


def time_rows(runs: list[Run]) -> Iterator[list[str]]:
    for name, trial in runs[0]["trials"].items():
        for label in trial["rates"]:
            times = (f"{1e6 / run['trials'][name]['rates'][label]:,.2f}" for run in runs)
            yield [trial["title"], label, *times]


def latency_rows(runs: list[Run]) -> Iterator[list[str]]:
    for title, calls in runs[0]["latencies"].items():
        for label in calls:
            each = (run["latencies"][title][label] for run in runs)
            yield [
                title,
                label,
                *(" / ".join(f"{one[p]:,.0f}" for p in ("p50", "p90", "p99")) for one in each),
            ]


def markdown(runs: list[Run]) -> str:
    paths = [run["backend"] for run in runs]
    with_targets = [head for path in paths for head in (path, "Target")]
    full = (
        [label, *(f"{run['full_file'][label]:.2f}" for run in runs)]
        for label in runs[0]["full_file"]
    )
    return "\n\n".join(
        [
            "{cpu} (cores: {cores}), Python {python}. Each path is one run, in which ours and the "
            "peers take turns.".format(**runs[0]),
            table(
                "Times as fast",
                ["Job", "Ours", "Against", *with_targets],
                2 * len(runs),
                ratio_rows(runs),
            ),
            table(
                "Microseconds for each input",
                ["Job", "Done by", *paths],
                len(runs),
                time_rows(runs),
            ),
            table(
                "Microseconds for a single call: p50 / p90 / p99",
                ["Job", "Done by", *paths],
                len(runs),
                latency_rows(runs),
            ),
            table(f"Seconds for {FULL_FILE:,} chat orders", ["Done by", *paths], len(runs), full),
        ]
    )


def drawing(run: Run) -> str:
    def panel(trial: str, ours: str) -> list[chart.Bar]:
        rates = run["trials"][trial]["rates"]
        peers = (chart.Bar(peer, rates[peer], False) for peer in (SDK_COINCURVE, SDK_STOCK))
        return [chart.Bar("vorq_fast", rates[ours], True), *peers]

    panels = {
        "Whole chat jobs: build, read, settle": panel("whole_job-chat", JOB),
        "Chat orders, 1 KB": panel("wallet_orders-chat", ONE),
        "Agent orders, 30 KB": panel("wallet_orders-agent", ONE),
    }
    note = "{cpu}, {backend} path, no network. Each panel has its own scale.".format(**run)
    return chart.svg("Jobs and orders a second, on one thread", panels, note)


def main() -> None:
    parser = argparse.ArgumentParser(description="Our speed beside the peers', on each code path.")
    parser.add_argument("--seconds", type=seconds, default=0.5, help="time to spend on each figure")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="also draw the chart there")
    args = parser.parse_args()
    runs = [measured(backend, args.seconds) for backend in PATHS if backend in vf.backends()]
    print(markdown(runs))
    if args.chart:
        args.chart.write_text(drawing(runs[0]), encoding="utf-8")


if __name__ == "__main__":
    main()
