"""Measures the auditor on real tokenizers and real text. docs/metering.md says how to run it."""

import argparse
import base64
import gzip
import json
import math
import random
import subprocess
import sysconfig
import uuid
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from tokenizers import Tokenizer

from vorq_fast import metering

TOKENIZERS = {
    "GPT-2": "openai-community/gpt2",
    "SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "XLM-RoBERTa": "FacebookAI/xlm-roberta-base",
}
# The folder of the pages, and the share of a paragraph outside ASCII that shows it is translated.
LANGUAGES = {
    "English": (".", 0.0),
    "Russian": ("ru", 0.4),
    "Japanese": ("ja", 0.4),
    "Chinese": ("zh_CN", 0.4),
}
UNSEEN_LANGUAGES = {
    "German": ("de", 0.005),
    "Finnish": ("fi", 0.005),
    "Polish": ("pl", 0.005),
    "Turkish": ("tr", 0.005),
    "Ukrainian": ("uk", 0.4),
}
WORKERS, REPLIES, FILES = 20, 50, 60
GROFF = ["groff", "-Kutf8", "-t", "-man", "-Tutf8", "-rLL=5000n", "-rHY=0", "-P-cbou"]

Maker = Callable[[random.Random, int], str]
Reply = tuple[str, int]


def half(files: list[Path], tuning: bool) -> list[Path]:
    """A sample of the files on one side of a split by name."""
    side = [f for f in sorted(files) if zlib.crc32(f.name.encode()) % 2 == tuning]
    return random.Random(0).sample(side, min(FILES, len(side)))


def paragraphs(page: Path, foreign: float) -> Iterator[str]:
    source = gzip.decompress(page.read_bytes())
    rendered = subprocess.run(GROFF, input=source, capture_output=True).stdout.decode()
    for line in rendered.splitlines():
        text = " ".join(line.split())
        # Short lines are headings, and lines with box drawing are tables.
        prose = len(text) >= 30 and not any(rule in text for rule in "─│")
        if prose and sum(not char.isascii() for char in text) >= foreign * len(text):
            yield text


def excerpts(text: str) -> Maker:
    def make(rng: random.Random, length: int) -> str:
        start = rng.randrange(len(text) - length)
        return text[start : start + length]

    return make


def sources(man: Path, tuning: bool) -> Iterator[tuple[str, Maker]]:
    code = half(list(Path(sysconfig.get_path("stdlib")).glob("*.py")), tuning)
    yield "Python code", excerpts("".join(file.read_text(encoding="utf-8") for file in code))
    for name, (folder, foreign) in (LANGUAGES | ({} if tuning else UNSEEN_LANGUAGES)).items():
        pages = half([p for p in (man / folder).glob("man*/*.gz") if not p.is_symlink()], tuning)
        if not pages:
            raise SystemExit(f"no manual pages in {man / folder}")
        yield name, excerpts("\n\n".join(t for page in pages for t in paragraphs(page, foreign)))
    yield (
        "Digits",
        lambda rng, n: " ".join(str(rng.randrange(10 ** rng.randint(1, 9))) for _ in range(n // 6)),
    )
    yield (
        "Emoji",
        lambda rng, n: "".join(chr(rng.randrange(0x1F300, 0x1F650)) for _ in range(n // 4)),
    )
    yield "Base64", lambda rng, n: base64.b64encode(rng.randbytes(n)).decode()
    yield "Random letters", lambda rng, n: "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=n))
    yield "Indented JSON", indented_json
    yield "One word", lambda rng, _: rng.choice(["", "Yes.", "No", "42", "B", "はい", "Да", "👍"])


def indented_json(rng: random.Random, length: int) -> str:
    rows = [
        {"id": str(uuid.UUID(bytes=rng.randbytes(16))), "at": [1, 2]} for _ in range(length // 100)
    ]
    return json.dumps({"data": {"rows": rows}}, indent=4)


def audit(workers: list[list[Reply]], inflation: float = 1.0) -> metering.Auditor:
    auditor = metering.Auditor()
    for worker, replies in enumerate(workers):
        for text, tokens in replies:
            auditor.record(worker, text, round(tokens * inflation))
    return auditor


def least_caught(workers: list[list[Reply]]) -> float:
    """The smallest inflation, in tenths, at which every worker is flagged."""
    low, high = 10, 1000
    while low < high:
        middle = (low + high) // 2
        if len(audit(workers, middle / 10).flagged()) == len(workers):
            high = middle
        else:
            low = middle + 1
    return low / 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--man", type=Path, default=Path("/usr/share/man"), help="manual pages")
    parser.add_argument(
        "--tuning", action="store_true", help="use the half kept for tuning weights"
    )
    args = parser.parse_args()
    encoders = [Tokenizer.from_pretrained(repo).compile() for repo in TOKENIZERS.values()]

    print(f"| Text | {' | '.join(TOKENIZERS)} |\n|---|---|---|---|")
    flagged, early, total = 0, 0, 0
    for name, make in sources(args.man, args.tuning):
        rng = random.Random(name)
        lengths = [int(100 * 20 ** rng.random()) for _ in range(WORKERS * REPLIES)]
        texts = [make(rng, length) for length in lengths]
        cells = []
        for encoder in encoders:
            # A worker also counts the token that ends its reply.
            replies = [(t, len(encoder.encode(t, add_special_tokens=False).ids) + 1) for t in texts]
            workers = [replies[worker::WORKERS] for worker in range(WORKERS)]
            honest = audit(workers)
            flagged += len(honest.flagged())
            early += len(audit([worker[: honest.min_replies] for worker in workers]).flagged())
            total += WORKERS
            highest = math.ceil(100 * max(tally.ratio for tally in honest.tallies())) / 100
            cells.append(f"{highest:.2f}, {least_caught(workers):.1f}×")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(f"\nOf {total} honest workers, {flagged} are flagged after {REPLIES} replies,")
    print(f"and {early} after the fewest that are judged.")


if __name__ == "__main__":
    main()
