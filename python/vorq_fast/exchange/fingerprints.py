"""Tells whether a key is being used for the same request again, without storing the request.

Stores hold these hashes, so what goes into one must never change.
"""

import hashlib
import json
from functools import lru_cache

from .._core import BatchLine, WalletSigner, canonicalize, format_usd
from .drafts import Draft, Limits


@lru_cache(256)
def _route(model: str, window: int, limits: Limits, respell: bool) -> bytes:
    rates = [None if rate is None else format_usd(rate) for rate in limits[:2]]
    providers = None if limits.provider is None else [limits.provider]
    return json.dumps([model, window, [*rates, providers], respell]).encode()


def keyed_hash(signer: WalletSigner, purpose: str, size: int) -> hashlib.blake2b:
    """A hash of `size` bytes that only this wallet can compute. `purpose` must have a space."""
    # No login nonce with a space is ever signed, so a coordinator cannot ask for this secret.
    secret = hashlib.sha256(signer.sign_login(purpose, 1).encode()).digest()
    return hashlib.blake2b(key=secret, digest_size=size)


class Fingerprinter:
    """Only the wallet can compute its hashes, so a reader of the store cannot test a guess."""

    def __init__(self, signer: WalletSigner) -> None:
        self._keyed = keyed_hash(signer, "vorq-fast job journal", 16)

    def of(self, draft: Draft) -> tuple[bytes, ...]:
        """The hash to store, and then any other under which a store may have this request.

        In store format 2, `submit_many` left a line's own limits out of its hash.
        """
        call, (body, units_out, expect, respell, _) = draft.call, draft.request
        if isinstance(body, BatchLine):
            text, expect = body.request, expect or body.expect
            units_out = body.units_out if units_out is None else units_out
        else:
            text = draft.canonical or canonicalize(body)
        routes = [call.limits]
        if any(own is not None for own in draft.own_limits):
            pairs = zip(call.limits, draft.own_limits, strict=True)
            merged = Limits(*(own if given is None else given for given, own in pairs))
            routes = [merged, call.limits] if call.endpoint else [merged]
        hashes = []
        for limits in routes:
            hasher = self._keyed.copy()
            hasher.update(_route(call.model, call.window, limits, respell))
            hasher.update(f"{call.account!a} {units_out} {expect!a} ".encode())
            hasher.update(text)
            hashes.append(hasher.digest())
        return tuple(hashes)
