"""Fresh stores: in SQLite, and in the PostgreSQL database that VORQ_FAST_TEST_POSTGRES names."""

import os
import uuid

import pytest

__all__ = ["new_place", "new_schema", "outsider", "place", "server"]


@pytest.fixture
def server():
    """A connection to the test database, and its URL."""
    url = os.environ.get("VORQ_FAST_TEST_POSTGRES")
    if not url:
        pytest.skip("VORQ_FAST_TEST_POSTGRES is not set")
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        yield connection, url


@pytest.fixture
def new_schema(server):
    """Makes URLs of empty schemas. The server's connection is left in the last one."""
    connection, url = server
    names = []

    def make():
        names.append(name := f"test_{uuid.uuid4().hex}")
        connection.execute(f"CREATE SCHEMA {name}; SET search_path = {name}")
        settings = f"application_name={name}&options=-csearch_path%3D{name}"
        return f"{url}{'&' if '?' in url else '?'}{settings}"

    yield make
    for name in names:
        connection.execute(f"DROP SCHEMA {name} CASCADE")


@pytest.fixture(params=["sqlite", "postgres"])
def new_place(request, tmp_path):
    """Makes paths or URLs at which there is no ledger yet."""
    if request.param == "postgres":
        return request.getfixturevalue("new_schema")
    return lambda: str(tmp_path / f"{uuid.uuid4().hex}.db")


@pytest.fixture
def place(new_place):
    return new_place()


@pytest.fixture
def outsider(place, request):
    """Another program's connection to the same database, which commits each statement."""
    if place.startswith("postgres"):
        yield request.getfixturevalue("server")[0]
        return
    import sqlite3

    connection = sqlite3.connect(place, isolation_level=None)
    yield connection
    connection.close()
