"""A stand-in exchange on loopback, for trying and testing code with no wallet, funds or network."""

from .made_up import made_up_vector
from .report import JobRecord, Report, WalletRecord, read_report
from .server import Sandbox
from .switches import ProviderSwitches, Switches

__all__ = [
    "JobRecord",
    "ProviderSwitches",
    "Report",
    "Sandbox",
    "Switches",
    "WalletRecord",
    "made_up_vector",
    "read_report",
]
