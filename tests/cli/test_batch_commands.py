"""`vorq-fast quote`, `sign` and `verify`, when all goes well and when the input is bad."""

import json

import pytest

import vorq_fast as vf
from batch_files import ASK_ROW, PRIVATE_NETWORK, line, market_json, names, opened
from command import MARKET_OPTION, SIGN, run
from common import ASK, BUILDER, CHAT, ED25519, ED25519_KEY, WALLET

pytestmark = pytest.mark.usefixtures("folder")

QUOTE = BUILDER.quote(CHAT, ASK)
USD = vf.format_usd(2 * QUOTE.amount)
TOTALS = {
    "orders": 2,
    "units_in": 2 * QUOTE.units.units_in,
    "units_out": 1024,
    "amount": 2 * QUOTE.amount,
    "amount_usd": USD,
    "charge": 2 * QUOTE.cap,
    "charge_usd": vf.format_usd(2 * QUOTE.cap),
    "fee": 2 * QUOTE.fee,
    "fee_usd": vf.format_usd(2 * QUOTE.fee),
    "gas_fee": 6000,
    "gas_fee_usd": "0.006",
}
REPORT = TOTALS | {"models": {"chat": TOTALS}}


def test_version():
    assert run("--version") == (0, f"vorq-fast {vf.__version__}\n", "")


def test_quote_needs_no_key():
    code, out, err = run(f"quote requests.jsonl {MARKET_OPTION} --json", env={})
    assert (code, json.loads(out), err) == (0, REPORT, "")


def test_the_table_shows_charge_fee_and_gas_apart():
    header, _, total, _ = run(f"quote requests.jsonl {MARKET_OPTION}")[1].splitlines()
    assert header.split()[-6:] == ["charge", "fee", "gas", "worst", "case", "(USD)"]
    assert total.split()[-4:] == ["0.000412", "0.000004", "0.006000", "0.006416"]


@pytest.mark.parametrize("command", ["quote", "sign -o orders.jsonl"])
def test_words_can_be_taken_as_they_are(command):
    command += f" - {MARKET_OPTION}"
    assert "line 1: body.n: " in run(command, line(n=4))[2]
    assert run(f"{command} --no-respell", line(n=4))[0] == 0


def test_sign_then_verify(folder):
    code, out, err = run(f"{SIGN} -o orders.jsonl --threads 2")
    assert (code, err) == (0, "") and WALLET.address in out
    assert [order.custom_id for order in opened(folder / "orders.jsonl")] == ["a", "b"]
    code, out, err = run(f"verify orders.jsonl {MARKET_OPTION}", env={})
    *_, total, closing = out.splitlines()
    assert total.split()[:4] == ["total", "2", str(TOTALS["units_in"]), "1,024"]
    assert (code, closing, err) == (0, f"Verified 2 orders: at most ${USD} with fees.", "")
    code, out, err = run(f"verify orders.jsonl orders.jsonl {MARKET_OPTION}")
    assert (code, out, err.count(" of orders.jsonl (in orders.jsonl)")) == (1, "", 2)


def test_a_pipeline_carries_only_orders(folder):
    code, orders, report = run(f"sign - {MARKET_OPTION} -o - --json --manifest m", line() * 2)
    written = {"files": [], "manifest": "m", "bad_lines": 0, "set_aside": None}
    assert (code, json.loads(report)) == (0, REPORT | written | {"owner": WALLET.address})
    code, out, _ = run(f"verify - {MARKET_OPTION} --json", orders.encode())
    assert (code, json.loads(out)) == (0, REPORT)
    assert names(folder) == ["m", "market.json", "requests.jsonl"]


def test_a_private_network(folder):
    (folder / "market.json").write_bytes(market_json(network=PRIVATE_NETWORK))
    assert "VORQ_ED25519_KEY: is not set" in run(SIGN)[2]
    assert run(f"{SIGN} -o o", env={"VORQ_ED25519_KEY": ED25519_KEY.hex()})[0] == 0
    verify = f"verify o {MARKET_OPTION}"
    code, _, err = run(verify)
    assert code == 1 and "--owner" in err
    assert run(f"{verify} --owner {WALLET.address}")[0] == 1
    assert run(f"{verify} --owner {WALLET.address} --owner {ED25519.address}")[0] == 0


def test_every_bad_line_is_reported_and_no_order_comes_out():
    data = line() + line() + b'{"body": private words}\n' + line(max_tokens=10**6)
    code, out, err = run(f"sign - {MARKET_OPTION} --max-amount 0.01", data)
    assert (code, out) == (1, "")
    third, fourth, closing = err.splitlines()
    assert third == "line 3: not valid JSON: expected value at column 10"
    assert fourth.startswith("line 4: ")
    assert closing.startswith("vorq-fast: 2 bad lines, so nothing was written")


def test_errors_in_json():
    code, out, err = run(f"quote - {MARKET_OPTION} --json", line(model="other"))
    errors = [json.loads(each)["error"] for each in err.splitlines()]
    assert (code, out) == (1, "")
    assert [(each["code"], each["line"], each["path"]) for each in errors] == [
        ("unknown_model", 1, "body.model"),
        ("bad_lines", None, None),
    ]


def test_setting_aside_goes_on(folder):
    code, out, err = run(f"sign - {MARKET_OPTION} -o o --set-aside bad", b"{\n" + line())
    assert (code, err[:7], (folder / "bad").read_bytes()) == (0, "line 1:", b"{\n")
    assert "Set 1 bad line aside in bad" in out


def test_only_force_overwrites_and_never_an_input(folder):
    (folder / "o").write_bytes(b"earlier")
    assert run(f"{SIGN} -o o") == (1, "", "vorq-fast: o already exists (--force replaces it)\n")
    assert run(f"{SIGN} -o o --force")[0] == 0
    assert len(opened(folder / "o")) == 2
    run("keygen -o key")
    for name in ("key", "market.json", "requests.jsonl"):
        assert "is an input" in run(f"{SIGN} --key-file key -o {name} --force")[2]


def test_a_models_name_cannot_steer_the_terminal(folder):
    name = "\x1b[2J模型"
    (folder / "market.json").write_bytes(market_json(asks={name: ASK_ROW}))
    _, out, _ = run(f"quote - {MARKET_OPTION}", line(model=name), env={"PYTHONIOENCODING": "ascii"})
    assert r"\x1b[2J\u6a21\u578b" in out


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ("", 2, "COMMAND"),
        ("sign requests.jsonl", 2, "--market"),
        (f"{SIGN} --threads 0", 2, "--threads"),
        (f"{SIGN} --max-amount 1e3", 1, "--max-amount: "),
        (f"{SIGN} -o no/orders.jsonl", 1, "orders.jsonl: No such file"),
        (f"quote missing.jsonl {MARKET_OPTION}", 1, "missing.jsonl: No such file"),
        ("quote market.json --market requests.jsonl", 1, "(in requests.jsonl)"),
    ],
)
def test_a_mistake_is_named(words, code, said):
    got, out, err = run(words)
    assert (got, out) == (code, "")
    assert said in err.splitlines()[-1]
