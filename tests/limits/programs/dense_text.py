"""Prints the peak memory that reading dense JSON text adds, as a multiple of the text's size."""

import ctypes
import itertools
import os
import re
import string
from pathlib import Path

import vorq_fast as vf

SIZE = 4_000_000
KEY, NETWORK = vf.BoxKey.generate(), vf.Network.private("example")
ASK = vf.Ask(3, 7, KEY, vf.Rates("0", "0"))
BUILDER = vf.OrderBuilder(vf.Ed25519Signer.generate(), NETWORK, vf.Fees(0, "0"))


def repeated(member):
    return member * (SIZE // len(member))


def distinct(start=""):
    names = map("".join, itertools.product(string.ascii_letters[::-1], repeat=4))
    members = bytearray()
    while len(members) < SIZE:
        members += f'"{start}{next(names)}":0,'.encode()
    return bytes(members)


TEXTS = {
    "equal-keys": lambda: b'{%b"input":"a"}' % (2 * repeated(b'"":0,')),
    "distinct-keys": lambda: b'{%b"input":"a"}' % distinct(),
    "escaped-keys": lambda: b'{%b"input":"a"}' % distinct("\\n"),
    "respelled": lambda: b'{%b"input":"a","instructions":"Be brief."}' % distinct(),
    "zeros": lambda: b'{"input":"a","extra":[%b0]}' % repeated(b"0,"),
    "strings": lambda: b'{"input":"a","extra":[%b0]}' % repeated(b'"",'),
}


def resident(name):
    (kib,) = re.findall(rf"{name}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(kib) << 10


for name, make in TEXTS.items():
    text = make()
    # Free memory that is still resident would hide what the call takes.
    ctypes.CDLL(None).malloc_trim(0)
    for call in (vf.canonicalize, lambda text: BUILDER.build(text, ASK)):
        # A fork starts its peak anew. The small call maps the library's code.
        if not (child := os.fork()):
            call(b'{"input":"a"}')
            before = resident("VmRSS")
            call(text)
            print(f"{name}:{(resident('VmHWM') - before) / len(text):.1f}", flush=True)
            os._exit(0)
        os.waitpid(child, 0)
