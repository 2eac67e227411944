"""What must hold in every simulation. The sandbox's book is the truth."""

from collections import defaultdict

from vorq_fast import Code, parse_usd

from .callers import ACCOUNTS, CEILING


class Violation(AssertionError):
    pass


def require(holds, rule, *about):
    if not holds:
        raise Violation(f"{rule}: {', '.join(map(str, about))}")


def orders_by_prompt(world):
    orders = defaultdict(list)
    for job in world.sandbox.book.jobs.values():
        orders[job.marks[0]].append(job)
    return orders


def _paid(order):
    return order.charge + order.fee + order.gas_paid


def _story(orders):
    return [f"{each.job_id[:8]} {each.status} at {each.terms.designated}" for each in orders]


def check_orders(request, orders):
    """No request is paid for twice, and each of its orders keeps to its limits."""
    options, about = request.options, (request.prompt, _story(orders))
    claimed = [order for order in orders if order.claimed_at]
    require(len(claimed) <= options.get("tries", 1), "claimed more often than its tries", *about)
    require(sum(order.status == "completed" for order in orders) <= 1, "answered twice", *about)
    for order in orders:
        terms = order.terms
        require(options.get("provider") in (None, terms.designated), "at another provider", *about)
        too_dear = "max_rate_out" in options and terms.rate_out > parse_usd(CEILING)
        require(not too_dear, "ordered above its ceiling", *about)


def check_job(request, orders, record, outcome, storm):
    """The store says what the wallet paid, and the answer that was paid for is delivered."""
    about = request.prompt, record and record.stage, _story(orders)
    if record is None:
        require(not orders, "ordered, but not in the store", *about)
        return
    if record.ending is None:
        require(request.prompt in storm.vanished, "never ends", *about)
        require(record.trouble, "is stuck, and not named as trouble", *about)
        return
    require(all(order.ending for order in orders), "ended while it can be charged", *about)
    paid = sum(map(_paid, orders))
    require(record.paid.total == paid, "billed another sum", *about, record.paid.total, paid)
    if any(order.status == "completed" for order in orders):
        delivered = outcome.result and outcome.result.text.endswith(request.prompt)
        require(delivered, "paid for, but not delivered", *about, outcome.error)
    else:
        require(record.status == ("failed" if paid else "cancelled"), "wrong status", *about)
    unasked = record.error_code == Code.CANCELLED and not request.cancelled
    require(not unasked or storm.fell_back_at, "cancelled though nobody asked", *about)
    require(request.outcome, "its caller was never told", *about)
    # A store that fell back may have lost a cancellation, but never an answer.
    told, rewound = request.outcome, request.told_at < (storm.fell_back_at or 0)
    if told.status == "completed" or not rewound:
        same = (told.status, told.paid.total) == (record.status, paid)
        require(same, "its caller was told something else", *about, told.status)


def check_ledger(ledger, records, storm):
    """Each account has paid what its jobs cost, and has holds only for those that are open.

    A store that falls back forgets that holds have grown, and may give that money to other jobs.
    An account that runs out then pays less for a job that was open at the time.
    """
    ledger.check()
    for account, credit in ACCOUNTS.items():
        its = [record for record in records if record.account == account]
        held, available = ledger.held(account), ledger.available(account)
        ended = [record for record in its if record.ending is not None]
        for record in (record for record in ended if record.charged != record.paid.total):
            is_short = account == "tight" and record.charged < record.paid.total
            require(is_short and storm.fell_back_at, "charged another sum", record.key)
        cost = sum(record.charged for record in ended)
        require(credit - available - held == cost, "the ledger differs", account, available, cost)
        require(not held or any(each.ending is None for each in its), "a hold stays", account)
