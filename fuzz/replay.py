"""Runs every input that the fuzzer kept through the core and the reference, which must agree."""

import sys
from collections import Counter
from pathlib import Path

import forgery
import vorq_fast as vf
from common import PROVIDER_KEY
from law.market import NOW, Market
from law.test_json import check_text
from law.test_verifying import OWNERS, check_opening
from law.twins import Refusal, agree

CORPUS = Path(__file__).parent / "corpus"


def json(text):
    yield check_text(text)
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
    yield agree(
        lambda side: side.read_result(text, side.Rates("1", "2"), side.BoxKey(PROVIDER_KEY))
    )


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
    sys.exit(sum(map(replay, [json, usd, order, container, result])) > 0)
