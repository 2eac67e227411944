"""Keys under either client, and what our package does about the SDK that it finds."""

import inspect
import pickle
import runpy
import traceback
from importlib import metadata

import pytest
import vorq
from vorq._terms import OrderTerms

from common import CHAT, ED25519, PROVIDER, WALLET, WALLET_KEY, refused
from sdk.helpers import lines
from vorq_fast import sdk

pytestmark = pytest.mark.anyio

DIGITS = WALLET_KEY.removeprefix("0x")


@pytest.mark.parametrize("signer", [WALLET, sdk.FastSigner(WALLET), vorq.WalletSigner(WALLET_KEY)])
async def test_every_form_of_a_wallet_uses_our_core_alone(ours, node, signer, monkeypatch):
    result_key = vorq.Client(**node.options).cipher.public_key
    monkeypatch.delenv("VORQ_WALLET_KEY")
    for name in ("sign_order_v2", "sign_payment_authorization"):
        monkeypatch.delattr(vorq.WalletSigner, name)
    for name in ("Client._seal_container", "derive_result_cipher"):
        monkeypatch.delattr(f"vorq._client.{name}")
    client = ours(signer=signer)
    await client.submit("chat", CHAT)
    await client.batches.submit(lines(3))
    assert [job["envelope"]["result_key"] for job in node.jobs.values()] == [result_key] * 4


async def test_a_subclass_of_the_sdks_signer_keeps_its_say(ours):
    class Cautious(vorq.WalletSigner):
        def sign_payment_authorization(self, **payment):
            raise PermissionError

    client = ours(signer=Cautious())
    assert client.cipher.public_key == WALLET.result_key.public_key
    with pytest.raises(PermissionError):
        await client.batches.submit(lines(2))


async def test_a_cipher_of_ones_own_with_our_wallet(ours, node):
    results = await (await ours(cipher=PROVIDER).batches.submit(lines(3))).results()
    assert [result.text for result in results] == ["Hello."] * 3
    assert {job["envelope"]["result_key"] for job in node.jobs.values()} == {PROVIDER.public_key}


async def test_the_stock_client_takes_our_signer_and_cipher(ours, node):
    signer = sdk.FastSigner(WALLET)
    assert isinstance(signer, vorq.Signer) and isinstance(signer.cipher, vorq.Cipher)
    client = vorq.Client(signer=signer, cipher=signer.cipher, **node.options)
    handle = await client.submit("chat", CHAT)
    assert await handle.result() == await ours().job(handle.id).result()
    await handle.cancel()
    assert len(await (await client.batches.submit(lines(2))).results()) == 2
    terms = OrderTerms(bytes(32), 1, 2, 3, 4, 5, 6, 7, 8)
    theirs = vorq.WalletSigner().sign_order_v2(terms, node.ctx)
    assert signer.sign_order_v2(terms, node.ctx) == theirs


def test_our_cipher_seals_for_the_sdks():
    theirs = vorq.SealedBoxCipher.generate()
    cipher = sdk.FastCipher(PROVIDER, recipient_public_key=theirs.public_key)
    assert theirs.decrypt(cipher.encrypt(b"hi")) == b"hi"
    with refused("key_required"):
        sdk.FastCipher(PROVIDER).encrypt(b"hi")


def test_an_ed25519_key_is_refused(ours):
    with refused("wrong_scheme"):
        ours(signer=ED25519)


@pytest.mark.parametrize("key", [DIGITS[:-1], f'"{DIGITS}'], ids=["short", "quoted"])
def test_a_mistyped_key_shows_nowhere(ours, monkeypatch, key):
    monkeypatch.setenv("VORQ_WALLET_KEY", key)
    with refused("invalid_key", "VORQ_WALLET_KEY") as caught:
        ours()
    report = traceback.TracebackException.from_exception(caught.value, capture_locals=True)
    report.stack[:] = [frame for frame in report.stack if frame.filename != __file__]
    text = "".join(report.format())
    assert "signer_from_env" in text and DIGITS[8:24] not in text


def test_a_key_is_neither_shown_nor_pickled(ours):
    client = ours()
    shown = repr([vars(client), vars(client.signer), vars(client.cipher)])
    assert WALLET.address in shown and DIGITS[8:24] not in shown
    for holder in (client.signer, client.cipher):
        with pytest.raises(TypeError):
            pickle.dumps(holder)


@pytest.mark.parametrize(
    "pick",
    [
        lambda package: package.Client,
        lambda package: package.Client.from_session_token,
        lambda package: package.Client.submit,
        lambda package: package.SealingTransport,
        lambda package: package.mint_session_token,
    ],
)
def test_the_sdks_names_arguments_and_defaults_are_ours(pick):
    def defaults(package):
        return {(p.name, p.default) for p in inspect.signature(pick(package)).parameters.values()}

    assert defaults(vorq) <= defaults(sdk)
    assert set(vorq.__all__) <= set(sdk.__all__)


def test_another_version_of_the_sdk_or_none(monkeypatch):
    def missing(name):
        raise metadata.PackageNotFoundError(name)

    for version, words in [(lambda _: "0.3.1", "0.2.0, and 0.3.1"), (missing, "needs the vorq")]:
        monkeypatch.setattr(metadata, "version", version)
        with pytest.raises(ImportError, match=rf"{words}.*vorq_fast\[sdk\]"):
            runpy.run_path(sdk._supported.__file__)


def test_the_exported_signer_refuses_a_short_key_and_is_still_accelerated():
    with refused("invalid_key"):
        sdk.WalletSigner(DIGITS[:-1])
    signer = sdk.WalletSigner(DIGITS)
    assert isinstance(signer, vorq.WalletSigner)
    assert isinstance(sdk.keys.accelerated(signer), sdk.FastSigner)
    assert sdk.WalletSigner.generate().address != signer.address
