"""Reads the values of options that several commands have."""

import argparse

_MOST_THREADS = 1024


def thread_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _MOST_THREADS:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 to {_MOST_THREADS}")
    return int(text)
