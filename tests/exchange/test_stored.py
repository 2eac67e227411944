"""What releases have stored keeps its meaning: keys, open jobs, and encrypted requests."""

import hashlib
import sqlite3
import time
import urllib.request
from contextlib import closing

import pytest

import vorq_fast as vf
from common import ROOT, WALLET, refused
from coordinator import chain_of
from exchange.venues import CREDIT, OWNER, assert_books_agree, chat, outcomes_of
from vorq_fast._core import StoreKey

MODEL = "chat-small"
SCHEMA = {"name": "s", "schema": {"properties": {"reasoning": {}, "answer": {}}}}


class Format2:
    """Writes rows as version 0.2.0 did."""

    def __init__(self, outsider, exchange, ask, fees):
        self._outsider, self.builder = outsider, vf.OrderBuilder(WALLET, exchange.network, fees)
        self._ask = ask
        name = f"{exchange.network.chain_id} {exchange.network.job_registry} {OWNER}".lower()
        self._wallet = int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])
        script = (ROOT / "tests/store/format_2.sql").read_text(encoding="utf-8")
        for statement in script[: script.index("INSERT INTO vorq_accounts")].split(";")[:-1]:
            outsider.execute(statement)
        self.insert("vorq_wallets", id=self._wallet, owner=OWNER, decimals=6)
        self.insert("vorq_credits", id="opening", account="ada", amount=CREDIT, created_at=0)
        self.insert("vorq_accounts", account="ada", available=CREDIT, held=0)

    def insert(self, table, **row):
        mark = "?" if "sqlite" in type(self._outsider).__module__ else "%s"
        sql = f"INSERT INTO {table} ({','.join(row)}) VALUES ({','.join([mark] * len(row))})"
        self._outsider.execute(sql, list(row.values()))

    def job(self, key, fingerprint=b"", **columns):
        order, now = self.builder.build(chat(key), self._ask), time.time()
        terms, fees, amount = order.terms, order.fees, order.amount
        row = {"key": key, "id": order.job_id, "wallet": self._wallet, "fingerprint": fingerprint}
        row |= {"account": "ada", "payee": "gateway", "markup_bps": 0, "model": MODEL}
        row |= {"endpoint": "", "sla_secs": terms.sla_secs, "provider": terms.designated}
        row |= {"rate_in": terms.rate_in, "rate_out": terms.rate_out, "size": len(order.body)}
        row |= {"amount": amount, "max_amount": 10**7, "created_at": now}
        row |= {"claim_by": terms.expires_at, "expires_at": terms.expires_at}
        self.insert("vorq_jobs", **row | columns)
        self.insert("vorq_orders", key=key, fee_bps=100, gas_fee=fees.gas_fee, body=order.body)
        hold = {"reserved": amount, "amount": amount, "created_at": now, "state": "open"}
        self.insert("vorq_holds", id=order.job_id, account="ada", **hold)
        sql = f"UPDATE vorq_accounts SET available = available - {amount}, held = held + {amount}"
        self._outsider.execute(sql)
        return order


async def format_2(venue, outsider):
    async with venue.open() as exchange:
        return Format2(outsider, exchange, (await exchange.asks(MODEL))[0], await exchange.fees())


def post(venue, order):
    request = urllib.request.Request(f"{venue.server.url}/v1/jobs", order.body)
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()


async def test_open_jobs_of_format_2_are_finished_in_every_stage_and_bought_once(
    sandbox, place, outsider
):
    sandbox.fund()
    store, line, orders = await format_2(sandbox, outsider), {"endpoint": "/v1/responses"}, {}
    for name, columns in {
        "new": {},
        "new line": line,
        "in doubt": {"doubt_until": time.time() + 600},
        "sent": {"stage": "sent"},
        "uploaded": {"stage": "sent", "file": "file-gone", **line},
        "filed": {"stage": "filed", "file": "file-gone", **line},
    }.items():
        orders[name] = store.job(name, **columns)
        orders[f"{name}, arrived"] = store.job(f"{name}, arrived", **columns)
        post(sandbox, orders[f"{name}, arrived"])
    for stage in ("doubtful", "queued", "in_progress"):
        orders[stage] = store.job(stage, stage=stage)
        post(sandbox, orders[stage])
    store.job("stopped", stop="cancelled")
    async with sandbox.open(place) as exchange:
        ended = await outcomes_of([await exchange.job(key) for key in orders])
        assert [done.result.job_id for done in ended] == [each.job_id for each in orders.values()]
        assert (await (await exchange.job("stopped")).wait()).error.code == "cancelled"
        assert (await exchange.job("queued")).order.body == orders["queued"].body
        assert_books_agree(exchange.ledger, sandbox)
    assert sandbox.runs() == dict.fromkeys(orders, 1)


async def test_a_job_of_format_2_that_gas_strands_ends_unpaid(sandbox, place, outsider):
    sandbox.fund()
    sandbox.pause()
    post(sandbox, (await format_2(sandbox, outsider)).job("k", stage="queued"))
    sandbox.set_gas("0.004")
    async with sandbox.open(place) as exchange:
        assert (await (await exchange.job("k")).wait()).error.code == "gas_changed"
        assert_books_agree(exchange.ledger, sandbox)


async def test_the_rates_that_format_2_last_paid_are_remembered(sandbox, place, outsider):
    ended = {"stage": "completed", "ending": 1, "rate_in": 1, "rate_out": 1}
    (await format_2(sandbox, outsider)).job("k", **ended)
    async with sandbox.open(place) as exchange:
        with refused("rate_too_high"):
            await exchange.submit(MODEL, chat())


def line(**members):
    body = {"model": MODEL, "messages": [{"role": "user", "content": "Hi"}], **members}
    return vf.parse_lines([{"custom_id": "c", "url": "/v1/chat/completions", "body": body}])[0]


FORMAT = {"type": "json_schema", "json_schema": SCHEMA}
LIMITS = {"window": "async", "max_rate_in": "9.50", "provider": 7}
SEALING = {"units_out": 9, "expect": "text", "respell": False}


@pytest.mark.parametrize(
    ("fingerprint", "many", "request_", "options"),
    [
        ("c3d764948462b6857863f4cd9734180b", False, "Hi", {}),
        (
            "649361fa426f11bbc269afab20f6f51f",
            False,
            {"input": "Hi", "response_format": FORMAT, "logit_bias": {10: 1, 9: 2}},
            LIMITS | SEALING,
        ),
        ("75d71341c1ec629e031c8d155169d7d9", False, line(max_rate_out="9"), {}),
        ("5f549ee5f9abed6e86d67ea5d984a00f", True, line(max_rate_out="9"), {}),
        ("e8417e3cf6750c754e0a7fd4b563a33a", False, {"input": "", "guided_choice": ["a"]}, {}),
    ],
    ids=["text", "schema", "line", "line among many", "now refused"],
)
async def test_a_key_that_version_0_2_0_stored_finds_its_job(
    sandbox, tmp_path, fingerprint, many, request_, options
):
    with closing(sqlite3.connect(tmp_path / "db", isolation_level=None)) as outsider:
        order = (await format_2(sandbox, outsider)).job("k", bytes.fromhex(fingerprint))
    async with sandbox.open(tmp_path / "db") as exchange:
        if many:
            (job,) = await exchange.submit_many(MODEL, [request_], ["k"], **options)
        else:
            job = await exchange.submit(MODEL, request_, "k", **options)
        assert (job.id, job.new) == (order.job_id, False)


def test_a_stored_request_opens_and_gives_the_same_later_order():
    stored = bytes.fromhex(
        "478f4c8683149bed123af5a7d49914ecf29ca3a408c40d9956b972c1295bf45709f41b375ff37b09"
        "f492968a81326e1a75a3b8bbb0ae03990be001c164e5dd26353909e04fb48039fd64e8a0975334"
    )
    key, request = StoreKey(WALLET), b'{"input":"Hi"}'
    assert key.decrypt("0x01", stored) == b"[null, null, true, null]\n" + request
    with refused("decrypt_failed"):
        key.decrypt("0x02", stored)
    network = vf.Network.from_wire(chain_of(31337, "0x" + "ab" * 20, "T"), "0.3.1")
    builder = vf.OrderBuilder(WALLET, network, vf.Fees(0, "0"))

    def build(request=request, label=b"0x01 0", secret="11" * 32, rate="1"):
        ask = vf.Ask(1, 7, vf.BoxKey(secret), vf.Rates(rate, rate))
        return key.build(builder, [(request, ask, label, (None,) * 4, True)], 1_800_000_000)[0]

    frozen = "0xd280bac22f3ed93b22dd3f409fea633ba5e260cca2c60f127bdf27265b01aeab"
    assert build().job_id == build(rate="2").job_id == frozen
    others = [build(b'{"input":"Ho"}'), build(label=b"0x01 1"), build(secret="22" * 32)]
    # The one-time key and the nonce of each container.
    for start, end in ((1, 33), (81, 105)):
        assert len({order.container[start:end] for order in (build(), *others)}) == 4
