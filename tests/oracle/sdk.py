"""The official SDK, set up with the tests' keys. Its client can reach no host."""

import asyncio

import httpx
import vorq
from vorq import _client, _crypto, _results, _terms

import vorq_fast as vf
from common import ASK, CHAIN_BODY, PROVIDER_KEY, RATES, WALLET_KEY

WALLET = vorq.WalletSigner(WALLET_KEY)
RESULT_KEY = _crypto.derive_result_cipher(WALLET)
PROVIDER = vorq.SealedBoxCipher(PROVIDER_KEY.hex())
CHAIN = _terms.ChainContext.from_wire(CHAIN_BODY)
CLIENT = vorq.Client(
    signer=WALLET,
    cipher=RESULT_KEY,
    transport=httpx.MockTransport(lambda _: httpx.Response(503)),
    base_url="http://coordinator.invalid",
    gateway="http://gateway.invalid",
)

canonical_json = _client._canonical_bytes
count_units = _client._declare_units


def order(request, custom_id=None, units_out=None, window="batch"):
    """The paid body that the SDK writes for a line of a batch, at the tests' ask and fees."""
    known = _client._SealMemo({ASK.provider_id: {"box_key": ASK.box_key}}, {"m": ASK.model_id})
    sealing = CLIENT._seal_line(
        model="m",
        payload_input=request,
        window=window,
        url="/v1/responses",
        rate_in=RATES.rate_in,
        rate_out=RATES.rate_out,
        provider=ASK.provider_id,
        units_out=units_out,
        custom_id=custom_id,
        ctx=CHAIN,
        memo=known,
    )
    return CLIENT._pay_line(asyncio.run(sealing), gas_fee=3000, ctx=CHAIN, fee_bps=100)


def read_result(text, rates=RATES):
    prices = {"rate_in": vf.format_usd(rates.rate_in), "rate_out": vf.format_usd(rates.rate_out)}
    job = {"id": "job", "vorq": {**prices, "gas_fee": "0", "fee": "0"}}
    return _results.result_from_raw(text, job, RESULT_KEY)
