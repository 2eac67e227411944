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
    assert program("wiped_key.py") == ["1", "0"] * 6
