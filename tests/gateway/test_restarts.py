"""Servers that are killed, stopped and replicated lose no job and run none twice."""

import re
from concurrent.futures import ThreadPoolExecutor

import command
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


def test_sigterm_drains_and_a_second_one_tells_the_rest_to_retry(tmp_path):
    with Rig(str(tmp_path / "store.db"), tmp_path) as rig, ThreadPoolExecutor(4) as pool:
        server, (_, key) = rig.serve("--drain 600"), rig.tenant()
        rig.box.set(paused=True)
        streams = [pool.submit(server.post, key, chat(stream=True)) for _ in range(3)]
        stuck = pool.submit(server.post, key, request := chat("[sandbox:unclaimed] a"))
        until(lambda: len(rig.ledger.open_holds()) == 4)
        server.process.terminate()
        until(lambda: not server.listens())
        rig.box.set(paused=False)
        assert all(stream.result().text.endswith("[DONE]\n\n") for stream in streams)
        assert not stuck.done()
        server.process.terminate()
        assert (stuck.result().status_code, server.process.wait(60)) == (503, 0)
        assert [line.split()[2] for line in rig.log.read_text().splitlines()] == ["INFO"] * 3

        server = rig.serve("--drain 0.1")
        retry = pool.submit(server.post, key, request)
        until(lambda: server.measure("joins_total"))
        server.process.terminate()
        assert (retry.result().status_code, server.process.wait(60)) == (503, 0)


def test_it_starts_while_the_exchange_is_down_but_not_with_another_wallet(tmp_path):
    with Rig(str(tmp_path / "store.db"), tmp_path) as rig:
        rig.box.set(unavailable=1, paused=True)
        server, (_, key) = rig.serve(), rig.tenant()
        assert server.http.get("/healthz").json()["trouble"] == "exchange_unavailable"
        rig.box.set(unavailable=0)
        until(lambda: server.http.get("/healthz").json()["trouble"] is None)
        assert start(server, key, 0).status == "queued"
        server.kill()

        rig.box.set(unavailable=1)
        env = {"VORQ_WALLET_KEY": "11" * 32, "VORQ_STORE": rig.place}
        words = f"serve --exchange {rig.box.url} --storage {rig.box.storage} --port 0"
        code, _, complaint = command.run(words, env=env)
        assert code == 1 and "1 open job" in complaint and "jobs abandon" in complaint


def test_two_replicas(place, outsider, tmp_path):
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
        kept = "SELECT COUNT(*) FROM vorq_results"
        until(lambda: outsider.execute(kept).fetchall() == [(6,)])
        logged = re.findall(r"job=(\w+)", rig.log.read_text())
        assert len(logged) == len(set(logged)) >= 6 and "WARNING" not in rig.log.read_text()


def start(server, key, number):
    request = {"model": "chat-small", "input": f"race {number}", "background": True}
    return server.client(key).responses.create(**request)
