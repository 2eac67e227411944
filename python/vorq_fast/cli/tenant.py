"""`vorq-fast tenant`: a gateway's tenants, their budgets and their statements."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator

from .._core import format_usd, parse_usd
from .._store import Store
from ..errors import Code, Error
from ..gateway import Tenants
from ..metering import Ledger, StatementStream
from ..metering._ledger import ledger_in
from .options import moment
from .store import add_store_option, store_of
from .terminal import print_long_table, print_table, printable, work_stands

_Action = Callable[[argparse.Namespace, Ledger], None]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(name: str, act: _Action, purpose: str) -> argparse.ArgumentParser:
        one = actions.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        if act is not _list:
            one.add_argument("name", metavar="NAME", help="the tenant, and its ledger account")
        add_store_option(one)
        one.add_argument("--json", action="store_true", help="print JSON, in atomic units")
        one.set_defaults(act=act)
        return one

    add = action("add", _add, "add a tenant, or give a revoked one a new key, and print the key")
    add.add_argument("--credit", metavar="USD", default="0", help="its opening budget")
    credit = action("credit", _credit, "add to a tenant's budget")
    credit.add_argument("amount", metavar="USD")
    credit.add_argument("--id", help="such as an invoice's number; a repeat then adds nothing")
    action("list", _list, "show each tenant and its budget")
    action("revoke", _revoke, "stop taking a tenant's key")
    statement = action("statement", _statement, "show an account's credits and charges")
    when = "a date or time such as 2027-01-31, in UTC unless it has an offset"
    statement.add_argument("--from", dest="start", type=moment, metavar="WHEN", help=when)
    statement.add_argument("--to", dest="end", type=moment, metavar="WHEN", help="not included")
    statement.add_argument("--csv", action="store_true", help="print CSV, in atomic units")


def run(args: argparse.Namespace) -> int:
    with ledger_in(Store(store_of(args, must_exist=args.act is not _add))) as ledger:
        args.act(args, ledger)
    return 0


def _atomic(usd: str, option: str) -> int:
    try:
        return parse_usd(usd)
    except Error as error:
        raise error.replace(path=option) from None


def _add(args: argparse.Namespace, ledger: Ledger) -> None:
    key = Tenants(ledger).add(args.name, _atomic(args.credit, "--credit"))
    if args.json:
        print(json.dumps({"name": args.name, "key": key, "available": ledger.available(args.name)}))
    else:
        print(key)
        print("Keep this key: only its hash is stored.", file=sys.stderr)


def _credit(args: argparse.Namespace, ledger: Ledger) -> None:
    added = Tenants(ledger).credit(args.name, _atomic(args.amount, "USD"), args.id)
    available = ledger.available(args.name)
    with work_stands():
        if args.json:
            print(json.dumps({"name": args.name, "credited": added, "available": available}))
        else:
            repeat = "" if added else "That credit was already made. "
            print(f"{repeat}{printable(args.name)} has ${format_usd(available)} available.")


def _revoke(args: argparse.Namespace, ledger: Ledger) -> None:
    Tenants(ledger).revoke(args.name)
    done = {"name": args.name, "revoked": True}
    print(json.dumps(done) if args.json else f"The key of {printable(args.name)} is revoked.")


def _list(args: argparse.Namespace, ledger: Ledger) -> None:
    tenants = Tenants(ledger).list()
    if args.json:
        print(json.dumps({"tenants": [tenant._asdict() for tenant in tenants]}))
        return
    rows = (
        (name, "active" if revoked_at is None else "revoked", *map(format_usd, funds))
        for name, _, revoked_at, *funds in tenants
    )
    print_table(("Tenant", "Key", "Available $", "Held $"), rows)


def _statement(args: argparse.Namespace, ledger: Ledger) -> None:
    if not Tenants(ledger).has_account(args.name):
        raise Error(Code.UNKNOWN_TENANT, "there is no such tenant or account", "name")
    with ledger.stream_statement(args.name, args.start, args.end) as statement:
        if args.json:
            _print_json(statement)
        elif not args.csv:
            _print_tables(statement)
        elif sys.stdout.isatty():
            for line in statement.csv_lines():
                print(printable(line.removesuffix("\r\n")))
        else:
            sys.stdout.buffer.writelines(map(str.encode, statement.csv_lines()))


def _print_json(statement: StatementStream) -> None:
    print(json.dumps(statement._asdict() | {"entries": []}).removesuffix("]}"), end="")
    for number, entry in enumerate(statement.entries):
        row = json.dumps(entry._asdict() | {"time": entry.time.isoformat()})
        print(", " * bool(number) + row, end="")
    print("]}")


def _print_tables(statement: StatementStream) -> None:
    def rows() -> Iterator[tuple[str, ...]]:
        yield "", "opening", "", "", format_usd(statement.opening)
        for time, kind, id, _, amount, balance in statement.entries:
            signed = "-" * (amount < 0) + format_usd(abs(amount))
            yield f"{time:%Y-%m-%d %H:%M:%S}", kind, id, signed, format_usd(balance)

    print_long_table(("Time (UTC)", "Kind", "Id", "Amount $", "Balance $"), rows())
