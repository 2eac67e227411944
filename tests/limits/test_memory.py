"""Memory that runs out, text that is dense with values, and keys that their owners wipe."""

import pytest

from common import ASK, BUILDER, CHAT


def test_each_call_raises_memory_error_wherever_it_runs_short(program):
    endings = program("short_of_memory.py")
    assert len(endings) > 20 and [one for one in endings if not one.endswith(":survived")] == []


def test_a_40_mb_prompt_when_memory_runs_out(capped):
    prompt = "x" * (40 << 20)

    def work():
        with pytest.raises(MemoryError):
            BUILDER.build(prompt, ASK)
        with pytest.raises(MemoryError):
            BUILDER.build_many([CHAT, prompt], ASK, return_exceptions=True)
        assert BUILDER.build(CHAT, ASK).body

    capped(work, 30)


def test_a_key_that_its_owner_wipes_leaves_no_copy(program):
    copies = list(map(int, program("wiped_key.py")))
    assert all(copies[::2]) and copies[1::2] == [0] * 6


def test_dense_text_takes_at_most_six_times_its_size(program):
    peaks = program("dense_text.py")
    assert len(peaks) == 12 and [one for one in peaks if float(one.split(":")[1]) > 6] == []
