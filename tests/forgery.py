"""Makes the orders that a dishonest client could: well signed, around any envelope and terms."""

import base64
import json
import os
import time

from vorq import _container as sdk

import vorq_fast as vf
from common import CHAIN, PROVIDER, RATES, WALLET


def envelope(request, signer=WALLET, **changes):
    members = {"v": "vorq-env-v1", "owner": signer.address, "input": request}
    return {**members, "result_key": signer.result_key.public_key, **changes}


def container(contents, owner=WALLET.address):
    seed = os.urandom(32)
    plaintext = contents if isinstance(contents, bytes) else json.dumps(contents).encode()
    ciphertext = sdk.encrypt_under_dek(plaintext, sdk.derive_dek(seed, owner))
    return b"\x01" + sdk.seal_seed_to(PROVIDER.public_key, seed) + ciphertext


def order(sealed, signer=WALLET, network=CHAIN, amount=10**9, **changes):
    fields = {
        "model_id": 3,
        "sla_secs": 86400,
        "rate_in": RATES.rate_in,
        "rate_out": RATES.rate_out,
        "units_in": 10**6,
        "units_out": 512,
        "designated": 7,
        "expires_at": int(time.time()) + 3600,
        **changes,
    }
    terms = vf.Terms(c=sdk.commitment_of(sealed), **fields)
    job_id = terms.job_id(signer.address)
    body = {
        **fields,
        "c": "0x" + terms.c.hex(),
        "owner": signer.address,
        "job_id": job_id,
        "rate_in": vf.format_usd(terms.rate_in),
        "rate_out": vf.format_usd(terms.rate_out),
        "signature": signer.sign_order(terms, network),
        "container": base64.b64encode(sealed).decode(),
        "amount": vf.format_usd(amount),
    }
    if network.rules == "0.2.0":
        body["auth_sig"] = signer.sign_payment(job_id, amount, terms.expires_at, network)
    return body
