"""Market files and batch lines that the tests of batch files and of the command line share."""

import json

import vorq_fast as vf
from common import CHAIN_BODY, CHAT, PROVIDER
from vorq_fast.batch import Market

ASK_ROW = {
    "model_id": 3,
    "provider_id": 7,
    "box_key": "0x" + PROVIDER.public_key,
    "rate_in": "0.05",
    "rate_out": "0.40",
}


def market_json(ask=(), **top):
    fees = {"fee_bps": 100, "gas_fee": "0.003"}
    market = {"network": CHAIN_BODY, "fees": fees, "asks": {"chat": ASK_ROW | dict(ask)}}
    return json.dumps(market | top).encode()


def market(ask=(), **top):
    return Market.from_json(market_json(ask, **top))


MARKET = market()
PRIVATE_NETWORK = {"private": "gateway.example"}


def line(custom_id=None, url="/v1/chat/completions", request=CHAT, **body):
    row = {"custom_id": custom_id, "url": url, "body": {"model": "chat", **request, **body}}
    return json.dumps(row, ensure_ascii=False).encode() + b"\n"


def rows(path):
    return [json.loads(each) for each in path.read_bytes().splitlines()]


def opened(path):
    """The orders of a file, as their provider reads them."""
    return vf.open_orders(rows(path), MARKET.network, PROVIDER)


def names(folder):
    return sorted(path.name for path in folder.iterdir())
