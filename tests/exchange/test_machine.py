"""The machine's table: every stage has an exit, and the manual's diagram is drawn from it."""

import re
from collections import defaultdict

from common import ROOT
from vorq_fast.exchange import events
from vorq_fast.exchange.machine import OPEN, TABLE, UNPLACED, WATCHED


def diagram():
    """A move from all stages of a group starts at that group, and `next` stands for `UNPLACED`."""
    labels = defaultdict(list)
    for stages, event, to, _ in TABLE:
        sources = ["open"] if stages == OPEN else [s for s in stages if s not in WATCHED]
        if stages != OPEN:
            watched = [stage for stage in stages if stage in WATCHED]
            sources += ["watched"] if len(watched) == len(WATCHED) else watched
        targets = list(to)
        if set(UNPLACED) <= set(to):
            targets = [stage for stage in to if stage not in UNPLACED] + ["next"]
        for source in sources:
            for target in targets:
                labels[source, target].append(event.__name__)
    lines = ["flowchart TD", "  subgraph open", *(f"    {s}" for s in OPEN if s not in WATCHED)]
    lines += ["    subgraph watched", *(f"      {s}" for s in WATCHED), "    end", "  end"]
    lines += [f"  {a} -->|{', '.join(names)}| {b}" for (a, b), names in labels.items()]
    return "\n".join([*lines, f"  next{{next}} --> {' & '.join(UNPLACED)}", ""])


def test_the_manuals_diagram_is_that_of_the_table():
    pages = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/**/*.md"))
    drawn = re.findall(r"```mermaid\n(flowchart TD\n  subgraph open.*?)```", pages, re.DOTALL)
    assert drawn == [diagram()], f"the diagram should be:\n{diagram()}"


def test_every_open_stage_can_end_without_an_operator():
    reaches_an_end = {"completed", "failed", "cancelled"}
    for _ in OPEN:
        for stages, event, to, _ in TABLE:
            if event is not events.Abandoned and reaches_an_end & set(to):
                reaches_an_end |= set(stages)
    assert reaches_an_end >= set(OPEN)


def test_every_event_has_a_move_and_no_pair_has_two():
    pairs = [(stage, move.event) for move in TABLE for stage in move.stages]
    assert len(pairs) == len(set(pairs))
    kinds = {each for each in vars(events).values() if isinstance(each, type)}
    assert {move.event for move in TABLE} == {k for k in kinds if events.Event in k.__bases__}


def test_the_machine_and_the_placement_touch_nothing_outside():
    for name in ("machine", "placement", "providers", "backlog", "state", "events"):
        source = (ROOT / f"python/vorq_fast/exchange/{name}.py").read_text(encoding="utf-8")
        assert not re.search(r"\b(asyncio|_runtime|_store|await|import time|random)\b", source), (
            name
        )
