"""Takes a batch file to answers and a bill. Only a call loads the exchange's client."""

from .answers import read_answers
from .calls import cancel_run, estimate_run, export_run, run_file, run_status
from .report import RunReport, WorstCase

__all__ = [
    "RunReport",
    "WorstCase",
    "cancel_run",
    "estimate_run",
    "export_run",
    "read_answers",
    "run_file",
    "run_status",
]
