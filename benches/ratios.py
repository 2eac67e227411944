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
from measure import FULL_FILE
from vorq_fast.bench import WORKLOADS, seconds
from vorq_fast.bench.orders import SDK_COINCURVE, SDK_STOCK, TUNED

Run = dict[str, Any]
ONE, TWO = "build_many, 1 thread", "build_many, 2 threads"


class Ratio(NamedTuple):
    """`ours` over the fastest of `peers` in one trial, with the least wanted on each path."""

    trial: str
    ours: str
    peers: tuple[str, ...]
    default: float | None = None
    portable: float | None = None


RATIOS = [
    Ratio("wallet_orders-chat", ONE, (TUNED,), 8, 1.8),
    Ratio("wallet_orders-chat", ONE, (SDK_COINCURVE,)),
    Ratio("wallet_orders-chat", ONE, (SDK_STOCK,)),
    Ratio("wallet_orders-chat", TWO, (ONE,), 1.5, 1.5),
    Ratio("wallet_orders-chat", "build", (TUNED,), 3),
    Ratio("wallet_orders-agent", ONE, (TUNED,), 4),
    Ratio("wallet_orders-vision", ONE, (TUNED,), 3),
    Ratio("sign_orders-wallet", "sign_orders, 1 thread", (TUNED,), 5),
    Ratio("sign_orders-ed25519", "sign_orders, 1 thread", ("PyNaCl",), 3),
    *(Ratio(f"canonical_json-{w}", "canonical_json", ("orjson", "msgspec"), 1) for w in WORKLOADS),
    *(Ratio(f"canonical_json-{w}", "canonical_json", ("SDK",), 6, 6) for w in WORKLOADS),
    *(Ratio(f"count_units-{w}", "count_units", ("SDK",), 6, 6) for w in WORKLOADS),
    *(Ratio(f"verify_order-{w}", "verify_order", (SDK_COINCURVE,), 6, 6) for w in WORKLOADS),
    *(Ratio(f"open_order-{w}", "open_order", (SDK_COINCURVE,)) for w in WORKLOADS),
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
        for run, target in zip(runs, (ratio.default, ratio.portable), strict=True):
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
            table("Times as fast", ["Job", "Ours", "Against", *with_targets], 4, ratio_rows(runs)),
            table("Microseconds for each input", ["Job", "Done by", *paths], 2, time_rows(runs)),
            table(
                "Microseconds for a single call: p50 / p90 / p99",
                ["Job", "Done by", *paths],
                2,
                latency_rows(runs),
            ),
            table(f"Seconds for {FULL_FILE:,} chat orders", ["Done by", *paths], 2, full),
        ]
    )


def drawing(run: Run) -> str:
    names = {
        TWO: "vorq_fast, 2 threads",
        ONE: "vorq_fast, 1 thread",
        TUNED: TUNED,
        SDK_COINCURVE: SDK_COINCURVE,
        SDK_STOCK: SDK_STOCK,
    }
    panels = {}
    for workload, size in zip(WORKLOADS, ("1 KB", "30 KB", "1 MB"), strict=True):
        rates = run["trials"][f"wallet_orders-{workload}"]["rates"]
        bars = [chart.Bar(name, rates[label], label in (ONE, TWO)) for label, name in names.items()]
        panels[f"{workload}, {size}"] = bars
    note = "{cpu}, {backend} path. Each panel has its own scale.".format(**run)
    return chart.svg("Sealed and signed orders a second", panels, note)


def main() -> None:
    parser = argparse.ArgumentParser(description="Our speed beside the peers', on both paths.")
    parser.add_argument("--seconds", type=seconds, default=0.5, help="time to spend on each figure")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="also draw the chart there")
    args = parser.parse_args()
    runs = [measured(backend, args.seconds) for backend in ("", "portable")]
    print(markdown(runs))
    if args.chart:
        args.chart.write_text(drawing(runs[0]), encoding="utf-8")


if __name__ == "__main__":
    main()
