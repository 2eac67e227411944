"""The tests' coordinator serves the stock SDK over sockets, and owes nothing to our package."""

import asyncio
from pathlib import Path

import httpx
import pytest
import vorq

from coordinator import Coordinator


def test_it_imports_nothing_of_ours():
    for path in Path(__file__).parent.glob("[!t]*.py"):
        imports = [line for line in path.read_text().splitlines() if "import " in line]
        assert not [line for line in imports if "vorq_fast" in line or "common" in line], path


def test_the_stock_sdk_over_sockets():
    signer = vorq.WalletSigner.generate()

    async def order(node):
        async with vorq.Client(signer=signer, base_url=node.url, gateway=node.storage) as client:
            node.script("submit", "drop_after")
            single = await (await client.submit("chat", "Hi")).result()
            batch = await client.batches.submit([{"body": {"model": "chat", "input": "Hi"}}] * 2)
            return [single, *await batch.results()]

    with Coordinator() as node:
        assert [result.text for result in asyncio.run(order(node))] == ["Hello."] * 3
    assert node.faults == [("submit", "drop_after")]
    assert node.paid(signer.address) == 3 * (2 + 3000) == 10**12 - node.wallet(signer.address).usdc


@pytest.mark.parametrize("fault", ["drop_before", "drop_after", "cut_body"])
def test_a_lost_answer_is_a_broken_connection(fault):
    with Coordinator() as node, httpx.Client(base_url=node.url) as http:
        node.script("GET /evm/*", fault, skip=1)
        assert http.get("/evm/chain").is_success
        with pytest.raises(httpx.TransportError):
            http.get("/evm/chain")
        assert http.get("/evm/chain").is_success
