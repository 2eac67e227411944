"""Holds the price of 32,000 tokens, charges for a two-line reply, and gives back the rest.

The reply and the worker's count are made up.
"""

import tempfile
from pathlib import Path

import vorq_fast as vf
from vorq_fast import metering

rates = vf.Rates("3", "15")
request = {"messages": [{"role": "user", "content": "Why is the sea salty?"}], "max_tokens": 32_000}


def show(label: str, amount: int) -> None:
    print(f"{label:<22}${vf.format_usd(amount)}")


with tempfile.TemporaryDirectory() as folder, metering.Ledger(Path(folder, "ledger.db")) as ledger:
    ledger.credit("top-up-1", "alice", vf.parse_usd("1"))
    show("Alice starts with", ledger.available("alice"))

    # At submit, nobody knows how long the reply will be.
    units = vf.count_units(request)
    held = rates.cap(units)
    ledger.reserve("job-1", "alice", held)
    show(f"Held, {units.units_out:,} tokens", held)

    reply = {
        "role": "assistant",
        "content": "Rain wears salts out of rock, and rivers carry them to the sea.\n"
        "The water evaporates, and the salts stay behind.",
    }
    charge = metering.charge(reply, requested=units.units_out, reported=26)

    # One count is both Alice's bill and the worker's reward.
    price = charge.price(rates, units.units_in)
    ledger.settle("job-1", price, payee="worker-7")
    show(f"Charged, {charge.tokens} tokens", price)
    show("Refunded", held - price)
    show("Alice ends with", ledger.available("alice"))
    show("The worker earned", ledger.available("worker-7"))
