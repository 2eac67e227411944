"""The trial of whole orders, from a request to the bytes of a body, and the peers at hand."""

import functools
from collections.abc import Callable, Sequence
from importlib import metadata
from typing import TYPE_CHECKING, Any

import vorq_fast as vf

from . import market, workloads
from .market import Market
from .timing import Contender, Trial

if TYPE_CHECKING:
    from .tuned_python import TunedBuilder

TUNED, SDK_COINCURVE, SDK_STOCK = "tuned Python", "SDK with coincurve", "stock SDK"
SCHEMES = ("wallet", "ed25519")

NEEDS = {
    TUNED: "coincurve pynacl orjson pybase64 safe-pysha3",
    SDK_COINCURVE: "vorq==0.2.0 coincurve",
    SDK_STOCK: "vorq==0.2.0",
}


def _is_installed(requirement: str) -> bool:
    name, _, version = requirement.partition("==")
    return any(version in ("", found.version) for found in metadata.distributions(name=name))


def installed_peers() -> list[str]:
    return [peer for peer, needs in NEEDS.items() if all(map(_is_installed, needs.split()))]


def tuned_builder(keys: Market) -> "TunedBuilder":
    from .tuned_python import TunedBuilder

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
    from . import sdk_peer

    settings = {SDK_COINCURVE: sdk_peer.with_coincurve, SDK_STOCK: sdk_peer.stock}
    peers = [peer for peer in installed_peers() if peer in settings]
    return [Contender(peer, call, inputs, setting=settings[peer]) for peer in peers]


def order_trial(
    workload: str, scheme: str, threads: Sequence[int], count: int | None = None
) -> Trial:
    """`build` and `build_many`. Only the wallet scheme has peers: the SDK knows no other."""
    keys, wallet = Market(), scheme == "wallet"
    requests = workloads.requests(workload, count or workloads.BATCH_SIZES[workload])
    signer, network = (keys.wallet, keys.chain) if wallet else (keys.ed25519, keys.private)
    builder, ask = vf.OrderBuilder(signer, network, keys.fees), keys.ask

    def build_many(batch: list[workloads.Json], threads: int) -> list[bytes]:
        return [order.body for order in builder.build_many(batch, ask, threads=threads)]

    def meaning(body: bytes) -> object:
        owners = [signer.address]
        opened = vf.open_order(body, network, keys.provider, owners=owners, fees=keys.fees, ask=ask)
        return opened.input, opened.result_key, opened.terms.units_in, opened.terms.units_out

    contenders = [Contender("build", lambda request: builder.build(request, ask).body, requests)]
    for n in threads:
        contenders.append(
            Contender("build_many", functools.partial(build_many, threads=n), requests, n)
        )
    if wallet and TUNED in installed_peers():
        contenders.append(Contender(TUNED, tuned_builder(keys).build, requests))
    if wallet and SDK_STOCK in installed_peers():
        from .sdk_peer import Sdk

        contenders += sdk_contenders(Sdk(keys).build, requests)
    return Trial(f"{scheme} orders", workload, contenders, meaning)
