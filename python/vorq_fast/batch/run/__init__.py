"""Takes a batch file to answers and a bill. Only a call loads the exchange's client."""

from .calls import cancel_run, run_file, run_status
from .report import RunReport, WorstCase

__all__ = ["RunReport", "WorstCase", "cancel_run", "run_file", "run_status"]
