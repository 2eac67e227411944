"""Quoting and signing request lines: what goes into the orders, and which lines are bad."""

import gzip
import io
import pickle
import traceback
import tracemalloc

import pytest

import vorq_fast as vf
from batch_files import ASK_ROW, MARKET, PRIVATE_NETWORK, line, market, names, opened, rows
from common import ASK, BUILDER, CHAT, ED25519, ROOT, WALLET, WALLET_KEY, refused
from vorq_fast import batch
from vorq_fast.batch import chunks, seen

ODD = {"messages": [{"role": "user", "content": "one\u2028two\u2029\x85"}], "max_tokens": 9}
CLEAN = line("a") + line("b", request=ODD) + line()


def sign(data, folder, **options):
    return batch.sign_file(io.BytesIO(data), folder / "orders.jsonl", MARKET, WALLET, **options)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"\n", b"\r\n"),
        b"\n" + CLEAN.replace(b"\n", b"\n \n\r\n"),
        CLEAN.rstrip(),
    ],
    ids=["clean", "byte order mark", "CRLF", "blank lines", "no last newline"],
)
def test_a_file_as_people_save_it_gives_the_same_orders(data, tmp_path):
    summary = sign(data, tmp_path)
    orders = opened(tmp_path / "orders.jsonl")
    assert [(o.custom_id, o.input) for o in orders] == [("a", CHAT), ("b", ODD), (None, CHAT)]
    amounts = [BUILDER.quote(request, ASK).amount for request in (CHAT, ODD, CHAT)]
    assert [order.amount for order in orders] == amounts
    assert (summary.total.orders, summary.total.amount) == (3, sum(amounts))
    assert batch.quote_file(io.BytesIO(data), MARKET).models == summary.models


def test_the_manifest_leads_from_a_line_to_its_job(tmp_path):
    odd_id = 'q"\\\x1b\0é'
    summary = sign(b"\n" + line(odd_id) + b"\n" + line(), tmp_path)
    orders, written = opened(summary.files[0]), rows(summary.files[0])
    assert rows(summary.manifest) == [
        {
            "line": number,
            "custom_id": custom_id,
            "job_id": order.job_id,
            "model": "chat",
            "units_in": order.terms.units_in,
            "units_out": 512,
            "amount": order.amount,
            "amount_usd": body["amount"],
            "part": 1,
        }
        for number, custom_id, order, body in zip(
            (2, 4), (odd_id, None), orders, written, strict=True
        )
    ]
    assert all(body["url"] == "/v1/responses" and "custom_id" not in body for body in written)


def test_steering_keys_stay_out_of_the_request(tmp_path):
    sign(line(max_rate_in="0.05", max_rate_out="1", provider=7, units_out=600), tmp_path)
    (order,) = opened(tmp_path / "orders.jsonl")
    assert (order.input, order.terms.units_out) == (CHAT, 600)


def test_an_embedding_buys_no_output(tmp_path):
    sign(line(url="/v1/embeddings", request={"input": ["one", "two"]}), tmp_path)
    (body,) = rows(tmp_path / "orders.jsonl")
    assert (body["url"], body["units_out"]) == ("/v1/embeddings", 0)


def test_the_example_file_holds_every_shape():
    example = batch.Market.load(ROOT / "examples/market.json")
    summary = batch.quote_file(ROOT / "examples/requests.jsonl", example)
    assert summary.models["image"].units_out == 1920 * 1080 + 4 * 512 * 512 + 960 * 960
    assert summary.models["video"].units_out == 720 * 1280 * 6 + 640 * 640 * 4
    assert summary.models["chat-small"].units_out == 8 + 256


@pytest.mark.parametrize(
    ("bad", "code", "path"),
    [
        (b'{"body": {"model" "chat"}}\n', "invalid_json", None),
        (b"caf\xe9\n", "invalid_json", None),
        (b"[]\n", "not_an_object", None),
        (line("a"), "duplicate_custom_id", "custom_id"),
        (line("x" * 65), "invalid_field", "custom_id"),
        (line(url="/v1/embeddings", request={"input": "a"}), "mixed_urls", "url"),
        (line(url="/v1/files"), "invalid_field", "url"),
        (line(model="other"), "unknown_model", "body.model"),
        (line(max_rate_out="0.39"), "ask_mismatch", "body.max_rate_out"),
        (b'{"max_rate_in": "0", "body": {"model": "chat"}}\n', "invalid_field", "max_rate_in"),
        (b'{"provider": 9, "body": {"model": "chat"}}\n', "invalid_field", "provider"),
        (line(vorq={"max_rate_out": "0.01"}), "unsupported_request", "body.vorq"),
        (b'{"max_tokens": 9, ' + line()[1:], "invalid_field", "max_tokens"),
        (b'{"method": "DELETE", ' + line()[1:], "invalid_field", "method"),
        (line(provider=8), "ask_mismatch", "body.provider"),
        (line(temperature=float("nan")), "not_finite", "body.temperature"),
        (line(max_tokens=10**6), "over_max_amount", None),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_written(bad, code, path, tmp_path):
    data = line("a") + line("b", url="/v1/responses") + bad + line("d")
    with refused(code, path) as signing:
        sign(data, tmp_path, max_amount="0.01")
    with refused(code, path):
        batch.quote_file(io.BytesIO(data), MARKET, max_amount="0.01")
    assert str(signing.value).startswith("line 3: ")
    assert "line 1 " not in str(signing.value)
    assert names(tmp_path) == []


def test_a_file_for_the_exchange_has_one_window():
    asks = {"chat": ASK_ROW, "soon": ASK_ROW | {"sla": "async"}}
    data = line() + line(model="soon")
    with refused("mixed_windows", "body.model") as caught:
        batch.sign_file(io.BytesIO(data), io.BytesIO(), market(asks=asks), WALLET)
    assert caught.value.line == 2
    with refused("mixed_windows"):
        batch.quote_file(io.BytesIO(data), market(asks=asks))
    private = market(asks=asks, network=PRIVATE_NETWORK)
    assert batch.quote_file(io.BytesIO(data), private).total.orders == 2


def test_a_quote_shows_how_much_of_it_is_gas():
    summary, one = batch.quote_file(io.BytesIO(line() * 500), MARKET), BUILDER.quote(CHAT, ASK)
    total = summary.total
    assert (total.charge, total.fee, total.gas_fee) == (500 * one.cap, 500 * one.fee, 1_500_000)
    assert total.amount == total.charge + total.fee + total.gas_fee
    assert (summary.charge_usd, summary.fee_usd, summary.gas_fee_usd) == ("0.103", "0.001", "1.5")


def test_a_packed_file_is_read_by_its_suffix(tmp_path):
    path = tmp_path / "requests.jsonl.gz"
    path.write_bytes(gzip.compress(CLEAN))
    assert batch.quote_file(path, MARKET) == batch.quote_file(io.BytesIO(CLEAN), MARKET)


def test_lines_are_respelled_unless_that_is_turned_off(tmp_path):
    request = {"instructions": "Answer in French.", "input": "Hi"}
    sign(line(url="/responses", request=request), tmp_path)
    assert opened(tmp_path / "orders.jsonl")[0].input["messages"][0]["role"] == "system"
    sign(line(request=request), tmp_path, respell=False, overwrite=True)
    assert opened(tmp_path / "orders.jsonl")[0].input == request


def test_a_path_is_no_market():
    with refused("invalid_field", "market") as caught:
        batch.quote_file(io.BytesIO(CLEAN), "market.json")
    assert "Market.load" in str(caught.value)


@pytest.mark.parametrize("arguments", [(MARKET, WALLET_KEY), (WALLET_KEY, WALLET)], ids="ab")
def test_a_raw_key_is_refused_and_stays_in_none_of_our_frames(arguments):
    with refused("invalid_field") as caught:
        batch.sign_file(io.BytesIO(CLEAN), io.BytesIO(), *arguments)
    frames = [frame for frame, _ in traceback.walk_tb(caught.value.__traceback__)]
    ours = [frame for frame in frames if frame.f_globals["__name__"].startswith("vorq_fast")]
    assert ours and WALLET_KEY[-16:] not in repr([frame.f_locals for frame in ours])


def test_the_limit_on_an_amount_is_exact():
    amount = BUILDER.quote(CHAT, ASK).amount
    summary = batch.quote_file(io.BytesIO(line()), MARKET, max_amount=vf.format_usd(amount))
    assert summary.total.amount == amount
    with refused("over_max_amount"):
        batch.quote_file(io.BytesIO(line()), MARKET, max_amount=vf.format_usd(amount - 1))


def test_every_bad_line_is_reported_and_a_hundred_are_kept(tmp_path):
    heard = []
    with pytest.raises(batch.BadLines) as caught:
        sign((b"{\n" + line("same")) * 3000, tmp_path, on_error=lambda e: heard.append(e.line))
    assert heard == [1, *range(3, 6001)]
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.count, [each.line for each in error.errors]) == (5999, heard[:100])


def test_ids_are_still_unique_once_they_outgrow_memory(monkeypatch):
    monkeypatch.setattr(seen, "_CACHE_KIB", 16)
    monkeypatch.setattr(seen, "_IN_MEMORY", 100)
    data = b"".join(line(f"{n:064}") for n in [*range(5000), 0, 100])
    with refused("duplicate_custom_id") as caught:
        batch.quote_file(io.BytesIO(data), MARKET)
    assert list(map(str, caught.value.errors)) == [
        "line 5001: custom_id: is also on line 1",
        "line 5002: custom_id: is also on line 101",
    ]


def test_long_lines_are_not_held_together(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_BYTES", 1 << 20)
    source = io.BytesIO(line(notes="x" * 200_000) * 150)
    tracemalloc.start()
    try:
        batch.sign_file(source, tmp_path / "orders.jsonl", MARKET, WALLET)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < source.tell() / 3


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbf\r\n\n"])
def test_an_empty_file_is_refused(data, tmp_path):
    with refused("empty_file"):
        sign(data, tmp_path)
    assert names(tmp_path) == []


def test_bad_arguments_are_no_fault_of_a_line(tmp_path):
    with refused("invalid_usd", "max_amount"):
        sign(CLEAN, tmp_path, max_amount="$1")
    with refused("invalid_field", "source"):
        batch.quote_file(io.StringIO("{}"), MARKET)
    with refused("wrong_scheme"):
        batch.sign_file(io.BytesIO(CLEAN), io.BytesIO(), MARKET, ED25519)
    with refused("wrong_scheme"):
        batch.sign_file(io.BytesIO(CLEAN), io.BytesIO(), market(network=PRIVATE_NETWORK), WALLET)
