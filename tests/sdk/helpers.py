"""Signers and batch lines for the tests of the drop-in client."""

import pytest
import vorq

from common import CHAT, WALLET_KEY

both_eras = pytest.mark.parametrize("rules", ["0.2.0", "0.3.1"])


def line(custom_id=None, url="/v1/responses", **body):
    return {"custom_id": custom_id, "url": url, "body": {"model": "chat", **CHAT, **body}}


def lines(count):
    return [line(f"id-{n}", seed=n) for n in range(count)]


def inputs(node, job_ids):
    return [node.jobs[job_id].envelope["input"] for job_id in job_ids]


def output_of(node, handle):
    """Runs a batch to its end, and gives the id of its output file."""
    node.work()
    return node.batches[handle.id].file_ids["output"]


class KeyService:
    """A signer that shows no key, and notes what it signs."""

    def __init__(self):
        wallet = vorq.WalletSigner(WALLET_KEY)
        self.address, self.signed = wallet.address, []
        for name in ("sign_order_v2", "sign_payment_authorization", "sign_cancel", "sign_nonce"):
            setattr(self, name, self.noting(name, getattr(wallet, name)))

    def noting(self, name, sign):
        def noted(*args, **keywords):
            self.signed.append(name)
            return sign(*args, **keywords)

        return noted

    @property
    def payments(self):
        return self.signed.count("sign_payment_authorization")


class TrustingVerifier:
    async def verify_escrow_key(self, announcement):
        return announcement["escrow_public_key"]

    async def verify_candidates(self, candidates):
        return [candidate for candidate in candidates if candidate["provider_id"] == 8]
