"""The rivals that we are timed against."""

from collections.abc import Callable, Sequence
from typing import Any

import sdk_peer
from tuned_python import TunedBuilder
from vorq_fast.bench import market
from vorq_fast.bench.market import Keys
from vorq_fast.bench.timing import Contender

TUNED, SDK_COINCURVE, SDK_STOCK = "tuned Python", "SDK with coincurve", "stock SDK"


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


def sdk_contenders(call: Callable[[Any], Any], inputs: Sequence[Any]) -> list[Contender]:
    settings = {SDK_COINCURVE: sdk_peer.with_coincurve, SDK_STOCK: sdk_peer.stock}
    return [Contender(peer, call, inputs, setting=setting) for peer, setting in settings.items()]
