"""Repeats with libsodium each sealed box and each ladder that compare.rs writes."""

import sys
from collections import Counter

from nacl import bindings
from nacl.exceptions import CryptoError
from nacl.hashlib import blake2b


def seal(recipient: bytes, secret: bytes, message: bytes) -> bytes:
    """libsodium's crypto_box_seal, with the randomness given instead of drawn."""
    public = bindings.crypto_scalarmult_base(secret)
    nonce = blake2b(public + recipient, digest_size=24).digest()
    return public + bindings.crypto_box(message, nonce, recipient, secret)


def ladder(secret: bytes, point: bytes) -> bytes:
    """libsodium refuses a point of small order, whose product is zero."""
    try:
        return bindings.crypto_scalarmult(secret, point)
    except CryptoError:
        return bytes(32)


def main() -> None:
    counts: Counter[str] = Counter()
    for line in sys.stdin:
        kind, *fields = line.split()
        if kind == "end":
            print(f"{counts['box']} sealed boxes and {counts['ladder']} ladders equal libsodium's")
            return
        *given, ours = map(bytes.fromhex, fields)
        if ours != (seal(*given) if kind == "box" else ladder(*given)):
            sys.exit(f"a mismatch: {line}")
        counts[kind] += 1
    sys.exit("the comparison stopped before its end")


if __name__ == "__main__":
    main()
