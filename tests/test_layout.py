"""The source keeps to `docs/architecture.md`: one-way imports, and a line on each module's job."""

import ast
import re
from importlib.util import resolve_name

import pytest

from common import ROOT

PACKAGE = ROOT / "python/vorq_fast"
RUST = {
    path.relative_to(ROOT / "src").as_posix(): path.read_text(encoding="utf-8")
    for path in ROOT.glob("src/**/*.rs")
}
PYTHON = {
    path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_bytes())
    for path in PACKAGE.glob("**/*.py")
}
CORE_SECTION = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").split("\n## ")[1]
LAYERS = re.findall(r"^\| `(\w+)` \|", CORE_SECTION, re.MULTILINE)

# What each part of the package may import, besides `errors` and `_runtime`.
PARTS = {
    "errors": set(),
    "reference": set(),
    "__init__": {"_core"},
    "_files": {"_core"},
    "_store": set(),
    "_runtime": set(),
    "_protocol": {"_core"},
    "_openai": {"_core"},
    "market": {"_core", "_files"},
    "metering": {"_core", "_store"},
    "exchange": {"_core", "_store", "_protocol", "market", "metering"},
    "sandbox": {"_core", "market"},
    "sdk": {"_core", "_protocol", "market", "_files", "_openai"},
    "batch": {
        "_core",
        "_protocol",
        "_files",
        "_store",
        "_openai",
        "market",
        "metering",
        "exchange",
    },
    "gateway": {"_core", "market", "_store", "_openai", "metering", "exchange"},
    "bench": {"_core"},
    "cli": {
        "_core",
        "_files",
        "_store",
        "market",
        "metering",
        "batch",
        "exchange",
        "sandbox",
        "gateway",
        "bench",
    },
    "__main__": {"cli"},
}


def top(name):
    return re.split(r"[./]", name)[0]


def test_the_page_lists_every_module_of_the_core():
    assert {top(name) for name in RUST} == {*LAYERS, "lib"}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_of_the_core_uses_only_those_above_it(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    for name, source in RUST.items():
        if top(name) == layer and not name.endswith("tests.rs"):
            shipped = source.partition("#[cfg(test)]\nmod tests {")[0]
            assert set(re.findall(r"\bcrate::(\w+|\{)", shipped)) <= set(allowed), name
            assert layer == "py" or "pyo3" not in shipped, name


def test_unsafe_is_allowed_in_these_places_only():
    allowed = {name for name, source in RUST.items() if "allow(unsafe_code)" in source}
    assert allowed == {
        "kernels/mod.rs",
        "crypto/libsecp.rs",
        "crypto/process.rs",
        "py/node.rs",
        "json/room/pages.rs",
        "py/value/bytes.rs",
    }


def imported_names(name, tree):
    package = ".".join(["vorq_fast", *name.split("/")[:-1]])
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def imported_parts(name, tree):
    """The public names count as `_core`, where they come from."""
    for root, part, *_ in (f"{each}.".split(".") for each in imported_names(name, tree)):
        if root == "vorq_fast":
            yield part if part in PARTS else "_core"


@pytest.mark.parametrize("part", sorted({top(name) for name in PYTHON}))
def test_a_part_of_the_package_imports_only_what_it_may(part):
    for name, tree in PYTHON.items():
        if top(name) == part:
            assert set(imported_parts(name, tree)) <= {part, "errors", "_runtime", *PARTS[part]}, (
                name
            )


def test_each_module_opens_with_its_job():
    assert [name for name, source in RUST.items() if not source.startswith("//! ")] == []
    assert [name for name, tree in PYTHON.items() if not ast.get_docstring(tree)] == []
