"""The `--store` option, which the environment may give too, since a URL can hold a password."""

import argparse
import os

from .._store import StoreLocation
from ..errors import Code, Error


def add_store_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--store",
        type=lambda text: StoreLocation(text, "--store"),
        help="a SQLite file or postgresql:// URL, for tenants and jobs (default: VORQ_STORE)",
    )


def store_of(args: argparse.Namespace, *, must_exist: bool = True) -> StoreLocation:
    """With `must_exist`, a mistyped path is not taken for an empty store."""
    store: StoreLocation | None = args.store
    if store is None and os.environ.get("VORQ_STORE"):
        store = StoreLocation(os.environ["VORQ_STORE"], "VORQ_STORE")
    if store is None:
        raise Error(Code.INVALID_FIELD, "is missing: pass it or set VORQ_STORE", "--store")
    if store.in_memory:
        raise store.refusal("must name a file or database, where tenants and jobs are kept")
    if must_exist and store.is_missing_file:
        raise store.refusal("names no store: `vorq-fast tenant add` makes one")
    return store
