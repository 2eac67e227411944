"""Runs every input that the fuzzer kept through the core and the reference, which must agree."""

import json as stdlib_json
import sys
from collections import Counter
from pathlib import Path

import forgery
import references
import vorq_fast as vf
from common import PROVIDER_KEY
from law.market import NOW, Market
from law.outputs import JOB_ID
from law.test_json import check_raw, check_text
from law.test_verifying import OWNERS, check_opening
from law.twins import Refusal, agree, outcome
from vorq_fast import metering
from vorq_fast.reference import metering as reference_metering

CORPUS = Path(__file__).parent / "corpus"


def json(text):
    yield check_text(text)
    check_raw(text)
    for rules in ("0.2.0", "0.3.1"):
        yield agree(lambda side, rules=rules: side.count_units(text, rules=rules))


def usd(data):
    yield agree(lambda side: side.parse_usd(data[1:].decode(errors="replace"), data[0] % 37))


def order(body):
    for market in (Market("chain"), Market("private")):

        def verify(side, market=market):
            known = market.fees(side), market.ask(side)
            return side.verify_order(body, market.network(side), OWNERS, *known, now=NOW)

        yield agree(verify)


def container(data):
    market = Market(["chain", "prepaid"][data[0] % 2])
    shape = ["text", "image", "video"][data[0] // 2 % 3]
    sealed = forgery.container(data[1:])
    body = forgery.order(sealed, network=market.network(vf), units_in=100, expires_at=NOW + 1)
    yield check_opening((market, body, PROVIDER_KEY, shape))


def result(text):
    yield agree(lambda side: side.read_result(text, side.Rates("1", "2")))
    yield agree(
        lambda side: side.read_result(text, side.Rates("1", "2"), side.BoxKey(PROVIDER_KEY))
    )


def line(text):
    market = Market("private")

    def quote(side):
        [parsed] = side.parse_lines([text])
        if isinstance(parsed, vf.Error):
            raise parsed
        return side.quote(parsed, market.ask(side), market.network(side), market.fees(side))

    yield agree(quote)


def request(data):
    market, expect = Market("chain"), ["text", "image", "video", None][data[0] % 4]
    yield agree(lambda side: side.respell(data[1:], market.network(side), expect=expect))


def row(text):
    for market in (Market("chain"), Market("prepaid")):
        built = market.builder(vf).build("word " * 100, market.ask(vf))
        ours = text.replace(JOB_ID.encode(), built.job_id.encode())

        def settle(side, market=market, body=built.body, ours=ours):
            return side.Order(body, market.network(side), market.fees(side)).settle(ours)

        yield agree(settle)


def reply(text):
    if isinstance(outcome(vf.canonicalize, text), Refusal):
        return
    value = stdlib_json.loads(text)
    ours, twin = (outcome(side.allowance, value) for side in (metering, reference_metering))
    assert ours == twin, (ours, twin)
    yield ours


def reference(data):
    media_type = ["image/png", "image/jpeg", "image/webp", "video/mp4"][data[0] % 4]
    asked = {"width": 8, media_type[:5]: references.stating(data[1:], media_type, 40, 40, 5)}
    sealed = forgery.container(forgery.envelope(asked))
    body = forgery.order(sealed, units_out=10**6, expires_at=NOW + 1)
    yield check_opening((Market("chain"), body, PROVIDER_KEY, "image"))


def replay(target):
    """Prints how the inputs ended, and returns on how many of them the two sides differ."""
    ends = Counter()
    files = [file for file in sorted((CORPUS / target.__name__).iterdir()) if file.stat().st_size]
    for file in files:
        try:
            outcomes = list(target(file.read_bytes()))
        except AssertionError as difference:
            print(file, ascii(str(difference)), sep="\n")
            ends["differences"] += 1
        else:
            ends.update(one.code if isinstance(one, Refusal) else "accepted" for one in outcomes)
    print(f"{target.__name__}: {len(files)} inputs, {dict(ends.most_common())}")
    return ends["differences"]


if __name__ == "__main__":
    targets = [json, usd, order, container, result, line, request, row, reply, reference]
    sys.exit(sum(map(replay, targets)) > 0)
