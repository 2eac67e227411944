"""Fixtures for the exchange's client. A test that is a coroutine gets an event loop of its own."""

import asyncio
import inspect

import pytest

from databases import *  # noqa: F403
from exchange.venues import AtCoordinator, InSandbox


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if not inspect.iscoroutinefunction(test := pyfuncitem.obj):
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}
    asyncio.run(asyncio.wait_for(test(**arguments), 60))
    return True


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("vorq_fast._protocol.session._FIRST_PAUSE", 0.002)
    monkeypatch.setattr("vorq_fast.exchange.tasks.Backoff.FIRST_SECONDS", 0.02)


@pytest.fixture
def in_files(monkeypatch):
    """Lines go in a batch file, however few they are."""
    monkeypatch.setattr("vorq_fast.exchange.sender._MIN_LINES_A_FILE", 1)


def serving(venue):
    with venue.server:
        yield venue


@pytest.fixture(params=["0.3.1", "0.2.0"])
def rules(request):
    return request.param


@pytest.fixture(params=[InSandbox, AtCoordinator])
def kind(request):
    return request.param


@pytest.fixture
def venue(kind, rules):
    yield from serving(kind(rules))


@pytest.fixture
def prepaid(kind):
    yield from serving(kind("0.3.1"))


@pytest.fixture
def own():
    """The tests' own coordinator, which can be made to say anything."""
    yield from serving(AtCoordinator("0.3.1"))


@pytest.fixture
def sandbox():
    yield from serving(InSandbox("0.3.1"))


@pytest.fixture
def older():
    yield from serving(AtCoordinator("0.2.0"))
