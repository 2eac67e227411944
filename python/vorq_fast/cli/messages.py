"""Errors on standard error, as text or JSON, with no key in them."""

import json
import re
import sys

from ..errors import Error
from .terminal import printable

# Longer than an address, so a key that lost some digits is hidden too.
_KEY = re.compile(r"(0[xX])?[0-9a-fA-F]{48,}")


def without_keys(text: str) -> str:
    """Hides a key that was pasted in place of a file's name or an option's value."""
    return printable(_KEY.sub("<hidden: a key is never an argument>", text))


def complain(error: Error, as_json: bool, prefix: str = "") -> None:
    message = without_keys(str(error))
    if as_json:
        path = error.path and without_keys(error.path)
        row = {"code": error.code, "line": error.line, "path": path, "message": message}
        print(json.dumps({"error": row}), file=sys.stderr)
    else:
        print(prefix + message, file=sys.stderr)
