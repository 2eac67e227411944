"""`run_file` against the sandbox: what it refuses, places, packs, retries and bills."""

import asyncio
import gzip
import io
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import vorq_fast as vf
from common import WALLET, WALLET_KEY, refused
from run_files import answers, chat, check_outputs, embedding, errors, read, response, typed, write
from vorq_fast.batch import cancel_run, run_file, run_status
from vorq_fast.batch.run.rows import shares

BOTH_RULES = pytest.mark.parametrize("rules", ["0.2.0", "0.3.1"])


def start(sandbox, source="in.jsonl", output="out.jsonl", signer=WALLET, **options):
    options = {"budget": "1", "top_up": "1", "poll": 0.02, "storage": sandbox.storage} | options
    return run_file(source, output, signer, sandbox.url, **options)


def run(sandbox, *where, **options):
    return asyncio.run(asyncio.wait_for(start(sandbox, *where, **options), 120))


def run_and_check(sandbox, lines, **options):
    write(lines)
    report = run(sandbox, **options)
    check_outputs(lines, sandbox, report.paid)
    assert (report.completed, report.failed) == (len(answers()), len(errors()))
    assert report == run_status("out.jsonl") and report.paid <= report.budget
    return report


async def meanwhile(sandbox, jobs, **options):
    """Starts a run, and gives its task once the sandbox has that many jobs."""
    task = asyncio.create_task(start(sandbox, **options))
    async with asyncio.timeout(120):
        while len(sandbox.report().jobs) < jobs:
            assert not task.done(), task.result()
            await asyncio.sleep(0.01)
    return task


def moved_money(sandbox):
    report = sandbox.report()
    return bool(report.jobs or report.requests["POST /v1/deposits"])


@BOTH_RULES
def test_more_lines_than_slots_are_all_placed_over_several_providers(sandbox, rules, folder):
    sandbox.set(capacity=8)
    quotes = []
    lines = [
        form(f"{form.__name__} {n}") for n in range(20) for form in (chat, response, embedding)
    ]
    report = run_and_check(sandbox, lines, on_quote=quotes.append)
    assert (report.completed, quotes[0].jobs, quotes[0].gas_fee) == (60, 41, 41 * 3000)
    assert report.gas_fee == quotes[0].gas_fee and report.paid <= quotes[0].amount
    seen = sandbox.report()
    assert {job.provider for job in seen.jobs.values()} == {7, 8}
    assert seen.requests["POST /v1/deposits"] == (rules == "0.3.1")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.glob("out*")}
    assert modes == {"out.jsonl": 0o600, "out.jsonl.run": 0o700}
    kept = b"".join(path.read_bytes() for path in folder.glob("out.jsonl.run/*"))
    assert b"chat 1" not in kept and b"Made-up" not in kept


def test_every_bad_line_is_named_before_any_money_moves(sandbox, folder):
    bad = [
        (chat("a"), "duplicate_custom_id", "custom_id"),
        ([], "not_an_object", None),
        (chat("b", model="nobody"), "unknown_model", "body.model"),
        (chat("c", n=4), "unsupported_request", "body.n"),
        (chat("d", max_rate_out="0.01"), "ask_mismatch", "body.max_rate_out"),
        (chat("e", provider=9), "ask_mismatch", "body.provider"),
        (chat("f", max_tokens=100_000_000), "over_max_amount", None),
    ]
    write([chat("a"), *(line for line, _, _ in bad)])
    named = []
    with refused("duplicate_custom_id"):
        run(sandbox, on_error=named.append)
    expected = [(number, *fault) for number, (_, *fault) in enumerate(bad, 2)]
    assert [(error.line, error.code, error.path) for error in named] == expected
    assert not moved_money(sandbox) and [path.name for path in folder.iterdir()] == ["in.jsonl"]


def test_a_tight_budget_keeps_to_the_cheapest_and_a_lower_one_is_refused(sandbox):
    sandbox.set(capacity=2)
    lines, quotes = [chat(f"{n}", max_tokens=4000) for n in range(6)], []
    write(lines)
    with refused("over_budget"):
        run(sandbox, budget="0", on_quote=quotes.append)
    with refused("over_budget"):
        run(sandbox, budget=vf.format_usd(quotes[0].amount - 1))
    with refused("insufficient_balance"):
        run(sandbox, top_up=None)
    assert not moved_money(sandbox)
    assert run_and_check(sandbox, lines, budget=vf.format_usd(quotes[0].amount)).completed == 6
    assert {job.provider for job in sandbox.report().jobs.values()} == {7}


def test_rates_a_million_times_too_high_are_refused(sandbox):
    sandbox.set(price_factor=1e6)
    write([chat("a")])
    with refused("over_max_amount"):
        run(sandbox, budget="1000")
    assert not moved_money(sandbox)


def test_retries_stop_at_the_budget_and_go_on_when_it_is_raised(sandbox):
    sandbox.set(fail=1)
    lines = [chat("a"), chat("b")]
    assert run_and_check(sandbox, lines, budget="0.01", retries=9).paid == 9000
    assert set(errors().values()) == {"over_budget"}
    with refused("over_budget", "budget"):
        run(sandbox, budget="0.008")
    sandbox.set(fail=0)
    assert run_and_check(sandbox, lines, budget="0.02", retries=9).completed == 2
    assert not Path("out.errors.jsonl").exists()


def test_lines_that_a_rise_in_gas_puts_beyond_the_budget_fail_together(sandbox):
    def raise_gas(_):
        sandbox.set(gas_fee="0.5")

    sandbox.set(capacity=40)
    lines = [chat(f"{n}") for n in range(200)]
    assert run_and_check(sandbox, lines, on_quote=raise_gas).completed == 1
    assert set(errors().values()) == {"over_budget"}


def test_an_output_that_was_edited_is_never_written_over(sandbox):
    sandbox.set(fail=1)
    run_and_check(sandbox, [chat("a")], retries=0)
    sandbox.set(fail=0)
    Path("out.jsonl").write_text("mine")
    with refused("output_exists"):
        run(sandbox)
    Path("out.jsonl").rename("mine")
    assert run_and_check(sandbox, [chat("a")]).completed == 1
    assert Path("mine").read_text() == "mine" and len(sandbox.report().jobs) == 2


@BOTH_RULES
def test_only_failed_and_unclaimed_lines_are_tried_again(sandbox):
    lines = [
        chat(text) for text in ("[sandbox:fail]", "a", "[sandbox:unclaimed]", "[sandbox:forge]")
    ]
    run_and_check(sandbox, lines, claim_within=1)
    assert list(errors().values())[:2] == ["job_failed", "unclaimed"]
    assert errors()["[sandbox:forge]"] in ("not_sealed", "wrong_job")
    assert [row["vorq"]["gas_fee"] for row in read("out.errors.jsonl")] == [6000, 0, 3000]
    assert len(sandbox.report().jobs) == 6
    run_and_check(sandbox, lines, retries=0)
    assert len(sandbox.report().jobs) == 6


def test_a_job_that_a_frozen_batch_calls_reclaim_is_waited_for(sandbox):
    async def main():
        task = await meanwhile(sandbox, 1, window="1h")
        sandbox.advance(3000)
        sandbox.set(paused=False)
        sandbox.advance(0)
        sandbox.advance(700)
        await asyncio.sleep(0.3)
        assert run_status("out.jsonl").running == 1
        sandbox.advance(400)
        return await task

    sandbox.set(paused=True, work_time=1000)
    write([chat("a")])
    check_outputs([chat("a")], sandbox, asyncio.run(main()).paid)
    assert len(sandbox.report().jobs) == 1


def test_a_stranded_line_is_ordered_again_at_current_prices_and_uses_no_retry(sandbox):
    async def main():
        task = await meanwhile(sandbox, 1, retries=0, claim_within=30)
        sandbox.set(paused=False, gas_fee="0.004", price_factor=3)
        return await task

    sandbox.set(paused=True)
    write([chat("a")])
    report = asyncio.run(main())
    check_outputs([chat("a")], sandbox, report.paid)
    assert (report.completed, report.gas_fee) == (1, 4000)


def test_embeddings_are_packed_by_their_options_and_the_usage_adds_up(sandbox):
    many = embedding("many", input=["x" * 400, "y"], user="someone")
    lines = [
        embedding("a"),
        embedding("b", dimensions=3),
        many,
        embedding("c", input=[{"text": "c"}]),
    ]
    write([*lines, embedding("d", encoding_format="base64"), embedding("e")])
    assert run(sandbox).gas_fee == 4 * 3000
    rows = answers()
    assert isinstance(rows.pop(4)["response"]["body"]["data"][0]["embedding"], str)
    a, b, many, _, e = (typed(row, "/v1/embeddings") for row in rows)
    assert (len(b.data[0].embedding), [each.index for each in many.data]) == (3, [0, 1])
    tokens = [each.usage.prompt_tokens for each in (a, many, e)]
    assert sum(tokens) == 1 + 101 + 1 + 1 and tokens[1] > 100


def test_one_bad_line_does_not_cost_a_pack_its_answers(sandbox):
    lines = [
        embedding(f"{n}" if n != 11 else "[sandbox:fail]") | {"custom_id": f"{n}"}
        for n in range(17)
    ]
    report = run_and_check(sandbox, lines, retries=0, pack=16)
    assert errors() == {"11": "job_failed"}
    assert report.gas_fee == (2 + 2 * 4) * 3000


def test_shares_add_up():
    assert shares(10, [1, 1, 1]) == [3, 3, 4]
    assert shares(1, [5, 1]) == [0, 1] and shares(0, [2, 3]) == [0, 0]


def test_a_result_that_was_out_of_reach_is_fetched_by_the_next_run(sandbox, monkeypatch):
    monkeypatch.setattr("vorq_fast._protocol.session._FIRST_PAUSE", 0.001)
    write([chat("a")])
    report = run(sandbox, storage=sandbox.url + "/v1/batches")
    assert (report.failed, errors()) == (1, {"a": "result_unavailable"})
    assert run_and_check(sandbox, [chat("a")]).paid == report.paid


def test_a_finished_run_orders_nothing_and_refuses_to_become_another(sandbox, folder):
    lines = [chat("a"), response("b")]
    report, before = run_and_check(sandbox, lines), answers()
    text = Path("in.jsonl").read_bytes()
    resaved = b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n")
    Path("in.jsonl.gz").write_bytes(gzip.compress(resaved))
    assert run(sandbox, "in.jsonl.gz") == report
    Path("out.jsonl").unlink()
    assert run(sandbox, io.BytesIO(text)) == report and answers() == before
    with refused("unknown_owner"):
        run(sandbox, signer=vf.WalletSigner.generate())
    with refused("input_changed", "pack"):
        run(sandbox, pack=2)
    with refused("wrong_network"):
        asyncio.run(run_file("in.jsonl", "out.jsonl", WALLET, sandbox.url + "/other", budget="1"))
    write(lines[::-1])
    with refused("input_changed"):
        run(sandbox)
    assert len(sandbox.report().jobs) == 2 and answers() == before


@pytest.mark.parametrize("name", ["out.jsonl", "out.errors.jsonl", "out.jsonl.run/notes"])
def test_a_file_that_the_run_did_not_write_is_left_alone(sandbox, name):
    write([chat("a")])
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("mine")
    with refused("output_exists"):
        run(sandbox)
    assert Path(name).read_text() == "mine" and not moved_money(sandbox)


def test_bad_arguments_are_named(sandbox):
    write([chat("a")])
    for code, name, value in [
        ("invalid_field", "signer", WALLET_KEY),
        ("invalid_field", "retries", -1),
        ("invalid_field", "pack", 0),
        ("invalid_field", "shapes", {"image": "picture"}),
        ("invalid_usd", "budget", "$5"),
        ("window_not_offered", "window", "15m"),
        ("invalid_output", "output", "out.jsonl.gz"),
    ]:
        with refused(code, name):
            run(sandbox, **{name: value})
    with refused("invalid_output"):
        run(sandbox, output="in.jsonl")
    with refused("unknown_run"):
        run_status("out.jsonl")


def test_a_shape_lets_a_media_line_use_openais_words(sandbox):
    write([{"body": {"model": "image", "prompt": "A fox", "size": "64x32", "n": 2}}])
    run(sandbox, shapes={"image": "image"})
    assert [item.size for item in typed(answers()[0], "/v1/responses").output] == ["64x32"] * 2


@BOTH_RULES
def test_a_cancel_stops_held_jobs_and_waiting_lines_until_it_is_lifted(sandbox):
    async def main():
        task = await meanwhile(sandbox, 4)
        with refused("output_busy"):
            await start(sandbox)
        assert run_status("out.jsonl").state == "running"
        assert (await cancel_run("out.jsonl", WALLET)).cancelled
        return await task

    sandbox.set(paused=True, capacity=2)
    lines = [chat(f"{n}") for n in range(7)]
    write(lines)
    assert asyncio.run(main()).paid == 0
    sandbox.set(paused=False)
    assert run_and_check(sandbox, lines).failed == 7
    assert set(errors().values()) == {"cancelled"}
    assert run_and_check(sandbox, lines, retry_cancelled=True, retries=0).completed == 7


def test_signing_a_file_needs_no_network_library():
    code = "import sys, vorq_fast.batch; sys.exit(bool({'aiohttp', 'asyncio'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_wallet_out_of_deposits_stops_the_run_and_fails_no_line(sandbox):
    sandbox.set(fail=1, deposit_limit=1)
    write(lines := [chat(f"line {n}") for n in range(4)])
    with refused("deposit_limit"):
        run(sandbox, top_up="0")
    sandbox.set(fail=0, deposit_limit=24)
    report = run(sandbox, top_up="0")
    assert (report.completed, report.failed) == (4, 0)
    check_outputs(lines, sandbox, report.paid)


def test_retries_do_not_deposit_wave_by_wave(sandbox):
    sandbox.set(capacity=2, fail=0.5)
    report = run_and_check(sandbox, [chat(f"line {n}") for n in range(30)], top_up="0", retries=20)
    assert report.completed == 30
    assert 2 <= sandbox.report().requests["POST /v1/deposits"] <= 4


def test_a_run_whose_first_deposit_is_refused_has_not_begun(sandbox):
    sandbox.set(deposit_limit=0)
    write([chat("one"), chat("two")])
    with refused("deposit_limit"):
        run(sandbox)
    sandbox.set(deposit_limit=24)
    assert run_and_check(sandbox, [chat("one")]).completed == 1
