"""`vorq-fast jobs`: lists, explains, cancels and abandons a store's jobs, with no key."""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

from .._core import format_usd
from ..errors import Code, Error
from ..exchange import Journal, Record
from .store import add_store_option, store_of
from .terminal import print_long_table, printable, work_stands

_Action = Callable[[argparse.Namespace, Journal], None]

_STAGES = {
    "new": "It waits in the store for its turn at a provider.",
    "recovering": "It is being looked for on the exchange, in case the store has lost a commit.",
    "sent": "Its order is being sent.",
    "filed": "Its order is in a batch that the exchange has read.",
    "doubtful": "It will end unpaid, once no lost copy of its order can still arrive.",
    "queued": "The exchange has its order, and no provider has claimed it.",
    "in_progress": "A provider has claimed it, so it can no longer be cancelled.",
    "completed": "It was answered and billed.",
    "failed": "It ended with no answer.",
    "cancelled": "It ended at no cost.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(name: str, act: _Action, purpose: str) -> Callable[..., object]:
        one = actions.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        add_store_option(one)
        one.add_argument("--json", action="store_true", help="print JSON, in atomic units")
        if act is not _show:
            one.add_argument("--tenant", metavar="NAME", help="only this account's jobs")
        one.set_defaults(act=act)
        return one.add_argument

    named = "a job's id, its response's id, or its key"
    add = action("list", _list, "show the open jobs")
    add("--all", action="store_true", help="the ended ones too")
    action("show", _show, "explain one job")("job", metavar="JOB", help=named)
    for add in (
        action("cancel", _cancel, "have unclaimed jobs cancelled, at no cost"),
        action("abandon", _abandon, "end stuck jobs now; the wallet may still pay for them"),
    ):
        add("jobs", nargs="*", metavar="JOB", help=named)
        add("--all", action="store_true", help="every open job")


def run(args: argparse.Namespace) -> int:
    with Journal(store_of(args)) as journal:
        args.act(args, journal)
    return 0


def _find(journal: Journal, name: str) -> Record:
    as_id = "0x" + name.removeprefix("resp_").removeprefix("chatcmpl-")
    if record := journal.lookup(name) or journal.lookup(as_id):
        return record
    raise Error(Code.UNKNOWN_JOB, "the store has no job with this id or key", "JOB")


def _records(journal: Journal, tenant: str | None, ended_too: bool = False) -> Iterator[Record]:
    after = ""
    while page := journal.records(after) if ended_too else journal.open_records(tenant, after):
        after = page[-1].key
        yield from (record for record in page if tenant in (None, record.account))


def _chosen(args: argparse.Namespace, journal: Journal) -> list[Record]:
    if bool(args.jobs) == bool(args.all) or (args.jobs and args.tenant):
        raise Error(Code.INVALID_FIELD, "name some jobs, or pass --all and perhaps --tenant", "JOB")
    if args.all:
        return list(_records(journal, args.tenant))
    return list({each.key: each for each in (_find(journal, name) for name in args.jobs)}.values())


def _as_json(record: Record) -> dict[str, Any]:
    paid = record.paid
    return {
        **{name: getattr(record, name) for name in ("id", "key", "account", "model", "status")},
        **{name: getattr(record, name) for name in ("stage", "provider", "order_ids", "amount")},
        "created_at": record.created_at,
        "ended_at": record.ended_at,
        "paid": paid.total if paid else None,
        "charged": record.charged,
        "error": record.error and {"code": record.error_code, "message": record.error_reason},
        "cancel_requested": record.stop is not None,
        "trouble": record.trouble,
        "explanation": _explanation(record),
    }


def _explanation(record: Record) -> str:
    sentences = [_STAGES[record.stage]]
    if record.error:
        sentences.append(f"{record.error_code}: {record.error_reason}.")
    if record.ending is None and record.stop and record.status == "queued":
        sentences.append("A cancel is asked for, which a running gateway or client carries out.")
    if record.ending is None and record.trouble:
        sentences.append(f"It is stuck: {record.trouble}. `vorq-fast jobs abandon` ends it.")
    return " ".join(sentences)


def _list(args: argparse.Namespace, journal: Journal) -> None:
    records = _records(journal, args.tenant, args.all)
    if args.json:
        print('{"jobs": [', end="")
        for number, record in enumerate(records):
            print(", " * bool(number) + json.dumps(_as_json(record)), end="")
        print("]}")
    elif not print_long_table(_COLUMNS, map(_row, records)):
        print("There are no jobs." if args.all else "There are no open jobs.")


_COLUMNS = ("Job", "Tenant", "Model", "Status", "Provider", "Age", "Charged $", "Note")


def _row(record: Record) -> tuple[object, ...]:
    minutes, seconds = divmod(max(0, int(time.time() - record.created_at)), 60)
    age = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if record.ending is None:
        charged, note = "", "stuck" if record.trouble else "cancelling" if record.stop else ""
    else:
        charged, note = format_usd(record.charged or 0), record.error_code or ""
    provider = record.provider if record.order_ids else ""
    return (
        record.id,
        record.account or "",
        record.model,
        record.status,
        provider,
        age,
        charged,
        note,
    )


def _show(args: argparse.Namespace, journal: Journal) -> None:
    record = _find(journal, args.job)
    if args.json:
        print(json.dumps(_as_json(record)))
        return
    lines = {
        "job": record.id,
        "key": record.key,
        "tenant": record.account,
        "model": record.model,
        "status": f"{record.status}. {_explanation(record)}",
        "provider": record.provider if record.order_ids else None,
        "orders sent": ", ".join(record.order_ids) or "none",
        "stored": _utc(record.created_at),
        "ended": record.ended_at and _utc(record.ended_at),
        "worst case": f"${format_usd(record.amount)}",
        "wallet paid": record.paid and f"${format_usd(record.paid.total)}",
        "tenant charged": record.paid and f"${format_usd(record.charged or 0)}",
    }
    for name, value in lines.items():
        if value is not None:
            print(f"{name}: {printable(str(value))}")


def _utc(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"


def _cancel(args: argparse.Namespace, journal: Journal) -> None:
    records = _chosen(args, journal)
    for record in records if args.jobs else ():
        if record.status not in ("queued", "cancelled"):
            raise Error(Code.NOT_CANCELLABLE, f"a provider has claimed it ({record.status})", "JOB")
    unclaimed = [record for record in records if record.status == "queued"]
    journal.cancel([record.key for record in records if record.ending is None])
    with work_stands():
        if args.json:
            print(json.dumps({"cancelling": [record.id for record in unclaimed]}))
        else:
            print(f"Asked to cancel {len(unclaimed):,} unclaimed job(s).", end=" ")
            print("A running gateway or client does that, unless a provider is quicker.")


def _abandon(args: argparse.Namespace, journal: Journal) -> None:
    records = [each for each in _chosen(args, journal) if each.ending is None]
    ended = [journal.abandon(record.key) for record in records]
    with work_stands():
        if args.json:
            print(json.dumps({"abandoned": [record.id for record in ended]}))
        else:
            print(f"Abandoned {len(ended):,} open job(s), and closed their holds.", end=" ")
            print("If the wallet still pays for one, `vorq-fast reconcile` will name it.")
