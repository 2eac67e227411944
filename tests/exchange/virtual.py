"""Helpers for the client's tests in virtual time."""

import asyncio

from exchange.venues import CREDIT, chat

MODEL = "chat-small"


def texts(count, stem="line"):
    return [f"{stem} {number}" for number in range(count)]


async def submit_all(exchange, prompts, account=None, **options):
    """Each prompt is its own job's key."""
    return await exchange.submit_many(MODEL, map(chat, prompts), prompts, account, **options)


async def wait_for_keys(exchange, keys):
    return await asyncio.gather(*[(await exchange.job(key)).wait() for key in keys])


def stages(world):
    return dict(world.store.rows("SELECT stage, COUNT(*) FROM vorq_jobs GROUP BY stage"))


def assert_ledger_equals_wallet(ledger, world):
    assert ledger.check().held == 0
    assert CREDIT - ledger.available("ada") == world.paid()
