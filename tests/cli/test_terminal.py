"""Tables and text on a terminal."""

from vorq_fast.cli.terminal import print_table, printable


def test_control_characters_are_written_as_escapes():
    assert printable("a\x1b[2J\n\x9b\u202e\ud83c é") == r"a\x1b[2J\n\x9b\u202e\ud83c é"


def test_columns_line_up(capsys):
    print_table(["model", "units"], [["模型", 1_234_567], ["e\u0301\a", "0.5"]])
    assert capsys.readouterr().out.splitlines() == [
        "model      units",
        "模型   1,234,567",
        "e\u0301\\x07        0.5",
    ]


def test_one_long_name_does_not_widen_every_row(capsys):
    print_table(["name", "n"], [["x" * 100_000, 1], ["y", 2]])
    assert len(capsys.readouterr().out) < 300
