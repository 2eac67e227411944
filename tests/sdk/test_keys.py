"""Keys under either client, and what our package does about the SDK that it finds."""

import inspect
import pickle
import runpy
import subprocess
import sys
import traceback
from importlib import metadata

import pytest
import vorq
from vorq._terms import OrderTerms

from common import CHAT, ED25519, PROVIDER, WALLET, WALLET_KEY, refused
from coordinator import BASE_URL
from sdk.helpers import both_eras, lines
from vorq_fast import OrderBuilder, sdk

pytestmark = pytest.mark.anyio

DIGITS = WALLET_KEY.removeprefix("0x")


def report_with_locals(error):
    report = traceback.TracebackException.from_exception(error, capture_locals=True)
    report.stack[:] = [frame for frame in report.stack if frame.filename != __file__]
    return "".join(report.format())


@pytest.mark.parametrize(
    "signer",
    [WALLET, sdk.FastSigner(WALLET), vorq.WalletSigner(WALLET_KEY), sdk.WalletSigner(WALLET_KEY)],
)
async def test_every_form_of_a_wallet_uses_our_core_alone(ours, node, signer, monkeypatch):
    result_key = vorq.Client(**node.options).cipher.public_key
    monkeypatch.delenv("VORQ_WALLET_KEY")
    monkeypatch.delattr("vorq._crypto.Account")
    client = ours(signer=signer)
    await client.submit("chat", CHAT)
    await (await client.batches.submit(lines(3))).results()
    assert [job.envelope["result_key"] for job in node.jobs.values()] == [result_key] * 4


def refuse(*_, **__):
    raise PermissionError


@both_eras
@pytest.mark.parametrize("method", ["sign_order_v2", "sign_payment_authorization"])
@pytest.mark.parametrize("on_the_class", [False, True])
@pytest.mark.parametrize(
    "make", [vorq.WalletSigner, sdk.WalletSigner, lambda: sdk.FastSigner(WALLET)]
)
async def test_a_replaced_signing_method_keeps_its_say(
    ours, node, monkeypatch, make, method, on_the_class
):
    client = ours(signer=make(), top_up="0")
    await client.submit("chat", CHAT, units_out=1)
    monkeypatch.setattr(type(client.signer) if on_the_class else client.signer, method, refuse)
    for submit in (client.submit("chat", CHAT), client.batches.submit(lines(2))):
        with pytest.raises(PermissionError):
            await submit
    assert len(node.jobs) == 1 and not node.files


@both_eras
async def test_a_subclass_of_our_signer_signs_in_both_eras(ours):
    client = ours(signer=type("Logged", (sdk.FastSigner,), {})(WALLET))
    assert (await (await client.submit("chat", CHAT)).result()).text == "Hello."


async def test_the_builder_is_kept_between_calls(ours, monkeypatch):
    made = []

    def noting(*args, **keywords):
        made.append(args)
        return OrderBuilder(*args, **keywords)

    monkeypatch.setattr("vorq_fast.sdk.orders.OrderBuilder", noting)
    client = ours(signer=vorq.WalletSigner())
    for _ in range(2):
        await client.submit("chat", CHAT)
        await client.batches.submit(lines(2))
    assert len(made) == 1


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
    assert {job.envelope["result_key"] for job in node.jobs.values()} == {PROVIDER.public_key}


async def test_the_stock_client_takes_our_signer_and_cipher(ours, node):
    signer = sdk.FastSigner(WALLET)
    assert isinstance(signer, vorq.Signer) and isinstance(signer.cipher, vorq.Cipher)
    client = vorq.Client(signer=signer, cipher=signer.cipher, **node.options)
    handle = await client.submit("chat", CHAT)
    assert await handle.result() == await ours().job(handle.id).result()
    node.paused = True
    await (await client.submit("chat", CHAT)).cancel()
    node.paused = False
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
    text = report_with_locals(caught.value)
    assert "signer_from_env" in text and DIGITS[8:24] not in text


@pytest.mark.parametrize(
    ("call", "path"),
    [
        (lambda key, **at: sdk.Client(signer=key, **at), "signer"),
        (lambda key, **at: sdk.Client(cipher=key, **at), "cipher"),
        (lambda key, **at: sdk.Client.from_session_token("token", signer=key, **at), "signer"),
        (lambda key, **at: sdk.mint_session_token(signer=key, **at), "signer"),
        (lambda key, **at: sdk.SealingTransport(signer=key, **at), "signer"),
        (lambda key, **at: sdk.sealing_http_client(signer=key, **at), "signer"),
        (lambda key, **at: sdk.sealing_http_client(cipher=key, **at), "cipher"),
        (lambda key, **at: sdk.FastSigner(key), "wallet"),
        (lambda key, **at: sdk.FastCipher(key), "key"),
    ],
)
@pytest.mark.parametrize("key", [WALLET_KEY, DIGITS.encode()], ids=["text", "bytes"])
def test_a_raw_key_is_refused_at_once_and_is_in_none_of_our_locals(call, path, key):
    with refused("invalid_field", path) as caught:
        call(key, base_url=BASE_URL)
    text = report_with_locals(caught.value)
    assert "vorq_fast" in text and DIGITS[8:24] not in text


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


def test_no_method_of_the_sdks_own_networking_is_left(ours, node):
    def parts(client):
        return client, client.job("0x"), client.batches, client.batches.get("b"), client.models

    for mine, theirs in zip(parts(ours()), parts(vorq.Client(**node.options)), strict=True):
        for name in (name for name in dir(theirs) if not name.startswith("_")):
            member = getattr(mine, name)
            assert not inspect.ismethod(member) or member.__module__.startswith("vorq_fast"), name


def test_another_version_of_the_sdk_or_none(monkeypatch):
    def missing(name):
        raise metadata.PackageNotFoundError(name)

    for version, words in [(lambda _: "0.3.1", "0.2.0, and 0.3.1"), (missing, "needs the vorq")]:
        monkeypatch.setattr(metadata, "version", version)
        with pytest.raises(ImportError, match=rf"{words}.*vorq_fast\[sdk\]"):
            runpy.run_path(sdk._supported.__file__)


def test_the_exported_signer_reads_a_key_as_the_core_does(monkeypatch):
    with refused("invalid_key") as caught:
        sdk.WalletSigner(DIGITS[:-1])
    assert DIGITS[8:24] not in report_with_locals(caught.value)
    for key in (DIGITS, WALLET_KEY + "\n", f" 0X{DIGITS.upper()}\r\n"):
        monkeypatch.setenv("MY_KEY", key)
        for signer in (sdk.WalletSigner(key), sdk.WalletSigner(key_env="MY_KEY")):
            assert isinstance(signer, vorq.WalletSigner) and signer.address == WALLET.address
    assert sdk.WalletSigner.generate().address != WALLET.address


def test_the_sdk_extra_is_enough():
    code = "import sys; sys.modules['aiohttp'] = None; import vorq_fast.sdk"
    subprocess.run([sys.executable, "-c", code], check=True)
