"""Stops the import unless the installed SDK is one whose private names we were tested against."""

from importlib import metadata

TESTED = ("0.2.0",)

_REMEDY = "run `pip install 'vorq_fast[sdk]'`, or use vorq_fast.OrderBuilder, which needs no SDK"

try:
    _installed = metadata.version("vorq")
except metadata.PackageNotFoundError:
    raise ModuleNotFoundError(
        f"vorq_fast.sdk needs the vorq package: {_REMEDY}", name="vorq"
    ) from None

if _installed not in TESTED:
    raise ImportError(
        f"vorq_fast.sdk works with vorq {', '.join(TESTED)}, and {_installed} is installed: "
        f"{_REMEDY}",
        name="vorq",
    )
