"""The rivals that we are timed against."""

from collections.abc import Callable, Sequence
from typing import Any

import nacl.bindings
import orjson
import pybase64

import sdk_peer
from tuned_python import TunedBuilder
from vorq_fast.bench import market
from vorq_fast.bench.market import Keys
from vorq_fast.bench.timing import Contender

TUNED, SDK_COINCURVE, SDK_STOCK = "tuned Python", "SDK with coincurve", "stock SDK"
NACL = "PyNaCl, pybase64 and orjson"


def tuned_builder(keys: Keys) -> TunedBuilder:
    return TunedBuilder(
        keys.wallet_secret,
        market.CHAIN,
        result_key=keys.wallet.result_key.public_key,
        box_key=bytes.fromhex(keys.provider.public_key),
        model_id=market.MODEL_ID,
        provider_id=market.PROVIDER_ID,
        rate_in=market.RATE_IN,
        rate_out=market.RATE_OUT,
        fee_bps=market.FEE_BPS,
        gas_fee=market.GAS_FEE,
    )


def nacl_reader(secret: bytes) -> Callable[[bytes], Any]:
    """The least that reading a sealed result takes with PyNaCl, pybase64 and orjson."""
    public = nacl.bindings.crypto_scalarmult_base(secret)

    def read(output: bytes) -> Any:
        box = pybase64.b64decode(orjson.loads(output)["ciphertext"], validate=True)
        return orjson.loads(nacl.bindings.crypto_box_seal_open(box, public, secret))

    return read


def sdk_contenders(call: Callable[[Any], Any], inputs: Sequence[Any]) -> list[Contender]:
    settings = {SDK_COINCURVE: sdk_peer.with_coincurve, SDK_STOCK: sdk_peer.stock}
    return [Contender(peer, call, inputs, setting=setting) for peer, setting in settings.items()]
