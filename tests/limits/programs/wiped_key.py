"""Makes each kind of key from a buffer, and prints how many copies are left before and after."""

import os
import re
import signal
from pathlib import Path

import vorq_fast as vf

INVERTED = bytes(range(255, -1, -1))
PIECE, ZEROS = memoryview(bytearray(1 << 20)), bytes(1 << 20)


def copies(inverted):
    """Looks for the second half of a key, since freeing memory overwrites the first."""
    found, maps = 0, Path("/proc/self/maps").read_text()
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        for start, end in re.findall(r"(?m)^(\w+)-(\w+) rw", maps):
            for at in range(int(start, 16), int(end, 16), len(PIECE)):
                memory.seek(at)
                memory.readinto(PIECE[: int(end, 16) - at])
                found += PIECE.obj.translate(INVERTED).count(inverted[16:])
                PIECE[:] = ZEROS
    return found


signal.signal(signal.SIGUSR1, lambda *_: None)
for kind in (vf.WalletSigner, vf.Ed25519Signer, vf.BoxKey):
    for lend in (lambda key: key, memoryview):
        inverted, key = os.urandom(32), bytearray(32)
        for place, byte in enumerate(inverted):
            key[place] = 255 - byte
        before = copies(inverted)
        kind(lend(key))
        # A signal saves every register on the stack, as the dynamic linker does at a first call.
        signal.raise_signal(signal.SIGUSR1)
        memoryview(key)[:] = bytes(32)
        print(before, copies(inverted))
