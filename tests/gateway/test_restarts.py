"""Servers that are killed, stopped and replicated lose no job and run none twice."""

from concurrent.futures import ThreadPoolExecutor

from gateway.rig import Rig, chat, until


def test_kill_9_with_jobs_open(tmp_path):
    with Rig(str(tmp_path / "store.db"), tmp_path) as rig, ThreadPoolExecutor(2) as pool:
        server, (_, key), counted, uncounted = rig.serve(), rig.tenant(), chat(), chat()
        rig.box.set(paused=True)
        client = server.client(key, max_retries=12)
        background = client.responses.create(model="chat-small", input="later", background=True)
        retrying = pool.submit(client.chat.completions.create, **counted)
        with server.caller(key, uncounted):
            until(lambda: len(rig.ledger.open_holds()) == 3)
            server.kill()
        server = rig.serve(port=server.port)
        rig.box.set(paused=False)
        # As from LiteLLM, this retry does not say that it is one.
        assert server.post(key, uncounted).status_code == 200
        assert retrying.result().choices[0].message.content
        until(lambda: client.responses.retrieve(background.id).output_text.endswith("later"))
        rig.assert_square()
        assert (len(rig.jobs()), set(rig.box.report().runs.values())) == (3, {1})


def test_a_server_that_is_stopped_tells_its_clients_to_retry(tmp_path):
    with Rig(str(tmp_path / "store.db"), tmp_path) as rig, ThreadPoolExecutor(1) as pool:
        server, (_, key), request = rig.serve(), rig.tenant(), chat()
        rig.box.set(paused=True)
        waiting = pool.submit(server.post, key, request)
        until(rig.jobs)
        server.process.terminate()
        assert (waiting.result().status_code, server.process.wait(60)) == (503, 0)
        rig.box.set(paused=False)
        assert rig.serve().post(key, request).status_code == 200
        assert (rig.runs(request), rig.log.read_text()) == (1, "")


def test_two_replicas(place, tmp_path):
    with Rig(place, tmp_path) as rig, ThreadPoolExecutor(12) as pool:
        one, other = replicas = rig.serve(), rig.serve()
        (_, key), moved, twin, keyed = rig.tenant(), chat(), chat(), chat()
        rig.box.set(paused=True)
        with one.caller(key, moved):
            until(rig.ledger.open_holds)
        calls = [pool.submit(other.post, key, moved)]
        for replica in replicas:
            calls.append(pool.submit(replica.post, key, twin))
            calls.append(pool.submit(replica.post, key, keyed, idempotency_key="a"))
        one.waits_for(2)
        other.waits_for(3)
        rig.box.set(paused=False)
        assert {call.result().status_code for call in calls} == {200}
        assert [rig.runs(request) for request in (moved, twin, keyed)] == [1, 2, 1]

        # Racing for one budget, they admit just what it covers. Then one of them dies.
        rig.box.set(paused=True)
        price = rig.ledger.hold(start(one, key, 0).id.replace("resp_", "0x")).amount
        _, poor = rig.tenant(credit=price * 6 - 1)
        racing = [pool.submit(start, replicas[n % 2], poor, n) for n in range(1, 10)]
        admitted = [call.result() for call in racing if not call.exception()]
        refusals = [call.exception().status_code for call in racing if call.exception()]
        assert (len(admitted), refusals) == (5, [402] * 4)
        one.kill()
        rig.assert_square()
        responses = other.client(poor).responses
        assert {responses.retrieve(each.id).status for each in admitted} == {"completed"}
        assert len(rig.jobs()) == 10


def start(server, key, number):
    request = {"model": "chat-small", "input": f"race {number}", "background": True}
    return server.client(key).responses.create(**request)
