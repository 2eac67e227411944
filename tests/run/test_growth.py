"""A run grows with its file: only what is new or changed is bought."""

import asyncio
import gzip
import hashlib
import json
import random
from pathlib import Path

import pytest

from common import WALLET, refused
from run_files import (
    answers,
    chat,
    chats,
    check_outputs,
    claimed,
    embedding,
    interrupt,
    response,
    run_and_check,
    start,
    texts,
    write,
)
from simulation import URL, json_answer, simulate, simulated
from vorq_fast.batch import estimate_run, run_status
from vorq_fast.batch.run.identity import Hasher
from vorq_fast.batch.run.lines import Lines


def with_schema(*names, **schema):
    properties = {name: {"type": "string", "title": name} for name in names}
    named = {"name": "sum", "schema": schema | {"type": "object", "properties": properties}}
    return chat("sum", response_format={"type": "json_schema", "json_schema": named})


def backwards(value):
    """With every key order reversed, except that of a schema's properties."""
    if isinstance(value, dict):
        return {
            key: {name: backwards(each) for name, each in member.items()}
            if key == "properties"
            else backwards(member)
            for key, member in reversed(value.items())
        }
    return list(map(backwards, value)) if isinstance(value, list) else value


@simulated()
async def test_one_added_line_is_one_job_and_the_run_says_so_first(world):
    await run_and_check(world, chats(100))
    quotes = []

    def on_quote(quote):
        quotes.append((quote.lines, quote.kept, len(world.report().jobs)))

    write(chats(101))
    assert (await estimate_run("in.jsonl", URL, "out.jsonl", WALLET)).jobs == 1
    report = await run_and_check(world, chats(101), on_quote=on_quote)
    assert quotes == [(1, 100, 100)] and len(world.report().jobs) == report.completed == 101


@simulated()
async def test_a_file_that_another_tool_wrote_again_buys_nothing(world):
    lines = [
        chat("é", temperature=1.0),
        response("b"),
        embedding("c"),
        with_schema("why", "answer"),
    ]
    first, rows = await start(lines), answers()
    lines[0] = chat("é", temperature=1, seed=None, max_rate_in="9") | {
        "url": "/chat/completions",
        "method": "POST",
    }
    text = "\r\n\r\n".join(
        json.dumps(backwards(line), ensure_ascii=False, separators=(" ,", " : "))
        for line in lines[::-1]
    )
    Path("in.jsonl.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    requests = len(world.sent())
    assert await start("in.jsonl.gz") == first and len(world.sent()) == requests
    assert [row["response"] for row in answers()] == [row["response"] for row in rows[::-1]]
    assert [row["vorq"]["line"] for row in answers()] == [1, 3, 5, 7]


@pytest.mark.parametrize(
    "changed",
    [
        with_schema("answer", "why"),
        with_schema("why", "answer", default=None),
        with_schema("why", "answer") | {"custom_id": "another"},
        with_schema("why", "answer")
        | {"body": with_schema("why", "answer")["body"] | {"model": "chat-large"}},
    ],
)
@simulated()
async def test_a_changed_line_is_bought_and_the_bill_keeps_the_old_one(world, changed):
    old = await start([with_schema("why", "answer")])
    new = await start([changed])
    assert len(claimed(world)) == 2 and (new.paid, new.paid_for_others) == (world.paid(), old.paid)
    assert (await start([with_schema("why", "answer")])).paid == new.paid


@simulated(paused=True)
async def test_a_schema_reaches_the_provider_in_its_order_even_under_a_long_id(world):
    write([with_schema("why", "answer") | {"custom_id": name} for name in ("a", "b" * 172)])
    await interrupt(world, lambda: len(world.report().jobs) == 2)
    for job in world.sandbox.book.jobs.values():
        schema = job.opened.input["response_format"]["json_schema"]["schema"]
        assert list(schema["properties"]) == ["why", "answer"]


@simulated()
async def test_lines_with_no_id_are_known_by_which_repeat_they_are(world):
    a, b = ({"body": response(text)["body"]} for text in "ab")
    await start([a, a, b])
    before = [row["vorq"]["job_id"] for row in answers()]
    await start([b, a, a, a])
    assert [row["vorq"]["job_id"] for row in answers()][:3] == [before[2], *before[:2]]
    assert world.report().runs == {"a": 3, "b": 1}


@simulated(paused=True)
async def test_lines_that_have_gone_are_cancelled(world):
    write([*chats(40), *texts(3)])
    await interrupt(world, lambda: len(world.report().jobs) > 8)
    quotes, kept = [], [*chats(2), *texts(1)]
    task = asyncio.create_task(run_and_check(world, kept, on_quote=quotes.append))
    await asyncio.sleep(60)
    world.sandbox.set(paused=False)
    assert (await task).paid_for_others == 0 and quotes[0].removed == 39
    assert world.report().runs.keys() == {line["custom_id"] for line in kept}


@simulated()
async def test_a_hung_line_that_is_removed_holds_up_nothing(world):
    write([chat("a"), chat("[sandbox:abandon]")])
    await interrupt(world, lambda: len(claimed(world)) == 2)
    report = await start([chat("a")])
    assert (report.state, report.completed) == ("finished", 1) and world.elapsed < 100
    assert report.held > 0 and report == run_status("out.jsonl")
    await asyncio.sleep(3 * 86400)
    report = await start([chat("a")])
    assert (report.held, report.paid) == (0, world.paid())


@simulated()
async def test_a_limit_counts_toward_the_full_run(world):
    lines = [line for pair in zip(chats(15), texts(15), strict=True) for line in pair]
    report = await start([*lines, {"body": "mended later"}], limit=10)
    check_outputs(lines[:10], world, report)
    assert (report.lines, report.completed, report.state) == (10, 10, "finished")
    await run_and_check(world, lines)
    check_outputs(lines[:3], world, await start(limit=3))
    assert set(world.report().runs.values()) == {1}


@simulated()
async def test_a_change_that_is_refused_leaves_the_run_as_it_was(world):
    report = await run_and_check(world, chats(3), budget="0.02")
    with refused("over_budget"):
        await start(chats(7), budget="0.02")
    with refused("duplicate_custom_id"):
        await start(chats(3) * 2)
    assert run_status("out.jsonl") == report and len(answers()) == len(world.report().jobs) == 3


@simulated(work_time=100)
async def test_a_run_with_nothing_left_to_order_needs_no_ask(world):
    write(lines := chats(3))
    await interrupt(world, lambda: len(claimed(world)) == 3)
    world.answer(lambda sent: "/evm/asks" in sent.request.url, json_answer({"asks": []}))
    assert (await run_and_check(world, lines)).completed == 3


@pytest.mark.parametrize("seed", range(3))
def test_no_unchanged_line_is_bought_twice_whatever_is_edited_or_killed(seed):
    chance, names = random.Random(seed), (f"line {number}" for number in range(10**6))

    def new_lines(most):
        return [
            chance.choice([chat, response, embedding])(next(names))
            for _ in range(chance.randint(1, most))
        ]

    async def scenario(world):
        lines, removed = new_lines(60), []
        for _ in range(8):
            write(lines)
            process = world.process()
            if chance.random() < 0.5:
                process.crash_at_commit(chance.randint(1, 40), after=chance.random() < 0.5)
            limit = chance.choice([None, None, chance.randint(1, 50)])
            task = process.spawn(start(limit=limit, retries=30))
            await asyncio.wait([task], timeout=chance.expovariate(1 / 30))
            process.crash()
            await asyncio.sleep(chance.expovariate(1 / 30) + 1)
            chance.shuffle(lines)
            gone = chance.randint(0, len(lines) // 4)
            lines, removed = lines[gone:] + removed + new_lines(20), lines[:gone]
        write(lines)
        await start(retries=30)
        await asyncio.sleep(600)
        assert (await run_and_check(world, lines, retries=30)).failed == 0
        assert set(world.report().answered.values()) == {1}

    faults = dict.fromkeys(("drop_before", "drop_after", "fee_change"), 0.01)
    simulate(scenario, seed=seed, pace="live", speed=4, fail=0.05, **faults)


@simulated()
async def test_the_folder_has_no_prompt_and_no_hash_to_test_a_guess_against(world, folder):
    await run_and_check(world, [chat("a secret"), embedding("private words")])
    kept = b"".join(path.read_bytes() for path in folder.glob("out.jsonl.run/*"))
    files = [Path(name).read_bytes() for name in ("in.jsonl", "out.jsonl")]
    hashes = [hashlib.sha256(each).hexdigest().encode() for each in files]
    assert not any(each in kept for each in (b"a secret", b"private words", b"Made-up", *hashes))


def test_the_digests_are_those_that_stored_folders_have():
    plain = {"body": response("b", temperature=1.0)["body"]}
    lines = [chat("a"), plain, plain, embedding("c"), with_schema("why", "answer")]
    read = Lines(None, Hasher(WALLET))
    asyncio.run(read.read(enumerate((json.dumps(line).encode() for line in lines), 1), None))
    read.close()
    digests = " ".join(read.digest_of(item).hex()[:8] for item in range(5))
    assert digests == "23f7d82e 102b55cb f66a4746 d6a05f89 9617bb24"
