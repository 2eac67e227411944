"""Keys, holds, restarts and shared stores."""

import asyncio
import hashlib
import json
from decimal import Decimal

import pytest

import vorq_fast as vf
from common import WALLET, WALLET_KEY, refused
from exchange.venues import CREDIT, OWNER, assert_books_agree, chat, credited, outcomes_of, until
from vorq_fast.exchange import Exchange, Journal


async def test_a_key_gives_the_same_job_or_a_conflict(sandbox, place):
    model = sandbox.model
    async with sandbox.open(place) as one, sandbox.open(place) as other:
        ledger = credited(one)
        calls = [each.submit(model, chat(), "k", "ada") for each in (one, other) * 4]
        jobs = await asyncio.gather(*calls)
        assert len({job.id for job in jobs}) == sum(job.new for job in jobs) == 1
        assert {done.status for done in await outcomes_of(jobs)} == {"completed"}
        sandbox.server.set(capacity=0, price_factor=10**7)
        text = json.dumps(dict(reversed(chat().items())), indent=1).encode()
        assert (await other.submit(model, text, "k", "ada")).id == jobs[0].id
        assert one.fingerprint(model, text) == other.fingerprint(model, chat())
        for changed in (
            {"request": chat("Ho")},
            {"account": None},
            {"window": "1h"},
            {"units_out": 9},
        ):
            with refused("id_conflict", "key"):
                await one.submit(
                    **{"model": model, "request": chat(), "account": "ada"} | changed, key="k"
                )
        assert_books_agree(ledger, sandbox)
    stranger = vf.WalletSigner.generate()
    async with Exchange(stranger, sandbox.server.url, place, sandbox.server.storage) as exchange:
        assert await exchange.job("k") is None
        with refused("id_conflict"):
            await exchange.submit(model, chat(), "k", "ada")


async def test_one_refusal_among_many_stores_nothing_unless_asked(sandbox, place):
    requests = [chat("a"), {"messages": object()}, chat("a"), chat("b"), chat("c")]
    keys = ["a", "bad", "a", "a", "c"]
    async with sandbox.open(place) as exchange:
        ledger = credited(exchange, 4000)
        with refused("invalid_type") as caught:
            await exchange.submit_many(sandbox.model, requests, keys, "ada")
        assert caught.value.index == 1 and not exchange.journal.counts() and not ledger.held("ada")
        first, bad, same, other, poor = await exchange.submit_many(
            sandbox.model, requests, keys, "ada", return_exceptions=True
        )
        codes = ("invalid_type", "id_conflict", "insufficient_funds")
        assert same.id == first.id and (bad.code, other.code, poor.code) == codes
        await first.wait()
        assert_books_agree(ledger, sandbox, 4000)


async def test_lines_fill_free_slots_and_the_rest_queue_or_are_refused(sandbox):
    sandbox.server.set(capacity=3, paused=True)
    options = {"overflow": False, "return_exceptions": True}
    async with sandbox.open() as exchange:
        wave = await exchange.submit_many(sandbox.model, [chat()] * 4, **options)
        wave += await exchange.submit_many(sandbox.model, [chat()] * 4, **options)
        placed = [job for job in wave if not isinstance(job, vf.Error)]
        assert 4 <= len(placed) <= 6 and wave[-1].code == "no_provider"
        sandbox.pause(False)
        await outcomes_of(placed)
        jobs = await exchange.submit_many(sandbox.model, [chat()] * 18)
        done = await outcomes_of(jobs)
        assert {(each.status, each.provider) for each in done} == {
            ("completed", 7),
            ("completed", 8),
        }


async def test_reopening_sends_what_was_stored_and_replays_every_ending(own, place):
    own.server.intercept = lambda request: "drop_before" if request.name == "submit" else None
    with pytest.raises(InterruptedError):
        async with own.open(place) as exchange:
            credited(exchange)
            job = await exchange.submit(own.model, chat(), "k", "ada")
            await until(lambda: exchange.trouble)
            assert job.id in exchange.trouble.reason
            raise InterruptedError
    with refused("closed"):
        await job.wait()
    own.server.intercept = lambda request: None
    async with own.open(place) as exchange:
        assert (await (await exchange.job("k")).wait()).id == job.id
        records = await anext(exchange.endings())
        (kept,) = await exchange.outcomes(records)
        own.server.blobs.clear()
        assert (await exchange.outcomes(records))[0].result.text == kept.result.text
        assert await anext(exchange.endings(records[0].ending)) == []
    with Journal(place) as journal:
        assert journal.records() == list(journal.find(["k"]).values()) == records
        assert journal.counts() == {"completed": 1} and records[0].paid.total == own.paid()
        assert (journal.forget(3600), journal.forget(0), journal.records()) == (0, 1, [])
        assert_books_agree(journal.ledger, own)


async def test_closing_gives_stored_jobs_time_to_go_out(own):
    async with own.open() as exchange:
        jobs = [await exchange.submit(own.model, chat())]
        jobs += await exchange.submit_many(own.model, [chat()])
    own.server.work()
    assert own.statuses().keys() == {job.id for job in jobs}


async def test_a_client_takes_over_when_the_driver_closes(own, place):
    own.pause()
    async with own.open(place) as first:
        await first.submit(own.model, chat("a"))
        await until(own.statuses)
        second = await own.open(place).__aenter__()
        job = await second.submit(own.model, chat("b"))
        await until(lambda: job.id in own.statuses())
    own.pause(False)
    assert (await job.wait()).status == "completed"
    await second.__aexit__(None)


@pytest.mark.parametrize("spare", [10**6, 7])
async def test_fees_that_rise_after_acceptance_are_charged_as_far_as_the_account_goes(own, spare):
    own.pause()
    request = chat() | {"max_tokens": 10**5}
    own.server.answer = lambda _: {"text": "", "usage": {"completion_tokens": 10**5}}
    async with own.open() as exchange:
        amount = vf.quote(
            request, (await exchange.asks(own.model))[0], exchange.network, await exchange.fees()
        ).amount
        ledger = credited(exchange, amount + spare)
        job = await exchange.submit(own.model, request, account="ada")
        await until(own.statuses)
        own.server.fee_bps = 500
        own.pause(False)
        done = await job.wait()
        assert done.paid.total == own.paid() > amount + 7
        assert done.charged == ledger.available("gateway") == min(own.paid(), amount + spare)


async def test_a_balance_is_ensured_by_one_deposit_among_clients(own, place):
    async with own.open(place) as one, own.open(place) as other:
        for _ in range(2):
            await asyncio.gather(one.ensure_balance(10**6), other.ensure_balance(10**6))
        assert (await one.balance()).available == 6 * 10**6


async def test_markup_is_held_and_charged(own):
    async with own.open(markup_bps=2500, payee="shop") as exchange:
        ledger = credited(exchange)
        job = await exchange.submit(own.model, chat(), account="ada")
        assert ledger.hold(job.id).reserved == job.order.amount * 5 // 4
        done = await job.wait()
        assert done.charged == own.paid() * 5 // 4 == ledger.available("shop")
        assert ledger.available("ada") == CREDIT - done.charged


async def test_the_store_holds_no_prompt_answer_token_or_plain_hash(sandbox, tmp_path):
    request = chat("my secret prompt")
    async with sandbox.open(tmp_path / "jobs.db") as exchange:
        job = await exchange.submit(sandbox.model, request)
        done = await job.wait()
        await exchange.outcomes([done.record])
        assert "secret" in done.result.text and "secret" not in f"{done}{job}{exchange}"
        mark = exchange.fingerprint(sandbox.model, request)
    url, storage = sandbox.server.url, sandbox.server.storage
    async with Exchange(vf.WalletSigner.generate(), url, ":memory:", storage) as other:
        assert other.fingerprint(sandbox.model, request) != mark
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert bytes.fromhex(mark) in stored and OWNER.encode() in stored
    digest = hashlib.sha256(vf.canonical_json(request)).digest()
    for hidden in (
        b"secret prompt",
        b"Made-up",
        b"vorq_sess",
        WALLET_KEY[2:].encode(),
        digest[:16],
    ):
        assert hidden not in stored


@pytest.mark.parametrize(
    ("code", "path", "changes"),
    [
        ("unknown_model", "model", {"model": "nope"}),
        ("invalid_field", "model", {"model": 3}),
        ("invalid_field", "key", {"key": ""}),
        ("invalid_field", "account", {"account": 1}),
        ("insufficient_funds", "account", {"account": "nobody"}),
        ("window_not_offered", "window", {"window": "15m"}),
        ("invalid_usd", "max_rate_in", {"max_rate_in": "a lot"}),
        ("no_provider", None, {"max_rate_out": "0.01"}),
        ("no_provider", None, {"provider": 99}),
        ("invalid_field", "provider", {"provider": "7"}),
        ("invalid_field", "claim_within", {"claim_within": -1}),
        ("invalid_field", "units_out", {"units_out": -1}),
        ("too_large", "note", {"note": "x" * 5000}),
        ("not_an_object", ..., {"request": []}),
        ("invalid_json", ..., {"request": b"{"}),
    ],
)
async def test_a_bad_call_is_named_and_spoils_no_neighbour(sandbox, code, path, changes):
    async with sandbox.open() as exchange:
        good = asyncio.create_task(exchange.submit(sandbox.model, chat()))
        with refused(code, path):
            await exchange.submit(**{"model": sandbox.model, "request": chat(), **changes})
        await good
        assert exchange.journal.counts().total() == 1


def test_bad_settings_are_refused_before_any_request():
    url = "http://127.0.0.1:9"
    with refused("invalid_field", "signer") as caught:
        Exchange(WALLET_KEY, url, ":memory:", url)
    assert WALLET_KEY not in str(caught.traceback[-1].locals)
    for bad in ("127.0.0.1:9", "ftp://127.0.0.1", "http://me:word@127.0.0.1", f"{url}?a", None):
        with refused("invalid_field", "url"):
            Exchange(WALLET, bad, ":memory:", url)
    for name, value in (("poll", 0), ("markup_bps", -1), ("timeout", "5"), ("storage", "nowhere")):
        with refused("invalid_field", name):
            Exchange(WALLET, url, ":memory:", **{"storage": url, name: value})


async def test_arguments_are_taken_in_each_of_their_forms(sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("VORQ_PIN_GATEWAY", sandbox.server.storage + "/")
    limits = {"max_rate_in": Decimal("0.050"), "claim_within": 60, "provider": 7}
    async with sandbox.open(tmp_path / "jobs.db", storage=None, top_up=Decimal(5)) as exchange:
        job = await exchange.submit(sandbox.model, '{"a": 1}', "k", window=3600, **limits)
        assert (await job.wait()).result.text.endswith(': {"a": 1}')
        limits["max_rate_in"] = "0.05"
        for same in ({"input": '{"a": 1}'}, bytearray(rb'{"input": "{\"a\": 1}"}')):
            assert (
                await exchange.submit(sandbox.model, same, "k", None, "1h", **limits)
            ).id == job.id

        def reusing_one_dict(request):
            for request["input"] in "ab":
                yield request

        done = await outcomes_of(await exchange.submit_many(sandbox.model, reusing_one_dict({})))
        assert [each.result.text[-1] for each in done] == ["a", "b"]
        with refused("invalid_field", "requests"):
            await exchange.submit_many(sandbox.model, chat())
        with refused("invalid_field", "keys"):
            await exchange.submit_many(sandbox.model, ["a", "b"], ["k1"])
