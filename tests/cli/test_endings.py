"""Signals, full disks, closed pipes and terminals: no traceback, and no partial output."""

import json
import os
import signal

import pytest

from batch_files import line, names
from command import MARKET_OPTION, SIGN, hearing, run, start

resource = pytest.importorskip("resource", reason="these endings are those of POSIX")
pytestmark = pytest.mark.usefixtures("folder")

INPUTS = ["market.json", "requests.jsonl"]


def disk_of(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_leaves_no_file(name, folder):
    number = signal.Signals[name]
    words = f"sign - {MARKET_OPTION} -o orders.jsonl"
    with start(words, **hearing(number)) as process:
        # No pipe holds this much, so the command is at work once it has been written.
        process.stdin.write(line() * 5000)
        process.stdin.flush()
        assert len(names(folder)) > len(INPUTS)
        process.send_signal(number)
        assert process.communicate(timeout=60) == (b"", b"vorq-fast: stopped\n")
    assert (process.returncode, names(folder)) == (128 + number, INPUTS)


@pytest.mark.parametrize("lines", [2, 2000])
def test_a_full_disk_keeps_the_earlier_output(lines, folder):
    (folder / "o").write_bytes(b"earlier")
    words = f"sign - {MARKET_OPTION} -o o --force"
    assert run(words, line() * lines, preexec_fn=disk_of(1000)) == (
        1,
        "",
        "vorq-fast: File too large\n",
    )
    assert (names(folder), (folder / "o").read_bytes()) == (sorted([*INPUTS, "o"]), b"earlier")


def test_a_full_disk_takes_back_redirected_orders(folder):
    earlier = b"earlier\n" * 1000
    (folder / "o").write_bytes(earlier)
    with open(folder / "o", "ab") as redirected:
        code, _, _ = run(f"{SIGN} --manifest m", stdout=redirected, preexec_fn=disk_of(9000))
    assert (code, (folder / "o").read_bytes()) == (1, earlier)
    assert not (folder / "m").exists()


def test_a_full_disk_leaves_no_half_key(folder):
    code, out, _ = run("keygen -o key", preexec_fn=disk_of(10))
    assert (code, out, names(folder)) == (1, "", INPUTS)


@pytest.mark.parametrize("words", [SIGN, f"quote requests.jsonl {MARKET_OPTION}", "--help"])
def test_a_closed_pipe_ends_quietly(words):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert run(words, stdout=pipe) == (141, "", "")


def test_a_link_is_not_replaced(folder):
    (folder / "link").symlink_to("elsewhere")
    assert run(f"{SIGN} -o link --force") == (1, "", "vorq-fast: link is not a regular file\n")


def test_a_terminal_shows_progress_and_is_left_clean():
    screen, terminal = os.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stderr:
        assert run(f"{SIGN} -o o", stderr=stderr)[0] == 0
        stderr.write(b"\n")
        stderr.flush()
        _, bar, blank, *_ = shown.readline().split(b"\r")
    assert bar.endswith(b"#] 100%  2 lines")
    assert blank == b" " * len(bar)


@pytest.mark.parametrize("words", [f"{SIGN} -o made", "keygen -o made"])
def test_work_stands_when_its_report_cannot_be_written(words, folder):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert run(words, stdout=pipe) == (0, "", "")
    assert (folder / "made").stat().st_size


def test_with_standard_error_closed_the_output_is_orders_only():
    code, out, _ = run(SIGN, preexec_fn=lambda: os.close(2))
    assert code == 0
    assert [json.loads(each)["url"] for each in out.splitlines()] == ["/v1/responses"] * 2
    assert run(f"sign missing {MARKET_OPTION}", preexec_fn=lambda: os.close(2)) == (1, "", "")
