"""Measures the auditor's recount on real tokenizers. docs/metering.md says how to run it."""

import argparse
import json
import random
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from tokenizers import Tokenizer

from tokenizer_study import TOKENIZERS, WORKERS, Maker, sources
from vorq_fast import metering

REPLIES, INFLATION = 30, 1.1

Count = Callable[[str], int]
Reply = tuple[Any, int]


def _tags(name: str, arguments: dict[str, Any]) -> str:
    inside = "".join(f"<parameter={k}>\n{v}\n</parameter>\n" for k, v in arguments.items())
    return f"<tool_call>\n<function={name}>\n{inside}</function>\n</tool_call>"


def _object(name: str, arguments: dict[str, Any], key: str = "arguments") -> str:
    return json.dumps({"name": name, key: arguments}, ensure_ascii=False)


# What a model writes for a call. The server hands on only the name, and the arguments as JSON.
TEMPLATES: dict[str, Callable[[str, dict[str, Any]], str]] = {
    "Hermes": lambda *call: f"<tool_call>\n{_object(*call)}\n</tool_call>",
    "Llama": lambda *call: "<|python_tag|>" + _object(*call, "parameters"),
    "Mistral": lambda *call: f"[TOOL_CALLS][{_object(*call)}]",
    "Tags": _tags,
}


class Outcome(NamedTuple):
    honest_flagged: int
    caught: int
    slowest: int

    def __str__(self) -> str:
        return f"{self.honest_flagged}, {self.caught}, {self.slowest or ''}"


def first_flag(replies: list[Reply], count: Count, inflation: float) -> int | None:
    auditor = metering.Auditor(counts={"model": count})
    for number, (reply, tokens) in enumerate(replies, 1):
        auditor.record("worker", reply, round(tokens * inflation), model="model")
        if auditor.flagged():
            return number
    return None


def judge(workers: list[list[Reply]], count: Count, most_marks: int) -> Outcome:
    """The marks that are hardest to judge: the most for honest workers, and none for the others."""
    marked = [[(reply, tokens + most_marks) for reply, tokens in each] for each in workers]
    caught = [at for each in workers if (at := first_flag(each, count, INFLATION))]
    honest = sum(first_flag(each, count, 1) is not None for each in marked)
    return Outcome(honest, len(caught), max(caught, default=0))


def counter(repo: str) -> Count:
    encoder = Tokenizer.from_pretrained(repo).compile()
    return cache(lambda text: len(encoder.encode(text, add_special_tokens=False).ids))


def texts(make: Maker, rng: random.Random) -> Iterator[str]:
    while True:
        yield make(rng, int(100 * 20 ** rng.random()))


def with_calls(template: str, prose: Iterator[str], count: Count, rng: random.Random) -> Reply:
    """A third of the replies make one or two calls, of up to four arguments, and say nothing."""
    if rng.random() > 1 / 3:
        return (text := next(prose)), count(text) + 1
    calls, written = [], []
    for _ in range(rng.randint(1, 2)):
        keys = rng.sample(["city", "query", "max_results", "path"], rng.randint(0, 4))
        arguments = {key: rng.choice([7, next(prose)[: rng.randint(5, 80)]]) for key in keys}
        calls.append({"function": {"name": "look_up", "arguments": arguments}})
        written.append(TEMPLATES[template]("look_up", arguments))
    return {"tool_calls": calls}, count("\n".join(written)) + 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--man", type=Path, default=Path("/usr/share/man"), help="manual pages")
    parser.add_argument("--replies", type=Path, required=True, help="from model_replies.py")
    args = parser.parse_args()
    counts = {name: counter(repo) for name, repo in TOKENIZERS.items()}
    makers = dict(sources(args.man, tuning=False))

    def row(name: str, reply: Callable[[Count], Reply], most_marks: int) -> None:
        cells = [
            judge(
                [[reply(count) for _ in range(REPLIES)] for _ in range(WORKERS)], count, most_marks
            )
            for count in counts.values()
        ]
        print(f"| {name} | {' | '.join(map(str, cells))} |", flush=True)

    print(f"Of {WORKERS} workers: honest ones flagged, others caught, and the most replies it took")
    print(f"| Text | {' | '.join(TOKENIZERS)} |\n|---|---|---|---|")
    for name, make in makers.items():
        prose = texts(make, random.Random(name))
        row(name, lambda count, prose=prose: ((text := next(prose)), count(text)), 7)
    for template in TEMPLATES:
        rng = random.Random(template)
        prose = texts(makers["English"], rng)
        row(template, lambda count, t=template, p=prose, r=rng: with_calls(t, p, count, r), 0)

    lines = [json.loads(line) for line in args.replies.read_bytes().splitlines()]
    for group in sorted({line["worker"] for line in lines}):
        real = [(line["reply"], line["reported"]) for line in lines if line["worker"] == group]
        rng, count = random.Random(group), counts["SmolLM2"]
        gaps = sorted(tokens - count(reply) for reply, tokens in real)
        outcome = judge([rng.sample(real, REPLIES) for _ in range(WORKERS)], count, 0)
        print(
            f"{len(real)} replies at {group}: {outcome}; {gaps[0]} to {gaps[-1]} over the recount"
        )


if __name__ == "__main__":
    main()
