"""The law for batch lines: one verdict and one path, from a dict, from text and in a file."""

import json

import pytest
from hypothesis import strategies as st

import vorq_fast as vf
from common import CHAT
from law import jobs
from law.market import Market
from law.spellings import CASES
from law.twins import Refusal, agree_on_both_routes, hold, json_text, plain
from law.values import changed, mostly
from vorq_fast import _core
from vorq_fast.reference.lines import OF_THE_BODY

MARKET = Market("prepaid")
BODY = {"model": "m", **CHAT}


def read(side, line):
    (parsed,) = side.parse_lines([line])
    if isinstance(parsed, vf.Error):
        raise parsed.replace(index=None)
    return parsed


def check(case):
    line, shape = case

    def ask(side):
        plain_ask = MARKET.ask(side)
        return side.Ask(3, 7, plain_ask.box_key, plain_ask.rates, shape=shape)

    def quoted(side, line):
        return side.quote(read(side, line), ask(side), MARKET.network(side), MARKET.fees(side))

    parsed, quote = agree_on_both_routes(read, line), agree_on_both_routes(quoted, line)
    if (text := json_text(line)) is not None:
        model = "m" if isinstance(parsed, Refusal) else parsed["model"]
        (row,) = plain(
            _core.quote_lines([text], {model: ask(vf)}, MARKET.network(vf), MARKET.fees(vf))
        )
        if isinstance(quote, Refusal):
            # A file's line is not written out before it is held against its ask.
            assert isinstance(row, Refusal)
            assert row[:2] == quote[:2] or isinstance(parsed, Refusal)
        else:
            assert (row[0], row[1], row[-1]) == (
                parsed["custom_id"],
                parsed["endpoint"],
                quote["amount"],
            )
    return quote


@pytest.mark.parametrize(
    ("members", "verdict"),
    [
        ({"method": "DELETE"}, ("invalid_field", "method")),
        ({"method": "post", "url": None}, "/v1/responses"),
        ({"score": float("nan")}, "/v1/responses"),
        ({"url": "/chat/completions"}, "/v1/chat/completions"),
        ({"url": "/embeddings"}, "/v1/embeddings"),
        ({"url": "chat/completions"}, ("invalid_field", "url")),
        ({"max_tokens": 9}, ("invalid_field", "max_tokens")),
        ({"max_tokens": 512, "model": "m"}, "/v1/responses"),
        ({"body": BODY | {"max_rate_in": 0.05}}, ("invalid_usd", "body.max_rate_in")),
        ({"body": BODY | {"seed": float("nan")}}, ("not_finite", "body.seed")),
    ],
)
def test_one_verdict(members, verdict):
    line = {"body": BODY} | members
    parsed, quote = agree_on_both_routes(read, line), check((line, None))
    if isinstance(verdict, str):
        assert (parsed["url"], parsed["route"]) == (members.get("url"), verdict)
        assert json.loads(parsed["request"]) == CHAT
    else:
        (row,) = _core.quote_lines(
            [json_text(line)], {"m": MARKET.ask(vf)}, MARKET.network(vf), MARKET.fees(vf)
        )
        assert quote[:2] == (row.code, row.path) == verdict


def test_no_member_of_a_body_is_passed_over_beside_it():
    for name in OF_THE_BODY:
        assert check(({"body": BODY, name: 1}, None)) == Refusal("invalid_field", name)


_urls = ["/v1/responses", "/v1/chat/completions", "/v1/embeddings", "/chat/completions"]
_steering = st.fixed_dictionaries(
    {"model": st.just("m")},
    optional={
        "max_rate_in": st.sampled_from(["0.05", "0.050000000", "0.049999", "0.0500001"]),
        "max_rate_out": st.sampled_from(["0.40", "1", "0.39"]),
        "provider": st.sampled_from([7, 7, 8]),
        "units_out": st.integers(0, 9000),
    },
)
_requests = jobs.honest | st.sampled_from([case.request for case in CASES])
_lines = st.fixed_dictionaries(
    {"body": st.builds(dict.__or__, _requests, _steering)},
    optional={"custom_id": st.just("a"), "method": st.just("POST"), "url": st.sampled_from(_urls)},
)


def test_lines_read_and_held_against_an_ask():
    lines = mostly(_lines, changed(_lines, OF_THE_BODY[:9]), 1)
    reaching = "Quote ask_mismatch wrong_shape invalid_field invalid_usd unsupported_request"
    hold(check, {st.tuples(lines, mostly(st.none(), jobs.shapes)): 1}, reaching)
