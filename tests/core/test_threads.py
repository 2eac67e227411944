"""Threads that share a builder and its requests, with the GIL or without it."""

import json
import os
import subprocess
import sys
import sysconfig
import threading
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import vorq_fast as vf
from common import ASK, BUILDER, CHAIN, CHAT, FEES, PROVIDER, RATES, WALLET


@pytest.mark.skipif(
    not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs a free-threaded Python"
)
def test_importing_leaves_the_gil_off():
    code = "import sys, vorq_fast; print(sys._is_gil_enabled())"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHON_GIL"}
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=environment).strip() == b"False"
    )


@contextmanager
def repeating(change):
    stop = threading.Event()

    def repeat():
        turn = 0
        while not stop.is_set():
            change(turn := turn + 1)

    with ThreadPoolExecutor(1) as pool:
        changing = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        changing.result()


@pytest.mark.parametrize("kind", [dict, OrderedDict])
def test_a_request_that_changes_is_sealed_as_it_was_counted(kind):
    def message(turn):
        return {"role": "developer", "content": f"é{turn}" * (turn % 300 + 1)}

    messages, extra = [message(0)], {}
    request = kind(messages=messages, max_tokens=1, extra=extra)

    def change(turn):
        # Each line frees what a walk may have reached: strings, dicts, and their tables.
        messages[:] = [message(turn + n) for n in range(turn % 9 + 1)]
        messages[0]["content"] = f"other {turn}"
        extra.clear()
        extra.update((f"key {n}", [turn / 7, 2**70 + turn]) for n in range(turn % 40))
        request["max_tokens"] = turn % 1000 + 1

    with repeating(change):
        orders = [BUILDER.build(request, ASK) for _ in range(400)]
        orders += BUILDER.build_many([request] * 400, ASK)
        texts = [vf.canonical_json(request) for _ in range(2000)]
    for opened in vf.open_orders([order.body for order in orders], CHAIN, PROVIDER):
        assert (opened.counted_in, opened.counted_out) == (
            opened.terms.units_in,
            opened.terms.units_out,
        )
        assert {one["role"] for one in opened.input["messages"]} == {"system"}
    assert all(vf.canonicalize(text) == text for text in texts[::20])


def test_a_result_that_changes_while_its_parts_are_picked():
    result = vf.read_result({"object": "list", "data": [{"embedding": [0.5]}]}, RATES)
    data = result.raw["data"]

    def change(turn):
        data[:] = [{"embedding": [turn / 3]} for _ in range(turn % 50 + 1)]

    with repeating(change):
        assert all(len(entry["embedding"]) == 1 for _ in range(2000) for entry in result.embeddings)


def test_threads_that_ask_for_raw_together_get_one_object():
    output = {"text": "Hi", "extra": [n / 7 for n in range(2000)]}
    results = vf.read_results([vf.seal_result(output, PROVIDER, bytes(32))] * 50, RATES, PROVIDER)
    together = threading.Barrier(4)

    def ask(_):
        together.wait()
        return [result.raw for result in results]

    with ThreadPoolExecutor(4) as pool:
        for first, *others in zip(*pool.map(ask, range(4)), strict=True):
            assert first["extra"] == output["extra"] and all(one is first for one in others)


def secrets_of(bodies):
    """The one-time key, the seed and the nonce of each order, which must open."""
    assert all(opened.input == CHAT for opened in vf.open_orders(bodies, CHAIN, PROVIDER))
    containers = [vf.Order(body, CHAIN, FEES).container for body in bodies]
    return [part for c in containers for part in (c[1:33], PROVIDER.decrypt(c[1:81]), c[81:105])]


def test_no_wrap_that_was_made_ahead_is_used_twice():
    builder = vf.OrderBuilder(WALLET, CHAIN, FEES)
    with ThreadPoolExecutor(4) as pool:
        secrets = secrets_of(list(pool.map(lambda _: builder.build(CHAT, ASK).body, range(400))))
    assert len(set(secrets)) == 3 * 400


def test_each_provider_gets_its_own_wraps():
    builder, keys = vf.OrderBuilder(WALLET, CHAIN, FEES), [vf.BoxKey.generate() for _ in range(3)]
    for key in keys * 60:
        order = builder.build(CHAT, vf.Ask(3, 7, key, RATES))
        assert vf.open_order(order.body, CHAIN, key).input == CHAT


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_fork_uses_none_of_the_wraps_that_wait():
    builder = vf.OrderBuilder(WALLET, CHAIN, FEES)

    def build(count):
        return [builder.build(CHAT, ASK).body.decode() for _ in range(count)]

    bodies = build(35)
    for _ in range(2):
        reader, writer = os.pipe()
        if not (child := os.fork()):
            try:
                with open(writer, "w") as pipe:
                    json.dump(build(5), pipe)
            finally:
                os._exit(0)
        os.close(writer)
        with open(reader) as pipe:
            bodies += json.load(pipe)
        os.waitpid(child, 0)
    assert len(set(secrets_of(bodies + build(15)))) == 3 * 60
