"""Balances, top-ups, true charges and cancelling."""

import asyncio

import pytest
import vorq

import vorq_fast as vf
from common import CHAT, PROVIDER, WALLET
from coordinator import chat_reply
from sdk.helpers import KeyService, both_eras, lines

pytestmark = pytest.mark.anyio

DEPOSIT_FEE = 2000


@pytest.fixture
def rules():
    return "0.3.1"


@pytest.fixture
def wallet(node):
    return node.wallet(WALLET.address)


@both_eras
@pytest.mark.parametrize("outside", [False, True])
async def test_handles_give_the_order_and_what_the_wallet_paid(ours, node, outside):
    usage = {"prompt_tokens": 60, "completion_tokens": 400}
    usage["prompt_tokens_details"] = {"cached_tokens": 40}
    node.answer = lambda envelope: chat_reply(usage=usage)
    node.fate = lambda envelope: "fail" if envelope.get("custom_id") == "id-1" else "settle"
    node.later_gas_fees = [4000]
    client = ours(signer=KeyService(), cipher=PROVIDER) if outside else ours()
    single, batch = await client.submit("chat", CHAT), await client.batches.submit(lines(3))
    bills = {single.id: await single.paid(), **await batch.paid()}
    assert all(isinstance(order, vf.Order) for order in (single.order, *batch.orders))
    assert single.order.amount == node.jobs[single.id].locked
    assert {name: bill.total for name, bill in bills.items()} == {
        name: job.paid for name, job in node.jobs.items()
    }
    assert await ours().job(single.order).paid() == bills[single.id]
    for handle in (ours().job(single.id), ours().batches.get(batch.id)):
        with pytest.raises(vorq.ValidationError, match="order"):
            await handle.paid()


async def test_one_deposit_brings_what_is_short_and_five_dollars(ours, wallet):
    client = ours()
    first = await client.submit("chat", CHAT)
    await asyncio.gather(*(client.submit("chat", CHAT) for _ in range(5)))
    await client.batches.submit(lines(5))
    assert wallet.deposits == [first.order.amount + 5_000_000 + DEPOSIT_FEE]


async def test_jobs_that_start_together_share_a_deposit(ours, node, wallet):
    client = ours()
    await asyncio.gather(*(client.submit("chat", CHAT) for _ in range(30)))
    assert (len(node.jobs), len(wallet.deposits), node.logins) == (30, 1, 1)


async def test_a_batch_that_is_not_held_yet_keeps_its_money(ours, node, wallet):
    node.paused, client = True, ours(top_up="0")
    batches = await asyncio.gather(*(client.batches.submit(lines(3)) for _ in range(2)))
    single = await client.submit("chat", CHAT)
    orders = [single.order, *batches[0].orders, *batches[1].orders]
    assert wallet.balance == sum(order.amount for order in orders)
    node.paused = False
    for batch in batches:
        assert [result.text for result in await batch.results()] == ["Hello."] * 3
    await client.submit("chat", CHAT)
    assert wallet.balance < 2 * single.order.amount


async def test_with_no_top_up_nothing_is_deposited(ours, node, wallet):
    client = ours(top_up=None)
    for submit in (client.submit("chat", CHAT), client.batches.submit(lines(2))):
        with pytest.raises(vorq.ValidationError) as caught:
            await submit
        assert caught.value.__cause__.code == "insufficient_balance"
    assert not (wallet.deposits or node.jobs or node.files)


@pytest.mark.parametrize("fault", ["drop_after", "timeout", "cut_body"])
async def test_balance_deposit_and_withdraw(ours, node, wallet, fault):
    node.paused, client = True, ours(top_up=None)
    node.script("POST /v1/deposits", fault)
    node.script("POST /v1/withdrawals", fault)
    assert (await client.deposit("20")).available == 20_000_000 - DEPOSIT_FEE
    handle = await client.submit("chat", CHAT)
    assert (await client.balance()).reserved == handle.order.amount
    assert (await client.withdraw("5")).balance == 15_000_000 - DEPOSIT_FEE == wallet.balance
    with pytest.raises(vorq.StateConflictError):
        await client.withdraw("15")
    with pytest.raises(vorq.ValidationError, match="usd"):
        await client.deposit(20.0)
    assert (wallet.deposits, wallet.withdrawals) == ([20_000_000], [5_000_000])


async def test_another_signer_signs_deposits_and_withdrawals(ours, wallet):
    signer = KeyService()
    client = ours(signer=signer)
    await client.deposit("2")
    with pytest.raises(vorq.ValidationError, match="sign_withdraw"):
        await client.withdraw("1")

    signer.sign_withdraw = lambda amount, at, ctx: WALLET.sign_withdrawal(amount, at, ctx.network)
    signer.sign_deposit_authorization = lambda amount, nonce, before, ctx: WALLET.sign_deposit(
        amount, before, nonce, ctx.network
    )
    await client.withdraw("1")
    await client.deposit("3")
    assert (signer.payments, len(wallet.deposits), len(wallet.withdrawals)) == (1, 2, 1)


@pytest.mark.parametrize("rules", ["0.2.0"])
async def test_the_older_rules_have_no_balance(ours):
    with pytest.raises(vorq.ValidationError, match="no balance"):
        await ours().balance()


@both_eras
async def test_cancelling_a_job(ours, node):
    node.paused, client = True, ours()
    waiting, claimed = [await client.submit("chat", CHAT) for _ in range(2)]
    node.claim(claimed.id)
    node.script("POST */cancel", "drop_after")
    await waiting.cancel()
    assert (await waiting.paid()).total == 0
    with pytest.raises(vorq.StateConflictError, match="in_progress"):
        await claimed.cancel()
    node.settle(claimed.id)
    with pytest.raises(vorq.StateConflictError, match="completed"):
        await claimed.cancel()
    with pytest.raises(vorq.NotFoundError):
        await client.job("0x" + "00" * 32).cancel()


async def test_a_cancel_outwaits_a_lease(ours, node):
    node.paused = True
    handle = await ours().submit("chat", CHAT)
    job = node.jobs[handle.id]
    node.intercept = lambda request: setattr(job, "leased", node.requests.count(request.name) < 3)
    await handle.cancel()
    assert job.status == "cancelled"


@both_eras
@pytest.mark.parametrize("by_id", [False, True])
async def test_cancelling_a_batch_stops_the_lines_that_are_held(ours, node, by_id):
    node.paused, node.page_rows = True, 2
    other, handle = await ours().submit("chat", CHAT), await ours().batches.submit(lines(5))
    node.hold_batches()
    node.claim(handle.job_ids[0])
    await (ours().batches.get(handle.id) if by_id else handle).cancel()
    node.paused = False
    result, *errors = await handle.results()
    assert (result.custom_id, [error.type for error in errors]) == ("id-0", ["cancelled"] * 4)
    assert await other.status() == "completed"
