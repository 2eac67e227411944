"""The example that takes four kinds of job from quote to settled bill."""

import runpy
from decimal import Decimal

from common import ROOT


def test_the_bill_adds_up(capsys):
    runpy.run_path(str(ROOT / "examples/settled_bill.py"), run_name="__main__")
    _, *rows, balance = capsys.readouterr().out.splitlines()
    bill = {name: list(map(Decimal, sums)) for name, *sums in (r.rsplit(None, 5) for r in rows)}
    assert list(bill) == ["chat", "image edit", "video", "embedding"]
    assert bill["video"][2] == Decimal("0.1") * 1280 * 720 * 6 / 10**6
    for worst, _, charge, fee, refund in bill.values():
        assert charge + fee + refund == worst
    assert f"${10 - sum(charge + fee for _, _, charge, fee, _ in bill.values())} left" in balance
