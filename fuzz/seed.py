"""Writes each target's first inputs, and a dictionary of their words, under `fuzz/corpus`."""

import hashlib
import json
import re
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import forgery
import references
from law import jobs
from law.market import Market
from law.outputs import JOB_ID
from law.spellings import CASES
from law.test_money import _jobs, _lines, _listed, naming, usd
from law.test_results import results
from law.test_verifying import near_misses
from law.twins import json_text
from law.values import json_texts
from metering.test_law import replies

CORPUS = Path(__file__).parent / "corpus"


def after_a_choice(texts):
    return st.tuples(st.binary(min_size=1, max_size=1), texts).map(b"".join)


def as_text(values):
    return values.map(lambda value: json_text(value) or b"")


def line(request, url, steering):
    body = {"model": "m", **request, **steering}
    return {"custom_id": "a", "method": "POST", "url": url, "body": body}


URLS = ["/v1/responses", "/v1/chat/completions", "/v1/embeddings"]
STEERING = [{}, {"max_rate_in": "0.05", "max_rate_out": "1", "provider": 7, "units_out": 9}]
BODIES = [body for venue in ("chain", "private") for body, _ in near_misses(Market(venue))]
FILES = [
    *(make(40, 30) for make in (references.png, references.jpeg, references.webp)),
    references.mp4(40, 30, 2),
]
SEEDS = {
    "json": json_texts | as_text(jobs.requests),
    "usd": after_a_choice(usd.map(lambda text: str(text).encode(errors="replace"))),
    "order": as_text(st.sampled_from(BODIES)),
    "container": after_a_choice(as_text(jobs.honest.map(forgery.envelope))),
    "result": as_text(results),
    "line": as_text(st.builds(line, jobs.honest, *map(st.sampled_from, (URLS, STEERING)))),
    "request": after_a_choice(as_text(st.sampled_from([case.request for case in CASES]))),
    "row": as_text((_jobs | _listed | _lines).map(lambda row: naming(row, JOB_ID))),
    "reply": as_text(replies),
    "reference": st.sampled_from([bytes([n]) + file for n, file in enumerate(FILES)]),
}


def write(target):
    """Returns the short strings in what it wrote."""
    folder, words = CORPUS / target, set()
    folder.mkdir(parents=True, exist_ok=True)

    @settings(max_examples=300, database=None, deadline=None, suppress_health_check=[*HealthCheck])
    @given(SEEDS[target])
    def save(seed):
        (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
        words.update(word.decode() for word in re.findall(rb'"[a-z0-9_:/.-]{3,24}"', seed))

    save()
    return words


if __name__ == "__main__":
    tokens = {"null", "true", "NaN", "-Infinity", "1e400", "\\ud83d", "\\ude00", "4294967296"}
    tokens = tokens.union(*map(write, SEEDS))
    (CORPUS / "words").write_text("".join(json.dumps(token) + "\n" for token in sorted(tokens)))
