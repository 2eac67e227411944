"""Requests whose fate is not known: a job must not end unpaid while it could still be charged."""

import asyncio

import pytest

from common import refused
from coordinator import Reply, error, reply
from exchange.venues import OWNER, assert_books_agree, chat, credited, until

CHAIN_LOST = error(503, kind="chain_unreachable")
AT_THE_LIMIT = error(429, kind="rate_limit_exceeded")


def held_up(venue, name, *answers):
    """Answers these requests without doing them, the last way for ever, and collects them."""
    requests = []

    def intercept(request):
        if request.name == name:
            requests.append(request)
            return answers[min(len(requests), len(answers)) - 1]

    venue.server.intercept = intercept
    return requests


async def doubtful(exchange):
    await until(lambda: [record.stage for record in exchange.journal.records()] == ["doubtful"])
    assert exchange.ledger.held("ada") > 0


async def billed_after_all(exchange, job, venue):
    assert (await job.wait()).status == "completed"
    assert_books_agree(exchange.ledger, venue)


async def test_a_refusal_after_a_lost_answer_keeps_the_hold_until_the_copy_lands(own):
    own.fund()
    requests = held_up(own, "submit", "drop_before", AT_THE_LIMIT)
    async with own.open() as exchange:
        credited(exchange)
        job = await exchange.submit(own.model, chat(), account="ada")
        await doubtful(exchange)
        with own.server.lock:
            own.server.post_job(requests[0].json)
        await billed_after_all(exchange, job, own)


async def test_such_a_job_ends_once_no_copy_can_arrive(own, monkeypatch):
    monkeypatch.setattr("vorq_fast._protocol.era._MAX_IN_FLIGHT_SECONDS", 0)
    own.server.script("submit", "drop_before")
    own.server.deposit_limit = 0
    async with own.open(retries=1) as exchange:
        done = await (await exchange.submit(own.model, chat())).wait()
        assert (done.status, done.error.code) == ("cancelled", "deposit_limit")
        held_up(own, "submit", Reply(403, b"<html>blocked</html>"))
        done = await (await exchange.submit(own.model, chat(), claim_within=0.1)).wait()
        assert (done.status, done.error.code) == ("cancelled", "unclaimed")
        await until(lambda: exchange.troubles.keys() == {"wallet"})


async def test_a_broadcast_whose_answer_was_lost_may_be_mined_after_a_cancel(older):
    requests = held_up(older, "submit", CHAIN_LOST)
    async with older.open(retries=1) as exchange:
        credited(exchange)
        job = await exchange.submit(older.model, chat(), account="ada")
        await until(lambda: requests)
        assert await exchange.cancel_all() == (0, 0)
        await doubtful(exchange)
        with older.server.lock:
            older.server.post_job(requests[0].json)
        await billed_after_all(exchange, job, older)


async def test_a_line_that_is_posted_but_not_yet_indexed_is_not_taken_for_skipped(older, in_files):
    def lagging(request):
        if request.route.startswith("GET /v1/jobs/"):
            return error(404)
        return AT_THE_LIMIT if request.name == "submit" else None

    older.server.intercept = lagging
    async with older.open() as exchange:
        credited(exchange)
        (job,) = await exchange.submit_many(older.model, [chat()], account="ada")
        await doubtful(exchange)
        older.server.intercept = lambda request: None
        await billed_after_all(exchange, job, older)


async def test_a_lost_batch_may_arrive_after_its_copy_was_cancelled(own, in_files):
    own.fund()
    own.server.paused = True
    requests = held_up(own, "create", Reply(502), None)
    async with own.open() as exchange:
        credited(exchange)
        (job,) = await exchange.submit_many(own.model, [chat()], account="ada")
        await until(lambda: own.server.batches)
        cancelling = asyncio.create_task(exchange.cancel_all())
        await until(lambda: any(name.endswith("/cancel") for name in own.server.requests))
        own.server.paused = False
        await cancelling
        await doubtful(exchange)
        with own.server.lock:
            own.server.create_batch(requests[0].json, OWNER.lower())
        await billed_after_all(exchange, job, own)


async def test_an_order_whose_transaction_was_reverted_is_sent_again(older, monkeypatch):
    monkeypatch.setattr("vorq_fast.exchange.machine._INDEX_LAG_SECONDS", 0.05)

    def revert_the_first(request):
        if request.name == "submit" and older.server.requests.count("submit") == 1:
            return reply(201, {"job_id": request.json["job_id"]})

    older.server.intercept = revert_the_first
    async with older.open() as exchange:
        credited(exchange)
        await billed_after_all(
            exchange, await exchange.submit(older.model, chat(), None, "ada"), older
        )


@pytest.mark.parametrize("answer", [CHAIN_LOST, error(503)])
async def test_a_withdrawal_that_was_mined_behind_a_503_is_not_signed_again(own, answer):
    own.fund("20")
    wallet = own.server.wallet(OWNER)

    def mine_the_first(request):
        if request.path == "/v1/withdrawals" and not wallet.withdrawals:
            own.server.withdraw(request.json)
            return answer

    own.server.intercept = mine_the_first
    async with own.open() as exchange:
        await asyncio.gather(exchange.withdraw("5"), return_exceptions=True)
    assert wallet.withdrawals == [5_000_000]


async def test_a_deposit_in_doubt_is_stored_and_resent_as_the_same_body(own, place):
    own.server.script("POST /v1/deposits", "drop_after")
    async with own.open(place, retries=0) as exchange:
        with refused("exchange_unavailable") as caught:
            await exchange.deposit("20")
        assert caught.value.unsure
    async with own.open(place) as exchange:
        assert (await exchange.deposit("20")).balance == 19_998_000
        assert (await exchange.deposit("20")).balance == 39_996_000


@pytest.mark.parametrize("many", [False, True])
async def test_a_cancelled_call_leaves_no_running_job_that_nobody_can_find(own, many):
    own.pause()
    async with own.open() as exchange:
        for steps in range(1, 9):
            submit, request = (
                (exchange.submit_many, [chat()]) if many else (exchange.submit, chat())
            )
            call = asyncio.create_task(submit(own.model, request))
            while not call.done() and exchange.journal.counts().total() < steps:
                await asyncio.sleep(0)
            for _ in range(steps - 1):
                await asyncio.sleep(0)
            if not call.cancel():
                await (call.result()[0] if many else call.result()).cancel()
        await until(lambda: exchange.journal.counts() == {"cancelled": 8})
    assert set(own.statuses().values()) <= {"cancelled"}
