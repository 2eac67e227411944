"""Input past a limit is refused in about the memory of the limit, however large it is."""

import io
import json
from decimal import Decimal

import pytest

import forgery
import vorq_fast as vf
from batch_files import MARKET, line
from common import ASK, BUILDER, CHAIN, CHAT, PROVIDER, RATES, WALLET, refused
from vorq_fast import batch

LIMIT = 140 << 20
BODY = json.loads(BUILDER.build(CHAT, ASK).body)


def repeated(leaf, levels):
    """A few kilobytes that stand for 100**levels leaves."""
    for _ in range(levels):
        leaf = [leaf] * 100
    return leaf


TERABYTES = repeated("x" * 1000, 5)


def sign_lines(data):
    batch.sign_file(io.BytesIO(data), io.BytesIO(), MARKET, WALLET)


def expect(capped, code, call, megabytes):
    def work():
        with refused(code):
            call()

    capped(work, megabytes)


WALKERS = {
    "canonical_json": vf.canonical_json,
    "count_units": vf.count_units,
    "quote": lambda value: BUILDER.quote(value, ASK),
    "build": lambda value: BUILDER.build(value, ASK),
    "build an image": lambda value: BUILDER.build(value | {"width": 2}, ASK),
    "build_many": lambda value: BUILDER.build_many([value] * 9999, ASK),
    "seal_result": lambda value: vf.seal_result(value, PROVIDER, bytes(32)),
    "read_result": lambda value: vf.read_result(value, RATES),
}


@pytest.mark.parametrize("name", WALKERS)
def test_a_small_value_that_expands_to_terabytes(name, capped):
    def work():
        for value in (TERABYTES, repeated([], 9), repeated({"a": 0.1}, 6), ["x" * 10**6] * 10**6):
            with refused("too_large"):
                WALKERS[name]({"prompt": value})

    capped(work, 64)


def test_a_batch_keeps_nothing_of_its_refused_requests(capped):
    def work():
        requests = [{"input": TERABYTES}, CHAT] * 4
        outcomes = BUILDER.build_many(requests, ASK, return_exceptions=True)
        assert [error.code for error in outcomes[::2]] == ["too_large"] * 4
        assert len(vf.verify_orders([order.body for order in outcomes[1::2]], CHAIN)) == 4

    capped(work, 64)


def test_the_limit_on_size_is_exact(capped):
    def work():
        request = {"input": "x" * (LIMIT - len('{"input":""}'))}
        assert vf.count_units(request).units_in == LIMIT // 4
        with refused("too_large"):
            vf.count_units({"inputs": request["input"]})

    capped(work, 140 + 16)


def test_a_body_is_read_no_further_than_its_fields(capped):
    def work():
        for check in (vf.verify_order, lambda *args: vf.open_order(*args, PROVIDER)):
            assert check(BODY | {"unknown": TERABYTES}, CHAIN).job_id == BODY["job_id"]
            for field in BODY:
                with pytest.raises(vf.Error) as caught:
                    check(BODY | {field: TERABYTES}, CHAIN)
                assert caught.value.path == field

    capped(work, 16)


def test_a_container_that_no_request_could_fill(capped):
    body = BODY | {"container": "AQAA" * (50 << 20)}
    expect(capped, "too_large", lambda: vf.verify_order(body, CHAIN), 160)
    expect(capped, "too_large", lambda: vf.open_order(body, CHAIN, PROVIDER), 160)


READERS = {
    "canonicalize": vf.canonicalize,
    "count_units": vf.count_units,
    "build": lambda text: BUILDER.build(text, ASK),
    "build_many": lambda text: BUILDER.build_many([text], ASK),
    "read_result": lambda text: vf.read_result(text, RATES),
}
VERIFIERS = {
    "verify_order": lambda text: vf.verify_order(text, CHAIN),
    "open_order": lambda text: vf.open_order(text, CHAIN, PROVIDER),
}


@pytest.mark.parametrize("name", READERS | VERIFIERS)
def test_text_that_is_too_long_is_not_even_parsed(name, capped):
    text = bytes(3 * LIMIT + 1)
    expect(capped, "too_large", lambda: (READERS | VERIFIERS)[name](text), 16)


FLAWS = {"too_deep": b"[" * 2_000_000 + b"]" * 2_000_000, "long_integer": b"9" * 4_000_000}


@pytest.mark.parametrize("code", FLAWS)
def test_millions_of_levels_or_digits(code, capped):
    def holding(document):
        return document.replace(b'"flaw"', FLAWS[code])

    request = {"input": "flaw"}
    envelope = holding(json.dumps(forgery.envelope(request)).encode())
    forged = forgery.order(forgery.container(envelope))

    def work():
        for read in READERS.values():
            with refused(code):
                read(holding(json.dumps(request).encode()))
        with refused(code):
            sign_lines(holding(line(request=request)))
        with refused(code):
            vf.open_order(forged, CHAIN, PROVIDER)
        with refused("invalid_field", "units_in"):
            vf.verify_order(holding(json.dumps(BODY | {"units_in": "flaw"}).encode()), CHAIN)

    capped(work, 64)


def test_a_huge_number_is_refused_without_writing_its_digits(capped):
    def work():
        huge = 1 << 40_000_000
        with refused("long_integer", "seed"):
            BUILDER.build({"seed": huge}, ASK)
        with refused("invalid_field", "max_tokens"):
            vf.count_units({"max_tokens": huge})
        for usd in ("9" * 10_000_000, Decimal("1e999999999"), Decimal("1e-999999999")):
            with refused("invalid_usd"):
                vf.parse_usd(usd)

    capped(work, 96)


def test_a_batch_line_past_the_limit_of_a_request(capped):
    data = b"".join([b'{"body":{"model":"chat","input":"', b"x" * LIMIT, b'"}}'])
    expect(capped, "too_large", lambda: sign_lines(data), 2 * 140 + 32)


def test_a_file_that_never_ends_its_line(capped):
    class Endless(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            buffer[:] = b"x" * len(buffer)
            return len(buffer)

    source = io.BufferedReader(Endless(), 1 << 20)
    expect(capped, "too_large", lambda: batch.quote_file(source, MARKET), 2 * 200 + 32)
