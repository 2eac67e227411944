"""What makes two lines the same, and the keyed hashes by which a run folder knows them.

The hashes are stored, so a change to anything here would buy every line of a run again.
"""

import json
from functools import lru_cache
from typing import Any

from ..._core import BatchLine, WalletSigner, canonical_json
from ...exchange.fingerprints import keyed_hash

DIGEST_SIZE = 16

# Canonical JSON has one of these wherever `_plain` would change it.
_SIGNS = b".0,", b".0}", b".0]", b'":null', b'"properties":'
# In a schema, these mean something when they are null.
_NULL_IS_A_VALUE = "const", "default"


class Hasher:
    """Only the wallet can compute these hashes, so a reader cannot test a guess against them."""

    def __init__(self, signer: WalletSigner) -> None:
        self.start = keyed_hash(signer, "vorq-fast run folder", DIGEST_SIZE).copy

    def digest(self, *parts: bytes) -> bytes:
        """No part but the last may hold a line feed."""
        state = self.start()
        state.update(b"\n".join(parts))
        return state.digest()


def steering(line: BatchLine) -> bytes:
    """What decides a line's answer besides its request. Ceilings decide only its price."""
    return _as_json(line.route, line.model, line.provider, line.units_out)


@lru_cache(256)
def _as_json(*values: object) -> bytes:
    return json.dumps(values).encode()


def plain_json(canonical: bytes, ordered: bytes) -> bytes:
    """A request, free of the differences that tools make when they write a file again."""
    if not any(map(canonical.__contains__, _SIGNS)):
        return canonical
    try:
        return canonical_json(_plain(json.loads(ordered)))
    except (ValueError, RecursionError):  # Too deep, or too large once it is rewritten.
        return ordered


def _plain(value: Any) -> Any:
    """Writes 1.0 as 1 and leaves out null members.

    A schema's properties become a list, since a model writes them in their order.
    """
    if isinstance(value, dict):
        return {
            key: [[name, _plain(schema)] for name, schema in member.items()]
            if key == "properties" and isinstance(member, dict)
            else _plain(member)
            for key, member in value.items()
            if member is not None or key in _NULL_IS_A_VALUE
        }
    if isinstance(value, list):
        return [_plain(member) for member in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
