"""Importing the package, or starting its command, loads no third-party module."""

import subprocess
import sys

import pytest

LIST_NEW_MODULES = """
import sys
before = set(sys.modules)
import {}
print(*set(sys.modules) - before)
"""


def loaded_by(module):
    command = [sys.executable, "-c", LIST_NEW_MODULES.format(module)]
    return set(subprocess.check_output(command, text=True).split())


@pytest.mark.parametrize("module", ["vorq_fast", "vorq_fast.batch", "vorq_fast.cli"])
def test_only_the_standard_library_is_loaded(module):
    packages = {name.partition(".")[0] for name in loaded_by(module)}
    assert packages - sys.stdlib_module_names == {"vorq_fast"}


def test_the_package_loads_none_of_its_optional_parts():
    ours = {name for name in loaded_by("vorq_fast") if name.startswith("vorq_fast")}
    assert ours == {"vorq_fast", "vorq_fast._core", "vorq_fast.errors"}
