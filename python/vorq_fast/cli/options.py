"""Reads the values of options that several commands have."""

import argparse

_MOST_THREADS = 1024


def thread_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _MOST_THREADS:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 to {_MOST_THREADS}")
    return int(text)


def add_shape_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shape",
        action="append",
        default=[],
        type=lambda text: text.rpartition("=")[::2],
        metavar="MODEL=SHAPE",
        help="what a model makes: text, image or video",
    )
