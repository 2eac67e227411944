"""The deepest values, on a thread with as little stack as musl gives one."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import vorq_fast as vf
from common import ASK, BUILDER, CHAIN, CHAT, PROVIDER, RATES, refused

WRAPS = {
    "arrays": lambda inner: [inner],
    "objects": lambda inner: {"k": inner},
    "unsorted objects": lambda inner: dict.fromkeys("zyxwvutsr", 0.5) | {"k": inner},
}


@pytest.mark.parametrize("name", WRAPS)
@pytest.mark.parametrize("respelled", [{}, {"instructions": "Be brief."}], ids=["as is", "edited"])
def test_250_levels_on_a_small_stack(name, respelled, capped):
    # So large a leaf has the whole value measured, from the deepest point of writing it.
    deep = "x" * (5 << 20)
    for _ in range(250):
        deep = WRAPS[name](deep)
    request = {"input": "Hello", "extra": deep} | respelled
    text, too_deep = json.dumps(request).encode(), b'[{"k":' * 5000 + b"0" + b"}]" * 5000

    def calls():
        assert vf.canonical_json(request) == vf.canonicalize(text)
        orders = [BUILDER.build(request, ASK), BUILDER.build(text, ASK)]
        orders += BUILDER.build_many(iter([request, *[CHAT] * 8]), ASK, 1)
        result = vf.seal_result({"text": "", "extra": deep}, PROVIDER, bytes(32))
        read = vf.read_result(result, RATES, PROVIDER).raw
        with refused("too_deep"):
            vf.canonicalize(too_deep)
        return [read, *(vf.open_order(one.body, CHAIN, PROVIDER).input for one in orders[:3])]

    def work():
        threading.stack_size(128 << 10)
        with ThreadPoolExecutor(1) as pool:
            assert [each["extra"] for each in pool.submit(calls).result()] == [deep] * 4

    capped(work, 400)
