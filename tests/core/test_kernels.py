"""The cryptography on a small stack, after a fork and to many keys, on the selected backend."""

import os
import subprocess
import sys

import pytest
from nacl.public import PrivateKey, SealedBox
from tests.common import ASK, BUILDER, CHAT, RATES, ROOT

import vorq_fast as vf

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork and sysconf")

# Forty orders are enough for a recipient or an owner to earn its table.
PRELUDE = """
import os, threading
import vorq_fast as vf
from tests.common import ASK, CHAIN, CHAT, ED25519_KEY, FEES, PRIVATE, WALLET_KEY
from tests.common import PROVIDER

def job_ids(builder):
    return [order.job_id for order in builder.build_many([CHAT] * 40, ASK, threads=1)]
"""


def output_of(script):
    """A process of its own, since an overflow kills it and no table must exist beforehand."""
    command = [sys.executable, "-c", PRELUDE + script]
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_orders_are_built_verified_and_opened_on_a_small_stack():
    script = """
def work():
    signers = vf.WalletSigner(WALLET_KEY), vf.Ed25519Signer(ED25519_KEY)
    for network, signer in zip((CHAIN, PRIVATE), signers):
        orders = vf.OrderBuilder(signer, network, FEES).build_many([CHAT] * 40, ASK, threads=1)
        bodies, owners = [order.body for order in orders], [signer.address]
        print(len(vf.open_orders(bodies, network, PROVIDER, owners=owners, threads=1)))

size = 64 if vf.backend() in ("avx2", "portable") else 128
threading.stack_size(max(size << 10, os.sysconf("SC_THREAD_STACK_MIN")))
threading.Thread(target=work).start()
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


def test_libsodium_opens_each_order_of_a_batch_to_many_recipients():
    """Half of the orders go to one key, by its table, and the rest to a hundred, by the ladder."""
    keys = [PrivateKey(bytes([i]) * 32) for i in range(101)]
    chosen = [keys[i // 2 if i % 2 else 100] for i in range(200)]
    asks = [vf.Ask(ASK.model_id, ASK.provider_id, bytes(key.public_key), RATES) for key in chosen]
    orders = BUILDER.build_many([CHAT] * len(asks), asks, threads=1)
    wraps = zip(chosen, (order.container[1:81] for order in orders), strict=True)
    assert len({SealedBox(key).decrypt(wrap) for key, wrap in wraps}) == 200
