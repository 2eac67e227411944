"""`vorq-fast audit`, on the example log and on logs as people save them."""

import gzip
import json
import sys
from pathlib import Path

import pytest

from command import run
from common import ROOT
from vorq_fast.cli import main
from vorq_fast.reference import metering as reference

EXAMPLE = (ROOT / "examples/made_up_replies.jsonl").read_bytes()
LINE = {"worker": "w", "reply": "x" * 400, "requested": 512, "reported": 130}


def lines(*changes):
    return "".join(json.dumps(LINE | change) + "\n" for change in changes).encode()


@pytest.fixture
def audit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(log, *options):
        Path("log.jsonl").write_bytes(log)
        return main(["audit", "log.jsonl", *options]), *capsys.readouterr()

    return call


@pytest.fixture
def report(audit):
    def call(log, *options):
        code, out, err = audit(log, "--json", *options)
        assert code == 0, err
        return json.loads(out)

    return call


def test_the_example_from_standard_input():
    code, out, err = run("audit -", EXAMPLE)
    assert (code, err) == (0, "")
    assert [row.split()[0] for row in out.splitlines()[1:6]] == [
        *("birch", "kaede", "lathe", "magpie", "total")
    ]
    assert "Flagged: 1 worker" in out and "magpie reported 1155 tokens in 12 replies" in out


def test_the_sums_are_those_of_the_reference(report):
    found, rows = report(EXAMPLE), [json.loads(line) for line in EXAMPLE.splitlines()]
    for sums in (found["total"], *found["workers"]):
        own = [row for row in rows if sums.get("worker") in (None, row["worker"])]
        charges = [
            reference.charge(r["reply"], r["requested"], r["reported"], "reported") for r in own
        ]
        assert sums["replies"] == len(own)
        assert sums["tokens"] == {
            "requested": sum(row["requested"] for row in own),
            "estimate": sum(charge.estimate for charge in charges),
            "reported": sum(charge.tokens for charge in charges),
        }
    assert [flag["worker"] for flag in found["flagged"]] == ["magpie"]


def test_prices(report, audit):
    log = lines({"units_in": 250}, {"units_in": 250})
    total = report(log, "--rates", "0.05", "0.40", "--kudos", "13")["total"]
    assert total["usd"] == {"requested": "0.000436", "estimate": "0.000106", "reported": "0.000130"}
    assert total["kudos"]["estimate"] == "45.76"
    assert "0.000106" in audit(log, "--rates", "0.05", "0.40")[1]
    assert report(lines({}), "--rates", "0", "1")["total"]["usd"]["estimate"] == "0.000100"
    assert audit(lines({}), "--rates", "1", "1")[2].startswith("line 1: units_in: ")


def test_options_reach_the_auditor(report):
    log = lines(*[{"reported": 900, "model": "shy"}] * 3)
    assert report(log)["workers"][0]["ratio"] is None
    assert len(report(log, "--min-replies", "3")["flagged"]) == 1
    assert report(log, "--min-replies", "3", "--threshold", "9")["flagged"] == []
    assert report(log, "--min-replies", "3", "--hides-reasoning", "shy")["flagged"] == []
    assert report(log, "--floor", "200")["total"]["tokens"]["estimate"] == 600


@pytest.mark.parametrize(
    "option", ["--floor -1", "--threshold nan", "--min-replies 1", "--kudos 0", "--rates x 1"]
)
def test_a_bad_option_is_named(audit, option):
    code, _, err = audit(lines({}), *option.split())
    assert (code, err.split(": ")[1]) == (1, option.split()[0])


def test_a_file_as_people_save_it(report):
    saved = b"\xef\xbb\xbf" + EXAMPLE.replace(b"\n", b"\r\n").rstrip()
    assert report(saved) == report(EXAMPLE + b"\n \n") == report(EXAMPLE)


def test_other_spellings_of_a_count(report):
    openai = {"requested": None, "reported": None, "usage": {"completion_tokens": 130}}
    floats = {"requested": 512.0, "reported": 130.0, "units_in": 9.0}
    texts = {"requested": "512", "reported": "130", "units_in": "9"}
    changes = ({"units_in": 9}, floats, texts, openai | {"max_tokens": 512, "units_in": 9})
    plain, *others = (report(lines(change), "--rates", "1", "1") for change in changes)
    assert others == [plain] * 3


def test_a_cheat_is_flagged_in_a_log_of_the_responses_api(report):
    counts = {"max_output_tokens": 2048, "usage": {"output_tokens": 900}}
    said = {"type": "message", "content": [{"type": "output_text", "text": LINE["reply"]}]}
    for logged in (counts, {"reply": {"output": [said], **counts}}):
        found = report(lines(*[{"requested": None, "reported": None, **logged}] * 10))
        assert found["total"]["tokens"] == {"requested": 20_480, "estimate": 1000, "reported": 9000}
        assert [flag["worker"] for flag in found["flagged"]] == ["w"]


def test_a_model_that_no_line_has_is_named(audit, report):
    log, option = lines({"model": "gpt-5-nano-2025-08-07"}), "--hides-reasoning"
    assert report(log, option, "gpt-5-nano")["unseen_models"] == {
        "gpt-5-nano": ["gpt-5-nano-2025-08-07"]
    }
    assert "no line has the model 'gpt-5-nano'" in audit(log, option, "gpt-5-nano")[2]
    assert audit(log, option, "gpt-5-nano-2025-08-07")[2] == ""


def test_a_log_in_gzip(tmp_path, capsys, report):
    (tmp_path / "log.jsonl.gz").write_bytes(gzip.compress(EXAMPLE))
    assert main(["audit", "log.jsonl.gz", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == report(EXAMPLE)


def test_names_that_look_alike_are_kept_apart_and_named(report, audit):
    log = lines(*({"worker": name} for name in ("w", "W ", 7, "7", "other")))
    assert (len(report(log)["workers"]), report(log)["lookalikes"]) == (5, [["w", "W "], [7, "7"]])
    assert "the workers 'w', 'W ' look alike" in audit(log)[2]


def test_what_was_assumed_is_said(report, audit):
    log = lines({}, {"reported": "N/A"}, {"reported": float("nan"), "requested": None})
    assert report(log)["total"]["tokens"] == {"requested": 5120, "estimate": 300, "reported": 330}
    out = audit(log)[1]
    assert "2 lines (first: line 2): no whole number" in out
    assert '1 line (first: line 3): no "requested"' in out


def test_an_empty_or_cut_reply_is_charged(report):
    log = lines({"reply": None}, {"reply": "x" * 400 + "\ud83c"})
    assert report(log)["total"]["tokens"]["estimate"] == 20 + 101


@pytest.mark.parametrize(
    ("bad", "code", "path"),
    [
        (b'{"worker": "w", "reply": "secret', "invalid_json", None),
        (b'{"worker": "w", "reply": "secret\xe9"}', "invalid_json", None),
        (b'["secret"]', "not_an_object", None),
        (b"[" * 200_000 + b"]" * 200_000, "too_deep", None),
        (b'{"worker": "w", "reply": "", "reply": "secret"}', "duplicate_key", None),
        (b'{"worker": "w", "Reply": "secret"}', "invalid_field", "reply"),
        (lines({"worker": ["secret"]}), "invalid_field", "worker"),
        (lines({"requested": None, "max_tokens": -1}), "invalid_field", "max_tokens"),
        (lines({"reply": {"content": 5}}), "invalid_field", "reply.content"),
        (lines({"requested": None, "reported": 5000}), "invalid_field", "requested"),
    ],
    ids=range(10),
)
def test_every_bad_line_is_named(audit, report, bad, code, path):
    log = lines({}) + b"\n" + (bad.rstrip() + b"\n") * 2
    status, out, err = audit(log, "--json")
    errors = [json.loads(row)["error"] for row in err.splitlines()]
    assert (status, out, "secret" in err) == (1, "", False)
    assert [(e["code"], e["line"], e["path"]) for e in errors] == [
        *((code, 3, path), (code, 4, path), ("bad_lines", None, None))
    ]
    assert report(log, "--skip-bad") == report(lines({})) | {"skipped_lines": 2}


@pytest.mark.parametrize(
    ("log", "cause"),
    [(b"\n", "no replies"), (EXAMPLE.decode().encode("utf-16"), "UTF-16")],
    ids="ab",
)
def test_a_file_that_is_no_log(audit, log, cause):
    code, out, err = audit(log)
    assert (code, out, cause in err) == (1, "", True)


def test_a_name_cannot_steer_the_terminal(audit):
    out = audit(lines(*[{"worker": "\x1b[2J\n", "reported": 900}] * 10))[1]
    assert "\x1b" not in out and out.count(r"\x1b[2J\n") == 2


@pytest.fixture
def tokenizer(tmp_path):
    """A token for each word, in a file that asks to cut every text at three tokens."""
    file = tmp_path / "words=1.json"
    cut = {"max_length": 3, "stride": 0, "strategy": "LongestFirst", "direction": "Right"}
    model = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
    parts = {"truncation": cut, "pre_tokenizer": {"type": "WhitespaceSplit"}, "model": model}
    file.write_text(json.dumps({"version": "1.0", **parts}), encoding="utf-8-sig")
    return file


def test_a_tokenizer_recounts_its_models_replies(audit, report, tokenizer):
    known = {"reply": "a " * 200, "model": "m"}
    honest, adding = known | {"reported": 201}, known | {"worker": "adds", "reported": 221}
    log = lines(*[honest, adding] * 10, {"model": "other"})
    assert report(log)["flagged"] == []
    found = report(log, "--tokenizer", f"m={tokenizer}")
    assert [(flag["worker"], flag["yardstick"]) for flag in found["flagged"]] == [
        ("adds", "recount")
    ]
    sums = [(row["worker"], row["replies"], row["tokens"]["recount"]) for row in found["workers"]]
    assert sums == [("adds", 10, 2000), ("w", 11, 2100)]
    assert found["gaps"] == {"tokenizer": {"lines": 1, "first_line": 21}}
    code, out, err = audit(log, "--tokenizer", f"M={tokenizer}")
    assert code == 0 and "recount" in out.splitlines()[0]
    assert "--tokenizer recounts nothing for it (the log has 'm')" in err


@pytest.mark.parametrize(
    ("option", "cause"),
    [("m", "MODEL=FILE"), ("m=log.jsonl", "not a tokenizer.json"), ("m=absent", "absent")],
)
def test_a_tokenizer_that_cannot_be_used_is_named(audit, option, cause):
    code, out, err = audit(lines({}), "--tokenizer", option)
    assert (code, out) == (1, "") and cause in err


def test_a_missing_extra_is_named(audit, tokenizer, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    assert "vorq_fast[tokenizers]" in audit(lines({}), "--tokenizer", f"m={tokenizer}")[2]
