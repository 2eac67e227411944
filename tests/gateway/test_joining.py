"""One request is one job, and two requests are two."""

from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from gateway.rig import CHAT, Rig, chat, until


@pytest.fixture
def pool(rig):
    """Providers are paused until a test lets them go."""
    rig.box.set(paused=True)
    with ThreadPoolExecutor(8) as pool:
        yield pool
        rig.box.set(paused=False)


def job_of(answer):
    assert answer.status_code == 200
    return answer.headers["x-vorq-job-id"]


@pytest.mark.parametrize("count", [1, 3])
def test_timeouts_with_default_retries_pay_once_each(rig, key, pool, count):
    request, joins = chat(), rig.server.measure("joins_total")
    client = rig.server.client(key, timeout=1.5)
    calls = [pool.submit(client.chat.completions.create, **request) for _ in range(count)]
    until(lambda: rig.server.measure("joins_total") >= joins + count)
    assert rig.runs(request) == count
    ids = [call.result().id for call in calls if not call.exception()]
    assert len(set(ids)) == len(ids)


@pytest.mark.parametrize("ended", [False, True], ids=["running", "ended unheard"])
def test_after_a_disconnect_the_same_request_takes_the_job_once(rig, key, pool, ended):
    request, placed = chat(), len(rig.jobs())
    with rig.server.caller(key, request):
        until(lambda: len(rig.jobs()) > placed)
    rig.server.waits_for(0)
    if ended:
        assert rig.runs(request) == 1
    again = pool.submit(rig.server.post, key, request)
    until(lambda: again.done() or rig.server.measure("waiting"))
    assert rig.runs(request) == 1
    assert job_of(rig.server.post(key, request)) != job_of(again.result())


def test_a_retry_joins_though_a_proxy_keeps_the_first_connection(rig, key, pool):
    with rig.server.caller(key, request := chat()):
        rig.server.waits_for(1)
        retry = pool.submit(rig.server.post, key, request, x_stainless_retry_count="1")
        rig.server.waits_for(2)
        until(lambda: rig.ledger.open_holds())
        assert rig.runs(request) == 1
        job_of(retry.result())


def test_an_answer_that_went_out_after_the_timeout_is_kept_for_the_retry(rig, key):
    first = rig.server.post(key, request := chat(), x_stainless_read_timeout="0.01")
    assert job_of(rig.server.post(key, request, x_stainless_retry_count="1")) == job_of(first)
    assert job_of(rig.server.post(key, request, x_stainless_retry_count="2")) != job_of(first)


def test_identical_requests_stay_apart_even_when_the_limit_makes_one_retry(rig, key, pool):
    request = chat()
    calls = [pool.submit(rig.server.post, key, request) for _ in range(4)]
    rig.server.waits_for(4)
    until(lambda: len(rig.ledger.open_holds()) == 4)
    refused = rig.server.post(key, request)
    assert (refused.status_code, refused.json()["error"]["code"]) == (429, "overloaded")

    other, others_request = rig.tenant()[1], chat()
    with rig.server.caller(other, others_request), rig.server.caller(other, others_request):
        rig.server.waits_for(6)
        assert rig.server.post(other, chat()).status_code == 429
    rig.box.set(paused=False)
    jobs = {job_of(call.result()) for call in calls}
    assert len(jobs | {job_of(rig.server.post(key, request, x_stainless_retry_count="1"))}) == 5


def test_no_tenant_joins_anothers_job(rig, key, pool):
    request, other = chat(), rig.tenant()[1]
    with rig.server.caller(key, request):
        until(lambda: rig.ledger.open_holds())
    assert rig.runs(request) == 1
    job_of(rig.server.post(other, request, x_stainless_retry_count="1"))
    for each in (key, other):
        job_of(rig.server.post(each, request, idempotency_key="shared"))
    assert rig.runs(request) == 4


def test_an_idempotency_key_names_one_job_for_good(rig, key, pool):
    request = chat()
    calls = [pool.submit(rig.server.post, key, request, idempotency_key="a") for _ in range(3)]
    rig.server.waits_for(3)
    rig.box.set(paused=False)
    [job] = {job_of(call.result()) for call in calls}
    assert job_of(rig.server.post(key, request | {"stream": True}, idempotency_key="a")) == job
    assert job_of(rig.server.post(key, request, idempotency_key="b")) != job
    conflict = rig.server.post(key, chat(), idempotency_key="a")
    assert (conflict.status_code, conflict.json()["error"]["code"]) == (422, "id_conflict")
    assert rig.runs(request) == 2


@pytest.mark.parametrize("fate", ["fail", "forge"])
def test_a_job_that_was_paid_for_and_failed_is_not_retried(rig, client, fate):
    request = chat(f"[sandbox:{fate}] once")
    with pytest.raises(openai.APIStatusError) as caught:
        client.chat.completions.create(**request)
    assert caught.value.status_code == 424
    assert float(caught.value.response.headers["x-litellm-response-cost"]) > 0
    assert rig.runs(request) == 1


def test_nor_is_one_that_failed_after_its_stream_had_begun(rig, key, pool):
    request = chat("[sandbox:fail] in a stream", stream=True)
    headers = {"authorization": f"Bearer {key}"}
    with rig.server.http.stream("POST", CHAT, json=request, headers=headers) as first:
        rig.box.set(paused=False)
        assert b"job_failed" in first.read()
    again = rig.server.post(key, request)
    assert "job_failed" in again.text and rig.runs(request) == 1


def test_a_job_that_came_to_nothing_does_not_use_up_its_idempotency_key(tmp_path):
    with Rig(str(tmp_path / "store.db"), tmp_path) as rig:
        server, (_, key), request = rig.serve("--claim-within 2"), rig.tenant(), chat()
        rig.box.set(paused=True)
        unclaimed = server.post(key, request, idempotency_key="k")
        assert (unclaimed.status_code, unclaimed.json()["error"]["code"]) == (503, "unclaimed")
        rig.box.set(paused=False)
        first, second = (server.post(key, request, idempotency_key="k") for _ in range(2))
        assert first.status_code == 200 and first.json()["id"] == second.json()["id"]
        assert rig.runs(request) == 1
        rig.assert_square()
