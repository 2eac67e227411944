"""The JSON Lines reader, on files as people save them."""

import bz2
import gzip
import io
import lzma
import zipfile

import pytest

import vorq_fast as vf
from common import refused
from vorq_fast._files.jsonl import open_lines, read_lines


def lines_of(data, **options):
    return list(read_lines(io.BytesIO(data), **options))


def test_lines_keep_the_numbers_that_an_editor_shows():
    data = b'\xef\xbb\xbf{"a":1}\r\n\r\n \t\n\xef\xbb\xbf{"a":2}\n{"a":3}'
    assert lines_of(data) == [(1, b'{"a":1}'), (4, b'{"a":2}'), (5, b'{"a":3}')]


@pytest.mark.parametrize("inside", ['"\u2028\u2029\x85"', "\r1"])
def test_only_a_line_feed_ends_a_line(inside):
    line = f'{{"a":{inside}}}'.encode()
    assert lines_of(line + b"\n") == [(1, line)]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("start", ["", "\n"])
def test_another_encoding_is_named(encoding, start):
    with refused("invalid_file") as caught:
        lines_of(f'{start}{{"a":1}}\n'.encode(encoding))
    assert "save it as UTF-8" in str(caught.value)


@pytest.mark.parametrize("limit", [12, 1000])
def test_bare_carriage_returns_are_named(limit):
    with refused("invalid_file") as caught:
        lines_of(b'{"a":1}\r{"a":2}\r', limit=limit)
    assert "carriage return" in str(caught.value)


@pytest.mark.parametrize("data", [b'[{"a":1},{"a":2}]', b'\xef\xbb\xbf\n[\r\n  {"a":1}\r\n]'])
def test_a_json_array_is_named(data):
    with refused("invalid_file") as caught:
        lines_of(data)
    assert "one object a line" in str(caught.value)


def test_an_object_over_several_lines_is_named():
    with refused("invalid_json") as caught:
        vf.canonicalize(b"{")
    assert "spread over several lines" in str(caught.value)


def test_a_long_line_is_refused_before_it_is_all_read():
    file = io.BytesIO(b"x" * 100 + b"\n" + b"y" * 10_000)
    lines = read_lines(file, limit=100)
    assert next(lines) == (1, b"x" * 100)
    with refused("too_large") as caught:
        next(lines)
    assert (caught.value.line, file.tell()) == (2, 202)


def test_an_error_names_one_line_only():
    with refused("invalid_json") as caught:
        vf.canonicalize(b'{"a" 1}')
    assert str(caught.value.at_line(3)) == "line 3: not valid JSON: expected `:` at column 6"


ROWS = b"".join(b'{"a":%d}\r\n' % number for number in range(5000))


def test_gzip_is_read_by_its_suffix(tmp_path):
    (tmp_path / "requests.jsonl.GZ").write_bytes(gzip.compress(ROWS))
    with open_lines(tmp_path / "requests.jsonl.GZ") as file:
        assert list(read_lines(file)) == lines_of(ROWS)


@pytest.mark.parametrize(
    "data", [ROWS, gzip.compress(ROWS)[:-20], gzip.compress(ROWS)[:40] + bytes(9000)], ids=len
)
def test_damaged_gzip_is_named(data, tmp_path):
    (tmp_path / "a.gz").write_bytes(data)
    with refused("invalid_file") as caught, open_lines(tmp_path / "a.gz") as file:
        list(read_lines(file))
    assert "gzip" in str(caught.value)


def zipped(data):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("requests.jsonl", data)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("pack", "word"),
    [
        (gzip.compress, "gzip"),
        (zipped, "binary"),
        (bz2.compress, "binary"),
        (lzma.compress, "binary"),
        (lambda data: b"%PDF-1.7\nstream\n" + zipped(data), "binary"),
    ],
)
def test_other_binary_input_gets_one_message(pack, word):
    with refused("invalid_file") as caught:
        lines_of(pack(ROWS))
    assert word in str(caught.value)


def test_a_control_character_in_a_row_is_that_line_s_fault():
    assert len(lines_of(b'{"a":"\x01"}\n\x02\n')) == 2
