"""Which of several identical attempts a request carries on, in both databases."""

import pytest

from vorq_fast._store import Store, StoreLocation
from vorq_fast.gateway import joining


@pytest.fixture
def store(place):
    store = Store(StoreLocation(place))
    yield store
    store.close()


def arrive(store, retries=0, gateway="here", background=False, **alive):
    arrival = joining.Arrival("digest", ("digest",), retries, background, alive)
    return store.write(lambda c: joining.admit(c, gateway, [arrival]))[0]


def ended(store, how, **options):
    admission = arrive(store, **options)
    store.write(lambda c: joining.end(c, {admission.id: how}))
    return admission


def age(store, seconds):
    store.write(lambda c: c.change("UPDATE vorq_attempts SET since = since - ?", [seconds]))
    store.write(lambda c: c.change("UPDATE vorq_gateways SET beat = beat - ?", [seconds]))


def sweep(store):
    return store.write(lambda c: joining.sweep(c, 3600))


def test_later_tries_join_the_latest_with_a_lower_count_one_each(store):
    first, second = ended(store, "answered"), arrive(store)
    assert [arrive(store, 1).job_key for _ in "12"] == [second.job_key, first.job_key]
    assert arrive(store, 1).earlier is None


def test_a_later_try_prefers_an_attempt_whose_client_has_just_gone(store):
    gone, _ = arrive(store), ended(store, "answered")
    store.write(lambda c: joining.end(c, {gone.id: "left"}))
    assert arrive(store, 1).job_key == gone.job_key


@pytest.mark.parametrize(
    ("how", "seconds", "taken"),
    [
        ("answered", 0, False),
        ("left", 290, True),
        ("left", 310, False),
        ("failed", 5, True),
        ("failed", 30, False),
    ],
)
def test_a_first_try_takes_over_only_for_a_while_and_only_once(store, how, seconds, taken):
    first = ended(store, how)
    age(store, seconds)
    assert (arrive(store).job_key == first.job_key) == taken
    assert arrive(store).earlier is None


def test_the_end_of_an_attempt_that_was_taken_over_changes_nothing(store):
    first = arrive(store)
    assert arrive(store, retries=1).job_key == first.job_key
    store.write(lambda c: joining.end(c, {first.id: "left"}))
    assert arrive(store).earlier is None


def test_another_gateways_client_counts_only_while_that_gateway_lives(store):
    theirs = arrive(store, gateway="there")
    assert arrive(store).keys() == {"there"}
    assert arrive(store, there=True).earlier is None
    assert arrive(store, there=False).job_key == theirs.job_key


def test_the_sweep_names_the_jobs_that_nobody_waits_for_and_later_forgets_them(store):
    store.write(lambda c: joining.beat(c, "dead"))
    orphan = arrive(store, gateway="dead")
    arrive(store, dead=True)
    left, polled, background = (arrive(store, background=n == 2, dead=True) for n in range(3))
    store.write(lambda c: joining.end(c, {each.id: "left" for each in (left, polled, background)}))
    assert sweep(store) == []
    age(store, 310)
    store.write(lambda c: (joining.beat(c, "here"), joining.still_wanted(c, polled.job_key)))
    assert sorted(sweep(store)) == [orphan.job_key, left.job_key]
    assert sweep(store) == []
    age(store, 3700)
    store.write(lambda c: joining.beat(c, "here"))
    assert sweep(store) == [polled.job_key]
    states = store.read(lambda c: c.rows("SELECT state FROM vorq_attempts ORDER BY state"))
    assert states == [("expired",), ("waiting",)]
