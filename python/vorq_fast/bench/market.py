"""The prices and throwaway keys that every contender works with."""

import os

import vorq_fast as vf

MODEL_ID, PROVIDER_ID = 3, 7
RATE_IN, RATE_OUT = 50_000, 400_000
FEE_BPS, GAS_FEE = 100, 3_000
AUDIENCE = "bench.example"

# Base Sepolia, under rules 0.2.0, where an order carries two signatures.
CHAIN = {
    "chain_id": 84532,
    "decimals": 6,
    "token_domain": {"name": "USDC", "version": "2"},
    "contracts": {
        "job_registry": "0x5AAe62B7f27ad375610f8B559359De7c2136b760",
        "provider_registry": "0x" + "11" * 20,
        "ask_registry": "0x" + "22" * 20,
        "usdc": "0x036CbD53842c5426634e7929541eC2318f3dCF7e",
    },
}


class Keys:
    def __init__(self) -> None:
        self.wallet_secret, self.ed25519_secret, self.provider_secret = map(os.urandom, [32] * 3)
        self.wallet = vf.WalletSigner(self.wallet_secret)
        self.ed25519 = vf.Ed25519Signer(self.ed25519_secret)
        self.provider = vf.BoxKey(self.provider_secret)
        self.chain = vf.Network.from_wire(CHAIN)
        self.private = vf.Network.private(AUDIENCE)
        self.rates = vf.Rates.from_atomic(RATE_IN, RATE_OUT)
        self.fees = vf.Fees(fee_bps=FEE_BPS, gas_fee=vf.format_usd(GAS_FEE))
        self.ask = vf.Ask(
            model_id=MODEL_ID,
            provider_id=PROVIDER_ID,
            box_key=self.provider.public_key,
            rates=self.rates,
            sla="batch",
        )
