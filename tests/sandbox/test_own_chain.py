"""Jobs that were stored for the sandbox stay with it."""

import asyncio

import pytest

from common import WALLET
from coordinator import Coordinator
from vorq_fast.exchange import Exchange, Journal
from vorq_fast.sandbox import Sandbox


def test_waiting_sandbox_jobs_are_not_sent_to_an_exchange_on_the_real_chain(tmp_path):
    request = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 8}
    store = tmp_path / "jobs.db"

    def client(server, **options):
        return Exchange(WALLET, server.url, store, server.storage, poll=0.02, **options)

    async def leave_a_job_unsent(sandbox):
        async with client(sandbox, top_up="50") as exchange:
            sandbox.script("POST /v1/deposits", "unavailable", times=1000)
            await exchange.submit("chat-small", request, key="trial")
            raise InterruptedError

    async def run_one_job(real):
        async with client(real, top_up="1") as exchange:
            assert await exchange.job("trial") is None
            return await (await exchange.submit("chat", request)).wait()

    with Sandbox() as sandbox, pytest.raises(InterruptedError):
        asyncio.run(leave_a_job_unsent(sandbox))
    with Coordinator("0.3.1") as real:
        assert asyncio.run(run_one_job(real)).status == "completed"
        assert len(real.jobs) == 1
    with Journal(store) as journal:
        assert {each.key: each.status for each in journal.records()}["trial"] == "queued"
