"""The files that signing writes: their parts, and all or none of them."""

import errno
import io
import os
import stat

import pytest

from batch_files import MARKET, line, names, opened, rows
from common import WALLET, refused
from vorq_fast import _core, batch
from vorq_fast.batch import outputs, requests

PARTS = [f"orders.part-000{n}.jsonl" for n in (1, 2, 3)]
MANIFEST = "orders.manifest.jsonl"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(outputs, "MAX_LINES", 2)


def sign(data, output="orders.jsonl", **options):
    return batch.sign_file(io.BytesIO(data), output, MARKET, WALLET, **options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_coordinators_limit_on_lines(here, monkeypatch):
    def sign_one_for_all(lines, **rest):
        return _core.sign_lines(lines[:1], **rest) * len(lines)

    monkeypatch.setattr(requests, "sign_lines", sign_one_for_all)
    summary = sign(b'{"body":{"model":"chat","input":"a"}}\n' * 50_001)
    assert names(here) == [MANIFEST, *PARTS[:2]]
    assert [path.read_bytes().count(b"\n") for path in summary.files] == [50_000, 1]


def test_a_batch_that_just_fits_keeps_the_name(here, small_parts):
    sign(line() * 2)
    assert names(here) == ["orders.jsonl", MANIFEST]


def test_parts_keep_the_order_and_the_manifest_names_them(small_parts):
    summary = sign(b"".join(map(line, "abcde")))
    assert [str(path) for path in summary.files] == PARTS
    jobs = [
        (part, order.custom_id, order.job_id)
        for part, path in enumerate(summary.files, 1)
        for order in opened(path)
    ]
    assert [(r["part"], r["custom_id"], r["job_id"]) for r in rows(summary.manifest)] == jobs
    assert [job[:2] for job in jobs] == [(1, "a"), (1, "b"), (2, "c"), (2, "d"), (3, "e")]


@pytest.mark.parametrize(("spare", "counts"), [(0, [3, 3]), (-1, [2, 2, 2])])
def test_the_limit_on_bytes_counts_line_feeds(spare, counts, monkeypatch):
    size = sign(line(), "one.jsonl").files[0].stat().st_size
    monkeypatch.setattr(outputs, "MAX_BYTES", 3 * size + spare)
    assert [len(rows(path)) for path in sign(line() * 6).files] == counts


def test_bad_lines_are_set_aside_for_the_owner_alone(here):
    bad = [b"{not json\n", line("a", max_tokens=7)]
    summary = sign(bad[0] + line("a") + bad[1] + line("b"), set_aside="bad.jsonl")
    assert (summary.bad_lines, summary.set_aside.read_bytes()) == (2, b"".join(bad))
    for path in (summary.set_aside, *summary.files):
        assert os.name == "nt" or stat.S_IMODE(path.stat().st_mode) == 0o600
    assert [order.custom_id for order in opened(summary.files[0])] == ["a", "b"]
    assert [row["line"] for row in rows(summary.manifest)] == [2, 4]

    assert sign(line(), set_aside="bad.jsonl", overwrite=True).set_aside is None
    assert names(here) == ["orders.jsonl", MANIFEST]


def test_a_file_with_no_good_line_is_refused_all_the_same(here):
    with refused("invalid_json"):
        sign(b"{\n", set_aside="bad.jsonl")
    assert names(here) == []


@pytest.mark.parametrize("name", ["orders.jsonl", MANIFEST, PARTS[2], "bad.jsonl"])
def test_what_an_earlier_run_left_is_refused_before_any_work(name, here):
    (here / name).write_bytes(b"earlier")
    with refused("output_exists"):
        sign(line(), set_aside="bad.jsonl", on_progress=lambda *_: pytest.fail("it went on"))
    assert contents(here) == {name: b"earlier"}


def test_overwriting_removes_stale_parts_and_nothing_else(here, small_parts):
    others = ["orders.part-x.jsonl", "ordersXpart-0001.jsonl"]
    for name in others:
        (here / name).touch()
    sign(line() * 5)
    sign(line() * 3, overwrite=True)
    assert names(here) == [MANIFEST, *PARTS[:2], *others]
    sign(line(), overwrite=True)
    assert names(here) == ["orders.jsonl", MANIFEST, *others]


def test_a_file_that_appears_meanwhile_is_kept(here):
    with refused("output_exists"):
        sign(line(), on_progress=lambda *_: (here / "orders.jsonl").write_bytes(b"theirs"))
    assert contents(here) == {"orders.jsonl": b"theirs"}


@pytest.mark.parametrize("name", ["orders.jsonl", MANIFEST, PARTS[0], "bad.jsonl"])
def test_the_input_is_never_overwritten(name, here):
    (here / name).write_bytes(line())
    with refused("invalid_output"):
        batch.sign_file(
            here / name, "orders.jsonl", MARKET, WALLET, set_aside="bad.jsonl", overwrite=True
        )
    assert contents(here) == {name: line()}


@pytest.mark.parametrize(
    "options",
    [
        {"manifest": "./orders.jsonl"},
        {"set_aside": PARTS[1]},
        {"set_aside": MANIFEST},
        {"output": "."},
        {"output": "new/"},
        {"output": "folder"},
    ],
)
def test_names_that_cannot_work_are_refused(options, here):
    (here / "folder").mkdir()
    with refused("invalid_output"):
        sign(line(), overwrite=True, **options)
    assert names(here) == ["folder"]


@pytest.mark.parametrize("good_links", range(4))
def test_an_interruption_while_naming_restores_the_earlier_run(
    good_links, here, small_parts, monkeypatch
):
    sign(line() * 3)
    before, real_link, left = contents(here), os.link, iter(range(good_links))

    def link(*paths):
        real_link(*paths)
        if next(left, None) is None:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "link", link)
    with pytest.raises(KeyboardInterrupt):
        sign(line() * 5, overwrite=True)
    assert contents(here) == before


def test_a_file_system_without_hard_links(here, monkeypatch):
    def link(*_):
        raise OSError(errno.EPERM, "not supported")

    monkeypatch.setattr(os, "link", link)
    sign(line())
    assert names(here) == ["orders.jsonl", MANIFEST]


def test_a_stream_gets_all_the_orders_or_none(here, small_parts):
    stream = io.BytesIO()
    with refused("invalid_json"):
        sign(line() * 5000 + b"{", stream)
    assert stream.getvalue() == b""
    summary = sign(line() * 3, stream)
    assert (stream.getvalue().count(b"\n"), summary.files, names(here)) == (3, (), [])
