"""Gives each test its own coordinator, and clients that can reach nothing else."""

import openai
import pytest
import vorq

from common import WALLET_KEY
from coordinator import BASE_URL, GATEWAY, Coordinator
from vorq_fast import sdk


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("VORQ_WALLET_KEY", WALLET_KEY)
    monkeypatch.setenv("VORQ_PIN_GATEWAY", GATEWAY)
    monkeypatch.delenv("VORQ_CIPHER_KEY", raising=False)
    monkeypatch.setattr("vorq_fast._protocol.session._FIRST_PAUSE", 0)
    monkeypatch.setattr("vorq_fast.sdk.handles._FIRST_POLL", 0.001)


@pytest.fixture
def rules():
    """The era that the stock SDK can order in. `both_eras` takes its place."""
    return "0.2.0"


@pytest.fixture
def node(rules):
    return Coordinator(rules)


@pytest.fixture(params=[vorq, sdk], ids=["stock", "fast"])
def package(request):
    return request.param


@pytest.fixture
def either(package, node):
    """Makes the SDK's client in one run of the test, and ours in the other."""
    return lambda **options: package.Client(**node.options, **options)


@pytest.fixture
def ours(node):
    return lambda **options: sdk.Client(**node.options, **options)


@pytest.fixture
def stock_openai(node):
    """The `openai` package with its default retries, over our transport."""
    with sdk.sealing_http_client(base_url=BASE_URL, inner_transport=node.transport) as http:
        yield openai.OpenAI(api_key="unused", base_url=f"{BASE_URL}/v1", http_client=http)
