"""Gives each test its own coordinator, and clients that can reach nothing else."""

import pytest
import vorq

from common import WALLET_KEY
from sdk.coordinator import GATEWAY, Coordinator
from vorq_fast import sdk


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("VORQ_WALLET_KEY", WALLET_KEY)
    monkeypatch.setenv("VORQ_PIN_GATEWAY", GATEWAY)
    monkeypatch.delenv("VORQ_CIPHER_KEY", raising=False)


@pytest.fixture
def node():
    return Coordinator()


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
