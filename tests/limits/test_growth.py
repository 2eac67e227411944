"""Below the limits, memory follows the size of the input and not the number of calls."""

import json

# A first call also maps the library's code.
FIXED_MB = 8


def test_ten_times_the_input_takes_about_ten_times_the_memory(bench):
    rows = json.loads(bench("growth.py", "--repeats=1", "--json"))
    assert len(rows) == 29
    for row in rows:
        assert row["added_mb"] <= 12 * row["added_mb_at_a_tenth"] + FIXED_MB, row
        # Python's own objects for a short key and its number take many times their text.
        factor = 25 if row["input"] == "100,000 keys" else 8
        assert row["added_mb"] <= factor * row["json_mb"] + FIXED_MB, row


def test_orders_and_refusals_leave_memory_flat(bench):
    first, *_, last = map(json.loads, bench("soak.py", "memory", "--orders=10000").splitlines())
    assert (last["orders"], last["refusals"]) == (10_000, 5000)
    assert last["resident_mb"] - first["resident_mb"] < 3
    # Python's caches fill slowly. One object kept by any one kind of refusal would add 450.
    assert last["blocks"] - first["blocks"] < 450
