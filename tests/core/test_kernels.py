"""The cryptography on a small stack and after a fork, on whichever backend is selected."""

import os
import subprocess
import sys

import pytest
from tests.common import ROOT

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork and sysconf")

# Forty orders are enough for the recipient to earn its table.
PRELUDE = """
import os, threading
import vorq_fast as vf
from tests.common import ASK, CHAIN, CHAT, ED25519_KEY, FEES, PRIVATE, WALLET_KEY

def job_ids(builder):
    return [order.job_id for order in builder.build_many([CHAT] * 40, ASK, threads=1)]
"""


def output_of(script):
    """A process of its own, since an overflow kills it and no table must exist beforehand."""
    command = [sys.executable, "-c", PRELUDE + script]
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_orders_are_built_on_a_small_stack():
    script = """
def build():
    print(len(job_ids(vf.OrderBuilder(vf.WalletSigner(WALLET_KEY), CHAIN, FEES))))
    print(len(job_ids(vf.OrderBuilder(vf.Ed25519Signer(ED25519_KEY), PRIVATE, FEES))))

size = 64 if vf.backend() in ("avx2", "portable") else 128
threading.stack_size(max(size << 10, os.sysconf("SC_THREAD_STACK_MIN")))
threading.Thread(target=build).start()
"""
    assert output_of(script).split() == ["40", "40"]


def test_forked_processes_share_no_randomness():
    script = """
builder = vf.OrderBuilder(vf.WalletSigner(WALLET_KEY), CHAIN, FEES)
job_ids(builder)
if os.fork():
    os.wait()
print(*job_ids(builder), sep="\\n", flush=True)
"""
    assert len(set(output_of(script).splitlines())) == 80
