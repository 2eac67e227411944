"""Suits Python's garbage collector to the commands that handle many jobs."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# By default it looks after each 700 new objects, and so walks every job in hand several times.
_NEW_OBJECTS = 10_000


@contextmanager
def rare_collections() -> Iterator[None]:
    """What exists by now, which is mostly the loaded modules, is not walked again."""
    before = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(_NEW_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(*before)
        gc.unfreeze()
