"""Calls that change the ledger: their arguments checked, and many applied to one `Book`."""

import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .._store import Connection, Row
from ..errors import Code, Error
from . import _tables
from ._book import Book, read_amount, read_name

Rule = Callable[..., bool]
Outcomes = list[bool | Error]

MEMBER = (tuple, list)
_ENTRY = ("id", "account", "amount")
_FIELDS: dict[Rule, tuple[str, ...]] = {
    Book.credit: _ENTRY,
    Book.reserve: _ENTRY,
    Book.resize: ("id", "amount"),
    Book.settle: ("id", "amount", "payee"),
    Book.release: ("id",),
}
_READERS = {
    rule: [read_amount if field == "amount" else read_name for field in fields]
    for rule, fields in _FIELDS.items()
}


class Change(NamedTuple):
    """One call. Unless it may `go_on`, a refused member undoes the others."""

    rule: Rule
    members: list[Row | Error]
    go_on: bool


def read_member(rule: Rule, values: Any) -> Row:
    fields = _FIELDS[rule]
    if not isinstance(values, MEMBER) or len(values) != len(fields):
        raise Error(Code.INVALID_FIELD, f"each member must be a tuple of {', '.join(fields)}")
    return tuple(map(operator.call, _READERS[rule], fields, values))


def read_batch(rule: Rule, given: Iterable[object], go_on: bool) -> Change:
    if not isinstance(given, Iterable):
        raise Error(Code.INVALID_FIELD, "a batch must be a list of its members")
    members: list[Row | Error] = []
    for index, values in enumerate(given):
        try:
            members.append(read_member(rule, values))
        except Error as error:
            if not go_on:
                raise error.replace(index=index) from None
            members.append(error.replace(index=index))
    return Change(rule, members, go_on)


def apply(connection: Connection, changes: list[Change]) -> list[Outcomes | Error]:
    """For each change, its members' outcomes, or the refusal that undid it."""
    with _tables.book(connection, _needs(changes)) as book:
        return [_apply_one(book, change) for change in changes]


def _apply_one(whole: Book, change: Change) -> Outcomes | Error:
    book = whole
    if len(change.members) > 1 and not change.go_on:
        needs = _needs([change])
        ids = needs.credits | needs.new_holds | needs.old_holds
        book = whole.part(needs.accounts | needs.payees, ids)
    outcomes: Outcomes = []
    for index, member in enumerate(change.members):
        try:
            outcomes.append(member if isinstance(member, Error) else change.rule(book, *member))
        except Error as error:
            if not change.go_on:
                return error.replace(index=index)
            outcomes.append(error.replace(index=index))
    if book is not whole:
        whole.merge(book)
    return outcomes


def _needs(changes: list[Change]) -> _tables.Needs:
    needs = _tables.Needs()
    ids = {Book.credit: needs.credits, Book.reserve: needs.new_holds}
    for rule, members, _ in changes:
        rows = [member for member in members if not isinstance(member, Error)]
        ids.get(rule, needs.old_holds).update([row[0] for row in rows])
        if rule in ids:
            needs.accounts.update([row[1] for row in rows])
        elif rule is Book.settle:
            needs.payees.update([row[2] for row in rows])
    return needs
