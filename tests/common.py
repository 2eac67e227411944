"""Development keys, networks and asks that the tests share. Never fund these keys."""

import json
from contextlib import contextmanager
from pathlib import Path

import pytest

import vorq_fast as vf

ROOT = Path(__file__).parent.parent
VECTORS = json.loads((ROOT / "tests/data/vectors.json").read_text(encoding="utf-8"))

WALLET_KEY = VECTORS["wallet_key"]
ED25519_KEY = bytes(range(32))
PROVIDER_KEY = b"\x22" * 32


def chain_body(chain_id=84532, registry="0x5AAe62B7f27ad375610f8B559359De7c2136b760", token="USDC"):
    return {
        "chain_id": chain_id,
        "decimals": 6,
        "token_domain": {"name": token, "version": "2"},
        "contracts": {
            "job_registry": registry,
            "provider_registry": "0x" + "11" * 20,
            "ask_registry": "0x" + "22" * 20,
            "usdc": "0x036CbD53842c5426634e7929541eC2318f3dCF7e",
        },
    }


CHAIN_BODY = chain_body()
PREPAID_BODY = chain_body(8453, "0xe09855d7f6d63322Ed625B6Df7138aa03c219888", "USD Coin")

CHAIN = vf.Network.from_wire(CHAIN_BODY)
PREPAID = vf.Network.from_wire(PREPAID_BODY)
PRIVATE = vf.Network.private("gateway.example")

WALLET = vf.WalletSigner(WALLET_KEY)
ED25519 = vf.Ed25519Signer(ED25519_KEY)
PROVIDER = vf.BoxKey(PROVIDER_KEY)

RATES = vf.Rates("0.05", "0.40")
FEES = vf.Fees(fee_bps=100, gas_fee="0.003")
ASK = vf.Ask(model_id=3, provider_id=7, box_key=PROVIDER.public_key, rates=RATES)
BUILDER = vf.OrderBuilder(WALLET, CHAIN, FEES)

CHAT = {"messages": [{"role": "user", "content": 'Say "hello".\n'}], "max_tokens": 512}


@contextmanager
def refused(code, path=...):
    """Expects a `vf.Error` with this code and, if one is given, this path."""
    with pytest.raises(vf.Error) as caught:
        yield caught
    assert caught.value.code == code
    assert path is ... or caught.value.path == path
