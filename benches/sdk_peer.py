"""Each job done with the code of `vorq` 0.2.0, as a peer. Nothing here uses the network."""

import base64
import json
import os
import time
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

import httpx
import vorq
from eth_account import Account
from eth_account.messages import encode_typed_data
from vorq import _client, _container, _crypto, _money, _results, _terms

from vorq_fast.bench import market
from vorq_fast.bench.workloads import Json

canonical_json = _client._canonical_bytes
count_units = _client._declare_units


def terms(fields: Json) -> _terms.OrderTerms:
    return _terms.OrderTerms(**fields)


def stock() -> AbstractContextManager[object]:
    """Curve arithmetic in Python, which is what pip installs."""
    return mock.patch.dict(os.environ, ECC_BACKEND_CLASS="eth_keys.backends.NativeECCBackend")


def with_coincurve() -> AbstractContextManager[object]:
    return mock.patch.dict(os.environ, ECC_BACKEND_CLASS="eth_keys.backends.CoinCurveECCBackend")


class Sdk:
    def __init__(self, keys: market.Keys) -> None:
        self.signer = vorq.WalletSigner(keys.wallet_secret.hex())
        self.provider = vorq.SealedBoxCipher(keys.provider_secret.hex())
        self.chain = _terms.ChainContext.from_wire(market.CHAIN)
        self.client = vorq.Client(
            signer=self.signer,
            cipher=_crypto.derive_result_cipher(self.signer),
            transport=httpx.MockTransport(lambda _: httpx.Response(503)),
            base_url="http://coordinator.invalid",
            gateway="http://gateway.invalid",
        )
        self.memo = _client._SealMemo(
            records={market.PROVIDER_ID: {"box_key": self.provider.public_key}},
            model_ids={"model": market.MODEL_ID},
        )
        prices = {"rate_in": market.RATE_IN, "rate_out": market.RATE_OUT, "gas_fee": market.GAS_FEE}
        in_usd = {name: _money.format_usd(price, 6) for name, price in prices.items()}
        self.job = {"id": "job", "vorq": {**in_usd, "fee": "0"}}

    def build(self, request: Json) -> bytes:
        """What the SDK does for a line of a batch, with its look-ups already answered."""
        sealing = self.client._seal_line(
            model="model",
            payload_input=request,
            window="24h",
            url="/v1/responses",
            rate_in=market.RATE_IN,
            rate_out=market.RATE_OUT,
            provider=market.PROVIDER_ID,
            units_out=None,
            custom_id=None,
            ctx=self.chain,
            memo=self.memo,
        )
        try:
            sealing.send(None)
        except StopIteration as sealed:
            body = self.client._pay_line(sealed.value, market.GAS_FEE, self.chain, market.FEE_BPS)
            return json.dumps(body, separators=(",", ":")).encode()
        raise RuntimeError("the SDK waited for input while sealing")

    def sign_order(self, terms: _terms.OrderTerms) -> object:
        return self.signer.sign_order_v2(terms, self.chain)

    def _verified(self, body: bytes) -> tuple[Json, bytes]:
        order, chain = json.loads(body), self.chain
        plain = ("model_id", "sla_secs", "units_in", "units_out", "designated", "expires_at")
        terms = _terms.OrderTerms(
            c=bytes.fromhex(order["c"][2:]),
            rate_in=_money.parse_usd(order["rate_in"], chain.decimals),
            rate_out=_money.parse_usd(order["rate_out"], chain.decimals),
            **{name: order[name] for name in plain},
        )
        container = base64.b64decode(order["container"])
        _container.assert_commitment(container, terms.c)
        cap, amount = _client._cap(terms), _money.parse_usd(order["amount"], chain.decimals)
        payment = {
            "from": order["owner"],
            "to": chain.job_registry,
            "value": amount,
            "validAfter": 0,
            "validBefore": terms.expires_at + 1,
            "nonce": bytes.fromhex(order["job_id"][2:]),
        }
        ordered = encode_typed_data(
            _terms.order_domain(chain), _crypto.ORDER_TYPES, terms.message()
        )
        paid = encode_typed_data(
            _terms.payment_domain(chain), _crypto.RECEIVE_AUTHORIZATION_TYPES, payment
        )
        if not (
            order["job_id"] == _crypto.content_job_id(order["owner"], terms.c)
            and 0 < terms.expires_at - time.time() <= 86400
            and amount >= cap + cap * market.FEE_BPS // 10000 + market.GAS_FEE
            and Account.recover_message(ordered, signature=order["signature"]) == order["owner"]
            and Account.recover_message(paid, signature=order["auth_sig"]) == order["owner"]
        ):
            raise ValueError("the order does not verify")
        return order, container

    def verify_order(self, body: bytes) -> object:
        return self._verified(body)[0]["job_id"]

    def open_order(self, body: bytes) -> object:
        order, container = self._verified(body)
        wrap, ciphertext = _container.split_container(container)
        key = _container.derive_dek(self.provider.decrypt(wrap), order["owner"])
        envelope = json.loads(_container.open_dek(ciphertext, key))
        if (envelope["v"], envelope["owner"]) != (_crypto.ENVELOPE_VERSION, order["owner"]):
            raise ValueError("the envelope is not this order's")
        if count_units(envelope["input"])[0] > order["units_in"]:
            raise ValueError("the order declares too few units")
        return envelope["input"]

    def seal_result(self, output: bytes) -> bytes:
        assert self.client.cipher is not None
        ciphertext = base64.b64encode(_crypto.seal_to(self.client.cipher.public_key, output))
        return json.dumps({"enc": "vorq-sealed-v1", "ciphertext": ciphertext.decode()}).encode()

    def read_result(self, output: bytes) -> Any:
        return _results.result_from_raw(output, self.job, self.client.cipher)
