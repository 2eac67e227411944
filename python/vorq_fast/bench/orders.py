"""The trial of whole orders, from a request to the bytes of a body."""

import functools
from collections.abc import Sequence

import vorq_fast as vf

from . import workloads
from .market import Keys
from .timing import Contender, Trial

SCHEMES = ("wallet", "ed25519")


def order_trial(
    keys: Keys, workload: str, scheme: str, threads: Sequence[int], count: int | None = None
) -> Trial:
    """`build` and `build_many`."""
    wallet = scheme == "wallet"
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
    return Trial(f"{scheme} orders", workload, contenders, meaning)
