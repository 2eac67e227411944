"""Which of several identical attempts a request carries on, in both databases."""

import pytest

from vorq_fast._store import Store, StoreLocation
from vorq_fast.gateway import joining


@pytest.fixture
def store(place):
    store = Store(StoreLocation(place))
    yield store
    store.close()


def arrive(store, retries=0, gateway="here", alive=(), lifetime=3600):
    arrival = joining.Arrival("digest", retries, alive)
    return store.write(lambda c: joining.admit(c, gateway, [arrival], lifetime))[0]


def end(store, admission, ending):
    store.write(lambda c: joining.end(c, {admission.id: ending}, ()))


def test_a_retry_after_a_refusal_takes_nobodys_job(store):
    arrive(store)
    end(store, arrive(store), "refused")
    assert not arrive(store, retries=1).joined


def test_a_retry_whose_job_a_twin_took_gets_one_of_its_own(store):
    end(store, first := arrive(store), "left")
    assert arrive(store).job_key == first.job_key
    assert not arrive(store, retries=1).joined


def test_each_retry_follows_its_own_count(store):
    arrive(store)
    end(store, second := arrive(store), "left")
    assert [arrive(store, retries).job_key for retries in (1, 2)] == [second.job_key] * 2


def test_the_end_of_an_attempt_that_was_taken_over_changes_nothing(store):
    first = arrive(store)
    assert arrive(store, retries=1).job_key == first.job_key
    end(store, first, "left")
    assert not arrive(store).joined


def test_another_gateways_client_counts_only_while_that_gateway_lives(store):
    theirs = arrive(store, gateway="there")
    assert arrive(store).keys() == {"there"}
    assert not arrive(store, alive={"there"}).joined
    store.write(lambda c: joining.end(c, {}, {"there"}))
    assert arrive(store).job_key == theirs.job_key


def test_an_old_attempt_is_forgotten(store):
    end(store, arrive(store, lifetime=-1), "left")
    assert not arrive(store).joined
    store.write(joining.sweep)
    assert store.read(lambda c: c.rows("SELECT state FROM vorq_attempts")) == [("waiting",)]
