"""A coordinator or a provider that errs or lies, and the exchange's limits."""

import asyncio
import base64
import copy
import json
import subprocess
import sys

import pytest

import vorq_fast as vf
from common import WALLET, refused
from coordinator import Reply, chain_of, error, reply
from exchange.venues import assert_books_agree, chat, credited, outcomes_of, until
from vorq_fast._protocol import Answer, Coordinator, Demand, Limits

UNKNOWN = chain_of(31337, "0x" + "ab" * 20, "T")


def answering(name, answer):
    return lambda request: answer if request.name == name else None


@pytest.mark.parametrize("fault", ["late", "duplicate", "short_body", "internal", "busy"])
async def test_stranger_ways_to_lose_an_answer_leave_each_job_once(own, fault, in_files):
    own.fund()
    own.script("submit", fault)
    own.script("create", fault)
    async with own.open() as exchange:
        ledger = credited(exchange)
        jobs = [await exchange.submit(own.model, chat("a"), account="ada")]
        jobs += await exchange.submit_many(own.model, [chat("b")], account="ada")
        assert {done.status for done in await outcomes_of(jobs)} == {"completed"}
        assert_books_agree(ledger, own)
    assert own.runs() == {"a": 1, "b": 1} and len(own.server.faults) == 2


async def test_an_answer_that_never_comes_is_given_up(sandbox):
    sandbox.fund()
    sandbox.script("submit", "stall")
    async with sandbox.open(timeout=0.5) as exchange:
        job = await exchange.submit(sandbox.model, chat())
        assert (await job.wait()).status == "completed"
    assert sandbox.runs() == {"Hi": 1}


async def test_dropped_polls_cost_nothing(own):
    own.script("GET /v1/jobs/*", "drop_after", times=20)
    async with own.open() as exchange:
        assert (await (await exchange.submit(own.model, chat())).wait()).status == "completed"
    assert own.runs() == {"Hi": 1}


async def test_cut_or_repeated_result_files_and_short_pages_lose_no_job(sandbox, in_files):
    sandbox.server.set(cut_file=1, repeat_row=1, page_rows=7)
    async with sandbox.open() as exchange:
        ledger = credited(exchange)
        jobs = await exchange.submit_many(sandbox.model, [chat()] * 60, account="ada")
        assert [done.result.job_id for done in await outcomes_of(jobs)] == [job.id for job in jobs]
        assert_books_agree(ledger, sandbox)


async def test_skipped_lines_are_sent_again_as_the_same_orders(own, in_files):
    own.fund()
    stale = reply(402, {"quote": {"gas_fee": "0.002", "fee_bps": 100}})

    def cached(request):
        """Only a submission makes the coordinator read its fees again."""
        return stale if request.name == "quote" and "submit" not in own.server.requests else None

    own.server.intercept = cached
    async with own.open() as exchange:
        jobs = await exchange.submit_many(own.model, [chat()] * 8)
        assert {done.paid.gas_fee for done in await outcomes_of(jobs)} == {3000}
    assert own.server.requests.count("submit") == 2
    assert own.statuses().keys() == {job.id for job in jobs} and len(own.server.batches) == 2


async def test_cancelling_an_unread_batch_stops_its_lines(own, in_files):
    own.server.paused = True
    async with own.open() as exchange:
        await exchange.submit_many(own.model, [chat()] * 3)
        await until(lambda: own.server.batches)
        cancelling = asyncio.create_task(exchange.cancel_all())
        await until(lambda: any(name.endswith("/cancel") for name in own.server.requests))
        own.server.paused = False
        assert await cancelling == (3, 0)
    assert not own.statuses()


async def test_a_leased_order_is_cancelled_later(own):
    own.pause()
    async with own.open() as exchange:
        job = await exchange.submit(own.model, chat())
        await until(own.statuses)
        own.server.jobs[job.id].leased = True
        with refused("exchange_unavailable"):
            await job.cancel(timeout=0.1)
        own.server.jobs[job.id].leased = False
        assert (await job.wait()).error.code == "cancelled"


async def test_an_expiry_is_not_final_at_first_sight(own, monkeypatch):
    own.pause()
    async with own.open() as exchange:
        job = await exchange.submit(own.model, chat())
        await until(own.statuses)
        lapsed = copy.copy(own.server.jobs[job.id])
        lapsed.state, lapsed.ended_because = 3, 5
        once = [reply(200, own.server.job_row(lapsed))]
        own.server.intercept = lambda r: once.pop() if once and job.id in r.path else None
        await until(lambda: not once)
        own.pause(False)
        assert (await job.wait()).status == "completed"
        own.pause()
        monkeypatch.setattr("vorq_fast._protocol.era._SECOND_LOOK_SECONDS", 0.05)
        job = await exchange.submit(own.model, chat())
        await until(lambda: job.id in own.statuses())
        own.server.advance(10**5)
        assert (await job.wait()).error.code == "unclaimed"


async def test_a_large_container_is_uploaded_once(own):
    own.script("submit", "drop_before")
    async with own.open() as exchange:
        job = await exchange.submit(own.model, chat("x" * 15_700_000))
        assert job.order.needs_upload and (await job.wait()).status == "completed"
    assert own.server.requests.count("POST /v1/files") == 1


async def test_the_limits_on_requests_are_kept(sandbox):
    sandbox.server.set(paused=True, write_time=0.001)
    async with sandbox.open() as exchange:
        await asyncio.gather(*(exchange.submit(sandbox.model, chat()) for _ in range(16)))
        await until(lambda: {each.stage for each in exchange.journal.records()} == {"queued"})
        before = sandbox.server.report().requests
        await until(lambda: (sandbox.server.report().requests - before)["GET /evm/jobs"] > 5)
    report = sandbox.server.report()
    assert (report.requests - before)["GET /v1/jobs/{id}"] <= 4
    assert 1 < report.most_in_flight <= 8 and report.requests["POST /auth/session"] == 1


async def test_a_refusal_is_resent_only_if_it_is_retryable(own):
    async with own.open(retries=3) as exchange:
        for answer, sends in ((error(503), 4), (error(500), 1), (error(400), 1)):
            own.server.requests.clear()
            own.server.intercept = answering("GET /v1/balance", answer)
            with pytest.raises(vf.Error):
                await exchange.balance()
            assert own.server.requests.count("GET /v1/balance") == sends


async def test_rates_a_million_times_too_high_are_never_signed(sandbox):
    sandbox.server.set(price_factor=10**6)
    async with sandbox.open() as exchange:
        with refused("over_max_amount"):
            await exchange.submit(sandbox.model, chat())
        with refused("over_max_amount"):
            await exchange.submit_many(sandbox.model, [chat()])
    assert not sandbox.statuses()


async def test_an_offer_outside_the_limits_is_not_taken(own):
    offer = {"provider_id": 8, "box_key": "0x" + "11" * 32, "rate_in": "1", "rate_out": "1"}
    plan = [{"allocation": [offer | {"lines": 1}]}]
    own.server.intercept = answering("plan", reply(402, {"plan": plan}))
    async with own.open() as exchange:
        for limit in ({"provider": 7}, {"max_rate_in": "0.9"}, {"max_rate_out": "0.9"}):
            with refused("no_provider"):
                await exchange.submit(own.model, chat(), **limit)


async def test_fees_are_learnt_with_an_order_that_nobody_can_claim(own):
    async with own.open() as exchange:
        await (await exchange.submit(own.model, chat())).wait()
    assert {(each.cap, each.terms.designated) for each in own.server.quotes} == {(1, 2**32 - 1)}


async def test_a_huge_deposit_fee_is_not_paid_unasked(own):
    own.server.deposit_fee = 50 * 10**6
    async with own.open() as exchange:
        done = await (await exchange.submit(own.model, chat())).wait()
    assert done.error.code == "over_max_amount" and own.deposits() == 0


async def test_the_coordinator_cannot_lift_the_limits_by_naming_more_decimals(own):
    own.server.chain = UNKNOWN | {"decimals": 12}
    with refused("bad_answer"):
        await own.open(rules="0.3.1").__aenter__()


async def test_an_unknown_registry_needs_rules_that_fit_its_quotes(own):
    own.server.chain = UNKNOWN
    with refused("unknown_registry"):
        await own.open().__aenter__()
    async with own.open(rules="0.2.0") as exchange:
        with refused("unknown_registry"):
            await exchange.submit_many(own.model, [chat()])
    async with own.open(rules="0.3.1") as exchange:
        assert (await (await exchange.submit(own.model, chat())).wait()).status == "completed"


async def test_a_paid_job_with_no_usable_result_is_billed_and_says_so(own):
    async with own.open(retries=1) as exchange:
        ledger = credited(exchange)
        job = await exchange.submit(own.model, chat(), account="ada")
        cid = (await job.wait()).record.result_cid
        genuine, key = own.server.blobs.pop(cid), own.server.jobs[job.id].envelope["result_key"]
        no_json = base64.b64encode(vf._core.seal_box(key, b"\x1b[2J")).decode()
        for code, blob in [
            ("result_unavailable", None),
            ("not_sealed", b'{"text": "forged"}'),
            ("wrong_job", vf.seal_result({"text": "forged"}, key, "0x" + "11" * 32)),
            ("decrypt_failed", vf.seal_result({"text": "x"}, vf.BoxKey.generate(), job.id)),
            ("result_unavailable", b"\x1b[2J<html>"),
            ("bad_answer", json.dumps({"enc": "vorq-sealed-v1", "ciphertext": no_json}).encode()),
        ]:
            own.server.blobs.update({cid: blob} if blob else {})
            done = await job.wait()
            assert (done.status, done.result, done.error.code) == ("completed", None, code)
            assert "is paid for" in str(done.error) and done.paid.total == own.paid()
        own.server.blobs[cid] = genuine
        assert (await job.wait()).result.text == "Hello."
        assert_books_agree(ledger, own)


async def test_a_peers_words_are_cut_and_cleaned_and_its_answers_bounded(own):
    words = "\x1b[2J\n\u202e" + "x" * 10**5
    rude = reply(400, {"error": {"message": words, "code": words, "type": 5}})
    async with own.open() as exchange:
        own.server.intercept = answering("GET /v1/balance", rude)
        with refused("exchange_refused") as caught:
            await exchange.balance()
        assert str(caught.value).isprintable() and len(str(caught.value)) < 500
        own.server.intercept = lambda r: (t := r.headers.get("authorization")) and error(400, t)
        with refused("exchange_refused") as caught:
            await exchange.balance()
        assert "vorq_sess" not in str(caught.value)
        own.server.intercept = answering("GET /v1/balance", Reply(200, b"[" * 10**6))
        with refused("bad_answer"):
            await exchange.balance()
        own.server.intercept = answering("GET /v1/balance", Reply(200, b" " * (9 << 20) + b"{}"))
        with refused("bad_answer"):
            await exchange.balance()
        elsewhere = Reply(307, b"", {"location": f"{own.server.storage}/ipfs/x"})
        own.server.intercept = answering("GET /v1/balance", elsewhere)
        with refused("bad_answer"):
            await exchange.balance()


def mutations(value):
    """The value, with each part of it in turn left out or replaced by one of another kind."""
    yield from (None, "\x00", -1, [[]], {"": {}})
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(min(1, len(value))):
            changed = copy.copy(value)
            del changed[key]
            yield changed
            for part in mutations(value[key]):
                changed = copy.copy(value)
                changed[key] = part
                yield changed


async def test_no_malformed_answer_raises_anything_but_our_error(own):
    async def everything(send):
        c = Coordinator(send, own.server.url, WALLET, storage=own.server.storage, retries=0)
        await c.catalog.best_asks(3600)
        await c.catalog.plan(3600, [Demand(3, 50_001, 2**40, 9, Limits())])
        await c.catalog.fees()
        await c.funds.ensure(5, 0)
        file = await c.batches.upload("batch", b"{}")
        await c.batches.create(file.id, "/v1/responses", 3600)
        await c.batches.find(file.id)

    answers = []

    async def record(request):
        answers.append(await exchange._send(request))
        return answers[-1]

    async with own.open() as exchange:
        await everything(record)
    refusals = 0
    for place, answer in enumerate(answers):
        for body in mutations(json.loads(answer.body)):
            script = [*answers[:place], answer._replace(body=json.dumps(body).encode())]
            script = iter(script + answers[place + 1 :])

            async def replay(request, script=script):
                return next(script, Answer(400, {}, b""))

            try:
                await everything(replay)
            except vf.Error:
                refusals += 1
    assert refusals > 450


async def test_malformed_rows_hold_up_only_their_own_job(own, caplog):
    own.pause()
    async with own.open(poll=0.001, retries=0) as exchange:
        ledger = credited(exchange)
        job = await exchange.submit(own.model, chat(), account="ada")
        await until(own.statuses)
        row = own.server.job_row(own.server.jobs[job.id]) | {"status": "completed"}
        row["result_cid"] = "a-name"
        rows = [{"vorq": {"job_id": job.id, "state": 3}}, [], {"vorq": []}]
        for name in ("completion_tok", "fee", "gas_fee", "state"):
            rows += [row | {"vorq": row["vorq"] | {"state": 2, name: bad}} for bad in ("\x1b", [])]
        rows.append(row | {"vorq": row["vorq"] | {"state": 2, "fee": "9" * 20}})
        stuck = [reply(200, {})]
        bad = [reply(200, each) for each in rows]
        own.server.intercept = lambda r: (
            (bad.pop() if bad else stuck[0]) if job.id in r.path else None
        )
        await until(lambda: not bad)
        own.pause(False)
        other = await exchange.submit(own.model, chat(), account="ada")
        assert (await other.wait()).status == "completed"
        await until(lambda: exchange.trouble)
        assert exchange.trouble.code == "bad_answer" and await job.status() == "queued"
        stuck[0] = None
        assert (await job.wait()).status == "completed"
        assert_books_agree(ledger, own)
    assert not any(record.exc_info for record in caplog.records)


def test_the_protocol_needs_no_http_library():
    code = (
        "import sys, vorq_fast.exchange; assert not {'aiohttp', 'httpx', 'vorq'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
