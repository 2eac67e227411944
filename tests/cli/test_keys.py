"""Making and reading keys on the command line, and never showing one."""

import json
import os
import stat

import pytest

import vorq_fast as vf
from batch_files import names
from command import MARKET_OPTION, SIGN, run
from common import WALLET, WALLET_KEY

pytestmark = pytest.mark.usefixtures("folder")

DIGITS = WALLET_KEY.removeprefix("0x")


def shows_key(text):
    return any(DIGITS[at : at + 6] in text for at in range(len(DIGITS) - 5))


@pytest.mark.parametrize(
    ("kind", "member", "public"),
    [
        ("wallet", "address", lambda secret: vf.WalletSigner(secret).address),
        ("ed25519", "address", lambda secret: vf.Ed25519Signer(secret).address),
        ("box", "box_key", lambda secret: "0x" + vf.BoxKey(secret).public_key),
    ],
)
def test_keygen_shows_only_the_public_half(kind, member, public, folder):
    code, out, err = run(f"keygen --type {kind} -o key --json", umask=0)
    secret = (folder / "key").read_text()
    assert (code, json.loads(out)[member], err) == (0, public(secret), "")
    assert secret[2:20] not in out
    assert os.name == "nt" or stat.S_IMODE((folder / "key").stat().st_mode) == 0o600


def test_keygen_never_overwrites(folder):
    (folder / "key").write_text("earlier")
    assert run("keygen -o key") == (1, "", "vorq-fast: key already exists\n")
    assert (folder / "key").read_text() == "earlier"
    assert names(folder) == ["key", "market.json", "requests.jsonl"]


def test_keygen_prints_a_secret_only_when_asked():
    assert run("keygen")[:2] == (2, "")
    (_, first, err), (_, second, _) = run("keygen -o -"), run("keygen -o -")
    assert vf.WalletSigner(first).address in err
    assert first != second


def test_a_key_file_from_windows_wins_over_the_environment(folder):
    (folder / "key").write_bytes(f"\ufeff{DIGITS}\r\n".encode())
    _, out, _ = run(f"{SIGN} --key-file key -o o --json", env={"VORQ_WALLET_KEY": "11" * 32})
    assert json.loads(out)["owner"] == WALLET.address


@pytest.mark.parametrize("key", [DIGITS[:-1], f'"{DIGITS}"'])
def test_a_broken_key_is_refused_unseen(key, folder):
    (folder / "key").write_text(key)
    for (code, out, err), place in [
        (run(SIGN, env={"VORQ_WALLET_KEY": key}), "VORQ_WALLET_KEY"),
        (run(f"{SIGN} --key-file key"), "--key-file"),
    ]:
        assert (code, out) == (1, "")
        assert f"{place}: must be" in err and not shows_key(err)


@pytest.mark.parametrize(
    "words",
    [
        "KEY",
        f"{SIGN} KEY",
        f"{SIGN} --key KEY",
        f"{SIGN} --private-key=KEY",
        f"{SIGN} -kKEY",
        f"{SIGN} --key-file KEY",
        f"{SIGN} --key-file KEY --json",
        f"{SIGN} --force=KEY",
        f"sign KEY {MARKET_OPTION}",
        "sign requests.jsonl --market KEY",
        f"verify requests.jsonl {MARKET_OPTION} --owner KEY",
        "keygen -o key --type KEY",
    ],
)
def test_a_key_pasted_as_an_argument_is_not_echoed(words):
    code, out, err = run(words.replace("KEY", WALLET_KEY[:-1]))
    assert code in (1, 2) and not shows_key(out + err)


def test_a_recovery_phrase_is_not_echoed():
    code, _, err = run(f"{SIGN} --key abandon ability able")
    assert code == 2 and "abandon" not in err


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("\r\n", "empty"),
        (json.dumps({"crypto": {"ciphertext": DIGITS}, "version": 3}), "keystore"),
        ("abandon " * 11 + "about", "mnemonic"),
        (WALLET.address, "address"),
    ],
)
def test_a_file_that_is_no_key_is_named_and_not_shown(text, word, folder):
    (folder / "key").write_text(text)
    code, _, err = run(f"{SIGN} --key-file key")
    assert code == 1 and word in err
    assert not shows_key(err) and "abandon" not in err and WALLET.address[2:12] not in err
