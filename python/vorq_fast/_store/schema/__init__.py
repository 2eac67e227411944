"""The store's formats, and the steps from each to the next."""

import re

from ...errors import Code, Error
from ..connection import Connection, Row
from . import jobs, ledger, tenants

# A released step never changes: a new format is a new step.
_STEPS: tuple[tuple[str, ...], ...] = (
    ledger.FORMAT_1,
    (*ledger.FORMAT_2, *jobs.FORMAT_2, *tenants.FORMAT_2),
    (*jobs.FORMAT_3, *tenants.FORMAT_3),
)
FORMAT = len(_STEPS)
READ_FORMAT = "SELECT format FROM vorq_ledger"


def read_format(rows: list[Row]) -> int:
    """The format that the rows of `vorq_ledger` state, if this release can read it."""
    match rows:
        case [(int(found),)] if found > FORMAT:
            reason = f"the ledger has format {found}, and this vorq_fast reads up to {FORMAT}"
            raise Error(Code.NEWER_FORMAT, f"{reason}: upgrade it")
        case [(int(found),)] if found > 0:
            return found
    raise Error(Code.NOT_A_LEDGER, "the table vorq_ledger holds no format version")


def migrate(connection: Connection, found: int) -> None:
    """Brings format `found`, or 0 for no tables, up to date. The caller keeps writers out."""
    for reached, step in enumerate(_STEPS[found:], found + 1):
        for statement in step:
            connection.change(statement)
        connection.change("UPDATE vorq_ledger SET format = ?", [reached])


def tables_after(found: int) -> set[str]:
    """The tables that `migrate` would create."""
    return set(re.findall(r"CREATE TABLE (\w+)", " ".join(map(" ".join, _STEPS[found:]))))
