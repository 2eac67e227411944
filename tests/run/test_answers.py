"""What a run hands over and tells: exports, flat rows, estimates and the report."""

import asyncio
import json
import tracemalloc
from pathlib import Path

import pytest

import vorq_fast as vf
from common import ROOT, WALLET, refused
from run_files import (
    answers,
    chat,
    chats,
    claimed,
    embedding,
    errors,
    interrupt,
    moved_money,
    read,
    response,
    run_and_check,
    start,
    texts,
    write,
)
from simulation import URL, simulated
from vorq_fast.batch import Market, cancel_run, estimate_run, export_run, read_answers, run_status
from vorq_fast.sandbox import made_up_vector, work


@pytest.fixture
def rewrite(monkeypatch):
    """Has the sandbox's providers pass each result through a function."""
    made_up = work.reply_to

    def install(change):
        def reply_to(order, model):
            reply = made_up(order, model)
            change(reply.output)
            return reply

        monkeypatch.setattr(work, "reply_to", reply_to)

    return install


def finish_as_asked(output):
    for choice in output.get("choices", ()):
        word = (choice["message"]["content"] or "-").split()[-1]
        if word in ("length", "abort"):
            choice["finish_reason"] = word


@simulated()
async def test_export_gives_the_99_while_one_hangs_and_after_a_cancel(world):
    write([*chats(50), chat("[sandbox:abandon]"), *chats(49, 50)])
    running = world.process()
    running.spawn(start())
    await asyncio.sleep(120)
    report = await export_run("out.jsonl", "part.jsonl", WALLET)
    assert (report.state, report.completed, report.running) == ("running", 99, 1)
    rows = read("part.jsonl")
    assert [row["custom_id"] for row in rows] == [line["custom_id"] for line in chats(99)]
    running.crash()
    await asyncio.sleep(1)
    await cancel_run("out.jsonl", WALLET)
    Path("in.jsonl").unlink()
    requests = len(world.sent())
    assert (await export_run("out.jsonl", "part.jsonl", WALLET)).state == "stopped"
    assert read("part.jsonl") == rows and len(world.sent()) == requests
    assert (run_status("out.jsonl").completed, run_status("out.jsonl").running) == (99, 1)


@simulated(storage_limit=1)
async def test_export_fetches_what_a_dead_run_had_not_and_sends_nothing(world):
    write(chats(400))
    await interrupt(world, lambda: world.sent("fetch")[3:])
    world.sandbox.set(storage_limit=0)
    sent, done = len(world.sent("submit", "upload")), run_status("out.jsonl").completed
    assert (await export_run("out.jsonl", "part.jsonl", WALLET)).completed == done > 1
    assert len(world.sent("submit", "upload")) == sent and len(read("part.jsonl")) == done


@simulated()
async def test_export_replaces_only_its_own_files(world):
    await run_and_check(world, [chat("a"), chat("[sandbox:fail]")])
    await export_run("out.jsonl", "part.jsonl", WALLET)
    assert (read("part.jsonl"), read("part.errors.jsonl")) == (answers(), read("out.errors.jsonl"))
    for code, file in [("output_exists", "in.jsonl"), ("invalid_output", "out.errors.jsonl")]:
        with refused(code):
            await export_run("out.jsonl", file, WALLET)
    with refused("unknown_owner"):
        await export_run("out.jsonl", "other.jsonl", vf.WalletSigner.generate())


@simulated()
async def test_the_report_tells_of_cut_answers_the_deposit_and_dropped_keys(world, rewrite):
    rewrite(finish_as_asked)
    lines = [chat("length"), response("a length"), chat("abort"), chat("b", prediction_hint=1)]
    quotes = []
    report = await start(lines, top_up="5", budget="9", on_quote=quotes.append)
    assert (report.completed, report.cut, errors()) == (3, 2, {"abort": "generation_failed"})
    [failed] = read("out.errors.jsonl")
    assert failed["error"]["answer"]["choices"][0]["message"]["content"].endswith("abort")
    wallet = world.report().wallets[WALLET.address.lower()]
    assert report.deposited == wallet.balance + wallet.paid + wallet.deposit_fees > 5_000_000
    assert report.balance == wallet.balance
    assert quotes[0].dropped_keys == report.dropped_keys == {"prediction_hint": 1}
    assert await start(lines, budget="9") == report == run_status("out.jsonl")
    assert len(claimed(world)) == 4


@simulated()
async def test_read_answers_gives_flat_rows_in_the_order_of_the_input(world, rewrite):
    rewrite(finish_as_asked)
    tool = {"type": "function", "name": "look", "parameters": {"type": "object"}}
    lines = [chat("length"), chat("[sandbox:fail]"), response("b"), response("c", tools=[tool])]
    lines += [embedding("d", input=["x", "y"], encoding_format="base64")]
    report = await start(lines)
    cut, failed, plain, call, x, y = rows = list(read_answers("out.jsonl"))
    assert (
        len({tuple(row) for row in rows}) == 1 and sum(row["paid"] for row in rows) == report.paid
    )
    assert [row["finish_reason"] for row in rows] == [
        "length",
        None,
        "stop",
        "tool_calls",
        None,
        None,
    ]
    assert cut["text"].endswith(": length") and plain["text"].endswith(": b")
    assert (failed["error"], failed["text"], cut["error"]) == ("job_failed", None, None)
    assert json.loads(call["tool_calls"])[0]["name"] == "look"
    assert [x["embedding"], y["embedding"]] == list(map(made_up_vector, "xy"))
    assert plain["total_tokens"] == plain["prompt_tokens"] + plain["completion_tokens"] > 0
    assert {row["provider"] for row in rows} <= {7, 8}
    with refused("invalid_file"):
        list(read_answers(ROOT / "examples/requests.jsonl"))


@simulated()
async def test_a_long_custom_id_is_given_back(world):
    name = "é" * 172
    await start([chat("a") | {"custom_id": name}, embedding("b") | {"custom_id": name + "2"}])
    assert [row["custom_id"] for row in answers()] == [name, name + "2"]
    with refused("duplicate_custom_id"):
        await start([chat(text) | {"custom_id": name} for text in "ab"])


@simulated()
async def test_any_iterable_of_lines_is_the_same_run(world):
    report = await run_and_check(world, lines := chats(3))
    with open("in.jsonl") as text_file:
        for source in (iter(lines), map(json.dumps, lines), text_file):
            assert await start(source) == report
    with pytest.raises(vf.Error, match=r"line 2: body\.temperature"):
        await start([chat("a"), chat("b", temperature=float("nan"))])


@simulated()
async def test_an_estimate_is_the_runs_own_figure_for_a_mixed_file(world):
    write([*texts(3000), *chats(5), response("a")])
    estimate, quotes = await estimate_run("in.jsonl", URL), []
    assert not moved_money(world) and not Path("out.jsonl.run").exists()
    offline = await estimate_run("in.jsonl", Market.load(ROOT / "examples/market.json"))
    report = await start(on_quote=quotes.append)
    assert quotes == [estimate] and offline.jobs == estimate.jobs == len(claimed(world)) == 14
    assert report.gas_fee == estimate.gas_fee and report.paid <= estimate.amount < 1.1 * report.paid


@simulated(pace="live", providers={7: {}, 8: {}})
async def test_an_estimate_of_time_is_near_the_live_pace(world):
    quotes = []
    await start(chats(80), on_quote=quotes.append)
    assert 0.6 < quotes[0].seconds / world.elapsed < 1.1


@simulated()
async def test_memory_is_bounded_by_bytes_whatever_the_results_size(world, rewrite):
    rewrite(lambda output: output["choices"][0]["message"].update(content="x" * (1 << 20)))
    tracemalloc.start()
    try:
        await start(chats(150))
        await export_run("out.jsonl", "part.jsonl", WALLET)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 140 << 20 < Path("part.jsonl").stat().st_size
