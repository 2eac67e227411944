"""The gateway example, under gunicorn with two workers that are forked after it has loaded."""

import importlib
import json
import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import httpx
import pytest

import vorq_fast as vf
from common import ASK, BUILDER, CHAIN, CHAT, FEES, PROVIDER, ROOT, WALLET, WALLET_KEY
from vorq_fast.metering import Ledger

pytest.importorskip("fcntl", reason="gunicorn runs on Unix only")

BODY = json.dumps(CHAT).encode()
AMOUNT = BUILDER.quote(CHAT, ASK).amount
BUDGETS = {"rich": 10**9, "tight": 100 * AMOUNT + AMOUNT // 2, "broke": 0}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    market = json.loads((ROOT / "examples/market.json").read_bytes())
    for ask in market["asks"].values():
        ask["box_key"] = PROVIDER.public_key
    (folder / "market.json").write_text(json.dumps(market))
    with ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).syspath_prepend(ROOT / "benches")
        ledger = stack.enter_context(Ledger(folder / "ledger.db"))
        ledger.credit_many((name, name, budget) for name, budget in BUDGETS.items())
        keys = {f"{name}-key": name for name in BUDGETS}
        serve = importlib.import_module("gateway_server").serve
        port = stack.enter_context(
            serve("gateway:app", folder, folder / "market.json", WALLET_KEY, keys)
        )
        # A new connection for each request lets either worker take it.
        limits = httpx.Limits(max_keepalive_connections=0)
        url = f"http://127.0.0.1:{port}/orders/"
        http = httpx.Client(base_url=url, limits=limits, timeout=60, trust_env=False)
        stack.enter_context(http)

        def post(content=BODY, model="chat-small", tenant="rich", headers=None):
            key = {"Authorization": f"Bearer {tenant}-key"}
            return http.post(model, content=content, headers=key if headers is None else headers)

        yield SimpleNamespace(post=post, ledger=ledger, port=port, folder=folder)
    log = (folder / "server.log").read_text()
    assert log.count("Booting worker") == 2 and "Traceback" not in log


def refusal(answer):
    error = answer.json()["error"]
    return answer.status_code, error["code"], error["path"]


def test_racing_requests_get_distinct_valid_orders_and_spend_no_more_than_the_budget(gateway):
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda _: gateway.post(tenant="tight"), range(150)))
    refused = [refusal(answer) for answer in answers if not answer.is_success]
    assert refused == [(402, "insufficient_funds", "amount")] * 50

    bodies = [answer.content for answer in answers if answer.is_success]
    orders = vf.open_orders(bodies, CHAIN, PROVIDER, owners=[WALLET.address], fees=FEES, ask=ASK)
    assert [order.input for order in orders] == [CHAT] * 100
    containers = [vf.Order(body, CHAIN, FEES).container for body in bodies]
    ephemeral_keys, nonces = {c[1:33] for c in containers}, {c[81:105] for c in containers}
    assert len(ephemeral_keys) == len(nonces) == 100

    holds = {hold.id: hold.amount for hold in gateway.ledger.open_holds(account="tight")}
    assert holds == {order.job_id: order.amount for order in orders} and len(holds) == 100
    assert gateway.ledger.available("tight") == AMOUNT // 2
    assert gateway.ledger.check().credited == sum(BUDGETS.values())


@pytest.mark.parametrize(
    ("model", "request_", "units_out"),
    [
        ("embed", {"input": "a river"}, 0),
        ("image", {"prompt": "a river", "width": 512, "height": 256}, 131_072),
        ("video", {"prompt": "a river", "resolution": "480p", "duration": 2}, 819_840),
        ("chat-small", {"input": "x" * 8_000_000}, 4096),
    ],
)
def test_each_model_has_its_own_meter(gateway, model, request_, units_out):
    order = vf.verify_order(gateway.post(json.dumps(request_), model).content, CHAIN, fees=FEES)
    assert order.terms.units_out == units_out
    assert gateway.ledger.hold(order.job_id).amount == order.amount


OVERSIZED = b'{"input": "' + b"x" * (8 << 20) + b'"}'
GROWS_WHEN_WRITTEN = b'{"input": [' + b"1e15," * 1_000_000 + b"0]}"

REFUSALS = {
    "no key": ({"headers": {}}, 401, "unknown_key", None),
    "a wrong key": ({"tenant": "nobody"}, 401, "unknown_key", None),
    "a name for a key": ({"headers": {"Authorization": "Bearer rich"}}, 401, "unknown_key", None),
    "no budget": ({"tenant": "broke"}, 402, "insufficient_funds", "amount"),
    "no such model": ({"model": "other"}, 404, "unknown_model", None),
    "no body": ({"content": b""}, 400, "invalid_json", None),
    "cut short": ({"content": b'{"input": "private'}, 400, "invalid_json", None),
    "no object": ({"content": b'["private"]'}, 400, "not_an_object", None),
    "a bad ceiling": ({"content": b'{"max_tokens": 0}'}, 400, "invalid_field", "max_tokens"),
    "another meter": (
        {"content": b'{"input": "private", "width": 2}'},
        400,
        "wrong_shape",
        "width",
    ),
    "too dear": ({"content": b'{"max_tokens": 20000000}'}, 400, "over_max_amount", None),
    "oversized": ({"content": OVERSIZED}, 413, "too_large", None),
    "oversized in chunks": ({"content": [OVERSIZED]}, 413, "too_large", None),
    "oversized once sealed": ({"content": GROWS_WHEN_WRITTEN}, 413, "too_large", None),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refusal_holds_no_money_and_shows_no_prompt(gateway, case):
    options, *expected = REFUSALS[case]
    before = gateway.ledger.check()
    answer = gateway.post(**options)
    assert refusal(answer) == tuple(expected) and "private" not in answer.text
    assert gateway.ledger.check() == before


def test_a_tenant_who_hangs_up_halfway_is_not_charged(gateway):
    before = gateway.ledger.check()
    with socket.create_connection(("127.0.0.1", gateway.port), 60) as connection:
        connection.sendall(
            b"POST /orders/chat-small HTTP/1.1\r\nHost: gateway\r\nContent-Length: 1000\r\n"
            b"Authorization: Bearer rich-key\r\n\r\n" + BODY
        )
        connection.shutdown(socket.SHUT_WR)
        assert b" 200 " not in connection.recv(100)
    assert gateway.ledger.check() == before


def test_waiting_for_the_ledger_holds_up_no_other_answer(gateway):
    with closing(sqlite3.connect(gateway.folder / "ledger.db")) as db, ThreadPoolExecutor() as pool:
        db.execute("BEGIN IMMEDIATE")
        waiting = []
        for _ in range(4):  # Enough to stop both workers, if they waited on their loops.
            waiting.append(pool.submit(gateway.post))
            time.sleep(0.05)
        assert gateway.post(b"{").status_code == 400
        assert not any(request.done() for request in waiting)
        db.rollback()
    assert all(request.result().is_success for request in waiting)


def test_no_order_leaves_while_the_ledger_fails(gateway):
    with closing(sqlite3.connect(gateway.folder / "ledger.db", isolation_level=None)) as db:
        db.execute("ALTER TABLE vorq_ledger RENAME TO aside")
        answer = gateway.post()
        db.execute("ALTER TABLE aside RENAME TO vorq_ledger")
    assert refusal(answer) == (503, "ledger_unavailable", None) and "ledger.db" not in answer.text
    assert gateway.post().is_success
