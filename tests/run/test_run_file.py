"""`run_file` in virtual time: what it refuses, retries and bills, and when it stops."""

import asyncio
import io
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import vorq_fast as vf
from common import WALLET, WALLET_KEY, refused
from run_files import (
    answers,
    chat,
    chats,
    check_outputs,
    claimed,
    embedding,
    errors,
    moved_money,
    read,
    response,
    run_and_check,
    start,
    texts,
    typed,
    write,
)
from simulation import URL, simulated
from vorq_fast.batch import cancel_run, run_file, run_status
from vorq_fast.batch.run.rows import shares

BOTH_RULES = pytest.mark.parametrize("rules", ["0.2.0", "0.3.1"])


@BOTH_RULES
@simulated(capacity=8)
async def test_a_mixed_file_is_answered_by_several_providers(world, rules, folder):
    quotes = []
    lines = [
        form(f"{form.__name__} {n}") for n in range(20) for form in (chat, response, embedding)
    ]
    report = await run_and_check(world, lines, on_quote=quotes.append)
    assert (report.completed, quotes[0].jobs, quotes[0].gas_fee) == (60, 41, 41 * 3000)
    assert report.gas_fee == quotes[0].gas_fee and report.paid <= quotes[0].amount
    jobs = world.report().jobs
    assert all(jobs[row["vorq"]["job_id"]].provider == row["vorq"]["provider"] for row in answers())
    assert {row["vorq"]["provider"] for row in answers()} == {7, 8}
    assert len(world.sent("deposit")) == (rules == "0.3.1")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.glob("*out*")}
    assert modes == {"out.jsonl": 0o600, "out.jsonl.run": 0o700}


@simulated()
async def test_every_bad_line_is_named_before_any_money_moves(world, folder):
    bad = [
        (chat("a"), "duplicate_custom_id", "custom_id"),
        ([], "not_an_object", None),
        (chat("b", model="nobody"), "unknown_model", "body.model"),
        (chat("c", n=4), "unsupported_request", "body.n"),
        (chat("d", max_rate_out="0.01"), "ask_mismatch", "body.max_rate_out"),
        (chat("e", provider=9), "ask_mismatch", "body.provider"),
        (chat("f", max_tokens=100_000_000), "over_max_amount", None),
        (embedding("g", input=["g", ""]), "invalid_field", "body.input[1]"),
        (chat("h") | {"custom_id": ""}, "invalid_field", "custom_id"),
    ]
    write([chat("a"), *(line for line, _, _ in bad)])
    named = []
    with refused("duplicate_custom_id"):
        await start(on_error=named.append)
    expected = [(number, *fault) for number, (_, *fault) in enumerate(bad, 2)]
    assert [(error.line, error.code, error.path) for error in named] == expected
    assert not moved_money(world) and [path.name for path in folder.iterdir()] == ["in.jsonl"]


@simulated(capacity=2)
async def test_a_tight_budget_keeps_to_the_cheapest_and_a_lower_one_is_refused(world):
    lines, quotes = chats(6, max_tokens=1000), []
    write(lines)
    with refused("over_budget"):
        await start(budget="0", on_quote=quotes.append)
    with refused("over_budget"):
        await start(budget=vf.format_usd(quotes[0].amount - 1))
    with refused("insufficient_balance"):
        await start(top_up=None)
    assert not moved_money(world) and not Path("out.jsonl.run").exists()
    report = await run_and_check(world, lines, budget=vf.format_usd(quotes[0].amount))
    assert report.completed == 6 and {job.provider for job in claimed(world)} == {7}


@pytest.mark.parametrize(
    ("options", "providers"),
    [({"spread": 0}, {7}), ({"providers": [8]}, {8}), ({"max_rate_out": "0.40"}, {7})],
)
@simulated(capacity=2)
async def test_a_run_keeps_to_its_limits_on_providers(world, options, providers):
    await run_and_check(world, chats(30), **options)
    assert {job.provider for job in claimed(world)} == providers


@simulated()
async def test_a_line_keeps_to_its_own_provider(world):
    await run_and_check(world, [chat("a", provider=8), embedding("b", provider=8), chat("c")])
    assert [row["vorq"]["provider"] for row in answers()][:2] == [8, 8]


@simulated(price_factor=1e6)
async def test_rates_a_million_times_too_high_are_refused(world):
    write([chat("a")])
    with refused("over_max_amount"):
        await start(budget="1000")
    assert not moved_money(world)


@simulated(fail=1)
async def test_retries_stop_at_the_budget_and_go_on_when_it_is_raised(world):
    lines = [chat("a"), chat("b")]
    assert (await run_and_check(world, lines, budget="0.01", retries=9)).paid == 9000
    assert set(errors().values()) == {"over_budget"}
    with refused("over_budget", "budget"):
        await start(budget="0.008")
    world.sandbox.set(fail=0)
    assert (await run_and_check(world, lines, budget="0.02", retries=9)).completed == 2
    assert not Path("out.errors.jsonl").exists()


@simulated()
async def test_lines_that_a_rise_in_gas_puts_beyond_the_budget_fail_together(world):
    def raise_gas(_):
        world.sandbox.set(gas_fee="0.5")

    assert (await run_and_check(world, chats(200), budget="1", on_quote=raise_gas)).completed == 1
    assert set(errors().values()) == {"over_budget"}


@simulated(fail=1)
async def test_an_output_that_was_edited_is_never_written_over(world):
    await run_and_check(world, [chat("a")], retries=0)
    world.sandbox.set(fail=0)
    Path("out.jsonl").write_text("mine")
    with refused("output_exists"):
        await start()
    Path("out.jsonl").rename("mine")
    assert (await run_and_check(world, [chat("a")])).completed == 1
    assert Path("mine").read_text() == "mine" and len(world.report().jobs) == 2


@BOTH_RULES
@simulated()
async def test_only_failed_and_unclaimed_lines_are_tried_again(world, rules):
    wishes = "[sandbox:fail]", "a", "[sandbox:unclaimed]", "[sandbox:forge]"
    lines = list(map(chat, wishes))
    await run_and_check(world, lines, claim_within=60)
    assert list(errors().values())[:2] == ["job_failed", "unclaimed"]
    assert errors()["[sandbox:forge]"] in ("not_sealed", "wrong_job")
    assert [row["vorq"]["gas_fee"] for row in read("out.errors.jsonl")] == [6000, 0, 3000]
    assert {job.provider for job in claimed(world) if job.status == "failed"} == {7, 8}
    orders = len(world.report().jobs)
    await run_and_check(world, lines, claim_within=60)
    await run_and_check(world, lines, retries=0)
    assert len(world.report().jobs) == orders


@simulated(paused=True)
async def test_a_stranded_line_is_ordered_again_at_current_prices_and_uses_no_retry(world):
    task = asyncio.create_task(run_and_check(world, [chat("a")], retries=0))
    await world.until(lambda: world.report().jobs)
    world.sandbox.set(paused=False, gas_fee="0.004", price_factor=3)
    report = await task
    assert (report.completed, report.gas_fee) == (1, 4000)


@pytest.mark.parametrize("lines", [chats(200), texts(800)], ids=["chats", "texts"])
@pytest.mark.parametrize(("count", "pace"), [(1, "instant"), (4, "instant"), (4, "live")])
@simulated(fail=1, providers={7: {}})
async def test_a_run_in_which_everything_fails_stops_early_and_resumes(world, lines, count, pace):
    for provider in range(7, 7 + count):
        world.sandbox.provider(provider)
    write(lines)
    with pytest.raises(vf.Error, match=r"nearly every job for .* fails") as stop:
        await start()
    await asyncio.sleep(600)
    assert count > 1 or "(line " in str(stop.value)
    assert stop.value.code == "too_many_failures" and len(claimed(world)) <= 50
    assert lines[0]["url"] != "/v1/embeddings" or all(len(job.marks) > 1 for job in claimed(world))
    assert run_status("out.jsonl").paid == world.paid()
    world.sandbox.set(fail=0, pace="instant")
    assert (await run_and_check(world, lines)).failed == 0


@simulated(forge=1)
async def test_a_run_whose_paid_results_are_all_useless_stops(world):
    world.sandbox.set(pace="live")
    write(chats(500))
    with refused("too_many_failures"):
        await start()
    assert len(claimed(world)) < 150


@simulated(pace="live", providers={7: {}})
async def test_claim_within_keeps_no_more_waiting_than_can_be_claimed(world):
    assert (await run_and_check(world, chats(60), claim_within=60, retries=0)).completed == 60


@simulated()
async def test_a_wrong_clock_stops_the_run_at_once(world):
    write(chats(50))
    with pytest.raises(vf.Error, match="clock") as stop:
        await world.process(skew=90).run(start())
    assert stop.value.code == "wrong_clock" and world.elapsed < 60 and not claimed(world)
    assert len(world.sent("submit", "upload")) < 60
    assert (await run_and_check(world, chats(50), retries=0)).completed == 50


@simulated()
async def test_an_error_page_from_the_storage_halves_no_pack_and_buys_nothing(world):
    world.sandbox.script("GET /ipfs/*", "error_page", 40)
    troubles = set()
    report = await run_and_check(world, texts(64), on_progress=lambda r: troubles.add(r.trouble))
    assert report.completed == 64 and set(world.report().runs.values()) == {1}
    assert len(claimed(world)) == 2 and any("storage" in each for each in troubles - {None})


@simulated(storage_limit=20)
async def test_paid_answers_wait_for_a_slow_storage(world):
    assert (await run_and_check(world, chats(100))).completed == 100 == len(claimed(world))


@simulated()
async def test_a_run_goes_on_however_little_room_it_has(world, monkeypatch):
    monkeypatch.setattr("vorq_fast.batch.run.placing._MOST_UNFINISHED", 3)
    assert (await asyncio.wait_for(start(chats(40)), 600)).completed == 40


def test_shares_add_up():
    assert shares(10, [1, 1, 1]) == [3, 3, 4]
    assert shares(1, [5, 1]) == [0, 1] and shares(0, [2, 3]) == [0, 0]


@simulated()
async def test_a_run_keeps_to_its_wallet_and_its_exchange(world):
    report, before = await run_and_check(world, [chat("a"), response("b")]), answers()
    Path("out.jsonl").unlink()
    assert await start(io.BytesIO(Path("in.jsonl").read_bytes())) == report and answers() == before
    with refused("unknown_owner"):
        await start(signer=vf.WalletSigner.generate())
    with refused("wrong_network"):
        await run_file("in.jsonl", "out.jsonl", WALLET, URL + "/other", budget="1")
    assert len(world.report().jobs) == 2 and answers() == before


@pytest.mark.parametrize("name", ["out.jsonl", "out.errors.jsonl", "out.jsonl.run/notes"])
@simulated()
async def test_a_file_that_the_run_did_not_write_is_left_alone(world, name):
    write([chat("a")])
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("mine")
    with refused("output_exists"):
        await start()
    assert Path(name).read_text() == "mine" and not moved_money(world)


@simulated()
async def test_bad_arguments_are_named(world):
    write([chat("a")])
    for code, name, value in [
        ("invalid_field", "signer", WALLET_KEY),
        ("invalid_field", "source", chat("a")),
        ("invalid_field", "retries", -1),
        ("invalid_field", "retries", None),
        ("invalid_field", "pack", 0),
        ("invalid_field", "limit", 0),
        ("invalid_field", "spread", -1),
        ("invalid_field", "providers", [0]),
        ("invalid_field", "shapes", {"image": "picture"}),
        ("invalid_usd", "budget", "$5"),
        ("invalid_usd", "budget", None),
        ("invalid_usd", "max_rate_in", 0.5),
        ("window_not_offered", "window", "15m"),
        ("invalid_output", "output", "out.jsonl.gz"),
    ]:
        with refused(code, name):
            await start(**{name: value})
    with refused("invalid_output"):
        await start(output="in.jsonl")
    with refused("unknown_run"):
        run_status("out.jsonl")


@simulated()
async def test_a_shape_lets_a_media_line_use_openais_words(world):
    write([{"body": {"model": "image", "prompt": "A fox", "size": "64x32", "n": 2}}])
    await start(shapes={"image": "image"})
    assert [item.size for item in typed(answers()[0], "/v1/responses").output] == ["64x32"] * 2


@BOTH_RULES
@simulated(paused=True)
async def test_a_cancel_stops_held_jobs_and_waiting_lines_until_it_is_lifted(world, rules):
    write(lines := chats(300))
    task = asyncio.create_task(start())
    await world.until(lambda: world.report().jobs)
    assert run_status("out.jsonl").state == "running"
    assert (await world.process().run(cancel_run("out.jsonl", WALLET))).cancelled
    check_outputs(lines, world, report := await task)
    world.sandbox.set(paused=False)
    assert report.paid == 0 and (await run_and_check(world, lines)).failed == 300
    assert set(errors().values()) == {"cancelled"}
    assert (await run_and_check(world, lines, retry_cancelled=True, retries=0)).completed == 300


@simulated(paused=True)
async def test_one_output_has_one_run_at_a_time(world):
    write([chat("a")])
    task = asyncio.create_task(start())
    await world.until(lambda: world.report().jobs)
    with refused("output_busy"):
        await start()
    world.sandbox.set(paused=False)
    assert (await task).completed == 1


def test_signing_a_file_needs_no_network_library():
    code = "import sys, vorq_fast.batch; sys.exit(bool({'aiohttp', 'asyncio'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@simulated(fail=1, deposit_limit=1)
async def test_a_wallet_out_of_deposits_stops_the_run_and_fails_no_line(world):
    write(lines := chats(4))
    with refused("deposit_limit"):
        await start(top_up="0")
    world.sandbox.set(fail=0, deposit_limit=24)
    assert (await run_and_check(world, lines, top_up="0", retries=2)).completed == 4


@simulated(capacity=2, fail=0.5)
async def test_retries_do_not_deposit_one_by_one(world):
    assert (await run_and_check(world, chats(30), top_up="0", retries=20)).completed == 30
    assert 2 <= len(world.sent("deposit")) <= 4


@simulated(deposit_limit=0)
async def test_a_run_whose_first_deposit_is_refused_has_not_begun(world):
    write([chat("one"), chat("two")])
    with refused("deposit_limit"):
        await start()
    assert not Path("out.jsonl.run").exists()
