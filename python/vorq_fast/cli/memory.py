"""Suits Python's garbage collector and the allocator to the commands that handle many jobs."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# By default it looks after each 700 new objects, and so walks every job in hand several times.
_NEW_OBJECTS = 10_000
_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """glibc gives each thread a heap, which then keeps the most memory that it has ever used."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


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
