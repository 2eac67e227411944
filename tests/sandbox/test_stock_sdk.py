"""The stock SDK runs jobs and batches against the sandbox, and so can a file of ours."""

import asyncio
import json

import pytest
import vorq

from common import ROOT, WALLET, WALLET_KEY
from vorq_fast.sandbox import Sandbox
from vorq_fast.sandbox.catalogue import MODELS, PROVIDERS


def client(sandbox, **options):
    signer = vorq.WalletSigner(WALLET_KEY)
    return vorq.Client(base_url=sandbox.url, gateway=sandbox.storage, signer=signer, **options)


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr("vorq._batches.batch_poll_interval", lambda *_: 0.02)
    monkeypatch.setattr("vorq._handles.poll_interval", lambda *_: 0.02)


def test_a_job_of_each_shape():
    async def main():
        async with Sandbox("0.2.0") as sandbox, client(sandbox) as sdk:
            text = await (await sdk.submit("chat-small", "Hello?")).result()
            image = await (await sdk.submit("image", {"prompt": "A fox", "width": 64})).result()
            return text, image, sandbox.report()

    text, image, report = asyncio.run(main())
    assert text.text == "Made-up answer from the sandbox to: Hello?"
    assert image.bytes()[0].startswith(b"\x89PNG")
    assert report.runs == {"Hello?": 1, "A fox": 1}
    wallet = report.wallets[WALLET.address.lower()]
    assert 2 * 3000 < wallet.paid == 10**12 - wallet.usdc


def test_a_batch_is_spread_over_providers_and_names_its_failures():
    prompts = ["one", "two", "three [sandbox:fail]"]
    lines = [
        {"custom_id": each, "body": {"model": "chat-small", "input": each}} for each in prompts
    ]

    async def main():
        async with Sandbox("0.2.0", capacity=2) as sandbox, client(sandbox) as sdk:
            return await (await sdk.batches.submit(lines)).results(), sandbox.report()

    (*answers, failure), report = asyncio.run(main())
    assert [(each.custom_id, each.text[-3:]) for each in answers] == [("one",) * 2, ("two",) * 2]
    assert failure.type == "provider_fail"
    assert [job.provider for job in report.jobs.values()] == [7, 7, 8]
    assert report.jobs[failure.job_id].paid == 3000


def test_the_catalogue_is_the_example_markets():
    asks = json.loads((ROOT / "examples/market.json").read_bytes())["asks"]
    assert asks.keys() == {model.name for model in MODELS.values()}
    for name, ask in asks.items():
        model = MODELS[ask["model_id"]]
        assert (model.name, model.shape) == (name, ask["shape"])
        assert model.rates == type(model.rates)(ask["rate_in"], ask["rate_out"])
        assert PROVIDERS[ask["provider_id"]] == ({} if model.shape == "text" else {"media": True})
