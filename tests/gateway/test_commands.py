"""`vorq-fast tenant`, `serve --sandbox`, and the app inside another."""

import asyncio
import csv
import json

import httpx
import pytest
from fastapi import FastAPI

import command
from common import WALLET, refused
from gateway.rig import CHAT, chat
from vorq_fast.cli import main
from vorq_fast.exchange import Exchange
from vorq_fast.gateway import Gateway, Tenants
from vorq_fast.metering import Ledger
from vorq_fast.sandbox import Sandbox


@pytest.fixture
def tenant(place, capfd):
    """Runs the command, and gives its JSON, its error's code, or else its text."""

    def run(*words):
        code = main(["tenant", *words, "--store", place])
        out, err = capfd.readouterr()
        if "--json" not in words:
            return out
        return json.loads(err)["error"]["code"] if code else json.loads(out)

    return run


def test_a_tenants_life(tenant, place):
    first = tenant("add", "acme", "--credit", "2.50", "--json")
    assert tenant("add", "acme", "--credit", "9", "--json") == "id_conflict"
    for credited in (True, False):
        report = tenant("credit", "acme", "1", "--id", "=invoice", "--json")
        assert (report["credited"], report["available"]) == (credited, 3_500_000)
    with Ledger(place) as ledger:
        ledger.reserve_many([("paid", "acme", 9000), ("open", "acme", 1000)])
        ledger.settle("paid", 3500)
    tenant("revoke", "acme")
    assert tenant("list").split()[-4:] == ["acme", "revoked", "3.4955", "0.001"]
    assert tenant("add", "acme").strip() not in ("", first["key"])
    [row] = tenant("list", "--json")["tenants"]
    assert (row["revoked_at"], row["available"]) == (None, 3_495_500)

    _, _, invoice, charge = csv.reader(tenant("statement", "acme", "--csv").splitlines())
    assert (invoice[2], charge[1:]) == (
        "'=invoice",
        ["charge", "paid", "gateway", "-3500", "3496500"],
    )
    assert tenant("statement", "acme").split()[-2:] == ["-0.0035", "3.4965"]
    assert tenant("statement", "gateway", "--json")["closing"] == 3500
    assert tenant("statement", "acme", "--to", "2001-01-01", "--json")["entries"] == []


def test_mistakes_change_nothing(tenant):
    tenant("add", "a\x1b[2J")
    for code, *words in [
        ("unknown_tenant", "credit", "acm", "5"),
        ("unknown_tenant", "revoke", "acm"),
        ("unknown_tenant", "statement", "acm"),
        ("invalid_usd", "add", "acme", "--credit", "$5"),
        ("invalid_field", "add", "gateway"),
        ("invalid_field", "add", " "),
        ("invalid_field", "add", "acme\r"),
    ]:
        assert tenant(*words, "--json") == code
    assert [line.split()[0] for line in tenant("list").splitlines()] == ["Tenant", "a\\x1b[2J"]


def test_a_store_must_be_named_rightly(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for words in ("tenant list --store typo.db", "tenant add a --store $STORE", "serve"):
        assert main(words.split()) == 1
        assert "--store" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_a_wrong_option_of_serve_is_named(capsys):
    for option in ("--tries 0", "--keep -1", "--max-body 0", "--spread -1"):
        assert main(f"serve --sandbox --port 0 {option}".split()) == 1
        assert f"vorq-fast: {option.split()[0]}: " in capsys.readouterr().err


def test_serve_with_a_sandbox_prints_a_call_that_works(capsys):
    with command.start("serve --sandbox --port 0", env={}) as process:
        try:
            lines = [process.stdout.readline().decode() for _ in range(6)]
            exec("".join(lines[-3:]), namespace := {})
            namespace["client"].close()
        finally:
            process.terminate()
        assert process.wait(60) == 0
        [line] = process.stderr.read().decode().splitlines()
    assert 'tenant="(sandbox)" model="chat-small" status=completed' in line
    assert "Made-up" in capsys.readouterr().out


@pytest.mark.parametrize("opened", [False, True], ids=["opens itself", "opened by its owner"])
def test_mounted_in_an_app_that_passes_no_lifespan(opened, tmp_path):
    with Ledger(tmp_path / "store.db") as ledger:
        key = Tenants(ledger).add("acme", 1_000_000)

    async def call(box):
        exchange = Exchange(WALLET, box.url, tmp_path / "store.db", box.storage, poll=0.05)
        if opened:
            await exchange.__aenter__()
        outer = FastAPI()
        outer.mount("/llm", gateway := Gateway(exchange))
        options = {"base_url": "http://app/llm", "headers": {"authorization": f"Bearer {key}"}}
        async with httpx.AsyncClient(transport=httpx.ASGITransport(outer), **options) as http:
            short = await http.post(CHAT, json=chat())
            box.fund(WALLET.address, "1")
            await exchange.balance()
            answers = await asyncio.gather(*(http.post(CHAT, json=chat()) for _ in range(3)))
        await gateway.aclose()
        assert exchange.is_open == opened
        if opened:
            await exchange.__aexit__(None, None, None)
        return short, answers

    with Sandbox() as box:
        short, answers = asyncio.run(call(box))
    # The wallet's balance is the operator's to mend, and its size is no tenant's business.
    assert (short.status_code, short.json()["error"]["code"]) == (503, "insufficient_balance")
    assert not any(map(str.isdigit, short.json()["error"]["message"]))
    assert [answer.status_code for answer in answers] == [200] * 3


def test_wrong_arguments():
    with refused("invalid_field", "exchange"):
        Gateway("http://127.0.0.1")
    with refused("invalid_field", "ledger"):
        Tenants("store.db")
