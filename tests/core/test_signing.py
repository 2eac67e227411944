"""Keys and signatures: published vectors, other libraries' answers, and what must stay secret."""

import copy
import json
import pickle
import re
import traceback

import nacl.signing
import pytest
from eth_account import Account
from eth_account.messages import encode_typed_data
from sha3 import keccak_256

import vorq_fast as vf
from common import (
    ASK,
    CHAIN,
    CHAT,
    ED25519,
    FEES,
    PREPAID,
    PRIVATE,
    VECTORS,
    WALLET,
    WALLET_KEY,
    chain_body,
    refused,
)
from vorq_fast import reference

GROUP_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141
ED25519_ORDER = 2**252 + 27742317777372353535851937790883648493

# RFC 8032, section 7.1, tests 1 to 3: secret, public key, message, and the signature's halves.
RFC_8032 = [
    (
        "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60",
        "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a",
        "",
        "e5564300c360ac729086e2cc806e828a84877f1eb8e5d974d873e06522490155"
        "5fb8821590a33bacc61e39701cf9b46bd25bf5f0595bbe24655141438e7a100b",
    ),
    (
        "4ccd089b28ff96da9db6c346ec114e0f5b8a319f35aba624da8cf6ed4fb8a6fb",
        "3d4017c3e843895a92b70aa74d1b7ebc9c982ccf2ec4968cc0cd55f12af4660c",
        "72",
        "92a009a9f0d4cab8720e820b5f642540a2b27b5416503f8fb3762223ebdb69da"
        "085ac1e43e15996e458f3613d0f11d8c387b2eaeb4302aeeb00d291612bb0c00",
    ),
    (
        "c5aa8df43f9f837bedb7442f31dcb7b166d38535076f094b85ce3a2e0b4458f7",
        "fc51cd8e6218a1a38da47ed00230f0580816ed13ba3303ac5deb911548908025",
        "af82",
        "6291d657deec24024827e69c3abe01a30ce548a284743a445e3680d7db5ac3ac"
        "18ff9b538d16f290ae67f760984dc6594a7c15e9716ed28dc027beceea1ec40a",
    ),
]


def test_vorqs_published_signatures():
    order, cancel, payment, login = VECTORS["signatures"]
    body = chain_body(registry=order["domain"]["verifyingContract"])
    network = vf.Network.from_wire(body, rules="0.2.0")
    terms, job_id = vf.Terms(*order["message"].values()), order["job_id"]
    assert (WALLET.address, terms.job_id(WALLET.address)) == (order["signer"], job_id)
    assert [
        WALLET.sign_order(terms, network),
        WALLET.sign_cancel(job_id, cancel["message"]["issuedAt"], network),
        WALLET.sign_payment(job_id, payment["message"]["value"], terms.expires_at, network),
        WALLET.sign_login(login["message"]["nonce"], login["domain"]["chainId"]),
    ] == [case["signature"] for case in VECTORS["signatures"]]


def typed(name, domain, *values):
    """The EIP-712 message of one of the published types, encoded by eth-account."""
    members = VECTORS["typehashes"][name]["type"].removeprefix(name).strip("()").split(",")
    fields = [dict(zip(("type", "name"), member.split(), strict=True)) for member in members]
    message = dict(zip((field["name"] for field in fields), values, strict=True))
    keys = ("name", "version", "chainId", "verifyingContract")
    return encode_typed_data(dict(zip(keys, domain, strict=True)), {name: fields}, message)


def signed(message):
    return "0x" + bytes(Account.sign_message(message, WALLET_KEY).signature).hex()


def test_one_signer_under_two_token_names():
    for token in ("USDC", "USD Coin", "USDC"):
        body = chain_body(token=token)
        network, job_id = vf.Network.from_wire(body), b"\x07" * 32
        domain = (token, "2", 84532, body["contracts"]["usdc"])
        values = (WALLET.address, network.job_registry, 3208, 0, 1001, job_id)
        expected = signed(typed("ReceiveWithAuthorization", domain, *values))
        assert WALLET.sign_payment(job_id, 3208, 1000, network) == expected


def test_deposits_and_withdrawals_exist_only_under_the_prepaid_rules():
    token = ("USD Coin", "2", 8453, chain_body()["contracts"]["usdc"])
    values = (WALLET.address, PREPAID.job_registry, 2**200, 0, 99, b"\x01" * 32)
    deposit = signed(typed("ReceiveWithAuthorization", token, *values))
    assert WALLET.sign_deposit(2**200, 99, b"\x01" * 32, PREPAID) == deposit
    withdrawal = signed(typed("Withdraw", ("VORQ Jobs", "2", 8453, PREPAID.job_registry), 5, 9))
    assert WALLET.sign_withdrawal(5, 9, PREPAID) == withdrawal
    with refused("wrong_network"):
        WALLET.sign_deposit(5, 99, b"\x01" * 32, CHAIN)
    with refused("wrong_network"):
        WALLET.sign_payment(b"\x01" * 32, 5, 99, PREPAID)


def test_thousands_of_signatures_keep_their_form_and_equal_libsecp256k1s():
    all_terms = [vf.Terms(bytes(32), 3, 3600, 1, 2, 4, 5, 7, time) for time in range(3000)]
    signatures = [bytes.fromhex(text[2:]) for text in WALLET.sign_orders(all_terms, CHAIN)]
    key = pytest.importorskip("coincurve").PrivateKey(bytes.fromhex(WALLET_KEY[2:]))
    domain = bytes.fromhex(VECTORS["domains"][2]["separator"][2:])
    head = bytes.fromhex(VECTORS["typehashes"]["Order"]["hash"][2:]) + bytes(32)
    for time, signature in enumerate(signatures):
        words = b"".join(number.to_bytes(32) for number in (3, 3600, 1, 2, 4, 5, 7, time))
        digest = keccak_256(b"\x19\x01" + domain + keccak_256(head + words).digest()).digest()
        expected = key.sign_recoverable(digest, hasher=None)
        assert signature == expected[:64] + bytes([27 + expected[64]])
        assert int.from_bytes(signature[32:64]) <= GROUP_ORDER // 2
    assert any(signature[0] == 0 for signature in signatures)
    assert any(signature[32] == 0 for signature in signatures)


@pytest.mark.parametrize("case", RFC_8032)
def test_rfc_8032(case):
    secret, public_key, message, signature = map(bytes.fromhex, case)
    signer = vf.Ed25519Signer(secret)
    assert (signer.public_key, signer.sign(message)) == (public_key, signature)
    vf.verify_ed25519(public_key, message, signature)
    with refused("invalid_signature"):
        vf.verify_ed25519(public_key, message + b"!", signature)


def test_ed25519_is_verified_strictly():
    identity = b"\x01" + bytes(31)
    with refused("invalid_signature"):
        vf.verify_ed25519(identity, b"anything", identity + bytes(32))
    signature = ED25519.sign(b"receipt")
    shifted = (int.from_bytes(signature[32:], "little") + ED25519_ORDER).to_bytes(32, "little")
    with refused("invalid_signature"):
        vf.verify_ed25519(ED25519.public_key, b"receipt", signature[:32] + shifted)


def test_pynacl_verifies_an_ed25519_order_and_sign_refuses_its_message():
    network = vf.Network.private('gäte "way"\n', rules="0.3.1")
    body = json.loads(vf.OrderBuilder(ED25519, network, FEES).build(CHAT, ASK).body)
    signature = bytes.fromhex(body.pop("signature")[2:])
    del body["container"], body["amount"]
    text = json.dumps(body, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    message = b"vorq-fast order v1\n" + text.encode()
    assert nacl.signing.VerifyKey(ED25519.public_key).verify(message, signature) == message
    with refused("invalid_field", "message"):
        ED25519.sign(message)


@pytest.mark.parametrize(("signer", "network"), [(WALLET, PRIVATE), (ED25519, CHAIN)])
def test_a_signer_on_the_other_kind_of_network(signer, network):
    with refused("wrong_scheme"):
        vf.OrderBuilder(signer, network, FEES)


@pytest.mark.parametrize("kind", [vf.WalletSigner, vf.Ed25519Signer, vf.BoxKey])
@pytest.mark.parametrize("key", [f'"{WALLET_KEY}"', WALLET_KEY[:-1], WALLET_KEY + "\udc80"])
def test_a_bad_key_shows_nowhere(kind, key, monkeypatch):
    monkeypatch.setenv("SOME_KEY", key)
    for make in (lambda: kind(key), lambda: kind.from_env("SOME_KEY")):
        with refused("invalid_key") as caught:
            make()
        error = caught.value
        frames = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
        assert not any("/vorq_fast/" in name and "/tests/" not in name for name in frames)
        assert WALLET_KEY[4:10] not in f"{error} {error!r} {error.args}"
        assert error.__context__ is None


def test_a_key_given_as_a_name_shows_nowhere():
    with refused("key_required", "*"):
        vf.WalletSigner.from_env(WALLET_KEY[2:])
    with refused("not_finite", "*"):
        vf.canonical_json({WALLET_KEY[2:]: float("nan")})


@pytest.mark.parametrize("kind", [vf.WalletSigner, vf.Ed25519Signer, vf.BoxKey])
def test_a_key_shows_only_its_public_half(kind):
    key = kind(f" {WALLET_KEY}\r\n")
    assert repr(key) == repr(kind(bytes.fromhex(WALLET_KEY[2:]))) != repr(kind.generate())
    assert WALLET_KEY[4:10] not in repr(key)
    for export in (pickle.dumps, copy.copy):
        with pytest.raises(TypeError):
            export(key)


def test_a_wallet_key_outside_the_group_or_missing(monkeypatch):
    for key in (bytes(32), GROUP_ORDER.to_bytes(32)):
        with refused("invalid_key", "key"):
            vf.WalletSigner(key)
    monkeypatch.delenv("VORQ_WALLET_KEY", raising=False)
    with refused("key_required", "VORQ_WALLET_KEY"):
        vf.WalletSigner.from_env()


@pytest.mark.parametrize("side", [vf, reference], ids=["core", "reference"])
@pytest.mark.parametrize(
    ("text", "word"),
    [
        (" \r\n", "empty"),
        ('{"crypto": {"ciphertext": "zebra"}}', "keystore"),
        ("zebra " * 12, "mnemonic"),
        ("0x" + "ab" * 20 + "\n", "address"),
        ("-----BEGIN PRIVATE KEY-----\nzebra", "PEM"),
        ("zebra", "64 hex digits"),
    ],
)
def test_what_was_given_in_place_of_a_key_is_named(side, text, word):
    with refused("invalid_key", "key") as caught:
        side.WalletSigner(text)
    assert word in caught.value.reason and not re.search("zebra|abab", str(caught.value))


@pytest.mark.parametrize("side", [vf, reference], ids=["core", "reference"])
def test_a_key_in_each_form_that_holds_one(side):
    key, address = bytes.fromhex(WALLET_KEY[2:]), WALLET.address
    strided = memoryview(bytes(byte for byte in key for _ in range(2)))[::2]
    for form in (f"\ufeff{WALLET_KEY}\r\n", bytearray(key), memoryview(key).cast("I"), strided):
        assert side.WalletSigner(form).address == address
    for form in (bytearray(key + b"\n"), memoryview(key)[:31], list(key)):
        with refused("invalid_key", "key"):
            side.WalletSigner(form)
