"""Seals again, with libsodium and the same one-time secret, each box that compare.rs writes."""

import sys

from nacl import bindings
from nacl.hashlib import blake2b


def seal(recipient: bytes, secret: bytes, message: bytes) -> bytes:
    """libsodium's crypto_box_seal, with the randomness given instead of drawn."""
    public = bindings.crypto_scalarmult_base(secret)
    nonce = blake2b(public + recipient, digest_size=24).digest()
    return public + bindings.crypto_box(message, nonce, recipient, secret)


def main() -> None:
    for count, line in enumerate(sys.stdin):
        if line == "end\n":
            print(f"{count} sealed boxes equal libsodium's")
            return
        recipient, secret, message, ours = map(bytes.fromhex, line.split())
        if ours != seal(recipient, secret, message):
            sys.exit(f"a mismatch: {line}")
    sys.exit("the comparison stopped before its end")


if __name__ == "__main__":
    main()
