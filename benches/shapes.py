"""Seeded JSON values of many shapes, small and large. No two of a shape are equal."""

import base64
import json
import random
from collections.abc import Callable
from typing import Any

from vorq_fast.bench import workloads
from vorq_fast.bench.workloads import Json

Shape = Callable[[random.Random], Any]

# A shape's inputs take about this many bytes of JSON in all, and are at least two.
TOTAL_BYTES = 1 << 19

_NOUNS = "id name user account price total status region created updated score item order city"
_KANA = "のはをにがとでしたいるますこかなてきれ日本語時間会社問題顧客請求書配送確認、。"
_CODE = [
    'def {0}(self, {1}="{2}"):',
    '    """Returns the {0} of a {1}."""',
    '\tprint("{0}\\n", {1}["{2}"])',
    '    if not re.match(r"\\d+\\s", {0}):',
    "        return {1}",
    "",
]


def _word(rng: random.Random) -> str:
    return rng.choice(_NOUNS.split())


def _name(rng: random.Random) -> str:
    return "_".join(_word(rng) for _ in range(rng.randint(1, 3)))


def _names(rng: random.Random, count: int) -> list[str]:
    names: dict[str, None] = {}
    while len(names) < count:
        names[_name(rng) + (str(rng.randrange(count)) if count > 100 else "")] = None
    return list(names)


def _letters(rng: random.Random, least: int, most: int) -> str:
    return "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(least, most)))


def _japanese(rng: random.Random, length: int) -> str:
    return "".join(rng.choices(_KANA, k=length))


def _code(rng: random.Random, lines: int) -> str:
    return "\n".join(rng.choice(_CODE).format(*_names(rng, 3)) for _ in range(lines))


_SCALARS: list[Shape] = [
    lambda rng: rng.randrange(100_000),
    lambda rng: round(rng.uniform(0, 1000), 2),
    lambda rng: rng.random() < 0.5,
    lambda rng: None,
    lambda rng: _letters(rng, 3, 12),
    lambda rng: workloads.prose(rng, 30),
]


def _records(rng: random.Random, keys: list[str], count: int) -> list[Json]:
    columns = {key: rng.choice(_SCALARS) for key in keys}
    return [{key: make(rng) for key, make in columns.items()} for _ in range(count)]


def _schema(rng: random.Random, levels: int) -> Json:
    if levels == 0 or rng.random() < 0.6:
        leaf = {"type": rng.choice(["string", "integer"]), "description": workloads.prose(rng, 40)}
        return leaf | ({"enum": _names(rng, 4)} if rng.random() < 0.2 else {})
    return _object_schema(rng, levels - 1)


def _object_schema(rng: random.Random, levels: int) -> Json:
    fields = {name: _schema(rng, levels) for name in _names(rng, rng.randint(2, 5))}
    required = list(fields)[:2]
    return {"type": "object", "properties": fields, "required": required}


def tools(rng: random.Random, count: int = 20) -> list[Json]:
    functions = (
        {
            "name": name,
            "description": workloads.prose(rng, 80),
            "parameters": _object_schema(rng, 1),
        }
        for name in _names(rng, count)
    )
    return [{"type": "function", "function": function} for function in functions]


def _nested(rng: random.Random, levels: int) -> Any:
    value: Any = rng.randrange(1000)
    for level in range(levels):
        value = [value, level] if level % 2 else {"next": value, "level": level}
    return value


def _logprob(rng: random.Random) -> Json:
    token = " " + _letters(rng, 1, 8)
    return {"token": token, "logprob": -rng.expovariate(1), "bytes": list(token.encode())}


SHAPES: dict[str, Shape] = {
    "two short members": lambda rng: {"role": _word(rng), "content": _letters(rng, 5, 20)},
    "64 short strings": lambda rng: [_letters(rng, 2, 14) for _ in range(64)],
    "sentences": lambda rng: [workloads.prose(rng, 60) for _ in range(100)],
    "source code": lambda rng: {"input": _code(rng, 300)},
    "JSON in a string": lambda rng: {"arguments": json.dumps(_records(rng, _names(rng, 6), 30))},
    "Japanese prose": lambda rng: {"input": _japanese(rng, 2000)},
    "Japanese records": lambda rng: _records(rng, [_japanese(rng, 4) for _ in range(8)], 20),
    "tool schemas": tools,
    "token ids": lambda rng: [[rng.randrange(100_000) for _ in range(256)] for _ in range(4)],
    "timestamps": lambda rng: [rng.randrange(10**12, 2 * 10**12) for _ in range(500)],
    "floats": lambda rng: [rng.gauss(0, 0.05) for _ in range(1536)],
    "rounded floats": lambda rng: [round(rng.uniform(-90, 90), 4) for _ in range(1000)],
    "pairs": lambda rng: [[rng.randrange(2000), rng.randrange(2000)] for _ in range(300)],
    "flags": lambda rng: rng.choices([True, False, None], k=500),
    "logprobs": lambda rng: [_logprob(rng) for _ in range(100)],
    "one wide record": lambda rng: _records(rng, _names(rng, rng.randint(20, 40)), 1)[0],
    "wide records": lambda rng: _records(rng, _names(rng, rng.randint(20, 40)), 50),
    "numbered columns": lambda rng: _records(rng, [f"column_{n}" for n in range(30)], 50),
    "5,000 keys": lambda rng: dict.fromkeys(_names(rng, 5000), 1),
    "40 levels": lambda rng: _nested(rng, 40),
    "chat": lambda rng: workloads.request("chat", rng),
    "agent": lambda rng: workloads.request("agent", rng),
    "base64 image": lambda rng: {"url": base64.b64encode(rng.randbytes(750_000)).decode()},
    "2 MB of prose": lambda rng: [workloads.prose(rng, 20_000) for _ in range(100)],
}


def values(shape: str) -> list[Any]:
    """Each is read back from its JSON, as the values that a gateway holds are."""
    rng, texts, size = random.Random(shape), [], 0
    while size < TOTAL_BYTES or len(texts) < 2:
        texts.append(json.dumps(SHAPES[shape](rng)))
        size += len(texts[-1]) + 200
    return [json.loads(text) for text in texts]
