"""Forks again and again while another thread makes a process's first calls of each kind.

Each child makes the same calls. This prints how many children there were, and how many failed.
"""

import os
import pickle
import signal
import sys
import threading
from collections import OrderedDict
from contextlib import suppress
from decimal import Decimal

import vorq_fast as vf
from vorq_fast import metering

CHAT = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 5}
REPLY = {"choices": [{"message": {"content": "Hi"}}], "usage": {"completion_tokens": 1}}
Flag = type("bool", (), {"__module__": "numpy", "__bool__": lambda self: True})


def calls():
    key, signer = vf.BoxKey(bytearray(32)), vf.Ed25519Signer.generate()
    network, rates = vf.Network.private("example"), vf.Rates(Decimal("0.05"), "0.40")
    ask, builder = vf.Ask(3, 7, key, rates), vf.OrderBuilder(signer, network, vf.Fees(100, "0.003"))
    order, *_ = builder.build_many([CHAT] * 8, [ask] * 8, 2)
    builder.build_many(iter([OrderedDict(CHAT), "Hi", {"a": object()}, b"{"]), ask, 1, Flag())
    for wrong in [(CHAT, "no ask"), ()]:
        with suppress(TypeError):
            builder.build(*wrong)
    with suppress(TypeError):
        builder.build_many([CHAT], ask, 1, "no flag")
    assert {pickle.loads(pickle.dumps(order))} == {order} and repr(order)
    vf.verify_orders([memoryview(order.body)], network, owners=iter([signer.address]))
    opened = vf.open_order(order.body, network, key, owners={signer.address})
    result = vf.read_result(opened.seal_result(REPLY), rates, signer.result_key)
    assert result.raw and result.text and repr(result)
    assert metering.allowance({"content": "Hi"}) and vf.format_usd(2**100)


def in_a_fork(work):
    if child := os.fork():
        return child
    try:
        signal.alarm(int(sys.argv[1]))
        work()
        os._exit(0)
    finally:
        os._exit(1)


sys.setswitchinterval(1e-6)
thread, children = threading.Thread(target=calls), []
thread.start()
while not children or (thread.is_alive() and len(children) < 100):
    children.append(in_a_fork(calls))
print(len(children), sum(os.waitpid(child, 0)[1] != 0 for child in children))
