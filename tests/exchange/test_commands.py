"""`vorq-fast market`, `balance`, `deposit` and `withdraw`."""

import json

from command import run
from common import ROOT, WALLET_KEY
from exchange.venues import OWNER
from vorq_fast.market import Market


def test_a_market_file_needs_no_key_and_replaces_only_a_market_file(sandbox, tmp_path):
    env, target = {"VORQ_EXCHANGE_URL": sandbox.server.url}, tmp_path / "market.json"
    code, out, _ = run("market --window async", env=env)
    assert code == 0 and Market.from_json(out.encode()).asks["chat-small"].sla_secs == 3600
    target.write_text(WALLET_KEY)
    code, _, err = run(f"market -o {target}", env=env)
    assert code == 1 and "not a market file" in err and target.read_text() == WALLET_KEY
    target.write_text(out)
    assert run(f"market -o {target}", env=env)[0] == 0
    market, example = Market.load(target), Market.load(ROOT / "examples/market.json")
    assert (market.network.rules, market.fees) == (example.network.rules, example.fees)
    assert market.asks["chat-small"].rates == example.asks["chat-small"].rates


def test_money_goes_in_and_out(sandbox):
    at = f"--exchange {sandbox.server.url}"
    code, out, _ = run(f"deposit 20 {at}")
    assert code == 0 and "available: $19.998" in out
    assert run(f"withdraw 5 {at}")[0] == 0
    shown = json.loads(run(f"balance --json {at}")[1])
    assert (shown["owner"], shown["available"]) == (OWNER, 14_998_000)
    code, _, err = run(f"withdraw 100 --json {at}")
    assert (code, json.loads(err)["error"]["code"]) == (1, "insufficient_balance")


def test_there_is_no_default_exchange():
    code, _, err = run("balance", env={"VORQ_WALLET_KEY": WALLET_KEY, "VORQ_EXCHANGE_URL": ""})
    assert code == 1 and "--exchange" in err
