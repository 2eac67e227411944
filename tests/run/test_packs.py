"""How texts to embed are packed: the size that works, equal texts, and bad ones."""

import pytest

from run_files import answers, claimed, embedding, errors, run_and_check, start, texts, typed, write
from simulation import simulated
from vorq_fast.sandbox import made_up_vector


def sizes(world, status="completed"):
    return [len(job.marks) for job in claimed(world) if job.status == status]


@simulated()
async def test_packs_grow_while_the_backend_takes_them(world):
    quotes = []
    report = await start(texts(5000), on_quote=quotes.append)
    assert sizes(world) == [32, 128, *[512] * 9, 232]
    assert (report.completed, report.gas_fee) == (5000, quotes[0].gas_fee)
    assert quotes[0].gas_fee + quotes[0].small_pack_gas == 157 * 3000


@pytest.mark.parametrize(("most", "settled"), [(32, 32), (100, 64), (16, 16), (5, 4)])
@pytest.mark.parametrize("providers", [1, 2])
@simulated(providers={7: {}})
async def test_packs_settle_at_the_size_that_works(world, most, settled, providers):
    world.sandbox.set(max_pack=most)
    world.sandbox.provider(6 + providers)
    count = 20 * settled
    assert (await run_and_check(world, texts(count))).completed == count
    assert max(sizes(world)) == settled and len(sizes(world)) <= 24
    assert len(sizes(world, "failed")) <= 5 * providers


@simulated(pace="live", providers={7: {"fail": 1}, 8: {"price": 1.1}})
async def test_a_broken_provider_halves_no_pack(world):
    assert (await run_and_check(world, texts(1600))).completed == 1600
    assert sorted(sizes(world)) == [32, 128, 416, 512, 512] and len(sizes(world, "failed")) < 8


@pytest.mark.parametrize(("count", "bad"), [(3, 1), (17, 11), (400, 0), (400, 300)])
@simulated()
async def test_one_bad_text_costs_no_other_its_answer(world, count, bad):
    lines = texts(count)
    lines[bad] = embedding("[sandbox:fail]")
    await run_and_check(world, lines)
    assert errors() == {"[sandbox:fail]": "job_failed"} and len(claimed(world)) < 40
    orders = len(world.report().jobs)
    await run_and_check(world, lines)
    assert len(world.report().jobs) == orders


@simulated(work_time=1)
async def test_a_hung_probe_does_not_hold_the_other_texts(world):
    lines = [embedding("[sandbox:unclaimed]"), *texts(99)]
    done = []
    await start(
        lines,
        claim_within=700,
        retries=0,
        on_progress=lambda r: done.append((world.elapsed, r.completed)),
    )
    assert max(count for seconds, count in done if seconds < 600) == 68


@simulated()
async def test_equal_texts_are_ordered_once(world):
    lines = [
        embedding(name, input=given)
        for name, given in [("a", "x"), ("b", "x"), ("c", ["y", "x", "y"])]
    ]
    report = await start(lines)
    assert world.report().runs == {"x": 1, "y": 1}
    vectors = [[each.embedding for each in typed(row, "/v1/embeddings").data] for row in answers()]
    assert vectors == [list(map(made_up_vector, each)) for each in ("x", "x", "yxy")]
    paid = [row["vorq"]["paid"] for row in answers()]
    assert paid[1] == 0 and sum(paid) == report.paid and report.completed == 3


@simulated()
async def test_texts_are_packed_by_their_options_and_the_usage_adds_up(world):
    many = embedding("many", input=["x" * 400, "y"], user="someone")
    lines = [embedding("a"), embedding("b", dimensions=3), many, embedding("c", dimensions=None)]
    write([*lines, embedding("d", encoding_format="base64")])
    assert (await start()).gas_fee == 3 * 3000
    rows = answers()
    assert isinstance(rows.pop()["response"]["body"]["data"][0]["embedding"], str)
    a, b, many, c = (typed(row, "/v1/embeddings") for row in rows)
    assert (len(b.data[0].embedding), [each.index for each in many.data]) == (3, [0, 1])
    tokens = [each.usage.prompt_tokens for each in (a, many, c)]
    assert sum(tokens) == 1 + 101 + 1 + 1 and tokens[1] > 90


@pytest.mark.parametrize(("pack", "expected"), [(1, [1] * 9 + [6]), (4, [4, 4, 4, 3])])
@simulated()
async def test_a_given_size_is_kept(world, pack, expected):
    await start([*texts(9), embedding("six", input=list("abcdef"))], pack=pack)
    assert sorted(sizes(world)) == sorted(expected)
