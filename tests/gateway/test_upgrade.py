"""What the gateway of version 0.2.0 stored is still found, and is not bought again."""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

from gateway.replica import RESPONSES, Replica
from gateway.rig import chat
from simulation import simulated

TESTS = Path(__file__).parent.parent
KEYED_JOB = "0x0d1a5313b29e9f63be1d526195c47ae2922424a76005437c48842a2459926d0e"
BACKGROUND = "resp_e6e80820bb6ce26dc5ba3f27e4772a22c545ecd54dc3d5ae6110675b7c80c647"


@simulated()
async def test_old_keys_responses_and_attempts_find_their_jobs(world, tmp_path):
    tables = (TESTS / "store/format_2.sql").read_text().partition("INSERT INTO vorq_accounts")[0]
    with closing(sqlite3.connect(path := tmp_path / "store.db")) as db:
        db.executescript(tables + (TESTS / "gateway/format_2_rows.sql").read_text())
        db.executescript(f"UPDATE vorq_gateways SET beat = {world.now}")

    async with Replica(world, {"store": path}, "sk-vorq-frozen", keep=0) as replica:
        await asyncio.sleep(60)
        keyed = await replica.post(chat("keyed"), idempotency_key="k")
        assert keyed.job == KEYED_JOB and "sandbox to: keyed" in keyed.text
        conflict = await replica.post(chat("other"), idempotency_key="k")
        assert conflict.refusal == (422, "id_conflict")
        assert "sandbox to: later" in (await replica.call("GET", f"{RESPONSES}/{BACKGROUND}")).text
        assert "sandbox to: left" in (await replica.post(chat("left"))).text
        assert replica.ledger.available("acme") == 990_985
    assert world.sent("submit") == []
