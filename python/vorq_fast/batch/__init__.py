"""Quotes, signs, verifies and runs batch files of any size, in bounded memory."""

from .._core import BatchLine, parse_lines
from ..market import Market
from .outputs import MAX_BYTES, MAX_LINES
from .requests import quote_file, sign_file
from .run import (
    RunReport,
    WorstCase,
    cancel_run,
    estimate_run,
    export_run,
    read_answers,
    run_file,
    run_status,
)
from .summary import BadLines, Summary, Totals
from .verify import verify_files

__all__ = [
    "MAX_BYTES",
    "MAX_LINES",
    "BadLines",
    "BatchLine",
    "Market",
    "RunReport",
    "Summary",
    "Totals",
    "WorstCase",
    "cancel_run",
    "estimate_run",
    "export_run",
    "parse_lines",
    "quote_file",
    "read_answers",
    "run_file",
    "run_status",
    "sign_file",
    "verify_files",
]
